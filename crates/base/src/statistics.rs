//! Sums and middles of durations.

use crate::Nanos;

/// A part of a whole, or 0 if there is no whole.
pub fn share(part: Nanos, whole: Nanos) -> f64 {
    if whole > 0 { part as f64 / whole as f64 } else { 0.0 }
}

/// The lower middle value, or 0 if there is none.
pub fn median(values: impl IntoIterator<Item = Nanos>) -> Nanos {
    let mut values: Vec<_> = values.into_iter().collect();
    let Some(last) = values.len().checked_sub(1) else { return 0 };
    *values.select_nth_unstable(last / 2).1
}

/// A sum of durations that damaged records cannot overflow.
pub fn total(durations: impl IntoIterator<Item = Nanos>) -> Nanos {
    durations.into_iter().fold(0, Nanos::saturating_add)
}
