//! What changed between two runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_base::statistics::share;
use npuprof_model::{Breakdown, Nanos};
use serde::Serialize;

use crate::findings::Finding;
use crate::summary::{Key, StepTime};
use crate::top::DeviceTime;
use crate::{By, SCHEMA_VERSION, Summary, Top};

/// A group is unchanged within this share of its own time.
const NOISE: f64 = 0.02;

/// It serializes to what `diff --json` prints.
#[derive(Debug, Serialize)]
pub struct Diff {
    schema_version: u32,
    /// Times and counts are those of one device in one step, or in the whole run unless both runs have steps.
    pub per_step: bool,
    pub before: Side,
    pub after: Side,
    /// By how much of itself the duration grew.
    pub change: f64,
    /// Those of the later run that the earlier lacks, or has with under half the time.
    pub findings: Vec<Finding>,
    /// Kernels and collectives, the greatest effect first.
    pub kernels: Vec<Change>,
    /// Those that both runs have.
    pub steps: Vec<StepChange>,
    pub devices: Vec<DeviceChange>,
}

#[derive(Debug, Serialize)]
pub struct Side {
    pub ranks: usize,
    pub steps: usize,
    #[serde(flatten)]
    pub time: Breakdown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Verdict {
    Slower,
    Faster,
    Appeared,
    Went,
    Unchanged,
}

impl From<Verdict> for &str {
    fn from(verdict: Verdict) -> Self {
        ["slower", "faster", "appeared", "went", "unchanged"][verdict as usize]
    }
}

#[derive(Debug, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub key: Key,
    pub verdict: Verdict,
    pub before_ns: Nanos,
    pub after_ns: Nanos,
    pub effect_ns: Nanos,
    pub before_count: f64,
    pub after_count: f64,
}

#[derive(Debug, Serialize)]
pub struct StepChange {
    pub step: u64,
    pub before: Breakdown,
    pub after: Breakdown,
}

#[derive(Debug, Serialize)]
pub struct DeviceChange {
    pub rank: u32,
    #[serde(skip)]
    pub label: String,
    pub device: u16,
    pub before: Breakdown,
    pub after: Breakdown,
}

/// A run, and how many steps its devices made in all.
struct Run(Top, usize);

impl Diff {
    /// Per step, the summaries must be [trimmed to their steps](crate::Question::trim_to_steps).
    pub fn new(before: &Summary, after: &Summary, by: By) -> Self {
        let per_step = before.has_steps() && after.has_steps();
        let steps = |count: usize| if per_step { count } else { 1 };
        let [old, new] = [before, after].map(|summary| {
            Run(Top::new(summary, by), summary.workers.iter().map(|worker| steps(worker.steps.len())).sum())
        });
        let [before, after] = [&old, &new].map(|Run(top, units)| Side {
            ranks: top.ranks,
            steps: top.steps.len(),
            time: top.time.divided(*units),
        });
        let old_steps: BTreeMap<_, _> = old.0.steps.iter().map(|step| (step.step, step.time)).collect();
        let old_devices: BTreeMap<_, _> = old.0.devices.iter().map(|device| (&device.label, device)).collect();
        let step =
            |new: &StepTime| Some(StepChange { step: new.step, before: *old_steps.get(&new.step)?, after: new.time });
        let device = |new: &DeviceTime| {
            let [before, after] = [*old_devices.get(&new.label)?, new].map(|one| one.time.divided(steps(one.steps)));
            Some(DeviceChange { rank: new.rank, label: new.label.clone(), device: new.device, before, after })
        };
        Self {
            schema_version: SCHEMA_VERSION,
            per_step,
            change: share(after.time.duration_ns - before.time.duration_ns, before.time.duration_ns),
            before,
            after,
            findings: new_findings(&old, &new),
            kernels: changes(&old, &new),
            steps: new.0.steps.iter().filter_map(step).collect(),
            devices: new.0.devices.iter().filter_map(device).collect(),
        }
    }

    /// Keeps the `rows` kernels and collectives with the greatest effect.
    pub fn truncate(&mut self, rows: usize) {
        self.kernels.truncate(rows);
    }
}

impl Run {
    /// The time and the count of each group, for one device and one step.
    fn groups(&self) -> BTreeMap<&Key, (Nanos, f64)> {
        let (Self(top, _), units) = (self, self.1.max(1));
        let all = top.kernels.iter().chain(&top.collectives);
        all.map(|group| (&group.key, (group.total_ns / units as Nanos, group.count as f64 / units as f64))).collect()
    }

    /// The time that a finding costs in one step.
    fn cost(&self, finding: &Finding) -> f64 {
        finding.time_ns as f64 * self.0.devices.len() as f64 / self.1.max(1) as f64
    }
}

fn changes(old: &Run, new: &Run) -> Vec<Change> {
    let (old, new) = (old.groups(), new.groups());
    let change = |&key: &&Key| {
        let [(before_ns, before_count), (after_ns, after_count)] =
            [&old, &new].map(|groups| groups.get(key).copied().unwrap_or_default());
        let effect_ns = after_ns - before_ns;
        let verdict = match effect_ns {
            _ if !old.contains_key(key) => Verdict::Appeared,
            _ if !new.contains_key(key) => Verdict::Went,
            _ if effect_ns.abs() as f64 <= NOISE * before_ns as f64 => Verdict::Unchanged,
            1.. => Verdict::Slower,
            _ => Verdict::Faster,
        };
        Change { key: key.clone(), verdict, before_ns, after_ns, effect_ns, before_count, after_count }
    };
    let mut changes: Vec<_> = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))).map(change).collect();
    changes.sort_by_key(|change| (change.verdict == Verdict::Unchanged, Reverse(change.effect_ns.abs())));
    changes
}

fn new_findings(old: &Run, new: &Run) -> Vec<Finding> {
    let is_new = |finding: &&Finding| {
        let mut alike = old
            .0
            .findings
            .iter()
            .filter(|old| old.code == finding.code && (old.subject == finding.subject || old.code == "host-bound"));
        alike.all(|earlier| new.cost(finding) > 2.0 * old.cost(earlier))
    };
    new.0.findings.iter().filter(is_new).cloned().collect()
}
