//! What `top` keeps of some ranks.
//!
//! All of it is integers in a fixed order, so summaries merge to the same result in any order and on any machine.

mod durations;
mod gaps;
mod groups;
mod time;

use std::cmp::{Ordering, Reverse};
use std::hash::BuildHasher;
use std::path::Path;

use npuprof_base::Error;
use npuprof_base::Nanos;
use npuprof_base::intervals::Interval;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

pub(crate) use self::gaps::{Cause, Gap};
pub use self::groups::By;
pub(crate) use self::groups::{Group, Key, Pipes, kernel_type, regroup};
use self::time::Activity;
pub(crate) use self::time::{StepTime, Time};
use crate::{Choices, Rank, Scope, Selection};

/// What a summary is made for. Only summaries of the same question can be merged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub selection: Selection,
    /// `None` tells kernels apart by all of type, name and shape.
    pub by: Option<By>,
    /// How many of the longest idle gaps to keep.
    pub gaps: usize,
    /// Leave out what comes before a device's first step and after its last.
    pub trim_to_steps: bool,
}

impl Default for Question {
    fn default() -> Self {
        Self { selection: Selection::default(), by: Some(By::Type), gaps: 10, trim_to_steps: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// In order of rank and device. Each has a selected kernel or collective.
    pub(crate) workers: Vec<Worker>,
    /// In order of key.
    pub(crate) kernels: Vec<Group>,
    pub(crate) collectives: Vec<Group>,
    /// The longest first.
    pub(crate) gaps: Vec<Gap>,
    most_gaps: usize,
    /// Of the ranks of which nothing was selected.
    choices: Choices,
}

/// One device of one rank.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Worker {
    pub rank: u32,
    pub repeat: u32,
    pub device: u16,
    pub start: Nanos,
    pub time: Time,
    /// The part of its idle time in which the host had not yet submitted the next task.
    pub starved: Nanos,
    pub steps: Vec<StepTime>,
    /// For each collective, a hash that is the same on every rank, and how long this device spent in it.
    pub meetings: Vec<(u64, Nanos)>,
}

impl Summary {
    pub fn of(rank: &Rank, question: &Question) -> Self {
        let mut summary = Self::default();
        for mut scope in question.selection.scopes(rank) {
            if let (true, Some(first), Some(last)) = (question.trim_to_steps, scope.steps.first(), scope.steps.last()) {
                scope.narrow(Interval { start: first.window.start, end: last.window.end });
            }
            summary.merge(Self::of_device(rank, &scope, question));
        }
        if summary.workers.is_empty() {
            summary.choices = Choices::of(rank);
        }
        summary
    }

    fn of_device(rank: &Rank, scope: &Scope, question: &Question) -> Self {
        let profile = rank.profile();
        let (kernels, activity) =
            rayon::join(|| groups::of_kernels(profile, scope, question.by), || Activity::of(profile, scope));
        let collectives = groups::of_collectives(profile, scope);
        if kernels.is_empty() && collectives.is_empty() {
            return Self::default();
        }
        let (gaps, starved) = gaps::longest(rank, scope, &activity.gaps, question.gaps);
        let (strings, repeat) = (&profile.strings, rank.input.repeat);
        let shared = scope.collectives().filter(|collective| !collective.is_point_to_point);
        let meetings = shared.map(|one| {
            (FxBuildHasher.hash_one((repeat, &strings[one.group.hash], &strings[one.name])), one.end - one.start)
        });
        let worker = Worker {
            rank: rank.id(),
            repeat,
            device: scope.device.id,
            start: activity.start(),
            time: activity.time(),
            starved,
            steps: activity.steps(&scope.steps),
            meetings: meetings.collect(),
        };
        Self {
            workers: vec![worker],
            kernels,
            collectives,
            gaps,
            most_gaps: question.gaps,
            choices: Choices::default(),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.workers.extend(other.workers);
        self.workers.sort_by_key(|worker| (worker.rank, worker.repeat, worker.device));
        Group::merge_all(&mut self.kernels, other.kernels);
        Group::merge_all(&mut self.collectives, other.collectives);
        self.gaps.extend(other.gaps);
        self.gaps.sort_by_key(|gap| (Reverse(gap.duration_ns), gap.rank, gap.device, gap.start_ns));
        self.most_gaps = self.most_gaps.max(other.most_gaps);
        self.gaps.truncate(self.most_gaps);
        self.choices.merge(other.choices);
    }

    pub fn has_steps(&self) -> bool {
        self.workers.iter().any(|worker| !worker.steps.is_empty())
    }

    /// Fails if nothing was selected under `root`, and says what could have been.
    pub fn check(&self, root: &Path) -> Result<(), Error> {
        if self.workers.is_empty() { Err(self.choices.refuse(root)) } else { Ok(()) }
    }
}

impl FromIterator<Self> for Summary {
    fn from_iter<I: IntoIterator<Item = Self>>(summaries: I) -> Self {
        let mut all = Self::default();
        summaries.into_iter().for_each(|summary| all.merge(summary));
        all
    }
}

/// Sorts items and lets the first of equal ones absorb the others. Sorted runs take linear time.
fn coalesce<T>(items: &mut Vec<T>, order: impl Fn(&T, &T) -> Ordering, absorb: impl Fn(&mut T, &T)) {
    items.sort_by(&order);
    items.dedup_by(|next, kept| {
        let is_equal = order(kept, next).is_eq();
        if is_equal {
            absorb(kept, next);
        }
        is_equal
    });
}
