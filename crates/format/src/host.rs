//! The records that CANN's components report on the host, in `host/data/`.
//!
//! Names are 64-bit hashes that `hash_dic` explains, and `type_info_dic` names each level's types.

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::stream::Record;
use crate::{F64, Ticks, U16, U32, U64, layouts, plausible};

pub const MAGIC: u16 = 0x5A5A;

/// The layer of the software stack that reported a record.
pub mod level {
    pub const MARKER: u16 = 20500;
    pub const ACL: u16 = 20000;
    pub const MODEL: u16 = 15000;
    pub const NODE: u16 = 10000;
    pub const AICPU: u16 = 6000;
    pub const HCCL: u16 = 5500;
    pub const RUNTIME: u16 = 5000;
}

layouts! {
    /// What every host record begins with.
    pub struct Header {
        pub magic: U16,
        pub level: U16,
        /// A type within the level.
        pub kind: U32,
        pub thread: U32,
        /// The length of the body; in `api_event`, the request id.
        pub length: U32,
        /// The host's tick counter, or its monotonic clock where `info.json` gives no CPU frequency.
        pub ticks: Ticks,
    }

    /// A call in `api_event`, or one edge of it.
    pub struct ApiCall {
        pub header: Header,
        /// [`ApiCall::EVENT`] if the call's end is another record.
        pub end_ticks: Ticks,
        /// A name's hash, or a model id or tag.
        pub item: U64,
    }

    /// A record of 64 bytes in a `compact` file.
    pub struct Compact {
        pub header: Header,
        pub body: [u8; 40],
    }

    /// A record of 256 bytes in an `additional` file.
    pub struct Additional {
        pub header: Header,
        pub body: [u8; 232],
    }

    /// The body of `task_track`: the runtime gave a task to a stream.
    pub struct TaskTrack {
        /// The top four bits are 0 for an NPU and 1 for a DPU.
        pub device: U16,
        pub stream: U16,
        /// Where task ids wrap, the id is the low half and the number of wraps the high half.
        pub task: U32,
        /// A type of the runtime level.
        pub kind: U64,
        /// The hash of the kernel binary's name, or 0.
        pub kernel: U64,
        /// Present if the body has all 40 bytes. Blocks, argument size, and in the low three bits the vector blocks
        /// per cube block; for a SIMT kernel, the three grid and three block dimensions.
        pub launch: [U16; 8],
    }

    /// The body of `node_basic_info`: the operator that a launch runs.
    pub struct NodeInfo {
        pub name: U64,
        /// The kind of core.
        pub core: U32,
        pub op_type: U64,
        /// Blocks in the low half, and in the high half the blocks of the other kind of core per block.
        pub blocks: U32,
        /// Not 0 if the operator may use HF32.
        pub hf32: U32,
    }

    /// The body of `node_attr_info`.
    pub struct NodeAttributes {
        pub name: U64,
        pub kind: U32,
        pub attributes: U64,
    }

    pub struct Tensor {
        /// 0 for an input, 1 for an output.
        pub role: U32,
        /// The format in the low byte, and its sub-format in the next two.
        pub format: U32,
        pub data_type: U32,
        /// Ends at the first 0.
        pub shape: [U32; 8],
    }

    /// The body of `tensor_info`. An operator with more than five tensors has several, with one time stamp.
    pub struct TensorInfo {
        pub name: U64,
        pub count: U32,
        pub tensors: [Tensor; 5],
    }

    /// The body of `context_id_info`: an operator's sub-tasks, or at the HCCL level the first and last of a range.
    pub struct ContextIds {
        pub name: U64,
        pub count: U32,
        pub ids: [U32; 55],
    }

    /// The body of `memcpy_info`. A copy larger than `most_per_task` becomes several tasks.
    pub struct MemcpyInfo {
        pub bytes: U64,
        pub most_per_task: U64,
        pub direction: U16,
    }

    /// The body of `capture_stream_info`: a stream began or ceased to belong to a captured graph.
    pub struct CapturedStream {
        /// 0 when the capture begins, 1 when the graph is destroyed.
        pub status: U16,
        pub stream: U16,
        pub original_stream: U16,
        pub model: U16,
        pub device: U16,
    }

    /// The body of `capture_op_info`: an operator in a captured graph. Its tensors follow.
    pub struct CapturedOperator {
        pub model: U32,
        pub device: U32,
        pub stream: U32,
        pub task: U32,
        pub core: U32,
        pub blocks: U32,
        pub name: U64,
        pub op_type: U64,
        pub attributes: U64,
        pub reserved: U64,
        pub hf32: U32,
        pub tensor_count: U32,
    }

    /// The body of `logic_stream_info`: the physical streams behind one of a graph's streams.
    pub struct LogicalStream {
        pub logical: U32,
        pub count: U32,
        pub physical: [U32; 56],
    }

    /// The body of `hccl_op_info`: one collective.
    pub struct CollectiveInfo {
        /// Bit 0: it was relayed. Bit 1: it was retried.
        pub flags: u8,
        pub data_type: u8,
        pub algorithm: U64,
        pub count: U64,
        pub group: U64,
    }

    /// The body of `hccl_op_info` in releases of 2024, which have no hash for the algorithm.
    pub struct ShortCollectiveInfo {
        pub flags: u8,
        pub data_type: u8,
        /// Four bits for each phase, with the last phase lowest. 0 ends the list.
        pub algorithms: U16,
        pub count: U64,
        pub group: U64,
    }

    /// The body of `hccl_info`: one task of a collective.
    pub struct TransferInfo {
        pub name: U64,
        pub tag: U64,
        pub group: U64,
        pub local_rank: U32,
        pub remote_rank: U32,
        pub ranks: U32,
        pub workflow: U32,
        pub plane: U32,
        pub context: U32,
        pub notify: U64,
        pub stage: U32,
        pub role: U32,
        pub estimated_micros: F64,
        pub source: U64,
        pub destination: U64,
        pub bytes: U64,
        pub reduction: U32,
        pub data_type: U32,
        pub link: U32,
        pub transport: U32,
        pub rdma: U32,
    }
}

impl Header {
    pub fn new(level: u16, kind: u32, thread: u32, length: u32, ticks: u64) -> Self {
        let (level, kind, thread) = (level.into(), kind.into(), thread.into());
        Self { magic: MAGIC.into(), level, kind, thread, length: length.into(), ticks: ticks.into() }
    }
}

impl ApiCall {
    pub const EVENT: Ticks = Ticks::new(u64::MAX);
}

impl TaskTrack {
    /// Not a task but the news that a stream's task ids wrapped, or that the stream was destroyed.
    pub const FLIP: u64 = 98;
    /// Housekeeping that the device never logs.
    pub const MAINTENANCE: u64 = 6;
    /// The length of the body in CANN 7, which ends before `kernel`.
    pub const LENGTH_WITHOUT_KERNEL: u32 = 16;
}

macro_rules! begins_with_header {
    ($($record:ty: $plausibility:path),*) => {$(
        impl Record for $record {
            const MARKED: bool = true;

            fn is_marked(&self) -> bool {
                self.header.magic.get() == MAGIC
            }

            // A marker's body holds the magic number too, but no level after it.
            fn is_convincing(&self) -> bool {
                self.is_marked() && self.header.level.get() >= 1000 && self.header.level.get().is_multiple_of(100)
            }

            fn plausibility(source: &str) -> plausible::Test<Self> {
                $plausibility(source)
            }
        }
    )*};
}
begins_with_header!(ApiCall: plausible::api_call, Compact: plausible::compact, Additional: plausible::additional);

macro_rules! has_body {
    ($($record:ty: $room:literal),*) => {$(
        impl $record {
            /// A record of `body`, padded with zeros.
            pub fn new<B: IntoBytes + Immutable>(header: Header, body: &B) -> Self {
                const { assert!(size_of::<B>() <= $room) };
                let mut record = Self { header, ..Self::new_zeroed() };
                record.body[..size_of::<B>()].copy_from_slice(body.as_bytes());
                record
            }

            pub fn body<B: FromBytes + KnownLayout + Immutable + Unaligned>(&self) -> &B {
                crate::body_as(&self.body)
            }
        }
    )*};
}
has_body!(Compact: 40, Additional: 232);

/// The records of a `variable` stream, and the number of bytes that belong to none.
pub fn variable_records(mut bytes: &[u8]) -> (Vec<(&Header, &[u8])>, u64) {
    let (mut records, mut lost) = (Vec::new(), 0);
    while let Ok((header, rest)) = Header::ref_from_prefix(bytes) {
        match rest.split_at_checked(header.length.get() as usize).filter(|_| header.magic.get() == MAGIC) {
            Some((body, after)) => {
                records.push((header, body));
                bytes = after;
            }
            None => (bytes, lost) = (&bytes[1..], lost + 1),
        }
    }
    (records, lost + bytes.len() as u64)
}
