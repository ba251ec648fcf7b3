//! Communication by parallel group.

use std::collections::{BTreeMap, BTreeSet};

use npuprof_base::Nanos;
use npuprof_base::statistics::{share, total};
use serde::Serialize;

use crate::JobGraph;
use crate::culprits::is_expert_kernel;

/// The communicators that have one role for the same ranks.
#[derive(Clone, Debug, Serialize)]
pub struct GroupTimes {
    /// `tp`, `pp`, `dp` or `ep`, or else the framework's own word.
    pub role: String,
    /// The framework gave it no role, so its collectives had to tell.
    pub inferred: bool,
    pub ranks: Vec<u32>,
    /// It exceeds the number of `ranks` if some are neither profiled nor named in the metadata.
    pub size: usize,
    /// How many collectives it ran.
    pub count: u64,
    /// The mean over its profiled ranks of the time in which they waited for a later one.
    pub wait_ns: Nanos,
    pub transfer_ns: Nanos,
    /// Most of `transfer_ns` may be waiting for ranks that are not in the profile. It then has no bandwidth or bubble.
    pub unsplit: bool,
    pub bus_gb_per_s: Option<f64>,
    pub sizes: Vec<SizeClass>,
    /// For a pipeline, the share of its ranks' time in which they waited for another stage.
    pub bubble: Option<f64>,
    /// For experts, the time of the busiest rank's expert kernels over the mean.
    pub expert_imbalance: Option<f64>,
    #[serde(skip)]
    pub(crate) keys: Vec<String>,
}

/// The collectives that move up to `max_bytes` over a rank's links, and more than a sixteenth of that.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct SizeClass {
    pub max_bytes: u64,
    pub count: u64,
    pub bytes: u64,
    pub transfer_ns: Nanos,
    pub bus_gb_per_s: f64,
}

#[derive(Default)]
struct Sums<'a> {
    role: Option<&'a str>,
    ranks: &'a [u32],
    size: usize,
    workers: BTreeSet<usize>,
    count: u64,
    wait: Nanos,
    transfer: Nanos,
    unsplit: Nanos,
    sizes: BTreeMap<u64, SizeClass>,
    has_collectives: bool,
    has_all_to_all: bool,
    reduces_early: bool,
    keys: Vec<String>,
}

impl<'a> JobGraph<'a> {
    /// In order of role and ranks. Groups of one rank are left out.
    pub fn groups(&self) -> Vec<GroupTimes> {
        let teams = self.teams();
        let has_other_roles =
            teams.values().any(|sums| sums.has_collectives && sums.role.is_some_and(|role| !is_whole_job(role)));
        let mut merged = BTreeMap::<(String, Vec<u32>), (bool, Sums)>::new();
        for sums in teams.into_values() {
            let stated = sums.role.filter(|role| has_other_roles || !is_whole_job(role)).map(usual_name);
            let mut ranks =
                if sums.ranks.is_empty() { self.ranks_of(sums.workers.iter().copied()) } else { sums.ranks.into() };
            ranks.sort_unstable();
            let (inferred, all) =
                merged.entry((stated.unwrap_or(sums.inferred_role()).into(), ranks)).or_insert((true, Sums::default()));
            *inferred &= stated.is_none();
            all.absorb(sums);
        }
        merged.into_iter().map(|((role, ranks), (inferred, sums))| self.describe(role, inferred, ranks, sums)).collect()
    }

    fn teams(&self) -> BTreeMap<(u32, &'a str), Sums<'a>> {
        let mut teams = BTreeMap::<_, Sums>::new();
        for (meeting, parts) in self.meetings.all().enumerate() {
            let (first, call) = (self.workers[parts[0].worker as usize], self.call(&parts[0]));
            let (team, kind) = (first.calls.team(call), first.calls.kind(call));
            if team.size == Some(1) {
                continue;
            }
            let sums = teams
                .entry((first.job, &*team.key))
                .or_insert_with(|| Sums { keys: vec![team.key.clone()], ..Sums::default() });
            if sums.role.is_none() {
                (sums.role, sums.ranks) = (team.role.as_deref(), &team.ranks);
            }
            let op = kind.op.to_ascii_lowercase().replace('_', "");
            sums.has_collectives |= !kind.is_point_to_point;
            sums.has_all_to_all |= op.contains("alltoall");
            sums.reduces_early |= team.reduces_early;
            sums.count += 1;
            sums.size = sums.size.max(team.size.unwrap_or(team.least_size) as usize);
            sums.workers.extend(parts.iter().map(|part| part.worker as usize));
            sums.wait = sums.wait.saturating_add(total(parts.iter().map(|part| part.wait)));
            sums.transfer = sums.transfer.saturating_add(total(parts.iter().map(|part| self.transfer(part))));
            let unsplit = parts.iter().filter(|part| self.is_unsplit(meeting, part));
            sums.unsplit = sums.unsplit.saturating_add(total(unsplit.map(|part| self.transfer(part))));
            let bytes = parts
                .iter()
                .filter_map(|part| self.workers[part.worker as usize].calls.kind(self.call(part)).bytes)
                .max();
            if let Some(bytes) = bytes.filter(|&bytes| bytes > 0) {
                let max_bytes =
                    (12..64).step_by(4).map(|power| 1u64 << power).find(|&most| bytes <= most).unwrap_or(u64::MAX);
                let transfer_ns = parts.iter().map(|part| self.transfer(part)).max().unwrap_or(0);
                sums.add_size(SizeClass { max_bytes, count: 1, bytes, transfer_ns, bus_gb_per_s: 0.0 });
            }
        }
        teams
    }

    fn describe(&self, role: String, inferred: bool, ranks: Vec<u32>, sums: Sums) -> GroupTimes {
        let workers = || sums.workers.iter().map(|&worker| self.workers[worker]);
        let members =
            workers().map(|worker| (worker.rank, worker.device)).collect::<BTreeSet<_>>().len().max(1) as Nanos;
        let rate = |bytes: u64, time: Nanos| share(bytes.min(Nanos::MAX as u64) as Nanos, time);
        let size = |class: &SizeClass| SizeClass { bus_gb_per_s: rate(class.bytes, class.transfer_ns), ..*class };
        let unsplit = sums.unsplit > sums.transfer / 2;
        let sizes: Vec<_> = sums.sizes.values().filter(|_| !unsplit).map(size).collect();
        let bytes = sizes.iter().map(|class| class.bytes).fold(0, u64::saturating_add);
        let in_experts = |worker: &crate::Digest| {
            worker.per_step(total(
                worker.kernels.iter().filter(|one| is_expert_kernel(&one.op_type)).map(|one| one.total),
            ))
        };
        let loads: Vec<_> = workers().filter(|_| role == "ep").map(in_experts).filter(|&load| load > 0).collect();
        let busiest = loads.iter().max().filter(|_| loads.len() > 1);
        GroupTimes {
            inferred,
            size: sums.size.max(ranks.len()),
            ranks,
            count: sums.count,
            wait_ns: sums.wait / members,
            transfer_ns: sums.transfer / members,
            unsplit,
            bus_gb_per_s: (bytes > 0).then(|| rate(bytes, total(sizes.iter().map(|class| class.transfer_ns)))),
            sizes,
            bubble: (role == "pp" && !unsplit)
                .then(|| share(sums.wait, total(workers().map(|worker| worker.time.duration_ns)))),
            expert_imbalance: busiest.map(|&most| share(most, total(loads.iter().copied()) / loads.len() as Nanos)),
            role,
            keys: sums.keys,
        }
    }
}

impl Sums<'_> {
    fn inferred_role(&self) -> &'static str {
        match self {
            Self { has_collectives: false, .. } => "pp",
            Self { has_all_to_all: true, .. } => "ep",
            Self { reduces_early: true, .. } => "tp",
            _ => "dp",
        }
    }

    fn add_size(&mut self, more: SizeClass) {
        let class =
            self.sizes.entry(more.max_bytes).or_insert(SizeClass { max_bytes: more.max_bytes, ..SizeClass::default() });
        class.count += more.count;
        class.bytes = class.bytes.saturating_add(more.bytes);
        class.transfer_ns = class.transfer_ns.saturating_add(more.transfer_ns);
    }

    fn absorb(&mut self, other: Self) {
        self.workers.extend(other.workers);
        self.keys.extend(other.keys);
        self.count += other.count;
        self.unsplit = self.unsplit.saturating_add(other.unsplit);
        self.size = self.size.max(other.size);
        (self.wait, self.transfer) =
            (self.wait.saturating_add(other.wait), self.transfer.saturating_add(other.transfer));
        other.sizes.into_values().for_each(|class| self.add_size(class));
    }
}

/// Whether a role only says that all ranks are in the group.
pub(crate) fn is_whole_job(role: &str) -> bool {
    matches!(role, "default_group" | "default_pg" | "world" | "undefined" | "")
}

/// Megatron has several words for the groups that average gradients, and for those of experts.
fn usual_name(role: &str) -> &str {
    match role {
        "dp_cp" | "dp_modulo_exp" | "dp_modulo_exp_cp" => "dp",
        "exp" | "tp_exp" | "mc2" => "ep",
        _ => role,
    }
}
