//! Links that carry their data far more slowly than others of their kind.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_base::statistics::share;

use super::{Blame, Culprit};
use crate::{JobGraph, Target};

/// Times the usual bandwidth. RDMA's times include the other side's confirmation, and vary more.
const SLOW: f64 = 1.5;
const SLOW_OVER_RDMA: f64 = 2.0;
/// Less data than this says nothing about a link's bandwidth.
const LEAST_BYTES: u64 = 256 << 10;
/// The least share of a step that a link has to lose.
const LEAST_EXCESS: f64 = 0.003;
/// The least share of its excess that the sender on a slow RDMA link spends waiting for confirmations.
const CONFIRMING: f64 = 0.25;

/// Links are alike if they share the job, the transport and their group's role, and carry similar amounts.
type Likeness<'a> = (u32, &'a str, Option<&'a str>, u32);

/// `lateness` is the most that a rank loses in a step for another reason. RDMA's times may hold that much waiting.
pub(super) fn suspects(job: &JobGraph, lateness: Nanos) -> Vec<Culprit> {
    let links = |worker: usize| {
        let digest = job.workers[worker];
        digest.calls.links.iter().filter(|link| link.bytes >= LEAST_BYTES && link.busy > 0).map(move |link| {
            let (team, per_step) =
                (&digest.calls.teams[link.team as usize], link.bytes / u64::from(digest.steps.max(1)));
            let likeness: Likeness = (digest.job, &link.transport, team.role.as_deref(), per_step.max(1).ilog2() / 2);
            (likeness, link, team, link.bytes as f64 / link.busy as f64)
        })
    };
    let mut rates = BTreeMap::<Likeness, Vec<f64>>::new();
    (0..job.workers.len())
        .flat_map(links)
        .for_each(|(likeness, .., rate)| rates.entry(likeness).or_default().push(rate));
    rates.values_mut().for_each(|rates| rates.sort_by(f64::total_cmp));

    let (mut suspects, step) = (Vec::new(), job.measured_step());
    for (worker, digest) in job.workers.iter().enumerate() {
        let with_usual = links(worker)
            .map(|(likeness, link, team, rate)| (link, team, rate, rates[&likeness][rates[&likeness].len() / 2]));
        let least_ratio = |transport: &str| if transport == "RDMA" { SLOW_OVER_RDMA } else { SLOW };
        let slow: Vec<_> =
            with_usual.filter(|&(link, _, rate, usual)| usual >= least_ratio(&link.transport) * rate).collect();
        let Some(&(worst, _, gb_per_s, usual_gb_per_s)) = slow.iter().max_by_key(|(link, ..)| link.busy) else {
            continue;
        };
        let own = digest.per_step(worst.busy);
        let usual = (own as f64 * gb_per_s / usual_gb_per_s) as Nanos;
        if share(own - usual, step) < LEAST_EXCESS || worst.transport == "RDMA" && own - usual <= lateness {
            continue;
        }
        let mut to: Vec<_> = slow.iter().filter_map(|(link, team, ..)| job.rank_in(digest, team, link.to)).collect();
        to.sort_unstable();
        to.dedup();
        let cause = Blame::Link { transport: worst.transport.clone(), to, gb_per_s, usual_gb_per_s };
        let mut factors = BTreeMap::new();
        for (_, team, rate, usual) in slow {
            let factor = factors.entry(&team.key).or_insert(1.0);
            *factor = f64::min(*factor, rate / usual);
        }
        let cure =
            |suspect: Culprit, (key, factor): (&String, f64)| suspect.cured_by(Target::LinksOf(key.clone()), factor);
        let suspect = factors.into_iter().fold(Culprit::new(cause, worker, [own, usual], 0.0), cure);
        suspects.push((suspect, digest.per_step(worst.confirming)));
    }
    only_senders(suspects)
}

/// The sender on a slow RDMA link waits for the confirmation of its own data, while the ranks that it holds up wait for
/// data. Each suspect comes with its wait for confirmations. The sender's cure also ends the others' waiting.
fn only_senders(suspects: Vec<(Culprit, Nanos)>) -> Vec<Culprit> {
    let is_sender = |(one, confirming): &(Culprit, Nanos)| share(*confirming, one.own_ns - one.peers_ns) >= CONFIRMING;
    let (senders, others): (Vec<_>, Vec<_>) = suspects.into_iter().partition(is_sender);
    let (mut senders, mut rest): (Vec<_>, _) = (senders.into_iter().map(|(one, _)| one).collect(), Vec::new());
    for (other, _) in others {
        match senders.iter_mut().find(|sender| are_in_one_ring(sender, &other)) {
            Some(sender) => sender.cure.extend(other.cure),
            None => rest.push(other),
        }
    }
    senders.extend(rest);
    senders
}

/// One slow RDMA link holds up the others of its group, each by less the farther away it is.
pub(super) fn are_in_one_ring(a: &Culprit, b: &Culprit) -> bool {
    let is_rdma = |one: &Culprit| matches!(&one.cause, Blame::Link { transport, .. } if transport == "RDMA");
    is_rdma(a) && is_rdma(b) && a.cure.iter().any(|own| b.cure.iter().any(|other| own.target == other.target))
}

impl JobGraph<'_> {
    /// The rank in the job of a member of one of a worker's teams.
    fn rank_in(&self, worker: &crate::Digest, team: &crate::digest::Team, member: u32) -> Option<u32> {
        let is_member = |other: &&&crate::Digest| {
            other.job == worker.job
                && other.calls.teams.iter().any(|own| own.key == team.key && own.own_rank == Some(member))
        };
        team.ranks.get(member as usize).copied().or_else(|| Some(self.workers.iter().find(is_member)?.rank))
    }
}
