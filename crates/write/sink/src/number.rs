//! Numbers as text, for CSV and JSON alike.

use npuprof_base::Nanos;

#[inline]
pub fn integer(out: &mut Vec<u8>, value: impl itoa::Integer + TryInto<u8>) {
    match value.try_into() {
        Ok(digit @ 0..10) => out.push(b'0' + digit),
        _ => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
    }
}

#[inline]
pub fn micros(out: &mut Vec<u8>, nanos: Nanos) {
    if nanos < 0 {
        out.push(b'-');
    }
    let (whole, part) = (nanos.unsigned_abs() / 1000, (nanos.unsigned_abs() % 1000) as u16);
    integer(out, whole);
    out.extend_from_slice(&[b'.', b'0' + (part / 100) as u8, b'0' + (part / 10 % 10) as u8, b'0' + (part % 10) as u8]);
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
#[inline]
pub fn rounded(out: &mut Vec<u8>, value: f64, decimals: u8) {
    let Some((units, scale)) = units(value, decimals) else { return real(out, value) };
    if units == 0 {
        return out.extend_from_slice(b"0.0");
    }
    if value < 0.0 {
        out.push(b'-');
    }
    // Dividing by a constant is several times faster, and nearly every value has three decimals.
    if decimals == 3 {
        micros(out, units as Nanos);
        return out
            .truncate(out.len() - usize::from(units.is_multiple_of(10)) - usize::from(units.is_multiple_of(100)));
    }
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
    fn rounding_drops_trailing_zeros() {
        let cases = [(0.0264, 3), (2.0, 3), (-0.0004, 3), (-1.2996, 3), (7.5, 0), (1e15, 3)];
        let written = cases.map(|(value, decimals)| text(|out| rounded(out, value, decimals)));
        assert_eq!(written, ["0.026", "2.0", "0.0", "-1.3", "8.0", "1000000000000000.0"]);
        assert_eq!(round(-1.2996, 3), -1.3);
    }
}
