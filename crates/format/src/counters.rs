//! The records of what a device counts and measures beside time, in `device_N/data/`.

use crate::device::{MAGIC, PackedIds, StarsHeader};
use crate::plausible::is_stamp;
use crate::stream::Record;
use crate::{Ticks, U16, U32, U64, layouts};

layouts! {
    /// The counts of a kernel, or of one of its blocks, in `ffts_profile`.
    pub struct StarsCounters {
        pub header: StarsHeader,
        pub ids: PackedIds,
        pub reserved: U64,
        pub context_type: u8,
        /// [`OVERFLOWED`].
        pub flags: u8,
        pub context: U16,
        /// The engine in the top three bits. For a block, the lowest bit is set on a vector core.
        pub unit: U16,
        pub padding: [u8; 6],
        pub sub_block: U16,
        pub block: U16,
        pub cycles: U64,
        pub unused: U64,
        /// In the order of the events in `sample.json`.
        pub events: [U64; 8],
        /// The start and the end.
        pub ticks: [Ticks; 2],
    }

    /// As [`StarsCounters`], on chips with 32-bit task ids. Each kind of core has its own record.
    pub struct WideCounters {
        pub header: StarsHeader,
        pub task: U32,
        pub cycles: U64,
        pub context_type: u8,
        /// From the lowest bit: these cores lead the kernel, the kernel is mixed, and [`OVERFLOWED`].
        pub flags: u8,
        pub reserved: U16,
        /// In the lowest bit.
        pub on_vector: u8,
        pub core: u8,
        pub rest: [u8; 10],
        pub events: [U64; 10],
        pub ticks: [Ticks; 2],
    }

    /// The counts of a kernel in `aicore` or `aiVectorCore`. It has no time.
    pub struct HwtsCounters {
        pub bits: U16,
        pub magic: U16,
        pub reserved: U16,
        pub task: U16,
        pub padding: U64,
        pub cycles: U64,
        pub unused: U64,
        pub events: [U64; 8],
        /// In the low 11 bits.
        pub stream: U32,
        pub rest: [u8; 28],
    }

    /// What one core counted since its previous sample. Sampling fills the same files as counting by task does.
    pub struct Sample<const EVENTS: usize> {
        /// 0 in the padding at a buffer's end.
        pub mode: u8,
        pub reserved: [u8; 7],
        pub events: [U64; EVENTS],
        pub cycles: U64,
        /// The device's monotonic clock, or its ticks on chips with ten events.
        pub time: U64,
        pub events_used: u8,
        pub core: u8,
        pub rest: [u8; 6],
    }

    /// A kernel's traffic in `l2_cache`.
    pub struct CacheCounters {
        pub task_type: U16,
        pub ids: PackedIds,
        pub reserved: U16,
        pub events: [U64; 8],
    }

    /// What one unit outside the cores counted for a kernel, in `socpmu`.
    pub struct SocCounters {
        pub reserved: [u8; 8],
        pub task_type: U16,
        pub ids: PackedIds,
        /// One of [`soc_unit`].
        pub unit: U16,
        pub events: [U64; 8],
    }

    /// As [`SocCounters`], on chips with 32-bit task ids.
    pub struct WideSocCounters {
        pub reserved: [u8; 6],
        pub unit: U16,
        pub task_type: U16,
        pub stream: U16,
        pub task: U32,
        pub events: [U64; 8],
    }

    pub struct PowerChange {
        pub ticks: Ticks,
        /// MHz or mV.
        pub value: U32,
        pub reserved: U32,
    }

    /// A batch of changes in `lpmFreqConv` or `lpmInfoConv`.
    pub struct PowerChanges {
        pub count: U32,
        /// What changed. It is set only in `lpmInfoConv`.
        pub quantity: U32,
        pub changes: [PowerChange; 55],
    }

    /// A sample of a die's power management, among other records in `stars_soc_profile`.
    pub struct DieSample {
        /// The die stands where other records have their queue entry's type.
        pub header: StarsHeader,
        pub reserved: U32,
        pub ticks: Ticks,
        pub hardware: [u8; 30],
        pub mhz: U16,
        pub rest: [u8; 16],
    }

    /// The start or end of one part of a fused task, among the task logs in `stars_soc`.
    pub struct FusionLog {
        pub header: StarsHeader,
        pub task: U32,
        pub ticks: Ticks,
        /// One bit for each of five engines, then four bits of a communication unit's mission.
        pub engine: U16,
        pub accelerator: U16,
        pub rest: [u8; 12],
    }

    /// One step of a core's trace in `instr.biu_perf_group*`.
    pub struct TraceWord {
        /// The core's cycles since the previous word, or 16 bits of a time stamp.
        pub cycles: U16,
        /// The word's type in the top four bits.
        pub bits: U16,
    }

    /// A period of a vector core in `instr.group_*`.
    pub struct VectorPeriod {
        pub reserved: [u8; 32],
        pub pipes: [u8; 32],
    }

    /// A period of a cube core in `instr.group_*`: eight bytes of bus traffic and eight of its pipes, in turn.
    pub struct CubePeriod {
        pub reserved: [u8; 32],
        pub interleaved: [[[u8; 8]; 2]; 4],
    }

    /// The traffic of a group's bus interface in one period. Counts have 24 bits.
    pub struct BusTraffic {
        pub commands: [U16; 2],
        /// Of reads, then of writes.
        pub latency: [[u8; 3]; 2],
        pub volume: [[u8; 3]; 2],
        pub cache_volume: [[u8; 3]; 2],
        pub ticks: Ticks,
        pub cache_hits: U16,
    }
}

/// The flag by which a record says that its cycle counter wrapped.
pub const OVERFLOWED: u8 = 4;

/// The units that report in `socpmu`.
pub mod soc_unit {
    pub const L2_CACHE: u16 = 1;
    pub const TLB: u16 = 2;
    pub const PAGE_FAULTS: u16 = 4;
}

impl StarsCounters {
    pub const KERNEL: u8 = 40;
    pub const BLOCK: u8 = 41;

    /// The kernel is a sub-task, as every mixed one is.
    pub fn is_context(&self) -> bool {
        self.unit.get() >> 13 == 4
    }

    /// Whether vector cores run the kernel, or lead it if it is mixed.
    pub fn leads_on_vector(&self) -> bool {
        if self.is_context() { !matches!(self.context_type, 0 | 6) } else { self.unit.get() >> 13 != 0 }
    }

    /// Whether a block ran on the kind of core that does not lead its mixed kernel.
    pub fn is_helping_block(&self) -> bool {
        self.is_context() && matches!((self.context_type, self.unit.get() & 1), (6, 1) | (7, 0))
    }
}

impl WideCounters {
    pub const BLOCK: u8 = 41;
    pub const KERNEL: u8 = 42;
}

impl PowerChanges {
    pub const FREQUENCY: u32 = 0;
    pub const CORE_VOLTAGE: u32 = 1;
    pub const BUS_VOLTAGE: u32 = 2;
}

impl DieSample {
    pub const KIND: u8 = 29;
}

impl FusionLog {
    pub const START: u8 = 22;
    pub const END: u8 = 23;
}

impl TraceWord {
    /// Four of these in a row give the ticks, and the first two the block.
    pub const STAMP: u8 = 14;
    /// Its low bits say which pipes are busy. Types below the number of pipes are a checkpoint in one of them.
    pub const STATE: u8 = 15;
    /// A buffer's end, and the filler after it.
    pub const END: [u8; 4] = [0xff, 0xff, 0xff, 0xef];
    pub const FILLER: [u8; 4] = [0xdd; 4];

    pub fn kind(&self) -> u8 {
        (self.bits.get() >> 12) as u8
    }
}

impl CubePeriod {
    pub fn traffic(&self) -> BusTraffic {
        zerocopy::transmute!(self.interleaved.map(|[traffic, _]| traffic))
    }

    pub fn pipes(&self) -> [u8; 32] {
        zerocopy::transmute!(self.interleaved.map(|[_, pipes]| pipes))
    }
}

/// One of the 12-bit fields in the pipes of a period. The first six are running counts of busy cycles.
pub fn period_field(pipes: &[u8; 32], index: usize) -> u16 {
    let at = index * 3 / 2;
    u16::from_le_bytes([pipes[at], pipes[at + 1]]) >> (index % 2 * 4) & 0xFFF
}

crate::marked!(StarsCounters, WideCounters: |record| record.header.is_marked(); is_stamp(record.ticks[1]));
crate::marked!(DieSample, FusionLog: |record| record.header.is_marked());
crate::marked!(HwtsCounters: |record| record.magic.get() == MAGIC);

impl<const EVENTS: usize> Record for Sample<EVENTS> {}
impl Record for CacheCounters {}
impl Record for SocCounters {}
impl Record for WideSocCounters {}
impl Record for PowerChanges {}
impl Record for TraceWord {
    const MAY_BE_BLANK: bool = true;
}
impl Record for VectorPeriod {
    const MAY_BE_BLANK: bool = true;
}
impl Record for CubePeriod {
    const MAY_BE_BLANK: bool = true;
}
