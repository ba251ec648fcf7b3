//! What happened in a job. Times are exact where a tick divides 20 ns, and right to a tick elsewhere.

use std::path::PathBuf;

use crate::{Collective, Counters, Marker, Operator, Setup, Span, TaskId, TaskKind, Time};

/// One process of a job, and its capture.
#[derive(Clone, Debug)]
pub struct Rank {
    pub path: PathBuf,
    pub setup: Setup,
    /// When the cores' frequency changed, and to how many MHz.
    pub frequencies: Vec<(Time, u32)>,
    /// Empty after [`Job::stream`](crate::Job::stream).
    pub steps: Vec<Step>,
}

/// One pass through the model. At its end the host waits for the device.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub rank: u32,
    /// From 1.
    pub number: u32,
    /// On the host.
    pub span: Span,
    /// In order of submission, without those of collectives.
    pub tasks: Vec<Task>,
    /// Those of the ACL level.
    pub calls: Vec<Call>,
    pub collectives: Vec<Collective>,
    pub markers: Vec<Marker>,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub id: TaskId,
    pub kind: TaskKind,
    /// Only a kernel has one.
    pub operator: Option<Operator>,
    /// The model's layer that a kernel belongs to, from 0.
    pub layer: Option<u32>,
    /// A kernel's node launch, or the call that submitted another task.
    pub launch: Span,
    pub run: Span,
    /// On the leading cores, then on those that help a mixed kernel.
    pub counters: Option<[Counters; 2]>,
    pub l2_events: Option<[u64; 8]>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: &'static str,
    pub span: Span,
}

impl Step {
    pub fn kernels(&self) -> impl Iterator<Item = (&Task, &Operator)> {
        self.tasks.iter().filter_map(|task| Some((task, task.operator.as_ref()?)))
    }
}

impl Rank {
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.steps.iter().flat_map(|step| &step.tasks)
    }

    pub fn kernels(&self) -> impl Iterator<Item = (&Task, &Operator)> {
        self.steps.iter().flat_map(Step::kernels)
    }

    /// Nanoseconds since 1970, as outputs show `time`.
    pub fn epoch(&self, time: Time) -> i64 {
        self.setup.clocks.epoch(time)
    }
}
