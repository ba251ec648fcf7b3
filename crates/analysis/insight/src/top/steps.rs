//! The steps of a job over all its devices, and their classes.

use std::collections::BTreeMap;

use npuprof_base::statistics::median;
use npuprof_model::{Breakdown, Nanos, StepPhase};
use serde::Serialize;

use crate::summary::{StepTime, Worker};

/// The steps of one class.
#[derive(Debug, Serialize)]
pub struct Phase {
    pub phase: StepPhase,
    pub steps: usize,
    /// The tokens of the median step, where they are known.
    pub tokens: Option<u64>,
    pub p50_ns: Nanos,
    pub layers: Option<u32>,
    /// The mean step.
    pub mean: Breakdown,
    pub mfu: Option<f64>,
}

pub(super) fn mean_of_devices(workers: &[Worker]) -> Vec<StepTime> {
    let mut steps = BTreeMap::<u64, Vec<&StepTime>>::new();
    workers.iter().flat_map(|worker| &worker.steps).for_each(|step| steps.entry(step.step).or_default().push(step));
    let mean = |alike: Vec<&StepTime>| {
        let flops: Vec<_> = alike.iter().filter_map(|step| step.flops).map(u128::from).collect();
        StepTime {
            time: Breakdown::sum(alike.iter().map(|step| step.time)).divided(alike.len()),
            flops: flops.iter().sum::<u128>().checked_div(flops.len() as u128).map(|mean| mean as u64),
            // A rank with only step times knows none of the rest.
            ..*alike.iter().copied().find(|step| step.layers.is_some() || step.tokens.is_some()).unwrap_or(alike[0])
        }
    };
    steps.into_values().map(mean).collect()
}

pub(super) fn phases(workers: &[Worker]) -> Vec<Phase> {
    let steps = mean_of_devices(workers);
    let describe = |phase| {
        let own = || steps.iter().filter(move |step| step.phase == phase);
        let tokens = own().filter_map(|step| Nanos::try_from(step.tokens?).ok());
        (own().count() > 0).then(|| Phase {
            phase,
            steps: own().count(),
            tokens: Some(median(tokens) as u64).filter(|&tokens| tokens > 0),
            p50_ns: median(own().map(|step| step.time.duration_ns)),
            layers: own().filter_map(|step| step.layers).max(),
            mean: Breakdown::sum(own().map(|step| step.time)).divided(own().count()),
            mfu: mfu(workers, |step| step.phase == phase),
        })
    };
    StepPhase::ALL.into_iter().filter_map(describe).collect()
}

/// Only steps with a count of operations, on devices with a known peak and all their work, take part.
pub(super) fn mfu(workers: &[Worker], is_wanted: impl Fn(&StepTime) -> bool) -> Option<f64> {
    let (mut done, mut possible) = (0.0, 0.0);
    for worker in workers.iter().filter(|worker| worker.has_all_work) {
        let steps = worker.steps.iter().filter(|step| is_wanted(step));
        for (step, (flops, peak)) in steps.filter_map(|step| Some((step, step.flops.zip(worker.peak_flops)?))) {
            done += flops as f64;
            possible += peak as f64 * step.time.duration_ns as f64 / 1e9;
        }
    }
    (possible > 0.0).then(|| done / possible)
}
