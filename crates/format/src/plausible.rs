//! Whether a record's values fit its layout. A record of another layout has a valid magic number all the same.
//!
//! CANN leaves padding, lengths and unused fields uninitialised, so only the fields that are always set are tested.
//! The bounds are far beyond real values: they are meant to catch a hash or a time stamp in the place of a count.

use crate::comm::{CcuInstruction, DpuTrack, DpuTransfer, TransferHead, UnfoldedCollective, UnfoldedTransfer};
use crate::comm::{ComputeTurn, ServerTurn, UnfoldingGroup, aicpu};
use crate::graph::{AiCpuKernel, AiCpuTimes, Dequeue, FusionInfo, StaticMemory, ai_cpu};
use crate::host::{Additional, ApiCall, CapturedOperator, CapturedStream, CollectiveInfo, Compact, ContextIds};
use crate::host::{LogicalStream, MemcpyInfo, NodeAttributes, NodeInfo, TaskTrack, Tensor, TensorInfo, TransferInfo};
use crate::marker::Stamp;
use crate::{Ticks, U32, U64};

/// A test of one record.
pub type Test<R> = fn(&R) -> bool;

/// A count, a type or a rank. All bits set stands for none.
fn is_small(value: U32) -> bool {
    value.get() < 1 << 24 || value.get() == u32::MAX
}

/// Even nanoseconds since 1970 stay below this until the year 2116.
const LATEST_READING: u64 = 1 << 62;

pub(crate) fn is_stamp(ticks: Ticks) -> bool {
    ticks.get() < LATEST_READING
}

/// A reading of a monotonic clock.
pub(crate) fn is_uptime(time: U64) -> bool {
    time.get() < LATEST_READING
}

fn is_size(bytes: U64) -> bool {
    bytes.get() < 1 << 48
}

/// A collective's number of elements.
pub fn is_element_count(count: U64) -> bool {
    count.get() < 1 << 40 || count.get() == u64::MAX
}

pub(crate) fn api_call(_source: &str) -> Test<ApiCall> {
    |call| is_stamp(call.header.ticks) && (is_stamp(call.end_ticks) || call.end_ticks == ApiCall::EVENT)
}

/// `hccl_op_info` has two layouts, which only the dictionary tells apart for sure. Its reader tests it.
pub(crate) fn compact(source: &str) -> Test<Compact> {
    match source {
        "task_track" => |record| record.body::<TaskTrack>().kind.get() < 1 << 16 && is_stamp(record.header.ticks),
        "node_basic_info" => |record| is_small(record.body::<NodeInfo>().core),
        "node_attr_info" => |record| is_small(record.body::<NodeAttributes>().kind),
        "memcpy_info" => |record| is_size(record.body::<MemcpyInfo>().bytes),
        "capture_stream_info" => |record| record.body::<CapturedStream>().status.get() < 1 << 8,
        "expand_stream_spec" => |record| record.body[0] <= 1,
        "dpu_track" => |record| is_stamp(record.body::<DpuTrack>().start_ticks),
        _ => |record| is_stamp(record.header.ticks),
    }
}

pub(crate) fn additional(source: &str) -> Test<Additional> {
    match source {
        "tensor_info" => |record| {
            let info: &TensorInfo = record.body();
            is_small(info.count) && info.tensors.iter().take(info.count.get() as usize).all(Tensor::is_plausible)
        },
        "context_id_info" => |record| is_small(record.body::<ContextIds>().count),
        "logic_stream_info" => |record| is_small(record.body::<LogicalStream>().count),
        "hccl_info" => |record| {
            let info: &TransferInfo = record.body();
            [info.local_rank, info.remote_rank, info.ranks, info.plane].into_iter().all(is_small)
        },
        "mc2_comm_info" => |record| {
            let info: &UnfoldingGroup = record.body();
            [info.ranks, info.rank, info.count].into_iter().all(is_small)
        },
        "dpu_hccl_info" => |record| record.body::<DpuTransfer>().head.is_plausible(),
        "ccu_group_info" | "ccu_wait_signal_info" => |record| {
            let head: &CcuInstruction = record.body();
            is_small(head.rank) && is_small(head.ranks)
        },
        "fusion_op_info" => |record| is_small(record.body::<FusionInfo>().count),
        "static_op_mem" => |record| {
            let plan: &StaticMemory = record.body();
            is_size(plan.bytes.get().unsigned_abs().into()) && is_size(plan.first_node)
        },
        "msproftx" => |record| is_small(record.body::<Stamp>().event) && is_stamp(record.body::<Stamp>().start_ticks),
        "aicpu" => of_ai_cpu,
        _ => |record| is_stamp(record.header.ticks),
    }
}

fn of_ai_cpu(record: &Additional) -> bool {
    match record.header.kind.get() {
        _ if record.header.level.get() == ai_cpu::NAMES_LEVEL => true,
        ai_cpu::KERNEL => record.body::<AiCpuKernel>().times.is_plausible(),
        ai_cpu::DEQUEUE => is_uptime(record.body::<Dequeue>().end_micros),
        aicpu::SERVER_TURN => record.body::<ServerTurn>().ticks.into_iter().all(is_stamp),
        aicpu::COMPUTE_TURN => record.body::<ComputeTurn>().ticks.into_iter().all(is_stamp),
        aicpu::COLLECTIVE => {
            let UnfoldedCollective { info: CollectiveInfo { count, .. }, ranks, .. } = *record.body();
            is_element_count(count) && is_small(ranks)
        }
        aicpu::TRANSFERS => {
            let pair = record.body::<[UnfoldedTransfer; 2]>();
            pair.iter().all(|transfer| transfer.head.group.get() == 0 || transfer.head.is_plausible())
        }
        _ => is_stamp(record.header.ticks),
    }
}

impl Tensor {
    fn is_plausible(&self) -> bool {
        is_small(self.role) && is_small(self.data_type)
    }
}

impl TransferHead {
    fn is_plausible(&self) -> bool {
        [self.local_rank, self.remote_rank, self.ranks].into_iter().all(is_small) && is_stamp(self.ticks)
    }
}

impl AiCpuTimes {
    pub(crate) fn is_plausible(&self) -> bool {
        is_stamp(self.start_ticks)
            && is_stamp(self.end_ticks)
            && is_uptime(self.start_micros)
            && is_uptime(self.end_micros)
    }
}

impl CapturedOperator {
    pub fn is_plausible(&self) -> bool {
        [self.device, self.core, self.tensor_count].into_iter().all(is_small)
    }
}
