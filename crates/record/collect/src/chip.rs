//! What each chip can collect, and its counter events.

use Feature::*;

/// Something that only some chips have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// `--storage-limit`
    StorageLimit,
    /// `--delay`, `--duration` and `--dynamic`
    Windows,
    /// `--l2` and `--npu-events`
    L2,
    /// `--task-time=l3`
    TaskTimeL3,
    /// `--task-block=all`
    TaskBlock,
    /// `--task-block=on`
    TaskBlockShrink,
    /// `--optype`
    OpType,
    /// `NOC:` in `--npu-events`
    NocEvents,
    /// `--instr-profiling`
    Instructions,
    /// `--instr-profiling-freq`
    InstructionCycles,
    /// `--sys-mem-serviceflow` and QoS samples
    ServiceFlow,
    /// `--sys-io-profiling`
    Io,
    /// `--sys-interconnection-profiling`
    Interconnection,
    /// `--dvpp-profiling`
    Dvpp,
    /// `--sys-lp`
    LowPower,
    /// `--llc-profiling=capacity|bandwidth`, in place of `read|write`
    LlcCapacity,
    /// Tasks are logged by the STARS scheduler rather than by HWTS.
    Stars,
    /// The AI Core frequency can be sampled.
    CoreFrequency,
    /// Frequency samples go to `lpmInfoConv.data`.
    CoreFrequencyInfo,
    /// L2 events come from the SoC's counters.
    SocCounters,
    SmmuDiagnostics,
    Ccu,
    UnifiedBus,
    /// SoC sampling periods are in microseconds.
    Microseconds,
    Hscb,
    ApiStatistics,
    /// The AICPU reports communication from task time level 0.
    AicpuAtLevel0,
    /// The AICPU reports communication from task time level 1.
    AicpuAtLevel1,
}

type Group = (&'static str, &'static str);

/// One row of capabilities.
#[derive(Debug)]
pub struct Chip {
    /// `platform_version` in `info.json`.
    pub id: u32,
    pub name: &'static str,
    features: &'static [&'static [Feature]],
    /// Counter groups. The first with a name wins.
    groups: &'static [&'static [Group]],
    pub default_metrics: &'static str,
    /// The group that stands in for `PipeUtilization` on the cube cores.
    pub cube_pipe_metrics: &'static str,
    pub l2_events: &'static str,
    /// How many AI Core events are counted at once.
    pub max_events: usize,
    /// Frequencies to assume when the driver gives none.
    pub timer_mhz: &'static str,
    pub core_mhz: &'static str,
}

const CLASSIC_GROUPS: &[Group] = &[
    ("ArithmeticUtilization", "0x49,0x4a,0x4b,0x4c,0x4d,0x4e,0x4f"),
    ("PipeUtilization", "0x8,0xa,0x9,0xb,0xc,0xd,0x54,0x55"),
    ("Memory", "0x15,0x16,0x31,0x32,0xf,0x10,0x12,0x13"),
    ("MemoryL0", "0x1b,0x1c,0x21,0x22,0x27,0x28,0x29,0x2a"),
    ("MemoryUB", "0x10,0x13,0x37,0x38,0x3d,0x3e,0x43,0x44"),
    ("ResourceConflictRatio", "0x64,0x65,0x66"),
];
const L2_CACHE: Group = ("L2Cache", "0x500,0x502,0x504,0x506,0x508,0x50a");
const PIPE_EXACT: Group = ("PipeUtilizationExct", "0x416,0x417,0x9,0x302,0xc,0x303,0x54,0x55");
const STARS_L2_EVENTS: &str = "0xF6,0xFB,0xFC,0xBF,0x90,0x91,0x9C,0x9D";

const COMMON: &[Feature] = &[StorageLimit, Windows, L2];
const LARGE_STARS: &[Feature] = &[
    Stars,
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
const FAMILY_950: &[Feature] = &[TaskBlockShrink, NocEvents, LowPower, Ccu, UnifiedBus, Microseconds];

const ASCEND_310: Chip = Chip {
    id: 0,
    name: "310",
    features: &[&[Io, Dvpp, LlcCapacity]],
    groups: &[CLASSIC_GROUPS],
    default_metrics: "PipeUtilization",
    cube_pipe_metrics: "PipeUtilization",
    l2_events: "",
    max_events: 8,
    timer_mhz: "19.2",
    core_mhz: "680",
};

const ASCEND_950: Chip = Chip {
    id: 15,
    name: "950",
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
    timer_mhz: "1000",
    core_mhz: "800",
    ..ASCEND_310
};

pub static CHIPS: [Chip; 7] = [
    ASCEND_310,
    Chip {
        id: 1,
        name: "910A",
        features: &[COMMON, &[Io, Interconnection, Dvpp]],
        l2_events: "0x5b,0x59,0x5c,0x7d,0x7e,0x71,0x79,0x7c",
        timer_mhz: "100",
        core_mhz: "800",
        ..ASCEND_310
    },
    Chip {
        id: 4,
        name: "310P",
        features: &[COMMON, &[Interconnection, Dvpp, CoreFrequency, AicpuAtLevel1]],
        l2_events: "0x78,0x79,0x77,0x71,0x6a,0x6c,0x74,0x62",
        timer_mhz: "38.4",
        core_mhz: "1150",
        ..ASCEND_310
    },
    Chip {
        id: 5,
        name: "910B",
        features: &[COMMON, LARGE_STARS, &[TaskTimeL3, InstructionCycles, Dvpp, CoreFrequencyInfo, SmmuDiagnostics]],
        groups: &[
            CLASSIC_GROUPS,
            &[PIPE_EXACT, L2_CACHE, ("MemoryAccess", "0x32,0x3d,0x3e,0x206,0x20c,0x50c,0x50d,0x50e")],
        ],
        cube_pipe_metrics: PIPE_EXACT.0,
        l2_events: STARS_L2_EVENTS,
        timer_mhz: "50",
        core_mhz: "800",
        ..ASCEND_310
    },
    Chip {
        id: 7,
        name: "310B",
        features: &[COMMON, &[Stars, CoreFrequency, TaskBlock, Io, Dvpp]],
        groups: &[
            &[
                ("PipelineExecuteUtilization", "0x12c,0x49,0x4a,0x9,0x302,0xc,0xd,0x303"),
                ("MemoryUB", "0x37,0x38,0x1a5,0x1a6,0x17f,0x180,0x191"),
                L2_CACHE,
            ],
            CLASSIC_GROUPS,
        ],
        default_metrics: "PipelineExecuteUtilization",
        l2_events: STARS_L2_EVENTS,
        timer_mhz: "48",
        core_mhz: "1250",
        ..ASCEND_310
    },
    ASCEND_950,
    Chip {
        id: 16,
        name: "950 (second revision)",
        features: &[COMMON, LARGE_STARS, FAMILY_950, &[OpType, Hscb]],
        core_mhz: "1650",
        ..ASCEND_950
    },
];

impl Chip {
    pub fn by_id(id: u32) -> Option<&'static Self> {
        CHIPS.iter().find(|chip| chip.id == id)
    }

    /// The chip to assume on a machine without one: readers of a capture insist on a chip they know.
    pub fn stand_in() -> &'static Self {
        &CHIPS[3]
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.iter().any(|list| list.contains(&feature))
    }

    /// `Ok` if the chip has the feature, else a sentence that says it lacks it.
    pub fn require(&self, feature: Feature) -> Result<(), String> {
        if self.has(feature) { Ok(()) } else { Err(format!("the Ascend {} does not support it", self.name)) }
    }

    /// The events of a counter group, as the comma-separated list that the configuration holds.
    pub fn metric_events(&self, group: &str) -> Option<&'static str> {
        self.groups.iter().copied().flatten().find(|(name, _)| *name == group).map(|(_, events)| *events)
    }

    /// The names of the counter groups, sorted.
    pub fn metric_groups(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.groups.iter().copied().flatten().map(|(name, _)| *name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}
