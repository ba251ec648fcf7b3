//! The performance counters of the device's CPUs, and the functions in which they were read.

mod events;
pub mod perf;
pub mod scheduler;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use self::events::event_name;
use crate::numbers::share;

const CYCLES: u64 = 0x11;

/// Sums by key.
#[derive(Default)]
pub struct Tally<K>(BTreeMap<K, u64>);

impl<K: Ord> Tally<K> {
    fn add(&mut self, key: K, count: u64) {
        let sum = self.0.entry(key).or_default();
        *sum = sum.saturating_add(count);
    }

    /// From the greatest sum down, each with its percentage of all.
    pub fn ranking(&self) -> Vec<(&K, u64, f64)> {
        let all: f64 = self.0.values().map(|&sum| sum as f64).sum();
        let mut ranking: Vec<_> = self.0.iter().map(|(key, &sum)| (key, sum, 100.0 * share(sum as f64, all))).collect();
        ranking.sort_by_key(|(_, sum, _)| Reverse(*sum));
        ranking
    }
}

/// What the CPUs of one kind counted.
#[derive(Default)]
pub struct CpuCounts<Place> {
    /// By the number of the event.
    pub events: Tally<u64>,
    /// By the place in the code at which they were sampled.
    pub cycles: Tally<Place>,
}
