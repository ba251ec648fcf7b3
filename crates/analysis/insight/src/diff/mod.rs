//! What changed between two runs, comparing like with like. `docs/diff.md` describes the method.
//!
//! ```text
//! Trace ─► Samples ─► Run ─┐
//!                          ├─► Comparison (of steps, or of launches) ─► Diff
//! saved JSON of top ─► Run ┘
//! ```

mod changes;
mod comparison;
mod groups;
mod noise;
mod partners;
mod places;
mod run;
mod samples;
mod sampling;
mod saved;
mod steps;
mod tallying;

use std::collections::BTreeMap;

use npuprof_base::statistics::share;
use npuprof_model::{Breakdown, Nanos};
use serde::Serialize;

pub use self::changes::{Cause, Change, Verdict};
use self::comparison::{Comparison, last_class};
pub use self::partners::{Replacement, Through};
use self::run::{DeviceRow, StepRow};
pub use self::run::{Run, StatedFinding};
pub use self::samples::{Aspect, Samples, Sampling};
pub(crate) use self::sampling::Sampler;
use crate::{By, SCHEMA_VERSION, Selection};

/// With too few samples to estimate the noise, the gate takes it to be this share of the time.
pub const ASSUMED_NOISE: f64 = 0.1;

/// It serializes to what `diff --json` prints.
#[derive(Debug, Serialize)]
pub struct Diff {
    schema_version: u32,
    /// Times and counts are those of one device in one step. Otherwise they are those of all launches of A.
    pub per_step: bool,
    /// Times are those of operators on the host, because a run has no kernels.
    pub on_host: bool,
    /// A sentence that says what was compared.
    pub compared: String,
    pub before: Side,
    pub after: Side,
    /// By how much of itself the duration grew.
    pub change: f64,
    /// The true change is within so much of `change`, with 99% confidence. `None` with too few samples.
    pub noise: Option<f64>,
    pub gate: Option<Gate>,
    pub by: Aspect,
    /// The later run's findings that the earlier lacks, or has with under half the time.
    pub findings: Vec<StatedFinding>,
    /// The groups of `by`, the greatest effect first.
    pub kernels: Vec<Change>,
    /// As `kernels`, but with the modules of alike layers joined.
    #[serde(skip)]
    pub folded: Vec<Change>,
    pub replacements: Vec<Replacement>,
    pub causes: Vec<Cause>,
    /// The idle time by what was behind it.
    pub idle: Vec<Change>,
    /// Those that both runs have, with the same number, phase and tokens.
    pub steps: Vec<StepChange>,
    pub devices: Vec<DeviceChange>,
}

#[derive(Debug, Serialize)]
pub struct Side {
    pub ranks: usize,
    /// Its rank, if it has one alone.
    #[serde(skip)]
    pub rank: Option<u32>,
    pub steps: usize,
    #[serde(flatten)]
    pub time: Breakdown,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Gate {
    /// As a share, like [`Diff::change`].
    pub threshold: f64,
    pub failed: bool,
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

/// Why two runs cannot be compared as asked.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    /// 0 if the cause lies in A, and 1 if in B.
    pub side: usize,
    pub cause: String,
    pub remedy: String,
}

impl Diff {
    /// Of `selection`, only the choice of steps can still be applied to a saved run.
    pub fn new(runs: [&Run; 2], by: By, selection: &Selection) -> Result<Self, Refusal> {
        let Some(side) = runs.iter().position(|run| !run.has_device()) else {
            return Self::of(runs, by, selection, false);
        };
        let [Some(before), Some(after)] = runs.map(Run::on_host) else {
            let cause = "it has no kernels, and not both runs have operators to compare instead".into();
            return Err(Refusal {
                side,
                cause,
                remedy: "profile both with their CPU activity, or both with their device's".into(),
            });
        };
        Self::of([&before, &after], if by.is_place() { by } else { By::Operator }, selection, true)
    }

    fn of(runs: [&Run; 2], by: By, selection: &Selection, on_host: bool) -> Result<Self, Refusal> {
        let steps = runs.map(|run| run.selected_steps(selection, on_host));
        if let Some(side) = (0..2).find(|&side| steps[side].is_empty() && !runs[side].steps.is_empty()) {
            return Err(Refusal {
                side,
                cause: "none of its steps is in the selection".into(),
                remedy: "its `steps` list those that it has".into(),
            });
        }
        let (aspect, noun) = (Aspect::of(by), if on_host { "operator" } else { "kernel" });
        let comparison = match runs.iter().all(|run| run.has_steps()) && !selection.picks_launches() {
            true => Comparison::of_steps(runs, [&steps[0], &steps[1]]),
            false => Comparison::of_launches(runs, noun, aspect),
        };
        let per_step = comparison.per_step();
        let require = |aspect| (0..2).try_for_each(|side| runs[side].require(aspect, by, side));
        if !per_step {
            require(Aspect::Launch)?;
        }
        // A rank of which only the step times are known is still compared by those.
        if aspect != Aspect::Type && !comparison.has(aspect) {
            require(aspect)?;
        }
        let groups = comparison.groups(aspect);
        let replacements = comparison.replacements(aspect, &groups);
        let changes = |groups: &[groups::Group]| {
            let mut changes = changes::of_groups(groups, comparison.per_launch(aspect));
            let label = |key: &crate::summary::Key| {
                if aspect == Aspect::Module { last_class(&key.label()) } else { key.label() }
            };
            changes::name_partners(&mut changes, &replacements, label);
            changes
        };
        let [before, after] = [0, 1].map(|side| Side {
            ranks: runs[side].ranks,
            rank: runs[side].devices.first().map(|one| one.rank).filter(|_| runs[side].ranks == 1),
            steps: steps[side].len(),
            time: comparison.times[side],
        });
        let (base, effect) = (before.time.duration_ns, after.time.duration_ns - before.time.duration_ns);
        let place = if on_host { ", by their time on the host, as not both have kernels" } else { "" };
        Ok(Self {
            schema_version: SCHEMA_VERSION,
            per_step,
            on_host,
            compared: format!("Compared {}{place}.", comparison.description),
            before,
            after,
            change: share(effect, base),
            noise: comparison.noise.filter(|_| base > 0).map(|noise| noise / base as f64),
            gate: None,
            by: aspect,
            findings: new_findings(runs, per_step),
            kernels: changes(&groups),
            folded: if aspect == Aspect::Module { changes(&changes::by_class(&groups)) } else { changes(&groups) },
            causes: changes::causes(&comparison, aspect),
            idle: changes::of_groups(&comparison.groups(Aspect::Idle), false),
            steps: step_changes(&steps),
            devices: device_changes(runs, per_step),
            replacements,
        })
    }

    /// Sets [`Self::gate`], which fails on a growth that is beyond both the threshold and the noise.
    pub fn judge(&mut self, threshold: f64) -> Gate {
        let failed = self.change > threshold.max(self.noise.unwrap_or(ASSUMED_NOISE));
        *self.gate.insert(Gate { threshold, failed })
    }

    /// Keeps the `rows` groups, replacements and causes of idle time with the greatest effect.
    pub fn truncate(&mut self, rows: usize) {
        self.kernels.truncate(rows);
        self.replacements.truncate(rows);
        self.idle.truncate(rows);
    }
}

fn step_changes([before, after]: &[Vec<StepRow>; 2]) -> Vec<StepChange> {
    let before: BTreeMap<_, _> = before.iter().map(|step| (step.step, step)).collect();
    let change = |new: &StepRow| {
        let is_alike = |old: &&&StepRow| {
            old.tokens
                .zip(new.tokens)
                .map_or(old.phase == new.phase || [old.phase, new.phase].contains(&Default::default()), |(old, new)| {
                    old == new
                })
        };
        Some(StepChange { step: new.step, before: before.get(&new.step).filter(is_alike)?.time, after: new.time })
    };
    after.iter().filter_map(change).collect()
}

fn device_changes([before, after]: [&Run; 2], per_step: bool) -> Vec<DeviceChange> {
    let before: BTreeMap<_, _> = before.devices.iter().map(|device| (&device.label, device)).collect();
    let change = |new: &DeviceRow| {
        let [before, after] =
            [*before.get(&new.label)?, new].map(|one| one.time.divided(if per_step { one.steps } else { 1 }));
        Some(DeviceChange { rank: new.rank, label: new.label.clone(), device: new.device, before, after })
    };
    after.devices.iter().filter_map(change).collect()
}

/// A finding's time is weighed for one step, or else against the time that the kernels take.
fn new_findings([old, new]: [&Run; 2], per_step: bool) -> Vec<StatedFinding> {
    let cost = |run: &Run, finding: &StatedFinding| {
        let size = |one: &DeviceRow| if per_step { one.steps as Nanos } else { one.time.computing_ns };
        finding.time_ns as f64 * run.devices.len() as f64
            / run.devices.iter().map(|one| size(one) as f64).sum::<f64>().max(1.0)
    };
    let is_new = |finding: &&StatedFinding| {
        let is_alike = |old: &&StatedFinding| {
            old.code == finding.code && (old.subject == finding.subject || old.code == "host-bound")
        };
        old.findings.iter().filter(is_alike).all(|earlier| cost(new, finding) > 2.0 * cost(old, earlier))
    };
    new.findings.iter().filter(is_new).cloned().collect()
}
