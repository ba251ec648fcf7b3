//! What happened on a device: tasks, each linked to its launch.

mod firmware;
mod launch_table;
mod link;
mod log;
pub mod overlap;
mod pairing;
mod rounds;
mod task_type;

use std::sync::OnceLock;

use npuprof_base::intervals::Interval;
use npuprof_base::{LargeVec, Nanos, Sym};

pub use self::firmware::{Firmware, Point};
pub(crate) use self::link::{CLOCK_SLACK, Unmatched, link};
pub(crate) use self::log::{DeviceLog, source as log_source};
pub use self::rounds::Flip;
pub use self::task_type::DeviceType;
use crate::host::OperatorId;
use crate::host::memcpy::CopyId;
use crate::{CallId, comm, counters, graph};

/// How a device's records name a task. Ids wrap and streams are reused, so it is not unique.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskKey {
    pub stream: u32,
    pub task: u32,
    /// The sub-task, or [`NO_ID`](crate::NO_ID).
    pub context: u32,
}

/// A task or sub-task as the host submitted it. One in a graph runs many times.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch {
    pub at: Nanos,
    pub key: TaskKey,
    /// The graph, or [`NO_ID`](crate::NO_ID).
    pub model: u32,
    /// The node-level call for an operator or a collective, and otherwise the innermost call.
    pub call: Option<CallId>,
    /// The HCCL-level call, for a task of a collective.
    pub hccl_call: Option<CallId>,
    pub operator: Option<OperatorId>,
    pub copy: Option<CopyId>,
    /// The runtime's name for the type; `None` if the host reported nothing, and all but the key is made up.
    pub host_type: Option<Sym>,
    /// The name of the kernel's binary. CANN 7 does not report it, and the operator's name stands in.
    pub kernel: Sym,
    /// How often the stream's task ids had wrapped. The outputs call it the batch id.
    pub round: u16,
    /// Sub-tasks ran under this task. The tables and the timeline show them in its place.
    pub is_split: bool,
}

/// One run of a launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Task {
    pub start: Nanos,
    pub end: Nanos,
    /// Its place in [`Device::launches`].
    pub launch: u32,
    pub device_type: DeviceType,
}

impl Task {
    #[inline]
    pub fn span(&self) -> Interval {
        Interval { start: self.start, end: self.end }
    }

    #[inline]
    pub fn duration(&self) -> Nanos {
        self.end - self.start
    }
}

/// A place in a device's tasks or collectives.
#[derive(Clone, Copy, Debug)]
pub enum Ran {
    Task(u32),
    Collective(u32),
}

impl Ran {
    #[inline]
    pub fn span(self, device: &Device) -> Interval {
        match self {
            Self::Task(index) => device.tasks[index as usize].span(),
            Self::Collective(index) => device.comm.collectives[index as usize].span(),
        }
    }
}

#[derive(Default)]
pub struct Device {
    pub id: u16,
    /// Every task that the host submitted, also those that never ran.
    pub launches: LargeVec<Launch>,
    /// In order of start.
    pub tasks: LargeVec<Task>,
    /// The number of launches on the devices before this one.
    pub earlier_launches: u64,
    /// Whether its records have stream ids of 15 bits.
    pub has_wide_streams: bool,
    pub firmware: Firmware,
    pub graph: graph::DeviceRecords,
    pub counters: counters::Counters,
    pub comm: comm::Communication,
    /// Times in which kernels may have run that are not among `tasks`, or have no name. They are in order and apart.
    pub holes: Vec<Interval>,
    pub(crate) overlap: OnceLock<overlap::Overlap>,
}

impl Device {
    #[inline]
    pub fn launch(&self, task: &Task) -> &Launch {
        &self.launches[task.launch as usize]
    }

    /// Whether a task is a kernel of which the cores' counters should have a record.
    #[inline]
    pub(crate) fn is_counted(&self, task: &Task) -> bool {
        let launch = self.launch(task);
        task.device_type.is_kernel() && launch.operator.is_some() && !launch.is_split
    }

    /// The first sub-task of a task that has some.
    pub fn first_subtask(&self, whole: &Task) -> Option<&Task> {
        let launch = Some(self.launch(whole)).filter(|launch| launch.is_split)?;
        let later = &self.tasks[self.tasks.partition_point(|task| task.start < whole.start)..];
        let mut during = later.iter().take_while(|task| task.start <= whole.end);
        during.find(|task| self.launch(task).key == TaskKey { context: 0, ..launch.key })
    }

    /// The id by which the database's tables refer to a launch.
    #[inline]
    pub fn global_id(&self, launch: u32) -> u64 {
        self.earlier_launches + u64::from(launch)
    }
}
