//! Times as text. They never pass through a float, which would lose the last digits of a time since 1970.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{LATEST, Nanos};

/// No collection lasts three years, and none is older than 1973.
const LEAST_EPOCH_TIME: Nanos = 100_000_000_000_000_000;

/// A number such as `12.5` or `1.25e-3`, times ten to the power of `scale`, and rounded. With 3, microseconds become
/// nanoseconds. `None` if it is no number, is negative, or exceeds [`LATEST`].
#[inline]
pub fn parse_decimal(text: &[u8], scale: i32) -> Option<Nanos> {
    // A time since 1970 starts with sixteen digits.
    let leading = text.first_chunk().and_then(sixteen_digits);
    let text = if leading.is_some() { &text[16..] } else { text };
    let (mut digits, mut exponent, mut has_point, mut has_digit) =
        (leading.unwrap_or(0), scale, false, leading.is_some());
    for (place, &byte) in text.iter().enumerate() {
        match byte {
            // Digits beyond the nineteenth only tell the magnitude.
            b'0'..=b'9' if digits >= 1_000_000_000_000_000_000 => {
                exponent = exponent.saturating_add((!has_point).into())
            }
            b'0'..=b'9' => {
                digits = digits * 10 + u64::from(byte - b'0');
                exponent = exponent.saturating_sub(has_point.into());
                has_digit = true;
            }
            b'.' if !has_point => has_point = true,
            b'e' | b'E' => {
                exponent = exponent.saturating_add(str::from_utf8(&text[place + 1..]).ok()?.parse().ok()?);
                break;
            }
            _ => return None,
        }
    }
    let scaled = match (10u64.checked_pow(exponent.unsigned_abs()), exponent >= 0) {
        (power, true) => digits.checked_mul(power?)?,
        (Some(power), false) => (digits + power / 2) / power,
        (None, false) => 0,
    };
    Nanos::try_from(scaled).ok().filter(|&nanos| has_digit && nanos <= LATEST)
}

/// Reads eight digits at a time: each step joins neighbours into numbers of twice as many digits.
#[inline]
fn sixteen_digits(text: &[u8; 16]) -> Option<u64> {
    const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);
    text.as_chunks().0.iter().try_fold(0, |number, &word| {
        let digits = u64::from_le_bytes(word) ^ (EACH_BYTE * u64::from(b'0'));
        if (digits | digits.wrapping_add(EACH_BYTE * 6)) & (EACH_BYTE * 0xf0) != 0 {
            return None;
        }
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        Some(number * 100_000_000 + (fours & 0xffff) * 10_000 + (fours >> 32))
    })
}

/// A time that a user gives: since the collection began, or since 1970 if it is that large.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Moment(pub Nanos);

impl FromStr for Moment {
    type Err = &'static str;

    /// Without a unit it is in microseconds.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let units = [("ns", 0), ("us", 3), ("", 3), ("ms", 6), ("s", 9)];
        let scale = units.into_iter().find(|&(name, _)| name == unit).map(|(_, scale)| scale);
        let nanos = scale.and_then(|scale| parse_decimal(number.trim().as_bytes(), scale));
        nanos.map(Self).ok_or("give a time such as 1.5s, 200ms or 30us, or a start time from a table")
    }
}

impl Moment {
    /// The time since 1970, for a collection that began at `start`.
    pub fn time(self, start: Nanos) -> Nanos {
        if self.0 < LEAST_EPOCH_TIME { (start + self.0).min(LATEST) } else { self.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_exact() {
        let nanos = |micros: &str| parse_decimal(micros.as_bytes(), 3);
        assert_eq!(nanos("1743510231043199.33449"), Some(1_743_510_231_043_199_334));
        assert_eq!(
            ["0999999999999999", "174351023104319:", "17435102.3104319"].map(nanos),
            [Some(999_999_999_999_999_000), None, Some(17_435_102_310)]
        );
        assert_eq!(
            ["0.72003125", "4.6295", "1.5e-2", "1.7E+3", "7"].map(nanos),
            [720, 4630, 15, 1_700_000, 7000].map(Some)
        );
        assert_eq!(["", ".", "-1", "1.2.3", "1e", "1e99", "N/A"].map(nanos), [None; 7]);
    }

    #[test]
    fn moments_keep_every_digit() {
        let time = |text: &str| text.parse::<Moment>().map(|moment| moment.time(7)).ok();
        assert_eq!(["1.5s", "200 ms", "30", "9ns"].map(time), [1_500_000_007, 200_000_007, 30_007, 16].map(Some));
        assert_eq!(time("1743510231043199.334\t"), Some(1_743_510_231_043_199_334));
        assert_eq!(["", "s", "-1s", "1h", "1e3", "99999999999s"].map(time), [None; 6]);
    }
}
