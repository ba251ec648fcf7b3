//! What each chip can do. Code elsewhere asks for a capability, never for a name.

mod peaks;

pub use self::peaks::{Peaks, peaks};

/// How a chip's scheduler logs the start and end of tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskLog {
    /// 64-byte records in `hwts`.
    Hwts,
    /// 64-byte records in `stars_soc`, with 16-bit task ids and sub-tasks.
    Stars64,
    /// 32-byte records in `stars_soc`, with 32-bit task ids and no stream.
    Stars32,
}

/// What the numbers of a core's events mean. Each set has its own tables of formulas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventSet {
    /// One core has the cube and the vector unit.
    Unified,
    /// As `Unified`, with fewer lanes for integers.
    UnifiedNarrow,
    /// Cube cores and vector cores are apart.
    Split,
    /// As `Split`, with ten counters and other numbers.
    SplitWide,
}

/// Where the frequency of the cores is logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrequencyLog {
    None,
    /// Each change, in `lpmFreqConv` or `lpmInfoConv`.
    Changes,
    /// Samples of each die, in `stars_soc_profile`.
    Samples,
}

/// The L2 cache's events, which are summed.
#[derive(Debug)]
pub struct CacheEvents {
    pub requests: &'static [u16],
    /// Empty where the vendor gives no hit rate.
    pub hits: &'static [u16],
    pub victims: &'static [u16],
}

/// One row of capabilities.
#[derive(Debug)]
pub struct Chip {
    /// `platform_version` in `info.json`.
    pub platform: u32,
    /// The name in the database's `NPU_INFO`.
    pub name: &'static str,
    pub task_log: TaskLog,
    /// AI CPU kernels are logged by the scheduler's firmware in `ts_track`.
    pub firmware_runs_ai_cpu: bool,
    /// The rate of the device's tick counter, for a capture that has lost its `info.json`.
    pub tick_mhz: f64,
    pub events: EventSet,
    /// The metrics of its groups that this chip does not support.
    pub unsupported_metrics: &'static [&'static str],
    /// Where both kinds of core are sampled into one file, those with higher ids are vector cores.
    pub last_cube_core: u8,
    pub frequency_log: FrequencyLog,
    pub cache_events: CacheEvents,
    /// The nominal GB/s of each kind of link between devices, where it is known.
    pub link_speeds: &'static [(&'static str, f64)],
    /// The bytes that one count of a DDR controller stands for.
    pub ddr_bytes_per_beat: u8,
    /// A PCIe sample covers the capture so far, not one period.
    pub pcie_accumulates: bool,
}

const ASCEND_910A: Chip = Chip {
    platform: 1,
    name: "Ascend910A",
    task_log: TaskLog::Hwts,
    firmware_runs_ai_cpu: true,
    tick_mhz: 100.0,
    events: EventSet::Unified,
    unsupported_metrics: &[],
    last_cube_core: u8::MAX,
    frequency_log: FrequencyLog::None,
    cache_events: CacheEvents { requests: &[0x59], hits: &[0x5b], victims: &[0x5c] },
    link_speeds: &[("HCCS", 18.0), ("PCIE", 20.0), ("RDMA", 12.5)],
    ddr_bytes_per_beat: 32,
    pcie_accumulates: false,
};
const ASCEND_310P: Chip = Chip {
    platform: 4,
    name: "Ascend310P",
    firmware_runs_ai_cpu: false,
    tick_mhz: 38.4,
    events: EventSet::UnifiedNarrow,
    frequency_log: FrequencyLog::Changes,
    cache_events: CacheEvents { requests: &[0x78, 0x79], hits: &[0x6a], victims: &[0x71] },
    link_speeds: &[],
    ..ASCEND_910A
};
const ASCEND_910B: Chip = Chip {
    platform: 5,
    name: "Ascend910B",
    task_log: TaskLog::Stars64,
    tick_mhz: 50.0,
    events: EventSet::Split,
    last_cube_core: 24,
    cache_events: CacheEvents { requests: &[0xfb, 0xfc], hits: &[], victims: &[0x9c] },
    link_speeds: &[("HCCS", 28.0), ("RDMA", 25.0)],
    ddr_bytes_per_beat: 16,
    pcie_accumulates: true,
    ..ASCEND_310P
};
const ASCEND_310B: Chip = Chip {
    platform: 7,
    name: "Ascend310B",
    tick_mhz: 48.0,
    events: EventSet::Unified,
    unsupported_metrics: &[
        "vec",
        "ub_read_bw",
        "ub_write_bw",
        "l0c_write_bw",
        "vec_fp32_ratio",
        "vec_fp16_ratio",
        "vec_int32_ratio",
        "vec_misc_ratio",
        "vec_bankgroup_cflt_ratio",
        "vec_bank_cflt_ratio",
        "vec_resc_cflt_ratio",
    ],
    last_cube_core: 0,
    link_speeds: &[],
    pcie_accumulates: false,
    ..ASCEND_910B
};
const ASCEND_950: Chip = Chip {
    platform: 15,
    name: "Ascend950",
    task_log: TaskLog::Stars32,
    tick_mhz: 1000.0,
    events: EventSet::SplitWide,
    last_cube_core: 35,
    frequency_log: FrequencyLog::Samples,
    cache_events: CacheEvents { requests: &[0x00], hits: &[], victims: &[0x74, 0x75] },
    link_speeds: &[],
    pcie_accumulates: false,
    ..ASCEND_910B
};

/// The name of a variant whose product name is not public.
const UNNAMED: &str = "UNKNOWN";

pub const CHIPS: &[Chip] = &[
    ASCEND_910A,
    ASCEND_310P,
    ASCEND_910B,
    ASCEND_310B,
    ASCEND_950,
    Chip { platform: 16, ..ASCEND_950 },
    Chip { platform: 2, name: UNNAMED, frequency_log: FrequencyLog::None, ..ASCEND_310P },
    Chip { platform: 3, name: UNNAMED, frequency_log: FrequencyLog::None, ..ASCEND_310P },
    Chip { platform: 8, name: UNNAMED, frequency_log: FrequencyLog::None, ..ASCEND_310B },
    Chip { platform: 11, name: UNNAMED, frequency_log: FrequencyLog::None, ..ASCEND_310B },
];

impl Chip {
    pub fn by_platform(platform: u32) -> Option<&'static Chip> {
        CHIPS.iter().find(|chip| chip.platform == platform)
    }

    /// The first row with this kind of task log, to stand in for a chip that has no row.
    pub fn like(task_log: TaskLog) -> &'static Chip {
        CHIPS.iter().find(|chip| chip.task_log == task_log).unwrap_or(&ASCEND_910B)
    }

    /// Task ids have 16 bits and start again at 0, and a task can be split into contexts.
    pub fn task_ids_wrap(&self) -> bool {
        self.task_log != TaskLog::Stars32
    }

    /// The STARS scheduler, whose chips have mixed kernels and the columns that go with them.
    pub fn has_stars(&self) -> bool {
        self.task_log != TaskLog::Hwts
    }

    /// Cube cores and vector cores count apart, and each kind has its own columns.
    pub fn has_split_cores(&self) -> bool {
        matches!(self.events, EventSet::Split | EventSet::SplitWide)
    }
}
