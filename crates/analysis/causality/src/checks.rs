//! Known bad habits that the digests show. `docs/findings.md` has their limits.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_base::statistics::{median, share, total};
use serde::{Deserialize, Serialize};

use crate::digest::CallKind;
use crate::meetings::Part;
use crate::{Digest, JobGraph};

/// Below this many bytes, starting a collective takes about as long as moving its data.
const SMALL: u64 = 1 << 20;
/// SDMA moves data fastest in multiples of this many bytes.
const ALIGNMENT: u64 = 512;
/// RoCE's default timeout, after which a lost packet is sent again.
const RETRANSMISSION: Nanos = 4_000_000_000;
/// Unaligned collectives are blamed only if they reach less than this share of the aligned ones' bandwidth.
const UNALIGNED_RATE: f64 = 0.8;

/// Elementwise kernels that follow each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chain {
    pub types: String,
    pub count: u64,
    /// The time of all but the longest kernel of each run.
    pub removed_ns: Nanos,
}

/// The calls that compiled a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compilation {
    pub count: u64,
    pub total_ns: Nanos,
}

/// Both are means over the workers.
#[derive(Clone, Copy, Debug)]
pub struct SmallPackets {
    pub per_step: f64,
    pub mean_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Unaligned {
    pub op: String,
    pub example_bytes: u64,
    pub gb_per_s: f64,
    pub aligned_gb_per_s: f64,
    /// For one worker in one step.
    pub excess_ns: Nanos,
}

#[derive(Clone, Debug)]
pub struct Retransmission {
    pub ranks: Vec<u32>,
    pub count: u64,
    pub longest_ns: Nanos,
    /// The step of the longest, if there are steps.
    pub step: Option<u64>,
    /// What a step would gain if they took as long as the others of their group, type and size.
    pub saves_ns: Nanos,
}

pub(crate) fn is_small(worker: &Digest, kind: &CallKind) -> bool {
    let is_shared = worker.calls.teams[kind.team as usize].size != Some(1);
    is_shared && !kind.is_point_to_point && kind.bytes.is_some_and(|bytes| bytes < SMALL)
}

/// The size of a collective that is large enough for its bandwidth to be compared.
fn large_size(kind: &CallKind) -> Option<u64> {
    kind.bytes.filter(|bytes| (16 * SMALL..1 << 48).contains(bytes))
}

pub(crate) fn is_unaligned(kind: &CallKind) -> bool {
    large_size(kind).is_some_and(|bytes| bytes % ALIGNMENT != 0)
}

impl JobGraph<'_> {
    /// Summed over the workers, with the most time to remove first.
    pub fn chains(&self) -> Vec<Chain> {
        let mut sums = BTreeMap::<&str, (u64, Nanos)>::new();
        for chain in self.workers.iter().flat_map(|worker| &worker.chains) {
            let sum = sums.entry(&chain.types).or_default();
            *sum = (sum.0 + chain.count, sum.1.saturating_add(chain.removed_ns));
        }
        let chain = |(types, (count, removed_ns)): (&str, _)| Chain { types: types.into(), count, removed_ns };
        let mut chains: Vec<_> = sums.into_iter().map(chain).collect();
        chains.sort_by_key(|chain| -chain.removed_ns);
        chains
    }

    /// Summed over the workers.
    pub fn compilation(&self) -> Compilation {
        let each = || self.workers.iter().map(|worker| worker.compilation);
        Compilation { count: each().map(|one| one.count).sum(), total_ns: total(each().map(|one| one.total_ns)) }
    }

    pub fn small_packets(&self) -> Option<SmallPackets> {
        let kinds = self
            .workers
            .iter()
            .flat_map(|&worker| worker.calls.all.iter().map(move |call| (worker, worker.calls.kind(call))));
        let sizes = kinds.filter(|(worker, kind)| is_small(worker, kind)).filter_map(|(_, kind)| kind.bytes);
        let (count, bytes) = sizes.fold((0, 0), |(count, sum), bytes| (count + 1, sum + bytes));
        Some(SmallPackets {
            mean_bytes: u64::checked_div(bytes, count)?,
            per_step: share(count as Nanos, self.steps()),
        })
    }

    /// The type of collective that loses most by sizes that are no multiple of the alignment.
    pub fn unaligned(&self) -> Option<Unaligned> {
        /// The bytes and the time of the aligned calls and of the others, and the size of one of those.
        type Sums = ([[Nanos; 2]; 2], u64);
        let mut sums = BTreeMap::<(&str, &str), Sums>::new();
        for part in self
            .meetings
            .all()
            .zip(&self.meetings.is_whole)
            .filter(|(_, is_whole)| **is_whole)
            .flat_map(|(parts, _)| parts)
        {
            let (calls, call) = (&self.workers[part.worker as usize].calls, self.call(part));
            let Some(bytes) = large_size(calls.kind(call)) else {
                continue;
            };
            let (both, example) = sums.entry((&calls.kind(call).op, &calls.team(call).key)).or_default();
            let is_unaligned = is_unaligned(calls.kind(call));
            let [moved, time] = &mut both[usize::from(is_unaligned)];
            let on_links = call.link_time().filter(|&time| time > 0).unwrap_or_else(|| self.transfer(part));
            (*moved, *time) = (moved.saturating_add(bytes as Nanos), time.saturating_add(on_links));
            *example = if is_unaligned { bytes } else { *example };
        }
        let compare = |((op, _), (both, example_bytes)): ((&str, &str), Sums)| {
            let [aligned_gb_per_s, gb_per_s] = both.map(|[bytes, time]| share(bytes, time));
            let excess = both[1][1] as f64 * (1.0 - gb_per_s / aligned_gb_per_s);
            let found = Unaligned {
                op: op.into(),
                example_bytes,
                gb_per_s,
                aligned_gb_per_s,
                excess_ns: excess as Nanos / self.steps(),
            };
            (gb_per_s > 0.0 && gb_per_s < UNALIGNED_RATE * aligned_gb_per_s).then_some(found)
        };
        sums.into_iter().filter_map(compare).max_by_key(|found| found.excess_ns)
    }

    /// The collectives that HCCL ran again, or that stalled on RDMA for as long as a lost packet does.
    pub fn retransmission(&self) -> Option<Retransmission> {
        let calls_of = |part: &Part| &self.workers[part.worker as usize].calls;
        let (mut workers, mut hit) = (Vec::new(), BTreeMap::new());
        for (meeting, (parts, &is_whole)) in self.meetings.all().zip(&self.meetings.is_whole).enumerate() {
            let is_hit = |part: &&Part| {
                let (calls, kind) = (calls_of(part), calls_of(part).kind(self.call(part)));
                let uses_rdma = || calls.links.iter().any(|link| link.team == kind.team && link.transport == "RDMA");
                // Even the slowest network moves a byte in a nanosecond.
                let stall = self.transfer(part).saturating_sub_unsigned(kind.bytes.unwrap_or(0));
                kind.is_retried || is_whole && stall >= RETRANSMISSION && uses_rdma()
            };
            let before = workers.len();
            workers.extend(parts.iter().filter(is_hit).map(|part| part.worker as usize));
            if workers.len() > before {
                hit.insert(meeting, self.longest_transfer(meeting));
            }
        }
        let (&longest, &longest_ns) = hit.iter().max_by_key(|&(_, time)| time)?;
        let part = &self.meetings.parts(longest)[0];
        let worker = self.workers[part.worker as usize];
        let step = worker.has_steps.then(|| worker.first_step.saturating_add(self.call(part).step.into()));
        let likeness = |meeting: usize| {
            let part = &self.meetings.parts(meeting)[0];
            let (team, kind) = (calls_of(part).team(self.call(part)), calls_of(part).kind(self.call(part)));
            (&team.key, &kind.op, kind.bytes)
        };
        let mut alike: BTreeMap<_, Vec<Nanos>> = hit.keys().map(|&meeting| (likeness(meeting), Vec::new())).collect();
        for meeting in (0..self.meetings.count()).filter(|meeting| !hit.contains_key(meeting)) {
            alike.entry(likeness(meeting)).and_modify(|times| times.push(self.longest_transfer(meeting)));
        }
        let usual: BTreeMap<_, _> = alike.into_iter().map(|(likeness, times)| (likeness, median(times))).collect();
        hit.iter_mut().for_each(|(&meeting, time)| *time = (*time - usual[&likeness(meeting)]).max(0));
        let (count, lost) = (hit.len() as u64, self.workers[workers[0]].per_step(total(hit.values().copied())));
        let saves_ns = self.gain_without_delays(hit).unwrap_or(lost.min(self.measured_step()));
        Some(Retransmission { ranks: self.ranks_of(workers), count, longest_ns, step, saves_ns })
    }

    fn longest_transfer(&self, meeting: usize) -> Nanos {
        self.meetings.parts(meeting).iter().map(|part| self.transfer(part)).max().unwrap_or(0)
    }
}
