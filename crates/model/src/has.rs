//! What a source recorded, so that an answer can tell "none" from "not collected", and what a command needs read.

use serde::{Deserialize, Serialize};

use crate::{Category, Trace};

/// A kind of fact that a profile may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Kernels,
    /// The type and the kind of core of each kernel.
    KernelTypes,
    KernelShapes,
    Counters,
    /// Calls to CANN or CUDA.
    Calls,
    /// Which span on the host launched each kernel.
    Launches,
    Operators,
    OperatorShapes,
    /// Python's frames, as spans or as the stacks of operators.
    Python,
    Modules,
    Allocations,
    /// The profile was taken by a framework's profiler, whose options advice should name.
    Framework,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Has(u32);

impl Has {
    pub fn contains(self, fact: Fact) -> bool {
        self.0 & 1 << fact as u32 != 0
    }

    pub fn add(&mut self, fact: Fact) {
        self.0 |= 1 << fact as u32;
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// How the owner of this profile could get a fact, in the terms of the profiler that took it.
    pub fn how_to_record(self, fact: Fact) -> &'static str {
        match (fact, self.contains(Fact::Framework)) {
            (Fact::Kernels, true) => "kernel_details.csv, or ProfilerActivity.NPU among the activities",
            (Fact::Kernels, false) => "op_summary*.csv, or --task-time=on",
            // Types come with level 1, so that was on.
            (Fact::KernelShapes, _) if self.contains(Fact::KernelTypes) => {
                "kernels that report them, which those that are launched directly do not"
            }
            (Fact::KernelTypes | Fact::KernelShapes, true) => "profiler_level=ProfilerLevel.Level1",
            (Fact::KernelTypes | Fact::KernelShapes, false) => "--task-time=l1",
            (Fact::Counters, true) => "profiler_level=ProfilerLevel.Level1 and aic_metrics=AiCMetrics.PipeUtilization",
            (Fact::Counters, false) => "--aic-metrics=PipeUtilization",
            (Fact::Calls | Fact::Launches, true) => "the run's trace_view.json, database or raw data",
            (Fact::Calls | Fact::Launches, false) => "the run's msprof_*.json, database or raw data",
            (Fact::Operators, true) => "ProfilerActivity.CPU, and the run's trace_view.json, database or raw data",
            (Fact::OperatorShapes, true) => "record_shapes=True",
            (Fact::Python, true) => "with_stack=True",
            (Fact::Modules, true) => "with_modules=True or with_stack=True",
            (Fact::Allocations, true) => "profile_memory=True",
            (Fact::Allocations, false) => "--task-memory=on",
            _ => "a profile by torch_npu.profiler",
        }
    }

    /// Adds the facts that a trace has examples of.
    pub(crate) fn with_contents_of(mut self, trace: &Trace) -> Self {
        let kinds = || trace.host.kinds().iter();
        let has_spans = |category| kinds().any(|kind| kind.category == category);
        let devices = || trace.devices.iter();
        let found = [
            (Fact::Kernels, devices().any(|device| !device.kernels.is_empty())),
            (Fact::KernelTypes, trace.ops.iter().any(|op| op.op_type.is_some())),
            (Fact::KernelShapes, trace.ops.iter().any(|op| !op.inputs.shapes.is_empty())),
            (Fact::Counters, devices().any(|device| !device.counters.all.is_empty())),
            (Fact::Calls, has_spans(Category::Call)),
            (Fact::Launches, devices().flat_map(|device| device.work()).any(|(_, launched)| launched.cause.is_some())),
            (Fact::Operators, has_spans(Category::Operator)),
            (Fact::Framework, has_spans(Category::Operator)),
            (Fact::OperatorShapes, kinds().any(|kind| !kind.inputs.shapes.is_empty())),
            (Fact::Python, has_spans(Category::Python) || kinds().any(|kind| kind.stack.is_some())),
            (Fact::Modules, has_spans(Category::Module)),
            (Fact::Allocations, devices().any(|device| !device.allocations.is_empty())),
        ];
        found.into_iter().filter(|&(_, is_there)| is_there).for_each(|(fact, _)| self.add(fact));
        self
    }
}

/// The costly parts of a source that a command uses. An importer may read more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Allocations, and the series of memory in use.
    pub memory: bool,
    /// Also the counters that are not [basic](crate::Counters::is_basic).
    pub all_counters: bool,
    /// Samples of the host and the devices. The cores' frequency is always read.
    pub series: bool,
}

impl Needs {
    pub const ALL: Self = Self { memory: true, all_counters: true, series: true };
}
