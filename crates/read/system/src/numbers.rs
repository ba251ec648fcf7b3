//! The arithmetic that sources and their views share.

use std::collections::BTreeMap;

use npuprof_capture::Nanos;

/// What the outputs call an MB.
pub const MEGABYTE: f64 = 1024.0 * 1024.0;

/// 0 if no time passed.
pub fn per_second(amount: f64, period: Nanos) -> f64 {
    if period > 0 { amount / period as f64 * 1e9 } else { 0.0 }
}

/// 0 if there is no whole.
pub fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

pub fn round(value: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    (value * scale).round_ties_even() / scale
}

/// Not a number if there are no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The items of each key, in their order.
pub fn grouped<T, K: Ord>(items: &[T], key: impl Fn(&T) -> K) -> BTreeMap<K, Vec<&T>> {
    let mut groups = BTreeMap::<K, Vec<&T>>::new();
    items.iter().for_each(|item| groups.entry(key(item)).or_default().push(item));
    groups
}

/// The time since the sample before, for series whose samples are mixed.
pub(crate) struct Periods<K>(BTreeMap<K, Nanos>);

impl<K: Ord> Periods<K> {
    pub fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// 0 for the first sample of a series.
    pub fn until(&mut self, series: K, time: Nanos) -> Nanos {
        self.0.insert(series, time).map_or(0, |before| time.saturating_sub(before))
    }
}
