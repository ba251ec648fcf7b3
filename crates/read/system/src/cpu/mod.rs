//! The performance counters of the device's CPUs, and the functions in which they were read.

mod events;
pub mod perf;
pub mod scheduler;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_sink::{Table, Value, cells};

use crate::numbers::{rounded, share};
use crate::site_reader::SiteReader;

const CYCLES: u64 = 0x11;

/// Sums by key.
#[derive(Default)]
struct Tally<K>(BTreeMap<K, u64>);

impl<K: Ord> Tally<K> {
    fn add(&mut self, key: K, count: u64) {
        let sum = self.0.entry(key).or_default();
        *sum = sum.saturating_add(count);
    }

    /// From the greatest sum down, each with its percentage of all.
    fn ranking(self) -> Vec<(K, u64, Value<'static>)> {
        let all: f64 = self.0.values().map(|&sum| sum as f64).sum();
        let mut ranking: Vec<_> =
            self.0.into_iter().map(|(key, sum)| (key, sum, rounded(100.0 * share(sum as f64, all)))).collect();
        ranking.sort_by_key(|(_, sum, _)| Reverse(*sum));
        ranking
    }
}

/// The summary of a kind of CPU's events, such as `ai_cpu_pmu_events`.
fn event_summary<'a>(origin: SiteReader<'a>, cpu: &str, counts: Tally<u64>) -> Table<'a> {
    origin.summary(&format!("{cpu}_pmu_events"), "Event,Name,Count").each(
        counts.ranking(),
        move |&(event, count, _), rows| {
            rows.row(cells![origin.label(), &format!("{event:#x}"), Value::or_na(events::name(event)), count]);
        },
    )
}
