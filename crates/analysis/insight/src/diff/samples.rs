//! What a comparison keeps of some ranks: the time of each group of work, with its spread, for each class of step.

use std::cmp::Reverse;
use std::num::ParseIntError;

use npuprof_model::{Nanos, StepPhase};
use serde::{Deserialize, Serialize};

use crate::By;
use crate::summary::{Key, coalesce};

/// A saved baseline has the groups of only so many classes of step. The durations of all steps are saved apart.
const SAVED_CLASSES: usize = 8;

/// How much a summary keeps for a comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sampling {
    #[default]
    None,
    /// What `top --json` saves: the groups that it shows.
    Baseline,
    All,
}

/// One way to group the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Type,
    Name,
    Module,
    Line,
    Layer,
    Operator,
    Shape,
    Idle,
    /// Each kernel with its shapes. The samples are its launches, and not the steps.
    Launch,
    KernelInOperator,
    OperatorInModule,
}

impl Aspect {
    pub(super) fn of(by: By) -> Self {
        match by {
            By::Type | By::Capture => Self::Type,
            By::Name => Self::Name,
            By::Shape => Self::Shape,
            By::Operator => Self::Operator,
            By::Module => Self::Module,
            By::Line => Self::Line,
            By::Layer => Self::Layer,
        }
    }

    pub fn name(self) -> &'static str {
        ["type", "name", "module", "line", "layer", "operator", "shape", "idle", "launch", "kernel", "operator"]
            [self as usize]
    }

    pub(super) fn is_of_kernels(self) -> bool {
        matches!(self, Self::Type | Self::Name | Self::Shape)
    }

    /// Keeps the parts of a kernel's key that this aspect groups by.
    pub(super) fn reduce(self, key: &Key) -> Key {
        let name = key.name.clone().filter(|_| self == Self::Name);
        Key { name, input_shapes: key.input_shapes.clone().filter(|_| self == Self::Shape), ..key.clone() }
    }
}

/// The phase and the tokens of a step.
pub(super) type Class = (StepPhase, Option<u64>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "SavedTally", into = "SavedTally")]
pub(super) struct Tally {
    pub class: Class,
    /// Launches of kernels, or calls of operators.
    pub runs: u64,
    pub sum: Nanos,
    /// The sum of the squares of the samples. It is an integer, so that ranks merge alike in any order.
    pub squares: u128,
}

/// The squares are text, because readers of JSON round or refuse numbers of their size.
type SavedTally = (StepPhase, Option<u64>, u64, Nanos, String);

impl From<Tally> for SavedTally {
    fn from(Tally { class: (phase, tokens), runs, sum, squares }: Tally) -> Self {
        (phase, tokens, runs, sum, squares.to_string())
    }
}

impl TryFrom<SavedTally> for Tally {
    type Error = ParseIntError;

    fn try_from((phase, tokens, runs, sum, squares): SavedTally) -> Result<Self, Self::Error> {
        Ok(Self { class: (phase, tokens), runs, sum: sum.max(0), squares: squares.parse()? })
    }
}

impl Tally {
    pub fn sample(class: Class, runs: u64, time: Nanos) -> Self {
        Self { class, runs, sum: time, squares: u128::from(time.unsigned_abs()).pow(2) }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.runs = self.runs.saturating_add(other.runs);
        self.sum = self.sum.saturating_add(other.sum);
        self.squares = self.squares.saturating_add(other.squares);
    }
}

/// One group of one aspect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Series {
    pub aspect: Aspect,
    pub key: Key,
    /// The operator of a kernel, the module of an operator, or a module's [own position](super::places::positions).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// It rises with the time of the group's first launch.
    pub first: u32,
    /// In order of class.
    pub tallies: Vec<Tally>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Samples {
    pub(super) devices: u32,
    /// How many of the devices ran a kernel benchmark.
    pub(super) benchmarks: u32,
    /// How many launches were left out as one-offs.
    pub(super) one_offs: u64,
    /// How many steps of each class the devices made in all. In order of class.
    pub(super) steps: Vec<(Class, u64)>,
    pub(super) series: Vec<Series>,
    /// For samples of the host: the number and the duration of each step of each rank.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) host_steps: Vec<(u64, Nanos)>,
}

impl Samples {
    pub(crate) fn merge(&mut self, other: Self) {
        if other.devices == 0 {
            return;
        }
        (self.devices, self.benchmarks) = (self.devices + other.devices, self.benchmarks + other.benchmarks);
        self.one_offs += other.one_offs;
        self.steps.extend(other.steps);
        coalesce(&mut self.steps, |a, b| a.0.cmp(&b.0), |kept, next| kept.1 += next.1);
        self.host_steps.extend(other.host_steps);
        self.host_steps.sort_unstable();
        self.series.extend(other.series);
        let absorb = |kept: &mut Series, next: &Series| {
            kept.first = kept.first.min(next.first);
            kept.tallies.extend(&next.tallies);
        };
        coalesce(&mut self.series, |a, b| (a.aspect, &a.key, &a.site).cmp(&(b.aspect, &b.key, &b.site)), absorb);
        for series in &mut self.series {
            coalesce(&mut series.tallies, |a, b| a.class.cmp(&b.class), Tally::absorb);
        }
    }

    pub(super) fn of_aspect(&self, aspect: Aspect) -> impl Iterator<Item = &Series> {
        self.series.iter().filter(move |series| series.aspect == aspect)
    }

    pub(super) fn has(&self, aspect: Aspect) -> bool {
        self.of_aspect(aspect).next().is_some()
    }

    /// What is saved of it, if anything was sampled.
    pub(crate) fn baseline(&self) -> Option<Self> {
        let mut saved = Some(self).filter(|samples| samples.devices > 0)?.clone();
        saved.series.retain(|series| series.aspect != Aspect::Idle);
        if saved.steps.len() > SAVED_CLASSES {
            saved.steps.sort_by_key(|&(_, steps)| Reverse(steps));
            saved.steps.truncate(SAVED_CLASSES);
            saved.steps.sort_unstable();
            for series in saved.series.iter_mut().filter(|series| series.aspect != Aspect::Launch) {
                series.tallies.retain(|tally| saved.steps.iter().any(|&(class, _)| class == tally.class));
            }
            saved.series.retain(|series| !series.tallies.is_empty());
        }
        Some(saved)
    }
}
