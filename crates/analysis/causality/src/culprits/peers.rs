//! Which workers do the same work, and which stage of a pipeline each is in.

use std::collections::BTreeMap;

use crate::groups::is_whole_job;
use crate::{Digest, JobGraph};

/// The share of their kernels in which two workers of one stage may differ and still do the same work.
const SAME_STAGE: f64 = 0.02;
/// Workers of different stages have to agree all but exactly.
const OTHER_STAGE: f64 = 0.0005;
/// So that ranks which all differ cannot make the comparison quadratic.
const MOST_COMPARED: usize = 64;

pub(super) struct Peers {
    /// Workers that do the same work.
    pub classes: Vec<Vec<usize>>,
    pub stages: Vec<Option<u32>>,
}

/// How often a worker runs each type of kernel in a step or, with no steps, among all its kernels.
type Counts<'a> = BTreeMap<&'a str, f64>;

impl Peers {
    pub fn of(job: &JobGraph) -> Self {
        let stages = stages(job);
        let mut classes = Vec::<(Counts, Vec<usize>)>::new();
        let mut order: Vec<_> = (0..job.workers.len()).collect();
        // A worker without kernels joins the first class of its stage, so those come last.
        order.sort_by_key(|&worker| job.workers[worker].kernels.is_empty());
        for worker in order {
            let counts = counts(job.workers[worker]);
            let fits = |(usual, members): &&mut (Counts, Vec<usize>)| {
                let is_same_stage = stages[members[0]] == stages[worker];
                let is_alike = match counts.is_empty() {
                    true => is_same_stage,
                    false => distance(&counts, usual) <= if is_same_stage { SAME_STAGE } else { OTHER_STAGE },
                };
                job.are_together(members[0], worker) && is_alike
            };
            match classes.iter_mut().rev().take(MOST_COMPARED).find(fits) {
                Some((_, members)) => members.push(worker),
                None => classes.push((counts, vec![worker])),
            }
        }
        Self { classes: classes.into_iter().map(|(_, members)| members).collect(), stages }
    }
}

fn counts(worker: &Digest) -> Counts<'_> {
    let (mut counts, whole) =
        (Counts::new(), if worker.has_steps { worker.steps.into() } else { worker.kernel_count() });
    for tally in &worker.kernels {
        *counts.entry(&tally.op_type).or_default() += tally.count as f64 / whole as f64;
    }
    counts
}

/// The share of their kernels that only one of two workers runs.
fn distance(a: &Counts, b: &Counts) -> f64 {
    let shared: f64 = a.iter().filter_map(|(op_type, count)| Some(count.min(*b.get(op_type)?))).sum();
    1.0 - shared / a.values().sum::<f64>().max(b.values().sum())
}

/// As the framework states them. Otherwise ranks that sends connect are a pipeline, in order of rank.
fn stages(job: &JobGraph) -> Vec<Option<u32>> {
    if job.workers.iter().any(|worker| worker.calls.stage.is_some()) {
        return job.workers.iter().map(|worker| worker.calls.stage).collect();
    }
    let mut leaders: Vec<_> = (0..job.workers.len()).collect();
    for parts in job.meetings.all() {
        let [a, b] = parts else { continue };
        let (calls, call) = (&job.workers[a.worker as usize].calls, job.call(a));
        if calls.kind(call).is_point_to_point && calls.team(call).role.as_deref().is_none_or(is_whole_job) {
            let [a, b] = [a, b].map(|part| leader(&mut leaders, part.worker as usize));
            leaders[a.max(b)] = a.min(b);
        }
    }
    let mut pipelines = BTreeMap::<usize, Vec<usize>>::new();
    (0..leaders.len()).for_each(|worker| pipelines.entry(leader(&mut leaders, worker)).or_default().push(worker));
    let mut stages = vec![None; leaders.len()];
    for mut pipeline in pipelines.into_values().filter(|pipeline| pipeline.len() > 1) {
        pipeline.sort_by_key(|&worker| (job.workers[worker].rank, job.workers[worker].device));
        (0..).zip(pipeline).for_each(|(stage, worker)| stages[worker] = Some(stage));
    }
    stages
}

fn leader(leaders: &mut [usize], mut worker: usize) -> usize {
    while leaders[worker] != worker {
        leaders[worker] = leaders[leaders[worker]];
        worker = leaders[worker];
    }
    worker
}
