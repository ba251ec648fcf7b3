//! The records of communication that the host does not drive task by task: that of the AI CPU, the CCU and the DPU.
//!
//! Those of ordinary collectives are in [`host`](crate::host).

use crate::device::PackedIds;
use crate::host::CollectiveInfo;
use crate::stream::Record;
use crate::{F64, Ticks, U16, U32, U64, layouts};

/// The types of the records in a device's `aicpu` stream that are about communication.
pub mod aicpu {
    pub const SERVER_TURN: u32 = 4;
    pub const COMPUTE_TURN: u32 = 5;
    pub const COLLECTIVE: u32 = 10;
    pub const FLIP: u32 = 11;
    pub const BOUNDARY: u32 = 12;
    pub const TRANSFERS: u32 = 13;
}

layouts! {
    /// The body of `mc2_comm_info`: the streams of a group whose collectives an AI CPU kernel unfolds.
    pub struct UnfoldingGroup {
        pub group: U64,
        pub ranks: U32,
        pub rank: U32,
        pub global_rank: U32,
        pub kernel_stream: U32,
        pub count: U32,
        /// The streams to which the kernel gives its transfers.
        pub streams: [U32; 8],
    }

    /// The AI CPU began to unfold a collective.
    pub struct UnfoldedCollective {
        pub info: CollectiveInfo,
        pub ranks: U32,
        /// The kernel that unfolds it.
        pub stream: U16,
        pub task: U32,
    }

    /// The AI CPU gave a transfer to a stream. A record has two, and a group of 0 marks an unused one.
    pub struct UnfoldedTransfer {
        pub head: TransferHead,
        pub task: U32,
        pub reserved: U32,
        pub stream: U16,
        pub plane: U16,
        pub types: TransferTypes,
        pub rest: [u8; 9],
    }

    /// What the AI CPU and the DPU both say of a transfer.
    pub struct TransferHead {
        pub name: U64,
        pub tag: U64,
        pub group: U64,
        pub local_rank: U32,
        pub remote_rank: U32,
        pub ranks: U32,
        pub stage: U32,
        pub notify: U64,
        /// When it was issued.
        pub ticks: Ticks,
        pub estimated_micros: F64,
        pub source: U64,
        pub destination: U64,
        pub bytes: U64,
    }

    pub struct TransferTypes {
        pub reduction: u8,
        pub data_type: u8,
        pub link: u8,
        pub transport: u8,
        pub rdma: u8,
        pub role: u8,
        pub workflow: u8,
    }

    /// The AI CPU issued the first (0) or the last (1) transfer of a collective's master stream.
    pub struct Boundary {
        pub kernel: PackedIds,
        pub transfer: PackedIds,
        pub is_last: U16,
    }

    /// Which round of a fused operator a record is about.
    pub struct TurnTail {
        pub bytes: U64,
        /// In fact the rank.
        pub device: U32,
        pub ids: PackedIds,
        pub version: u8,
        pub turns: u8,
        pub turn: u8,
    }

    /// One round of the AI CPU's part in a fused operator: the edges of its six phases.
    pub struct ServerTurn {
        pub ticks: [Ticks; 7],
        pub tail: TurnTail,
    }

    /// One round of the AI Core's part in a fused operator: it waits, then computes.
    pub struct ComputeTurn {
        pub ticks: [Ticks; 3],
        pub tail: TurnTail,
    }

    /// The body of `dpu_track`: a task ran on a DPU, until the record's time stamp.
    pub struct DpuTrack {
        /// The id is in the low twelve bits.
        pub device: U16,
        pub stream: U16,
        pub task: U32,
        pub kind: U32,
        pub reserved: U32,
        pub start_ticks: Ticks,
    }

    /// The body of `dpu_hccl_info`: a transfer ran on a DPU, until the record's time stamp.
    pub struct DpuTransfer {
        pub head: TransferHead,
        pub task: U32,
        pub ai_cpu_task: U32,
        pub stream: U16,
        pub plane: U16,
        pub npu: U16,
        pub device: U16,
        pub types: TransferTypes,
    }

    /// A record in `ccuN.instr`: a loop group, a wait for other ranks, or both. What did not run starts at 0.
    pub struct CcuMission {
        /// How long each rank's signal took, in units of four ticks, from rank 15 down to rank 0.
        pub signal_delays: [U16; 16],
        pub wait_start_ticks: Ticks,
        pub wait_instruction: U16,
        pub loop_end_ticks: Ticks,
        pub loop_start_ticks: Ticks,
        pub loop_instruction: U16,
        pub task: U32,
    }

    /// How many ticks a channel took for a packet of 4 KiB. The time stamp of an idle one is 0.
    pub struct CcuChannel {
        pub ticks: Ticks,
        pub mean_delay: U32,
        pub least_delay: U32,
        pub most_delay: U32,
    }

    pub struct CcuChannelRow {
        pub channels: [CcuChannel; 12],
        pub padding: [u8; 16],
    }

    pub struct CcuShortChannelRow {
        pub before: [u8; 24],
        pub channels: [CcuChannel; 4],
        pub after: [u8; 24],
    }

    /// A record in `ccuN.stat`: one sample of all 128 channels.
    pub struct CcuChannels {
        pub rows: [CcuChannelRow; 10],
        pub short_rows: [CcuShortChannelRow; 2],
    }

    /// What `ccu_wait_signal_info` and `ccu_group_info` begin with.
    pub struct CcuInstruction {
        pub version: u8,
        pub reserved: [u8; 7],
        pub name: U64,
        pub group: U64,
        pub rank: U32,
        pub ranks: U32,
        pub workflow: U16,
        pub stream: U16,
        pub task: U32,
        pub die: u8,
        pub padding: u8,
        pub instruction: U16,
        pub mission: u8,
    }

    /// An unused place has all bits set.
    pub struct CcuPeers {
        pub channels: [U16; 16],
        pub ranks: [U32; 16],
    }

    /// The body of `ccu_wait_signal_info`.
    pub struct CcuWait {
        pub head: CcuInstruction,
        pub reserved: [u8; 3],
        pub event: U32,
        pub mask: U32,
        pub peers: CcuPeers,
    }

    /// The body of `ccu_group_info`.
    pub struct CcuLoop {
        pub head: CcuInstruction,
        pub reduction: u8,
        pub input_type: u8,
        pub output_type: u8,
        pub bytes: U64,
        pub peers: CcuPeers,
    }
}

const _: () = assert!(size_of::<UnfoldedTransfer>() == 116);
const _: () = assert!(size_of::<CcuMission>() == 64);
const _: () = assert!(size_of::<CcuChannels>() == 2816);

impl CcuChannels {
    /// In order of id.
    pub fn channels(&self) -> impl Iterator<Item = &CcuChannel> {
        let long = self.rows.iter().flat_map(|row| &row.channels);
        long.chain(self.short_rows.iter().flat_map(|row| &row.channels))
    }
}

impl Record for CcuMission {}
impl Record for CcuChannels {}
