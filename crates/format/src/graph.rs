//! The records that describe graphs on the host, and those that a device's AI CPU writes.

use crate::device::PackedIds;
use crate::plausible::{is_stamp, is_uptime};
use crate::{I64, Ticks, U16, U32, U64, host, layouts};

/// The tags of the trace points in `ts_track`.
pub mod tag {
    use std::ops::Range;

    pub const MODEL_START: u16 = 0;
    pub const MODEL_END: u16 = 1;
    pub const FORWARD_START: u16 = 2;
    pub const BACKWARD_END: u16 = 3;
    /// Only a graph that can loop on the device has it.
    pub const ITERATION_END: u16 = 4;
    /// In both ranges an even tag opens a span and the next odd one closes it.
    pub const COLLECTIVE: Range<u16> = 10000..20000;
    pub const GET_NEXT: Range<u16> = 20000..60000;
    pub const STEP_START: u16 = 60000;
    pub const STEP_END: u16 = 60001;
}

/// The types of the records in a device's `aicpu` stream.
pub mod ai_cpu {
    /// The level of the records that list the names which the AI CPU hashed. The vendor's collector removes them.
    pub const NAMES_LEVEL: u16 = 0;

    pub const KERNEL: u32 = 0;
    pub const QUEUE_EVENT: u32 = 1;
    pub const MODEL_POINT: u32 = 2;
    pub const DEQUEUE: u32 = 3;
}

layouts! {
    /// The body of `graph_id_map`.
    pub struct GraphIds {
        pub name: U64,
        pub graph: U32,
        pub model: U32,
    }

    /// The body of `fusion_op_info`: an operator that the compiler made of several.
    pub struct FusionInfo {
        pub name: U64,
        pub count: U32,
        /// Of the inputs, outputs, weights and workspace, and their sum.
        pub bytes: [U64; 5],
        pub originals: [U64; 8],
    }

    /// The body of `static_op_mem`: memory that a static graph plans for an operator.
    pub struct StaticMemory {
        pub bytes: I64,
        /// 0 for the whole graph.
        pub name: U64,
        /// The places in the graph between which the memory is in use.
        pub first_node: U64,
        pub last_node: U64,
        pub total_bytes: U64,
        /// The operator of a dynamic graph that this graph serves, or 0.
        pub parent: U64,
        pub graph: U32,
    }

    /// One kernel on the AI CPU. Microseconds are by the device's monotonic clock.
    pub struct AiCpuTimes {
        pub start_micros: U64,
        pub start_ticks: Ticks,
        pub compute_start_micros: U64,
        pub copy_start_micros: U64,
        pub copy_end_micros: U64,
        pub end_micros: U64,
        pub end_ticks: Ticks,
        pub thread: U32,
        pub device: U32,
        pub submitted_ticks: Ticks,
        pub scheduled_ticks: Ticks,
        pub before_run_ticks: Ticks,
        pub after_run_ticks: Ticks,
        pub kernel_type: U32,
        pub dispatch_micros: U32,
        pub total_micros: U32,
    }

    /// The body of [`ai_cpu::KERNEL`].
    pub struct AiCpuKernel {
        pub ids: PackedIds,
        pub reserved: U32,
        pub times: AiCpuTimes,
    }

    /// The body of [`ai_cpu::QUEUE_EVENT`], which is stamped with the host's monotonic clock.
    pub struct QueueEvent {
        pub action: [u8; 16],
        pub source: [u8; 64],
        pub index: U64,
        pub queued: U64,
    }

    /// The body of [`ai_cpu::MODEL_POINT`]: a trace point of a graph that queues feed.
    pub struct ModelPoint {
        pub index: U64,
        pub model: U32,
        pub tag: U16,
    }

    /// The body of [`ai_cpu::DEQUEUE`]: an operator waited for a batch.
    pub struct Dequeue {
        /// [`Dequeue::GET_NEXT`].
        pub node: U32,
        pub reserved: U32,
        pub queued: U64,
        pub start_micros: U64,
        pub end_micros: U64,
    }

    /// A record of `DATA_PREPROCESS.AICPU`. Older drivers write these files in place of `aicpu`.
    pub struct OldAiCpuKernel {
        pub magic: U16,
        pub kind: U16,
        pub ids: PackedIds,
        pub times: AiCpuTimes,
        pub rest: [u8; 12],
    }

    /// A record of `DATA_PREPROCESS.DP`, unless that holds text.
    pub struct OldQueueEvent {
        pub magic: U16,
        pub kind: U16,
        pub reserved: U32,
        pub monotonic_nanos: U64,
        pub event: QueueEvent,
        pub rest: [u8; 16],
    }

    /// A record of `DATA_PREPROCESS.AICPU_MODEL`.
    pub struct OldModelPoint {
        pub magic: U16,
        pub kind: U16,
        pub reserved: U32,
        pub ticks: Ticks,
        pub point: ModelPoint,
        pub rest: [u8; 34],
    }
}

impl StaticMemory {
    /// The last node of memory that is in use to the graph's end.
    pub const TO_THE_END: u64 = u32::MAX as u64 - 1;
}

impl Dequeue {
    pub const GET_NEXT: u32 = 1;
}

const _: () = assert!(size_of::<OldAiCpuKernel>() == 128 && size_of::<OldQueueEvent>() == 128);
const _: () = assert!(size_of::<OldModelPoint>() == 64);

crate::marked!(OldAiCpuKernel: |record| record.magic.get() == host::MAGIC; record.times.is_plausible());
crate::marked!(OldQueueEvent: |record| record.magic.get() == host::MAGIC; is_uptime(record.monotonic_nanos));
crate::marked!(OldModelPoint: |record| record.magic.get() == host::MAGIC; is_stamp(record.ticks));
