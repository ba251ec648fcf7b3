//! Tells a slow chip from more work, by what the same kernels cost on other ranks.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_base::statistics::{median, share, total};

use super::{Blame, Culprit, Difference, Peers, is_expert_kernel};
use crate::digest::Tally;
use crate::{JobGraph, Target};

/// Healthy chips differ by a few percent.
const SLOW: f64 = 1.07;
/// A chip this slow is reported even while something else hides it.
const VERY_SLOW: f64 = 1.2;
const THROTTLED: f64 = 0.93;
const LEAST_GAIN: f64 = 0.01;

/// A worker's kernels in one step.
#[derive(Clone, Default)]
pub(super) struct Speed {
    pub own: Nanos,
    /// What they would take at the usual prices.
    pub usual: Nanos,
    /// The part of the excess that is in the kernels of experts, whose time follows their tokens and not their shapes.
    pub in_experts: Nanos,
    /// The usual time of each of its tallies.
    pub priced: Vec<Nanos>,
}

/// The usual time of one run, by type and shapes: the lower median of the workers that have it.
type Prices<'a> = BTreeMap<(&'a str, Option<&'a str>), Nanos>;

fn key(tally: &Tally) -> (&str, Option<&str>) {
    (&tally.op_type, tally.shapes.as_deref())
}

fn prices<'a>(job: &JobGraph<'a>, workers: impl Iterator<Item = usize>) -> Prices<'a> {
    let mut means = BTreeMap::<_, Vec<Nanos>>::new();
    for tally in workers.flat_map(|worker| &job.workers[worker].kernels) {
        means.entry(key(tally)).or_default().push(tally.total / tally.count.max(1) as Nanos);
    }
    means.into_iter().map(|(key, means)| (key, median(means))).collect()
}

pub(super) fn speeds(job: &JobGraph, peers: &Peers) -> Vec<Speed> {
    let mut speeds = vec![Speed::default(); job.workers.len()];
    let mut of_jobs = BTreeMap::new();
    for class in &peers.classes {
        let first = job.workers[class[0]];
        let has_shapes = |worker: usize| job.workers[worker].kernels.iter().any(|tally| tally.shapes.is_some());
        let is_alone = class.iter().filter(|&&worker| !job.workers[worker].kernels.is_empty()).count() < 2;
        let own_prices = prices(job, class.iter().copied());
        // A rank with no peer can still be compared in those kernels that other ranks run with the same shapes.
        let together = (0..job.workers.len()).filter(|&worker| job.are_together(worker, class[0]));
        let of_job =
            is_alone.then(|| &*of_jobs.entry((first.job, first.repeat)).or_insert_with(|| prices(job, together)));
        let computing =
            median(class.iter().map(|&worker| job.workers[worker].per_step(job.workers[worker].time.computing_ns)));
        for &worker in class {
            let digest = job.workers[worker];
            let price = |tally: &Tally| {
                let has_other_shapes = tally.shapes.is_none() && has_shapes(worker);
                let known = of_job.filter(|_| tally.shapes.is_some()).unwrap_or(&own_prices).get(&key(tally));
                let time = known
                    .filter(|_| !has_other_shapes)
                    .map_or(tally.total, |price| price.saturating_mul(tally.count as Nanos));
                digest.per_step(time)
            };
            let priced: Vec<_> = digest.kernels.iter().map(price).collect();
            let experts = digest.kernels.iter().zip(&priced).filter(|(tally, _)| is_expert_kernel(&tally.op_type));
            let in_experts = total(experts.map(|(tally, usual)| digest.per_step(tally.total) - usual));
            let own = total(digest.kernels.iter().map(|tally| digest.per_step(tally.total)));
            speeds[worker] = match digest.kernels.is_empty() {
                true => Speed { own: digest.per_step(digest.time.computing_ns), usual: computing, ..Speed::default() },
                false => Speed { own, usual: total(priced.iter().copied()), in_experts, priced },
            };
        }
    }
    speeds
}

impl Speed {
    /// Whether its excess is that of busy experts. A slow chip is slow in its other kernels too.
    pub fn has_busy_experts(&self) -> bool {
        share(self.in_experts, self.own - self.usual) > 0.85
    }

    /// Each type of kernel with its own time and its usual one.
    pub fn by_type(&self, worker: &crate::Digest) -> Vec<Difference> {
        let pairs: Vec<_> = worker.kernels.iter().zip(&self.priced).collect();
        let of_type = |pairs: &[(&Tally, &Nanos)]| Difference {
            name: pairs[0].0.op_type.clone(),
            shapes: None,
            own_ns: worker.per_step(total(pairs.iter().map(|(tally, _)| tally.total))),
            peers_ns: total(pairs.iter().map(|&(_, &usual)| usual)),
        };
        pairs.chunk_by(|a, b| a.0.op_type == b.0.op_type).map(of_type).collect()
    }
}

/// The workers whose clock dropped, and those that are slow for another reason.
pub(super) fn suspects(job: &JobGraph, speeds: &[Speed]) -> (Vec<Culprit>, Vec<Culprit>) {
    let (mut clocks, mut chips) = (Vec::new(), Vec::new());
    for (worker, (digest, speed)) in job.workers.iter().zip(speeds).enumerate() {
        let mut own = speed.own;
        if let Some(clock) = digest.clock.filter(|clock| f64::from(clock.mean) < THROTTLED * f64::from(clock.rated)) {
            let cause = Blame::Clock { rated_mhz: clock.rated, mean_mhz: clock.mean, least_mhz: clock.least };
            let at_rated = (own as f64 * f64::from(clock.mean) / f64::from(clock.rated)) as Nanos;
            // Kernels that wait for memory lose less than the clock does, which faster peers would show.
            let cured = if share(own, speed.usual) >= 1.02 { at_rated.max(speed.usual) } else { at_rated };
            clocks.push(Culprit::new(cause, worker, [own, cured], 0.0).cured_by(Target::Chip, share(cured, own)));
            own = cured;
        }
        let ratio = share(own, speed.usual);
        if ratio >= SLOW && !speed.has_busy_experts() {
            let least_gain = if ratio >= VERY_SLOW { 0.0 } else { LEAST_GAIN };
            let suspect = Culprit::new(Blame::Chip, worker, [own, speed.usual], least_gain);
            chips.push(suspect.differing_in(speed.by_type(digest)).cured_by(Target::Chip, 1.0 / ratio));
        }
    }
    (clocks, chips)
}
