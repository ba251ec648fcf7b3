//! The records in which a device's scheduler logs its tasks, in `device_N/data/`.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::plausible::{Test, is_stamp};
use crate::stream::Record;
use crate::{Ticks, U16, U32, U64, layouts};

pub const MAGIC: u16 = 0x6BD3;

layouts! {
    /// What every record of the STARS scheduler begins with.
    pub struct StarsHeader {
        /// From the lowest bit: the record's type (6 bits), a rolling count (4) and the queue entry's type (6).
        pub bits: U16,
        pub magic: U16,
    }

    /// A stream id and a task id. Flag bits in the first say how their bits are spread over the two fields.
    pub struct PackedIds {
        pub stream: U16,
        pub task: U16,
    }

    /// The start or end of a task or sub-task in `stars_soc`.
    pub struct StarsLog {
        pub header: StarsHeader,
        pub ids: PackedIds,
        pub ticks: Ticks,
        /// The fields from here on are set only for a sub-task.
        pub context_type: u8,
        pub reserved: u8,
        pub context: U16,
        pub rest: [u8; 44],
    }

    /// The start or end of a task in `stars_soc`, on chips with 32-bit task ids.
    pub struct ShortStarsLog {
        pub header: StarsHeader,
        pub task: U32,
        pub ticks: Ticks,
        pub rest: [u8; 16],
    }

    /// The start or end of a task in `hwts`.
    pub struct HwtsLog {
        /// The record's type in the low three bits (0 start, 1 end), and a rolling count in the high four.
        pub bits: u8,
        pub entry_type: u8,
        pub magic: U16,
        pub reserved: U16,
        pub task: U16,
        pub ticks: Ticks,
        pub stream: U32,
        pub rest: [u8; 44],
    }

    /// A record of the scheduler's firmware in `ts_track`.
    pub struct FirmwareRecord {
        pub mode: u8,
        /// Selects the layout of `body`.
        pub kind: u8,
        pub length: U16,
        pub reserved: U32,
        pub ticks: Ticks,
        pub body: [u8; 24],
    }

    /// The device passed a point of an iteration, or a marker.
    pub struct TracePoint {
        /// The iteration, or a marker's id.
        pub index: U64,
        pub model: U64,
        pub ids: PackedIds,
        pub tag: U16,
        pub reserved: U16,
    }

    /// A stream's task ids wrapped, or the stream was destroyed.
    pub struct Flip {
        pub stream: U16,
        /// [`Flip::DESTROYED`], or the number of wraps so far.
        pub count: U16,
        pub task_type: U16,
        /// The id that the flip itself got. Tasks with lower ids just before it already belong to the new round.
        pub task: U16,
        pub rest: [u8; 16],
    }

    /// A task that the firmware runs was received (state 0), started (1) or ended (2).
    pub struct TaskState {
        pub ids: PackedIds,
        pub task_type: U16,
        pub state: u8,
        pub rest: [u8; 17],
    }
}

impl StarsHeader {
    pub const TASK_START: u8 = 0;
    pub const TASK_END: u8 = 1;
    pub const SUBTASK_START: u8 = 34;
    pub const SUBTASK_END: u8 = 35;

    pub fn new(kind: u8, count: u8, entry_type: u8) -> Self {
        let bits = u16::from(kind & 63) | u16::from(count & 15) << 6 | u16::from(entry_type) << 10;
        Self { bits: bits.into(), magic: MAGIC.into() }
    }

    pub fn kind(&self) -> u8 {
        (self.bits.get() & 63) as u8
    }

    pub fn entry_type(&self) -> u8 {
        (self.bits.get() >> 10) as u8
    }

    pub fn is_marked(&self) -> bool {
        self.magic.get() == MAGIC
    }
}

impl PackedIds {
    /// The stream and the task. `wide_streams` is the host's `expand_stream_spec`: stream ids have 15 bits, not 11.
    pub fn unpack(&self, wide_streams: bool, entry_type: u8) -> (u16, u16) {
        const PLACEHOLDER: u8 = 3;
        const EVENT_RECORD: u8 = 4;
        let (stream, task) = (self.stream.get(), self.task.get());
        match wide_streams {
            true if stream & 0x8000 == 0 || matches!(entry_type, PLACEHOLDER | EVENT_RECORD) => (stream & 0x7FFF, task),
            true => (task & 0x7FFF, task & 0x8000 | stream & 0x7FFF),
            false if stream & 0x1000 != 0 => (stream & 0x7FF, stream & 0xE000 | task & 0x1FFF),
            false if stream & 0x2000 != 0 => (task & 0x7FF, task & 0xF000 | stream & 0xFFF),
            false => (stream & 0x7FF, task),
        }
    }
}

impl ShortStarsLog {
    /// Whether the bytes that were read as one 64-byte record are in fact two of 32 bytes.
    pub fn is_second_half_of(long: &StarsLog) -> bool {
        Self::ref_from_suffix(long.as_bytes()).is_ok_and(|(_, second)| second.is_marked())
    }
}

impl FirmwareRecord {
    pub fn body<B: FromBytes + KnownLayout + Immutable + Unaligned>(&self) -> &B {
        crate::body_as(&self.body)
    }

    pub const TRACE_POINT: u8 = 10;
    pub const TASK_STATE: u8 = 12;
    pub const FLIP: u8 = 14;
}

impl Flip {
    pub const DESTROYED: u16 = u16::MAX;
}

crate::marked!(StarsLog, ShortStarsLog: |record| record.header.is_marked(); is_stamp(record.ticks));

crate::marked!(HwtsLog: |record| record.magic.get() == MAGIC; is_stamp(record.ticks));

impl Record for FirmwareRecord {
    fn plausibility(_source: &str) -> Test<Self> {
        |record| is_stamp(record.ticks)
    }
}
