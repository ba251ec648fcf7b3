//! What each chip can do. Code elsewhere asks for a capability, never for a name.

mod feature;
mod peaks;
mod table;

pub use self::feature::Feature;
pub use self::peaks::{Peaks, peaks};
pub use self::table::CHIPS;
use self::table::{ASCEND_910B, UNNAMED};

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

/// The name of a counter group, and its events as the comma-separated list that a configuration holds.
type MetricGroup = (&'static str, &'static str);

/// One row of capabilities.
#[derive(Debug)]
pub struct Chip {
    /// `platform_version` in `info.json`.
    pub platform: u32,
    /// The name in the database's `NPU_INFO`.
    pub name: &'static str,
    /// The name in messages.
    pub short_name: &'static str,
    /// Whether npuprof can read its captures, and whether it can collect on it.
    is_readable: bool,
    is_collectable: bool,
    pub task_log: TaskLog,
    /// AI CPU kernels are logged by the scheduler's firmware in `ts_track`.
    pub firmware_runs_ai_cpu: bool,
    /// The rate of the device's tick counter, for when neither the capture nor the driver states it.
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
    features: &'static [&'static [Feature]],
    /// The first group with a name wins.
    groups: &'static [&'static [MetricGroup]],
    pub default_metrics: &'static str,
    /// The group that stands in for `PipeUtilization` on the cube cores.
    pub cube_pipe_metrics: &'static str,
    /// The events that `--l2` counts.
    pub l2_events: &'static str,
    /// How many AI Core events are counted at once.
    pub max_events: usize,
    /// The clock of the cores, for when the driver does not state it.
    pub core_mhz: u32,
}

impl Chip {
    /// The chip of a capture, if npuprof can read it.
    pub fn by_platform(platform: u32) -> Option<&'static Chip> {
        CHIPS.iter().find(|chip| chip.is_readable && chip.platform == platform)
    }

    /// The first row with this kind of task log, to stand in for a chip that has no row.
    pub fn like(task_log: TaskLog) -> &'static Chip {
        CHIPS.iter().find(|chip| chip.is_readable && chip.task_log == task_log).unwrap_or(&ASCEND_910B)
    }

    /// The chips on which npuprof can collect.
    pub fn collectable() -> impl Iterator<Item = &'static Chip> {
        CHIPS.iter().filter(|chip| chip.is_collectable)
    }

    /// The chip to assume on a machine without one: readers of a capture insist on a chip they know.
    pub fn stand_in() -> &'static Chip {
        &ASCEND_910B
    }

    /// Task ids have 16 bits and start again at 0, and a task can be split into contexts.
    pub fn task_ids_wrap(&self) -> bool {
        self.task_log != TaskLog::Stars32
    }

    /// A stream's id as the device's records have it. Where task ids count a whole device's tasks, they name no stream.
    #[inline]
    pub fn logged_stream(&self, stream: u32) -> u32 {
        if self.task_ids_wrap() { stream } else { 0 }
    }

    /// The STARS scheduler, whose chips have mixed kernels and the columns that go with them.
    pub fn has_stars(&self) -> bool {
        self.task_log != TaskLog::Hwts
    }

    /// Cube cores and vector cores count apart, and each kind has its own columns.
    pub fn has_split_cores(&self) -> bool {
        matches!(self.events, EventSet::Split | EventSet::SplitWide)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.iter().any(|list| list.contains(&feature))
    }

    /// `Ok` if the chip has the feature, else a sentence that says it lacks it.
    pub fn require(&self, feature: Feature) -> Result<(), String> {
        if self.has(feature) { Ok(()) } else { Err(format!("the Ascend {} does not support it", self.short_name)) }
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
