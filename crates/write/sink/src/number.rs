//! Numbers as text, for CSV and JSON alike.

use std::cell::Cell;

use npuprof_base::Nanos;

const HUNDRED_MILLION: u64 = 100_000_000;
const LEAST_STAMP: u64 = 10u64.pow(18);

/// The digits of a number below a hundred million as text, the first in the lowest byte, and how many leading zeros it has.
///
/// A library's text has a varying length, and copying that costs more than making it. These eight bytes are one store.
#[inline(always)]
fn eight_digits(value: u64) -> (u64, usize) {
    // Each step splits every lane in two. The products and shifts divide all lanes at once, by 100 and then by 10.
    let fours = (value / 10_000) | ((value % 10_000) << 32);
    let hundreds = ((fours * 5243) >> 19) & 0x7f_0000_007f;
    let twos = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((twos * 103) >> 10) & 0x0f_000f_000f_000f;
    let digits = tens | ((twos - tens * 10) << 8);
    (digits | u64::from_le_bytes([b'0'; 8]), digits.trailing_zeros() as usize / 8)
}

/// Appends digits from place `first` up to place `end`.
#[inline(always)]
fn put_digits(out: &mut Vec<u8>, digits: u64, first: usize, end: usize) {
    let len = out.len() + end - first;
    out.extend_from_slice(&(digits >> (8 * first)).to_le_bytes());
    out.truncate(len);
}

/// Appends the whole part of `value`, of which `decimals` digits are after the point. It returns the last eight digits.
#[inline(always)]
fn whole_part(out: &mut Vec<u8>, value: u64, decimals: usize, put_leading: impl Fn(&mut Vec<u8>, u64)) -> u64 {
    let (digits, zeros) = eight_digits(value % HUNDRED_MILLION);
    if value < HUNDRED_MILLION {
        put_digits(out, digits, zeros.min(7 - decimals), 8 - decimals);
    } else {
        put_leading(out, value / HUNDRED_MILLION);
        put_digits(out, digits, 0, 8 - decimals);
    }
    digits
}

fn leading_digits(out: &mut Vec<u8>, value: u64) {
    whole_part(out, value, 0, leading_digits);
}

#[inline(always)]
pub fn integer(out: &mut Vec<u8>, value: impl itoa::Integer + TryInto<u64>) {
    match value.try_into() {
        Ok(digit @ 0..10) => out.push(b'0' + digit as u8),
        // The id of an arrow may be a time stamp, in nanoseconds.
        Ok(stamp @ LEAST_STAMP..) => _ = whole_part(out, stamp, 0, leading_digits_of_stamp),
        Ok(value) => _ = whole_part(out, value, 0, leading_digits),
        Err(_) => negative(out, value),
    }
}

#[inline(never)]
fn negative(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Each number below 1000 as a point and three digits.
static THOUSANDTHS: [[u8; 4]; 1000] = {
    let (mut all, mut value) = ([[0; 4]; 1000], 0);
    while value < 1000 {
        all[value] = [b'.', b'0' + (value / 100) as u8, b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8];
        value += 1;
    }
    all
};

thread_local! {
    /// The leading digits of the last time stamp, as a number and as text with its length. They change every 100 ms.
    static STAMP: Cell<(u64, [u8; 16], usize)> = const { Cell::new((0, [0; 16], 0)) };
}

#[inline]
fn leading_digits_of_stamp(out: &mut Vec<u8>, value: u64) {
    let ((known, mut text, len), start) = (STAMP.get(), out.len());
    if known == value {
        out.extend_from_slice(&text);
        return out.truncate(start + len);
    }
    leading_digits(out, value);
    text[..out.len() - start].copy_from_slice(&out[start..]);
    STAMP.set((value, text, out.len() - start));
}

#[inline(always)]
pub fn micros(out: &mut Vec<u8>, nanos: Nanos) {
    if nanos < 0 {
        out.push(b'-');
    }
    thousandths(out, nanos.unsigned_abs());
}

#[inline(always)]
fn thousandths(out: &mut Vec<u8>, value: u64) {
    if value < 10_000 {
        let [point, a, b, c] = THOUSANDTHS[value as usize % 1000];
        return out.extend_from_slice(&[b'0' + (value / 1000) as u8, point, a, b, c]);
    }
    let [.., a, b, c] = whole_part(out, value, 3, leading_digits_of_stamp).to_le_bytes();
    out.extend_from_slice(&[b'.', a, b, c]);
}

/// A finite number, with the fewest digits that read back the same.
pub fn real(out: &mut Vec<u8>, value: f64) {
    out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
}

const POWERS_OF_TEN: [u64; 10] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000];

/// The magnitude in units of the last decimal and the number of units in 1, unless the value has no such decimals.
#[inline]
fn units(value: f64, decimals: u8) -> Option<(u64, u64)> {
    let scale = *POWERS_OF_TEN.get(usize::from(decimals))?;
    let scaled = value.abs() * scale as f64;
    (scaled < 1e15).then_some(((scaled + 0.5) as i64 as u64, scale))
}

#[inline]
pub fn round(value: f64, decimals: u8) -> f64 {
    units(value, decimals).map_or(value, |(units, scale)| (units as f64 / scale as f64).copysign(value))
}

/// A finite number, without trailing zeros after the first decimal.
#[inline(always)]
pub fn rounded(out: &mut Vec<u8>, value: f64, decimals: u8) {
    if value == 0.0 {
        return out.extend_from_slice(b"0.0");
    }
    let Some((units, scale)) = units(value, decimals) else { return real(out, value) };
    if units == 0 {
        return out.extend_from_slice(b"0.0");
    }
    if value < 0.0 {
        out.push(b'-');
    }
    // Dividing by a constant is several times faster, and nearly every value has three decimals.
    if decimals == 3 {
        thousandths(out, units);
        return out
            .truncate(out.len() - usize::from(units.is_multiple_of(10)) - usize::from(units.is_multiple_of(100)));
    }
    with_decimals(out, units, scale);
}

#[inline(never)]
fn with_decimals(out: &mut Vec<u8>, units: u64, scale: u64) {
    integer(out, units / scale);
    // Adding the scale keeps the leading zeros, behind a 1 that becomes the point.
    let point = out.len();
    integer(out, units % scale + scale.max(10));
    out[point] = b'.';
    while out.len() > point + 2 && out.last() == Some(&b'0') {
        out.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn microseconds_are_exact() {
        let written = [1_743_510_231_043_199_334, 20, -1_005].map(|nanos| text(|out| micros(out, nanos)));
        assert_eq!(written, ["1743510231043199.334", "0.020", "-1.005"]);
    }

    #[test]
    fn digits_are_right_in_every_lane_and_at_every_length() {
        let lanes = (0..10_000).map(|four| four * 10_000 + (9_999 - four));
        let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power), 10u64.pow(power) + 1]);
        for value in lanes.chain(edges).chain([u64::MAX]) {
            assert_eq!(text(|out| integer(out, value)), value.to_string());
            let nanos = (value / 2) as Nanos;
            assert_eq!(text(|out| micros(out, nanos)), format!("{}.{:03}", nanos / 1000, nanos % 1000));
            assert_eq!(text(|out| integer(out, -nanos)), (-nanos).to_string());
        }
    }

    #[test]
    fn rounding_drops_trailing_zeros() {
        let cases = [(0.0264, 3), (2.0, 3), (-0.0004, 3), (-1.2996, 3), (7.5, 0), (1e15, 3)];
        let written = cases.map(|(value, decimals)| text(|out| rounded(out, value, decimals)));
        assert_eq!(written, ["0.026", "2.0", "0.0", "-1.3", "8.0", "1000000000000000.0"]);
        assert_eq!(round(-1.2996, 3), -1.3);
    }
}
