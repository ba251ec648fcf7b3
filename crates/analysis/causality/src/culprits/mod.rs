//! Ranks that are slower than their peers, and why.
//!
//! Each suspect comes with a cure, which makes it like its peers. The replay tells what the cure would gain.

mod chip;
mod host;
mod link;
mod peers;
mod work;

use std::cmp::Reverse;

use npuprof_base::Nanos;
use npuprof_base::statistics::share;
use serde::Serialize;

use self::peers::Peers;
pub(crate) use self::work::is_expert_kernel;
use crate::{JobGraph, Scale, Target, Whom};

/// The most suspects of one cause to judge singly. Each takes two replays, so the others are judged together.
const MOST_OF_A_CAUSE: usize = 3;
/// Suspects whose ratios are within this factor of each other have one cause.
const ALIKE: f64 = 1.12;
const MOST_DIFFERENCES: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Blame {
    /// The same kernels take longer than on its peers.
    Chip,
    Host,
    Clock {
        rated_mhz: u32,
        mean_mhz: u32,
        least_mhz: u32,
    },
    Link {
        transport: String,
        to: Vec<u32>,
        gb_per_s: f64,
        usual_gb_per_s: f64,
    },
    /// Its stage of the pipeline has more work than the lightest. `dimension` is a size that marks the extra kernels.
    Stage {
        stage: u32,
        lightest: Vec<u32>,
        dimension: Option<i64>,
    },
    /// Its experts get more tokens than its peers'.
    Experts,
    /// It has larger or more kernels than the other ranks of its stage.
    Work,
}

/// A kernel or function in which a culprit differs from its peers. Times are for one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub name: String,
    pub shapes: Option<String>,
    pub own_ns: Nanos,
    pub peers_ns: Nanos,
}

#[derive(Clone, Debug)]
pub struct Culprit {
    pub cause: Blame,
    /// In rising order.
    pub workers: Vec<usize>,
    pub ranks: Vec<u32>,
    /// The time in question in one step, on the slowest of the workers and on its peers.
    pub own_ns: Nanos,
    pub peers_ns: Nanos,
    /// The greatest first.
    pub differences: Vec<Difference>,
    pub cure: Vec<Scale>,
    /// What curing it alone would gain in each step.
    pub saves_ns: Nanos,
    /// What curing it would gain once the other culprits are cured, which may hide it.
    pub saves_last_ns: Nanos,
    /// The least share of a step that the cure has to gain for the suspect to count.
    least_gain: f64,
}

impl Culprit {
    fn new(cause: Blame, worker: usize, [own_ns, peers_ns]: [Nanos; 2], least_gain: f64) -> Self {
        let (ranks, differences, cure) = Default::default();
        Self {
            cause,
            workers: vec![worker],
            ranks,
            own_ns,
            peers_ns,
            differences,
            cure,
            saves_ns: 0,
            saves_last_ns: 0,
            least_gain,
        }
    }

    pub fn ratio(&self) -> f64 {
        share(self.own_ns, self.peers_ns)
    }

    /// The time that its cure takes from it in a step, which stands for the gain where there is no replay.
    fn excess(&self) -> Nanos {
        match self.cause {
            // A stage only comes down to the mean, since the lighter ones take over its work.
            Blame::Stage { .. } => {
                let factor = self.cure.iter().map(|scale| scale.factor).fold(1.0, f64::min);
                (self.own_ns as f64 * (1.0 - factor)) as Nanos
            }
            _ => self.own_ns - self.peers_ns,
        }
    }

    fn differing_in(mut self, mut differences: Vec<Difference>) -> Self {
        differences.sort_by_key(|one| one.peers_ns - one.own_ns);
        // What has less than a twentieth of the whole excess explains nothing.
        differences.retain(|one| 20 * (one.own_ns - one.peers_ns) > self.own_ns - self.peers_ns);
        differences.truncate(MOST_DIFFERENCES);
        self.differences = differences;
        self
    }

    fn cured_by(mut self, target: Target, factor: f64) -> Self {
        self.cure.push(Scale { target, factor, whom: Whom::Workers(self.workers.clone()) });
        self
    }
}

impl JobGraph<'_> {
    /// The one whose cure gains most comes first.
    pub fn culprits(&self) -> Vec<Culprit> {
        let peers = Peers::of(self);
        let speeds = chip::speeds(self, &peers);
        let (clocks, chips) = chip::suspects(self, &speeds);
        let (hosts, uneven) = (host::suspects(self, &peers), work::uneven(self, &peers, &speeds));
        let lateness =
            [&clocks, &chips, &hosts, &uneven].into_iter().flatten().map(|one| one.own_ns - one.peers_ns).max();
        let each = [clocks, chips, hosts, link::suspects(self, lateness.unwrap_or(0)), uneven];
        let mut suspects: Vec<_> = each.into_iter().flat_map(put_together).collect();
        suspects.extend(work::heaviest_stage(self, &peers, &speeds));

        let cures = |left_out: usize| -> Vec<Scale> {
            let others = suspects.iter().enumerate().filter(|&(place, _)| place != left_out);
            others.flat_map(|(_, suspect)| suspect.cure.iter().cloned()).collect()
        };
        let all_cured = self.step_with(&cures(usize::MAX));
        let gains = |(place, suspect): (usize, &Culprit)| {
            let is_replayed = suspect.workers.iter().any(|&worker| self.workers[worker].graph.is_some());
            let Some(all_cured) = all_cured.filter(|_| is_replayed) else {
                return [suspect.excess(); 2];
            };
            let last = self.step_with(&cures(place)).unwrap_or(0) - all_cured;
            [if suspects.len() > 1 { self.gain(&suspect.cure).unwrap_or(0) } else { last }, last]
        };
        let gains: Vec<_> = suspects.iter().enumerate().map(gains).collect();
        for (suspect, [alone, last]) in suspects.iter_mut().zip(gains) {
            (suspect.saves_ns, suspect.saves_last_ns) = (alone.max(0), last.max(0));
            suspect.ranks = self.ranks_of(suspect.workers.iter().copied());
        }
        let step = self.step().unwrap_or_else(|| self.measured_step());
        suspects.retain(|suspect| share(suspect.saves_ns.max(suspect.saves_last_ns), step) >= suspect.least_gain);
        suspects.sort_by_key(|suspect| Reverse((suspect.saves_ns, suspect.saves_last_ns)));
        suspects
    }
}

/// Suspects that are about equally slow, such as all ranks of one machine, become one. Curing one would gain nothing.
fn put_together(mut suspects: Vec<Culprit>) -> Vec<Culprit> {
    suspects.sort_by(|a, b| b.ratio().total_cmp(&a.ratio()));
    let mut together = Vec::<Culprit>::new();
    for suspect in suspects {
        let is_full = together.len() >= MOST_OF_A_CAUSE;
        match together.last_mut().filter(|first| {
            is_full || first.ratio() <= ALIKE * suspect.ratio() || link::are_in_one_ring(first, &suspect)
        }) {
            Some(first) => {
                first.workers.extend(suspect.workers);
                first.cure.extend(suspect.cure);
            }
            None => together.push(suspect),
        }
    }
    for one in &mut together {
        one.workers.sort_unstable();
        one.workers.dedup();
    }
    together
}
