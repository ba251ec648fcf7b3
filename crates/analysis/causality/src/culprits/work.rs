//! Ranks that are not slow, but have more to do: a heavier stage, busier experts, or larger batches.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_base::statistics::{median, share, total};

use super::chip::Speed;
use super::{Blame, Culprit, Difference, Peers};
use crate::{JobGraph, Scale, Target, Whom};

const HEAVIER: f64 = 1.1;
const LEAST_GAIN: f64 = 0.01;
const EXPERT_KERNELS: [&str; 2] = ["GroupedMatmul*", "Moe*"];

pub(crate) fn is_expert_kernel(op_type: &str) -> bool {
    EXPERT_KERNELS.iter().any(|glob| npuprof_base::glob_matches(glob, op_type))
}

/// The workers of each job and repeat, by stage.
fn by_stage(job: &JobGraph, peers: &Peers) -> BTreeMap<(u32, u32), BTreeMap<Option<u32>, Vec<usize>>> {
    let mut all = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (worker, digest) in job.workers.iter().enumerate() {
        all.entry((digest.job, digest.repeat)).or_default().entry(peers.stages[worker]).or_default().push(worker);
    }
    all
}

/// The kernels of one worker beside those of another, at their usual prices.
fn differences(job: &JobGraph, speeds: &[Speed], own: usize, other: usize) -> Vec<Difference> {
    let priced = |worker: usize| job.workers[worker].kernels.iter().zip(&speeds[worker].priced);
    let others: BTreeMap<_, _> = priced(other).map(|(tally, &time)| ((&tally.op_type, &tally.shapes), time)).collect();
    let differ = |(tally, &own_ns): (&crate::digest::Tally, &Nanos)| {
        let peers_ns = others.get(&(&tally.op_type, &tally.shapes)).copied().unwrap_or(0);
        Difference { name: tally.op_type.clone(), shapes: tally.shapes.clone(), own_ns, peers_ns }
    };
    priced(own).filter(|_| !others.is_empty()).map(differ).collect()
}

/// Within each stage, among the workers that meet others and were profiled in the same steps.
pub(super) fn uneven(job: &JobGraph, peers: &Peers, speeds: &[Speed]) -> Vec<Culprit> {
    let work = |worker: usize| {
        speeds[worker].usual + if speeds[worker].has_busy_experts() { speeds[worker].in_experts } else { 0 }
    };
    let mut suspects = Vec::new();
    for mut workers in by_stage(job, peers).into_values().flat_map(BTreeMap::into_values) {
        let steps = |worker: usize| {
            (job.workers[worker].first_step, job.workers[worker].steps, job.workers[worker].calls.all.len())
        };
        let first = steps(workers[0]);
        let meets = |worker: usize| job.attendance(worker).any(|attendance| attendance.last.is_some());
        workers.retain(|&worker| !job.workers[worker].kernels.is_empty() && steps(worker) == first && meets(worker));
        let usual = median(workers.iter().map(|&worker| work(worker)));
        let Some(&typical) = workers.iter().find(|&&worker| work(worker) == usual) else { continue };
        for &worker in workers.iter().filter(|&&worker| share(work(worker), usual) >= HEAVIER) {
            let (speed, times) = (&speeds[worker], [work(worker), usual]);
            let found = if speed.has_busy_experts() {
                speed.by_type(job.workers[worker])
            } else {
                differences(job, speeds, worker, typical)
            };
            let in_experts = |time: fn(&Difference) -> Nanos| {
                total(found.iter().filter(|one| is_expert_kernel(&one.name)).map(time))
            };
            let (own, excess) = (in_experts(|one| one.own_ns), times[0] - usual);
            let suspect = if in_experts(|one| one.own_ns - one.peers_ns) >= excess / 2 && own >= excess {
                let suspect = Culprit::new(Blame::Experts, worker, times, LEAST_GAIN);
                let cure = |suspect: Culprit, glob: &str| {
                    suspect.cured_by(Target::Kernels(glob.into()), 1.0 - share(excess, own))
                };
                EXPERT_KERNELS.into_iter().fold(suspect, cure)
            } else {
                Culprit::new(Blame::Work, worker, times, LEAST_GAIN).cured_by(Target::Chip, share(usual, times[0]))
            };
            suspects.push(suspect.differing_in(found));
        }
    }
    suspects
}

/// For each pipeline whose stages differ, the one with most work. Its cure gives every stage the mean.
pub(super) fn heaviest_stage(job: &JobGraph, peers: &Peers, speeds: &[Speed]) -> Option<Culprit> {
    let (mut suspects, step) = (Vec::new(), job.measured_step());
    for stages in by_stage(job, peers).into_values() {
        let digests = || stages.values().flatten().map(|&worker| job.workers[worker]);
        let first_count = digests().next().map(|digest| digest.steps);
        let have_same_steps = digests().all(|digest| digest.has_steps && Some(digest.steps) == first_count);
        // Kernels on different streams may overlap, so their sum is brought down to the time in which any ran.
        let work = |worker: usize| {
            let (digest, speed) = (job.workers[worker], &speeds[worker]);
            // Inferred steps need not be the same on all stages, but the stages share their time.
            let computing = match digest.is_marked || have_same_steps {
                true => digest.per_step(digest.time.computing_ns) as f64,
                false => share(digest.time.computing_ns, digest.time.duration_ns) * step as f64,
            };
            (computing * share(speed.usual, speed.own)) as Nanos
        };
        let stages = stages
            .into_iter()
            .filter_map(|(stage, workers)| Some((median(workers.iter().map(|&one| work(one))), stage?, workers)));
        let mut stages: Vec<_> = stages.filter(|(work, ..)| *work > 0).collect();
        stages.sort();
        let [(least, _, lightest), .., (most, stage, heaviest)] = &stages[..] else { continue };
        let mean = total(stages.iter().map(|(work, ..)| *work)) / stages.len() as Nanos;
        if share(*most, median(stages.iter().map(|(work, ..)| *work))).max(share(*most, mean)) < HEAVIER {
            continue;
        }
        let with_kernels =
            |workers: &[usize]| workers.iter().copied().find(|&worker| !job.workers[worker].kernels.is_empty());
        let compared = with_kernels(heaviest).zip(with_kernels(lightest));
        let found = compared.map(|(own, other)| differences(job, speeds, own, other)).unwrap_or_default();
        let cause = Blame::Stage {
            stage: *stage,
            lightest: job.ranks_of(lightest.iter().copied()),
            dimension: marking_dimension(&found),
        };
        let balance = |(work, _, workers): &(Nanos, u32, Vec<usize>)| Scale {
            target: Target::Chip,
            factor: share(mean, *work),
            whom: Whom::Workers(workers.clone()),
        };
        let suspect = Culprit::new(cause, heaviest[0], [*most, *least], LEAST_GAIN).differing_in(found);
        suspects.push(Culprit { workers: heaviest.clone(), cure: stages.iter().map(balance).collect(), ..suspect });
    }
    // Repeats of one profile show the same imbalance.
    suspects.into_iter().reduce(|mut first, next| {
        if first.cause == next.cause {
            first.workers.extend(next.workers);
            first.workers.sort_unstable();
            first.cure.extend(next.cure);
        }
        first
    })
}

/// The largest size that most of the extra kernels have in their shapes, and few of the others.
fn marking_dimension(differences: &[Difference]) -> Option<i64> {
    let mut sums = BTreeMap::<i64, [Nanos; 2]>::new();
    for one in differences {
        let mut sizes: Vec<i64> =
            one.shapes.iter().flat_map(|shapes| shapes.split([',', ';'])).flat_map(str::parse).collect();
        sizes.sort_unstable();
        sizes.dedup();
        for size in sizes {
            let [own, extra] = sums.entry(size).or_default();
            (*own, *extra) = (own.saturating_add(one.own_ns), extra.saturating_add(one.own_ns - one.peers_ns));
        }
    }
    let excess = total(differences.iter().map(|one| one.own_ns - one.peers_ns));
    sums.into_iter()
        .rev()
        .find(|(_, [own, extra])| share(*extra, excess) >= 0.5 && share(*extra, *own) >= 0.8)
        .map(|(size, _)| size)
}
