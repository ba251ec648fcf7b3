//! Kernels and collectives, grouped.

use std::str::FromStr;

use npuprof_base::{Nanos, Sym};
use npuprof_capture::host::Core;
use npuprof_capture::{Device, Operator, Profile, Task};
use npuprof_sink::Value;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::coalesce;
use super::durations::Durations;
use crate::Scope;
use crate::views::{PIPES, known, pipe_ratios, shapes};

const TASKS_PER_CHUNK: usize = 1 << 15;

/// What tells groups of kernels apart, beside their type and their kind of core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Type,
    Name,
    Shape,
}

impl By {
    pub const NAMES: [&str; 3] = ["type", "name", "shape"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

impl FromStr for By {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        [Self::Type, Self::Name, Self::Shape].into_iter().find(|by| by.name() == name).ok_or("give type, name or shape")
    }
}

/// What was not collected, or does not tell groups apart, is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Key {
    #[serde(rename = "type")]
    pub op_type: String,
    pub core: Option<String>,
    pub name: Option<String>,
    pub input_shapes: Option<String>,
}

impl Key {
    pub fn label(&self) -> String {
        let name = self.name.as_ref().unwrap_or(&self.op_type);
        self.input_shapes.as_ref().map_or_else(|| name.clone(), |shapes| format!("{name} [{shapes}]"))
    }

    pub fn cells(&self) -> [Value<'_>; 4] {
        [Some(&self.op_type), self.core.as_ref(), self.name.as_ref(), self.input_shapes.as_ref()].map(Value::from)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Group {
    pub key: Key,
    pub durations: Durations,
    pub pipes: Pipes,
}

/// For each of [`PIPES`], times of the kernels whose pipes were counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pipes {
    /// The durations of those that it bounded.
    pub bounding: [Nanos; PIPES.len()],
    /// The durations of all, each times this pipe's ratio.
    pub busy: [Nanos; PIPES.len()],
}

impl Pipes {
    fn of(device: &Device, task: usize) -> Option<Self> {
        let (bound, duration) = (device.counters.bound(task)?, device.tasks[task].duration());
        Some(Self {
            bounding: PIPES.map(|pipe| if pipe == bound.pipe { duration } else { 0 }),
            busy: pipe_ratios(device, task).map(|ratio| (ratio.unwrap_or(0.0) * duration as f64).round() as Nanos),
        })
    }

    pub fn merge(&mut self, other: &Self) {
        let sums = self.bounding.iter_mut().chain(&mut self.busy);
        sums.zip(other.bounding.iter().chain(&other.busy)).for_each(|(sum, &time)| *sum = sum.saturating_add(time));
    }
}

impl Group {
    pub(super) fn merge_all(groups: &mut Vec<Self>, others: Vec<Self>) {
        groups.extend(others);
        let absorb = |kept: &mut Self, next: &Self| {
            kept.durations.merge(&next.durations);
            kept.pipes.merge(&next.pipes);
        };
        coalesce(groups, |a, b| a.key.cmp(&b.key), absorb);
    }

    fn sorted(unsorted: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut groups = Vec::new();
        Self::merge_all(&mut groups, unsorted.collect());
        groups
    }
}

/// Joins the groups that `by` does not tell apart.
pub(crate) fn regroup(groups: &[Group], by: By) -> Vec<Group> {
    Group::sorted(groups.iter().cloned().map(|mut group| {
        group.key.name.take_if(|_| by != By::Name);
        group.key.input_shapes.take_if(|_| by != By::Shape);
        group
    }))
}

/// At level 0 no type is collected, and the name stands in for it.
pub(crate) fn kernel_type(operator: &Operator) -> Sym {
    known(operator.op_type).unwrap_or(operator.name)
}

/// The kernels of `op_statistic`. One that is a collective is counted among those.
pub(super) fn of_kernels(profile: &Profile, scope: &Scope, by: Option<By>) -> Vec<Group> {
    let (device, text) = (scope.device, |sym| profile.strings[sym].to_owned());
    let kept = |wanted, sym| known(sym).filter(|_| by.is_none_or(|by| by == wanted));
    let of_chunk = |(chunk, tasks): (usize, &[Task])| {
        let mut found = FxHashMap::<_, (Vec<Nanos>, Pipes)>::default();
        for (task, index) in tasks.iter().zip(chunk * TASKS_PER_CHUNK..) {
            let kernel = profile.kernel(device, task).filter(|op| op.core != Some(Core::COMMUNICATION));
            let Some(op) = kernel.filter(|_| scope.holds(task.start, device.launch(task).key.stream)) else { continue };
            let key =
                (kernel_type(op), known(op.core_name), kept(By::Name, op.name), kept(By::Shape, op.inputs.shapes));
            let (durations, pipes) = found.entry(key).or_default();
            durations.push(task.duration());
            Pipes::of(device, index).inspect(|own| pipes.merge(own));
        }
        Group::sorted(found.into_iter().map(|((op_type, core, name, inputs), (durations, pipes))| {
            let input_shapes = inputs.and_then(|inputs| shapes(profile, inputs)).map(String::from);
            let key = Key { op_type: text(op_type), core: core.map(text), name: name.map(text), input_shapes };
            Group { key, durations: Durations::new(durations), pipes }
        }))
    };
    device.tasks.par_chunks(TASKS_PER_CHUNK).enumerate().map(of_chunk).reduce(Vec::new, |mut groups, others| {
        Group::merge_all(&mut groups, others);
        groups
    })
}

/// By type, since each has a name of its own.
pub(super) fn of_collectives(profile: &Profile, scope: &Scope) -> Vec<Group> {
    let mut found = FxHashMap::<_, Vec<_>>::default();
    for one in scope.collectives() {
        // A name ends in three numbers that count its runs.
        let stem = || profile.strings[one.name].rsplitn(4, '_').last().unwrap_or_default();
        let op_type = known(one.op_type).map_or_else(stem, |op_type| &profile.strings[op_type]);
        found.entry(op_type).or_default().push(one.end - one.start);
    }
    Group::sorted(found.into_iter().map(|(op_type, durations)| Group {
        key: Key { op_type: op_type.into(), core: Some("COMMUNICATION".into()), ..Key::default() },
        durations: Durations::new(durations),
        pipes: Pipes::default(),
    }))
}
