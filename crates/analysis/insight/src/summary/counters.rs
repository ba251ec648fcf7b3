//! The counters of a group of kernels.
//!
//! Each counter has its own count of launches. So runs that collected different groups of counters merge into one
//! picture of each kernel.

use std::collections::BTreeMap;

use npuprof_model::{BlockCounters, Counters, Nanos, Strings};
use serde::{Deserialize, Serialize};

use super::Durations;

/// Sums are kept in millionths, as integers add up to the same in any order.
const SCALE: f64 = 1e6;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterSums {
    /// By name, the sum and the number of launches that have it.
    sums: BTreeMap<String, (i128, u64)>,
    /// For `msprof op`, how long each block worked, on `cube` and on `vector` cores.
    pub blocks: BTreeMap<String, Durations>,
}

impl CounterSums {
    /// Sums the counters of the kernels at some places, which are in order.
    pub(super) fn of(counters: &Counters, strings: &Strings, places: &[u32]) -> Self {
        let mut found = Self::default();
        // The answer must not depend on whether the trace was read with more.
        for counter in counters.all.iter().filter(|counter| Counters::is_basic(&strings[counter.name])) {
            let values = places.iter().map(|&place| counter.values[place as usize]).filter(|value| value.is_finite());
            let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
            if count > 0 {
                found.sums.insert(strings[counter.name].into(), ((sum * SCALE).round() as i128, count));
            }
        }
        for (cores, name) in ["cube", "vector"].into_iter().zip(Counters::CORE_TIMES) {
            let time = |block: &BlockCounters| {
                let (_, micros) = block.values.iter().find(|&&(counter, _)| &strings[counter] == name)?;
                micros.is_finite().then(|| (micros * 1e3).round() as Nanos)
            };
            let own = counters.blocks.iter().filter(|block| places.binary_search(&block.kernel).is_ok());
            let times: Vec<_> = own.filter_map(time).collect();
            found.blocks.extend((!times.is_empty()).then(|| (cores.into(), Durations::new(times))));
        }
        found
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (name, &(sum, count)) in &other.sums {
            match self.sums.get_mut(name) {
                Some(own) => *own = (own.0.saturating_add(sum), own.1 + count),
                None => _ = self.sums.insert(name.clone(), (sum, count)),
            }
        }
        for (cores, times) in &other.blocks {
            self.blocks.entry(cores.clone()).and_modify(|own| own.merge(times)).or_insert_with(|| times.clone());
        }
    }

    /// The mean of each over the launches that have it.
    pub fn means(&self) -> BTreeMap<String, f64> {
        self.sums.iter().map(|(name, &(sum, count))| (name.clone(), (sum / i128::from(count)) as f64 / SCALE)).collect()
    }
}
