//! Numbers as people read them.

use std::fmt::Display;

use crate::Nanos;

/// With three significant digits, or more for whole seconds.
pub fn duration(nanos: Nanos) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let Some((size, unit)) = units.into_iter().find(|(size, _)| nanos.unsigned_abs() as f64 >= size * 0.9995) else {
        return format!("{nanos} ns");
    };
    format!("{} {unit}", three_digits(nanos as f64 / size))
}

pub fn signed_duration(nanos: Nanos) -> String {
    format!("{}{}", if nanos > 0 { "+" } else { "" }, duration(nanos))
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// By how much of itself a time grew. Nothing can be said if it was 0.
pub fn growth(before: Nanos, after: Nanos) -> String {
    if before > 0 {
        format!("{:+.1}%", 100.0 * crate::statistics::share(after - before, before))
    } else {
        String::new()
    }
}

/// With three significant digits, in powers of 1024 as PyTorch counts memory.
pub fn bytes(bytes: i64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    let Some((shift, unit)) = units.into_iter().find(|&(shift, _)| bytes.unsigned_abs() >> shift > 0) else {
        return format!("{bytes} B");
    };
    format!("{} {unit}", three_digits(bytes as f64 / f64::from(1 << shift)))
}

/// With three significant digits, or more before the point.
pub fn three_digits(value: f64) -> String {
    let decimals = [99.95, 9.995].into_iter().filter(|&limit| value.abs() < limit).count();
    format!("{value:.decimals$}")
}

/// With commas between the thousands.
pub fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A number before the words that agree with it: `1 call ends`, `2 calls end`.
///
/// Unlike [`counted`], it puts no commas between the thousands.
pub fn agreeing<N: Display + PartialEq + From<u8>>(number: N, one: &str, several: &str) -> String {
    format!("{number} {}", if number == N::from(1) { one } else { several })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_agree_with_their_number() {
        let texts = [0, 1, 2].map(|number| agreeing(number, "call ends", "calls end"));
        assert_eq!(texts, ["0 calls end", "1 call ends", "2 calls end"]);
    }

    #[test]
    fn durations_have_three_digits() {
        let texts = [0, 999, 1234, 99_960, 999_600, -20_040_000, 3_600_000_000_000].map(duration);
        assert_eq!(texts, ["0 ns", "999 ns", "1.23 µs", "100 µs", "1.00 ms", "-20.0 ms", "3600 s"]);
        assert_eq!(
            [count(999), counted(1_002_030, "kernel"), counted(1, "rank")],
            ["999", "1,002,030 kernels", "1 rank"]
        );
    }
}
