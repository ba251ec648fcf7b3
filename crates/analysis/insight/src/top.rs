//! The answer of `top`, from the summaries of a job's ranks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_base::Nanos;
use serde::Serialize;

use crate::findings::{self, Finding};
use crate::summary::{Gap, Group, Key, StepTime, Time, Worker, regroup};
use crate::views::PIPES;
use crate::waits::Waits;
use crate::{By, SCHEMA_VERSION, Summary, share, total};

/// It serializes to what `top --json` prints.
#[derive(Debug, Serialize)]
pub struct Top {
    schema_version: u32,
    pub(crate) ranks: usize,
    /// When the earliest device began.
    pub(crate) start_ns: Nanos,
    /// Summed over the devices.
    pub(crate) time: Time,
    pub(crate) kernel_count: u64,
    pub(crate) findings: Vec<Finding>,
    /// The heaviest first.
    pub(crate) kernels: Vec<Heavy>,
    pub(crate) collectives: Vec<Heavy>,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) devices: Vec<DeviceTime>,
    /// Each is the mean of the devices.
    pub(crate) steps: Vec<StepTime>,
    #[serde(skip)]
    pub(crate) waits: Waits,
}

#[derive(Debug, Serialize)]
pub(crate) struct Heavy {
    #[serde(flatten)]
    pub key: Key,
    pub count: u64,
    pub total_ns: Nanos,
    /// Of the time of all kernels, or of all collectives.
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
}

#[derive(Debug, Serialize)]
pub(crate) struct DeviceTime {
    pub rank: u32,
    pub device: u16,
    /// `2`, or `2/1` for device 1 of a rank with several.
    #[serde(skip)]
    pub label: String,
    #[serde(flatten)]
    pub time: Time,
    pub starved_ns: Nanos,
    pub steps: usize,
    pub waited_ns: Nanos,
    pub kept_waiting_ns: Nanos,
    /// The rank that it waited for longest.
    pub waits_for: Option<u32>,
}

impl Top {
    /// Merge the summaries of several ranks first, as with `collect`. Their order does not matter.
    pub fn new(summary: &Summary, by: By) -> Self {
        let (workers, waits) = (&summary.workers, Waits::among(&summary.workers));
        let kernels = heaviest(&regroup(&summary.kernels, by));
        let mut top = Self {
            schema_version: SCHEMA_VERSION,
            ranks: workers.chunk_by(|a, b| a.rank == b.rank).count(),
            start_ns: workers.iter().map(|worker| worker.start).min().unwrap_or(0),
            time: Time::sum(workers.iter().map(|worker| worker.time)),
            kernel_count: kernels.iter().map(|group| group.count).sum(),
            findings: Vec::new(),
            kernels,
            collectives: heaviest(&summary.collectives),
            gaps: summary.gaps.clone(),
            devices: devices(workers, &waits),
            steps: mean_steps(workers),
            waits,
        };
        top.findings = findings::of(&top, &heaviest(&regroup(&summary.kernels, By::Type)));
        top
    }

    /// Keeps the first `rows` of the kernels, of the collectives and of the gaps.
    pub fn truncate(&mut self, rows: usize) {
        self.kernels.truncate(rows);
        self.collectives.truncate(rows);
        self.gaps.truncate(rows);
    }

    pub(crate) fn device_of(&self, gap: &Gap) -> Option<&DeviceTime> {
        self.devices.iter().find(|one| (one.rank, one.device) == (gap.rank, gap.device))
    }
}

pub(crate) fn heaviest(groups: &[Group]) -> Vec<Heavy> {
    let all = total(groups.iter().map(|group| group.durations.total()));
    let describe = |Group { key, durations, pipes }: &Group| {
        let (count, total_ns, counted) = (durations.count(), durations.total(), total(pipes.bounding));
        let bounding = PIPES.into_iter().zip(pipes.bounding).filter(|&(_, time)| time > 0);
        let busy = PIPES.into_iter().zip(pipes.busy).filter(|&(_, time)| time > 0);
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

fn devices(workers: &[Worker], waits: &Waits) -> Vec<DeviceTime> {
    let has_several = workers.windows(2).any(|pair| pair[0].rank == pair[1].rank && pair[0].device != pair[1].device);
    let describe = |(place, worker): (usize, &Worker)| {
        let (waiting, Worker { rank, device, .. }) = (waits.each.get(place).copied().unwrap_or_default(), worker);
        let label = if has_several { format!("{rank}/{device}") } else { rank.to_string() };
        DeviceTime {
            rank: *rank,
            device: *device,
            label: if worker.repeat > 0 { format!("{label} (profile {})", worker.repeat + 1) } else { label },
            time: worker.time,
            starved_ns: worker.starved,
            steps: worker.steps.len(),
            waited_ns: waiting.waited,
            kept_waiting_ns: waiting.kept_waiting,
            waits_for: waiting.mostly_for.map(|(awaited, _)| workers[awaited].rank),
        }
    };
    workers.iter().enumerate().map(describe).collect()
}

fn mean_steps(workers: &[Worker]) -> Vec<StepTime> {
    let mut steps = BTreeMap::<u64, (Time, usize)>::new();
    for step in workers.iter().flat_map(|worker| &worker.steps) {
        let (sum, count) = steps.entry(step.step).or_default();
        (*sum, *count) = (Time::sum([*sum, step.time].into_iter()), *count + 1);
    }
    steps.into_iter().map(|(step, (sum, count))| StepTime { step, time: sum.divided(count) }).collect()
}
