//! The answer of `whatif`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use npuprof_attribution::class_of;
use npuprof_base::Nanos;
use npuprof_base::statistics::{share, total};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::graph::{BETWEEN_OPERATORS, UNRECORDED, Work};
use crate::replay::Replay;
use crate::{GroupTimes, JobGraph, PathKind, Scale, Target};

/// The changes on offer make some work twice as fast.
const OFFERED_FACTOR: f64 = 0.5;
const MOST_OFFERS: usize = 5;
/// How many of the path's heaviest kernel types, functions and modules are tried, of each.
const TRIED: usize = 3;
/// A change is tried if its work has this share of the path, and offered if it gains half of that.
const LEAST_SHARE: f64 = 0.01;

#[derive(Debug, Serialize)]
pub struct Prediction {
    pub ranks: usize,
    /// How many steps the critical path runs through. With no steps, the whole profile counts as one.
    pub steps: usize,
    pub has_steps: bool,
    /// The mean step as measured.
    pub before_ns: Nanos,
    /// The mean step in a replay with no change.
    pub replayed_ns: Nanos,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_ns: Option<Nanos>,
    /// The heaviest first.
    pub critical_path: Vec<PathEntry>,
    /// The path's kernels by the class of their innermost module.
    pub modules: Vec<PathEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub critical_path_after: Option<Vec<PathEntry>>,
    /// What would gain most, after the scales if there are any.
    pub changes: Vec<Gain>,
    /// How far the answer holds.
    pub limits: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PathEntry {
    pub name: String,
    pub kind: PathKind,
    /// In all steps.
    pub total_ns: Nanos,
    pub per_step_ns: Nanos,
    pub share: f64,
    /// The ranks on which the path runs through it.
    pub ranks: Vec<u32>,
    /// Whether `--scale` can name it.
    #[serde(skip)]
    is_scalable: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Gain {
    /// As `--scale` takes it.
    pub scale: String,
    pub saves_ns: Nanos,
}

/// The critical path, summed.
struct Sums {
    steps: usize,
    entries: Vec<PathEntry>,
    modules: Vec<PathEntry>,
}

impl JobGraph<'_> {
    /// There is no answer without kernels.
    pub fn what_if(&self, scales: &[Scale]) -> Option<Prediction> {
        let (replayed_ns, groups) = (self.step()?, self.groups());
        let sums = |scales| self.sum_path(scales, &groups);
        let (before, after) = rayon::join(|| sums(&[]), || (!scales.is_empty()).then(|| sums(scales)));
        let after_ns = self.step_with(scales)?;
        let counted = || self.workers.iter().zip(&self.schedule.counted);
        let steps =
            || counted().flat_map(|(worker, steps)| worker.graph.iter().flat_map(|graph| &graph.steps[steps.clone()]));
        Some(Prediction {
            ranks: self.ranks_of(0..self.workers.len()).len(),
            steps: before.steps,
            has_steps: self.workers.iter().any(|worker| worker.has_steps),
            before_ns: total(steps().map(|step| step.measured)) / steps().count().max(1) as Nanos,
            replayed_ns,
            after_ns: after.as_ref().map(|_| after_ns),
            changes: self.offers(scales, after_ns, after.as_ref().unwrap_or(&before), &groups),
            critical_path: before.entries,
            modules: before.modules,
            critical_path_after: after.map(|after| after.entries),
            limits: self.limits(&groups),
        })
    }

    /// Whether any work that a scale names was profiled.
    pub fn has_work_for(&self, scale: &Scale) -> bool {
        let workers = self.workers.iter().enumerate().filter(|(place, worker)| scale.applies_to(*place, worker));
        workers.filter_map(|(_, worker)| Some((worker, worker.graph.as_ref()?))).any(|(worker, graph)| {
            graph.labels.iter().any(|label| scale.target.covers(graph, label))
                || worker.calls.kinds.iter().any(|kind| scale.target.covers_call(worker, kind).contains(&true))
        })
    }

    /// The names that a glob of this kind of target could match, the heaviest first.
    pub fn names_for(&self, target: &Target) -> Vec<&str> {
        let mut times = BTreeMap::<&str, Nanos>::new();
        for graph in self.workers.iter().filter_map(|worker| worker.graph.as_ref()) {
            for (label, time) in graph.totals() {
                let name = match target {
                    Target::Kernels(_) if label.work == Work::Kernel => Some(graph.text(label.name)),
                    Target::Function(_) if label.work.is_on_host() => Some(graph.text(label.name)),
                    Target::Module(_) => label.module.map(|path| innermost_class(graph.text(path))),
                    _ => None,
                };
                if let Some(sum) = name.map(|name| times.entry(name).or_default()) {
                    *sum = sum.saturating_add(time);
                }
            }
        }
        let mut names: Vec<_> = times.into_iter().collect();
        names.sort_by_key(|&(_, time)| Reverse(time));
        names.into_iter().map(|(name, _)| name).collect()
    }

    fn sum_path(&self, scales: &[Scale], groups: &[GroupTimes]) -> Sums {
        let mut raw = FxHashMap::<_, Nanos>::default();
        let steps = Replay::of(self, scales).walk_back(|one| {
            let sum = raw.entry((one.worker, one.kind, one.name, one.group.or(one.module), one.work)).or_default();
            *sum = sum.saturating_add(one.span.duration());
        });
        let whole = total(raw.values().copied());
        let roles: FxHashMap<_, _> =
            groups.iter().flat_map(|group| group.keys.iter().map(|key| (&**key, &group.role))).collect();
        let [mut entries, mut modules] =
            [(); 2].map(|()| BTreeMap::<(PathKind, String), (Nanos, BTreeSet<u32>, bool)>::new());
        for ((worker, kind, name, within, work), time) in raw {
            let is_named = ![BETWEEN_OPERATORS, UNRECORDED].contains(&name);
            let add = |sums: &mut BTreeMap<_, (Nanos, BTreeSet<u32>, bool)>, name: String| {
                let (sum, ranks, is_scalable) = sums.entry((kind, name)).or_default();
                *sum = sum.saturating_add(time);
                ranks.insert(self.workers[worker].rank);
                *is_scalable |= is_named && work.is_some_and(|work| work == Work::Kernel || work.is_on_host());
            };
            match (kind, within) {
                (PathKind::Communication, Some(key)) => {
                    add(&mut entries, roles.get(key).map_or(name.into(), |role| format!("{name} in {role}")))
                }
                (_, Some(path)) => [(&mut entries, name), (&mut modules, innermost_class(path))]
                    .into_iter()
                    .for_each(|(sums, name)| add(sums, name.into())),
                _ => add(&mut entries, name.into()),
            }
        }
        let [entries, modules] = [entries, modules].map(|sums| {
            let entry = |((kind, name), (total_ns, ranks, is_scalable)): (_, (Nanos, BTreeSet<u32>, bool))| {
                let (per_step_ns, share) = (total_ns / steps.max(1) as Nanos, share(total_ns, whole));
                PathEntry { name, kind, total_ns, per_step_ns, share, ranks: ranks.into_iter().collect(), is_scalable }
            };
            let mut entries: Vec<_> = sums.into_iter().map(entry).collect();
            entries.sort_by_key(|entry| Reverse(entry.total_ns));
            entries
        });
        Sums { steps, entries, modules }
    }

    fn offers(&self, scales: &[Scale], step: Nanos, path: &Sums, groups: &[GroupTimes]) -> Vec<Gain> {
        let heaviest = |entries: &[PathEntry], kind, prefix: &str| -> Vec<_> {
            let wanted =
                entries.iter().filter(|entry| entry.kind == kind && entry.is_scalable && entry.share >= LEAST_SHARE);
            wanted.take(TRIED).map(|entry| format!("{prefix}{}", entry.name)).collect()
        };
        let wholes = [("host", PathKind::Host), ("link", PathKind::Communication)].into_iter();
        // Where waiting cannot be told from transfer, nothing says that faster links would help.
        let is_split = groups.iter().all(|group| !group.unsplit);
        let wholes = wholes
            .filter(|&(_, kind)| is_split || kind != PathKind::Communication)
            .filter(|(_, kind)| path.entries.iter().any(|entry| entry.kind == *kind))
            .map(|(what, _)| what.into());
        let parts = [
            (&path.entries, PathKind::Kernel, ""),
            (&path.entries, PathKind::Host, "host:"),
            (&path.modules, PathKind::Kernel, "module:"),
        ];
        let mut offers = Vec::new();
        for what in parts.into_iter().flat_map(|(entries, kind, prefix)| heaviest(entries, kind, prefix)).chain(wholes)
        {
            let scale = format!("{what}={OFFERED_FACTOR}");
            let all: Vec<_> = scales.iter().cloned().chain(scale.parse()).collect();
            offers.extend(self.step_with(&all).map(|after| Gain { scale, saves_ns: step - after }));
        }
        offers.retain(|offer| share(offer.saves_ns, step) >= LEAST_SHARE / 2.0);
        offers.sort_by_key(|offer| Reverse(offer.saves_ns));
        offers.truncate(MOST_OFFERS);
        offers
    }
}

fn innermost_class(path: &str) -> &str {
    class_of(path.rsplit('/').next().unwrap_or(path))
}
