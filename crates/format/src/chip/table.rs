//! The one table of chips, for the readers and for the collector.

use super::Feature::{self, *};
use super::{CacheEvents, Chip, EventSet, FrequencyLog, MetricGroup, TaskLog};

const CLASSIC_GROUPS: &[MetricGroup] = &[
    ("ArithmeticUtilization", "0x49,0x4a,0x4b,0x4c,0x4d,0x4e,0x4f"),
    ("PipeUtilization", "0x8,0xa,0x9,0xb,0xc,0xd,0x54,0x55"),
    ("Memory", "0x15,0x16,0x31,0x32,0xf,0x10,0x12,0x13"),
    ("MemoryL0", "0x1b,0x1c,0x21,0x22,0x27,0x28,0x29,0x2a"),
    ("MemoryUB", "0x10,0x13,0x37,0x38,0x3d,0x3e,0x43,0x44"),
    ("ResourceConflictRatio", "0x64,0x65,0x66"),
];
const L2_CACHE: MetricGroup = ("L2Cache", "0x500,0x502,0x504,0x506,0x508,0x50a");
const PIPE_EXACT: MetricGroup = ("PipeUtilizationExct", "0x416,0x417,0x9,0x302,0xc,0x303,0x54,0x55");
const STARS_L2_EVENTS: &str = "0xF6,0xFB,0xFC,0xBF,0x90,0x91,0x9C,0x9D";

const COMMON: &[Feature] = &[StorageLimit, Windows, L2];
const LARGE_STARS: &[Feature] = &[
    CoreFrequency,
    TaskBlock,
    Instructions,
    ServiceFlow,
    Io,
    Interconnection,
    SocCounters,
    ApiStatistics,
    AicpuAtLevel0,
];
const FAMILY_950: &[Feature] = &[TaskBlockShrink, Scale, NocEvents, LowPower, Ccu, UnifiedBus, Microseconds];

const ASCEND_910A: Chip = Chip {
    platform: 1,
    name: "Ascend910A",
    short_name: "910A",
    is_readable: true,
    is_collectable: true,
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
    features: &[COMMON, &[Io, Interconnection, Dvpp]],
    groups: &[CLASSIC_GROUPS],
    default_metrics: "PipeUtilization",
    cube_pipe_metrics: "PipeUtilization",
    l2_events: "0x5b,0x59,0x5c,0x7d,0x7e,0x71,0x79,0x7c",
    max_events: 8,
    core_mhz: 800,
};
const ASCEND_310P: Chip = Chip {
    platform: 4,
    name: "Ascend310P",
    short_name: "310P",
    firmware_runs_ai_cpu: false,
    tick_mhz: 38.4,
    events: EventSet::UnifiedNarrow,
    frequency_log: FrequencyLog::Changes,
    cache_events: CacheEvents { requests: &[0x78, 0x79], hits: &[0x6a], victims: &[0x71] },
    link_speeds: &[],
    features: &[COMMON, &[Interconnection, Dvpp, CoreFrequency, AicpuAtLevel1]],
    l2_events: "0x78,0x79,0x77,0x71,0x6a,0x6c,0x74,0x62",
    core_mhz: 1150,
    ..ASCEND_910A
};
pub(super) const ASCEND_910B: Chip = Chip {
    platform: 5,
    name: "Ascend910B",
    short_name: "910B",
    task_log: TaskLog::Stars64,
    tick_mhz: 50.0,
    events: EventSet::Split,
    last_cube_core: 24,
    cache_events: CacheEvents { requests: &[0xfb, 0xfc], hits: &[], victims: &[0x9c] },
    link_speeds: &[("HCCS", 28.0), ("RDMA", 25.0)],
    ddr_bytes_per_beat: 16,
    pcie_accumulates: true,
    features: &[COMMON, LARGE_STARS, &[TaskTimeL3, InstructionCycles, Dvpp, CoreFrequencyInfo, SmmuDiagnostics]],
    groups: &[
        CLASSIC_GROUPS,
        &[PIPE_EXACT, L2_CACHE, ("MemoryAccess", "0x32,0x3d,0x3e,0x206,0x20c,0x50c,0x50d,0x50e")],
    ],
    cube_pipe_metrics: PIPE_EXACT.0,
    l2_events: STARS_L2_EVENTS,
    core_mhz: 800,
    ..ASCEND_310P
};
const ASCEND_310B: Chip = Chip {
    platform: 7,
    name: "Ascend310B",
    short_name: "310B",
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
    features: &[COMMON, &[CoreFrequency, TaskBlock, Io, Dvpp]],
    groups: &[
        &[
            ("PipelineExecuteUtilization", "0x12c,0x49,0x4a,0x9,0x302,0xc,0xd,0x303"),
            ("MemoryUB", "0x37,0x38,0x1a5,0x1a6,0x17f,0x180,0x191"),
            L2_CACHE,
        ],
        CLASSIC_GROUPS,
    ],
    default_metrics: "PipelineExecuteUtilization",
    cube_pipe_metrics: ASCEND_910A.cube_pipe_metrics,
    core_mhz: 1250,
    ..ASCEND_910B
};
const ASCEND_950: Chip = Chip {
    platform: 15,
    name: "Ascend950",
    short_name: "950",
    task_log: TaskLog::Stars32,
    tick_mhz: 1000.0,
    events: EventSet::SplitWide,
    last_cube_core: 35,
    frequency_log: FrequencyLog::Samples,
    cache_events: CacheEvents { requests: &[0x00], hits: &[], victims: &[0x74, 0x75] },
    link_speeds: &[],
    pcie_accumulates: false,
    features: &[COMMON, LARGE_STARS, FAMILY_950, &[TaskTimeL3, Dvpp, SmmuDiagnostics]],
    groups: &[&[
        ("ArithmeticUtilization", "0x323,0x324"),
        ("PipeUtilization", "0x501,0x301,0x1,0x701,0x202,0x203,0x34,0x35,0x714"),
        PIPE_EXACT,
        ("Memory", "0x422,0x423,0x56f,0x571,0x570,0x572,0x707,0x709"),
        ("MemoryL0", "0x304,0x703,0x306,0x705,0x712,0x30a,0x308"),
        ("MemoryUB", "0x3,0x5,0x70c,0x206,0x204,0x571,0x572"),
        ("ResourceConflictRatio", "0x540,0x556,0x502,0x528"),
        ("L2Cache", "0x424,0x425,0x426,0x42a,0x42b,0x42c"),
    ]],
    l2_events: "0x00,0x81,0x82,0x83,0x74,0x75",
    max_events: 10,
    cube_pipe_metrics: ASCEND_910A.cube_pipe_metrics,
    ..ASCEND_910B
};

/// The name of a variant whose product name is not public.
pub(super) const UNNAMED: &str = "UNKNOWN";

const ASCEND_310: Chip = Chip {
    platform: 0,
    name: "Ascend310",
    short_name: "310",
    is_readable: false,
    tick_mhz: 19.2,
    features: &[&[Io, Dvpp, LlcCapacity]],
    l2_events: "",
    core_mhz: 680,
    ..ASCEND_910A
};

/// A variant of a chip that npuprof only reads.
const fn variant(platform: u32, of: Chip) -> Chip {
    Chip { platform, name: UNNAMED, is_collectable: false, frequency_log: FrequencyLog::None, ..of }
}

pub const CHIPS: &[Chip] = &[
    ASCEND_310,
    ASCEND_910A,
    ASCEND_310P,
    ASCEND_910B,
    ASCEND_310B,
    ASCEND_950,
    Chip {
        platform: 16,
        short_name: "950 (second revision)",
        features: &[COMMON, LARGE_STARS, FAMILY_950, &[OpType, Hscb]],
        core_mhz: 1650,
        ..ASCEND_950
    },
    variant(2, ASCEND_310P),
    variant(3, ASCEND_310P),
    variant(8, ASCEND_310B),
    variant(11, ASCEND_310B),
];
