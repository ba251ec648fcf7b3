//! One row of `top`'s tables of kernels and collectives.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use npuprof_base::statistics::{share, total};
use npuprof_model::{Nanos, Pipe};
use serde::Serialize;

use crate::summary::{Durations, Group, Key};

#[derive(Clone, Debug, Serialize)]
pub struct Heavy {
    #[serde(flatten)]
    pub key: Key,
    pub count: u64,
    pub total_ns: Nanos,
    /// Its share of the time of all kernels, or of all collectives.
    pub share: f64,
    pub mean_ns: Nanos,
    pub min_ns: Nanos,
    pub p50_ns: Nanos,
    pub p90_ns: Nanos,
    pub p99_ns: Nanos,
    pub max_ns: Nanos,
    /// The pipe that bounds the kernels with the most time.
    pub bound: Option<&'static str>,
    /// The ratio of each pipe that was busy, weighted by the kernels' durations.
    pub pipes: BTreeMap<&'static str, f64>,
    /// The sums and rates of those of its kernels that have a formula.
    pub flops: Option<u64>,
    pub bytes: Option<u64>,
    pub tflops: Option<f64>,
    pub gb_per_s: Option<f64>,
    /// The time that the roofline allows, as a share of the time that they took.
    pub peak_share: Option<f64>,
    /// How much of `total_ns` would go if each shape reached the rate of the best shape of its type.
    pub saves_ns: Option<Nanos>,
    /// The mean of each counter over the launches that have it.
    pub counters: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<BlockBalance>,
    #[serde(skip)]
    pub ranks: BTreeSet<u32>,
    #[serde(skip)]
    pub data_type: Option<String>,
}

/// How long the blocks of a kernel worked on one kind of core, which `msprof op` records.
#[derive(Clone, Debug, Serialize)]
pub struct BlockBalance {
    /// `cube` or `vector`.
    pub cores: String,
    pub blocks: u64,
    pub mean_ns: Nanos,
    pub min_ns: Nanos,
    pub p50_ns: Nanos,
    pub max_ns: Nanos,
}

impl BlockBalance {
    fn new((cores, times): (&String, &Durations)) -> Self {
        let (blocks, min_ns, p50_ns, max_ns) = (times.count(), times.least, times.percentile(50), times.most);
        Self { cores: cores.clone(), blocks, mean_ns: times.total() / blocks.max(1) as Nanos, min_ns, p50_ns, max_ns }
    }
}

pub fn heaviest(groups: &[Group]) -> Vec<Heavy> {
    let all = total(groups.iter().map(|group| group.durations.total()));
    let describe = |Group { key, data_type, durations, pipes, rates, counters, ranks }: &Group| {
        let (count, total_ns, counted) = (durations.count(), durations.total(), total(pipes.bounding));
        let bounding = Pipe::ALL.into_iter().zip(pipes.bounding).filter(|&(_, time)| time > 0);
        let busy = Pipe::ALL.into_iter().zip(pipes.busy).filter(|&(_, time)| time > 0);
        let sum = |sum: u128| (sum > 0).then(|| sum.try_into().unwrap_or(u64::MAX));
        Heavy {
            key: key.clone(),
            count,
            total_ns,
            share: share(total_ns, all),
            mean_ns: total_ns / count.max(1) as Nanos,
            min_ns: durations.least,
            p50_ns: durations.percentile(50),
            p90_ns: durations.percentile(90),
            p99_ns: durations.percentile(99),
            max_ns: durations.most,
            bound: bounding.max_by_key(|&(_, time)| time).map(|(pipe, _)| pipe.name()),
            pipes: busy.map(|(pipe, time)| (pipe.name(), share(time, counted))).collect(),
            flops: sum(rates.flops),
            bytes: sum(rates.bytes),
            tflops: rates.tflops(),
            gb_per_s: rates.gb_per_s(),
            peak_share: rates.peak_share(total_ns),
            saves_ns: None,
            counters: counters.means(),
            blocks: counters.blocks.iter().map(BlockBalance::new).collect(),
            ranks: ranks.clone(),
            data_type: data_type.clone(),
        }
    };
    let mut heavy: Vec<_> = groups.iter().map(describe).collect();
    heavy.sort_by_key(|group| Reverse(group.total_ns));
    heavy
}

impl Heavy {
    pub fn bound_with_ratio(&self) -> Option<(&'static str, f64)> {
        Some((self.bound?, *self.pipes.get(self.bound?)?))
    }
}
