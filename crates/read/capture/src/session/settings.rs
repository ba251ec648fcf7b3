//! What the collection was told to record, and how its user would ask for more.

use super::{Session, Site};

/// Something that a user can switch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// The start and end of each task on a device.
    TaskTimes,
    /// Each operator's type, blocks and tensors.
    Level1,
    /// The calls to AscendCL.
    Calls,
    /// The counters of the cores.
    Counters,
    AiCpu,
    Markers,
}

/// Bits of `dataTypeConfig`, which CANN 8 and earlier write in place of the keys `acl` and `aicpuTrace`.
const CALLS_BIT: u64 = 0x1;
const AI_CPU_BIT: u64 = 0x8;

impl Site {
    /// Whether `sample.json` says that a setting was on. `None` if it does not tell.
    pub fn setting(&self, setting: Setting) -> Option<bool> {
        let switch = |key| self.sample.0.contains_key(key).then(|| self.sample.is_on(key));
        let bit = |bit: u64| self.switch_bits().map(|bits| bits & bit != 0);
        match setting {
            Setting::TaskTimes => {
                let values = ["taskTime", "taskTrace"].map(|key| self.sample.text(key));
                values.iter().any(Option::is_some).then(|| !values.contains(&Some("off")))
            }
            Setting::Level1 => self.level().map(|level| level > 0),
            Setting::Calls => switch("acl").or_else(|| bit(CALLS_BIT)),
            Setting::Counters => switch("ai_core_profiling").max(switch("aiv_profiling")),
            Setting::AiCpu => switch("aicpuTrace").or_else(|| bit(AI_CPU_BIT)),
            Setting::Markers => switch("msproftx"),
        }
    }

    /// At level 0 operators have a name and nothing else.
    pub fn is_level_0(&self) -> bool {
        self.level() == Some(0)
    }

    /// Collectors spell a level `l1` or `level1`.
    fn level(&self) -> Option<u8> {
        let number = |key| self.sample.text(key)?.trim_start_matches(char::is_alphabetic).parse().ok();
        ["profLevel", "prof_level"].into_iter().filter_map(number).min()
    }

    fn switch_bits(&self) -> Option<u64> {
        self.sample.number("dataTypeConfig")
    }
}

impl Session {
    /// Whether a setting was on in any folder. `None` if no folder tells.
    pub fn setting(&self, setting: Setting) -> Option<bool> {
        self.sites().filter_map(|site| site.setting(setting)).max()
    }

    /// The option that switches a setting on, in the profiler that took this capture.
    pub fn option_for(&self, setting: Setting) -> &'static str {
        let (msprof, pytorch) = match setting {
            Setting::TaskTimes => ("--task-time=on", "profiler_level=ProfilerLevel.Level0"),
            Setting::Level1 => ("--task-time=l1", "profiler_level=ProfilerLevel.Level1"),
            Setting::Calls => ("--ascendcl=on", "profiler_level=ProfilerLevel.Level1"),
            Setting::Counters => {
                ("--ai-core=on", "profiler_level=ProfilerLevel.Level1 and aic_metrics=AiCMetrics.PipeUtilization")
            }
            Setting::AiCpu => ("--aicpu=on", "profiler_level=ProfilerLevel.Level2"),
            Setting::Markers => ("--msproftx=on", "mstx=True"),
        };
        if self.is_pytorch { pytorch } else { msprof }
    }

    /// Whether `sample.json` has the form of CANN 8 and earlier. A capture does not state its release.
    pub fn is_from_cann_8(&self) -> bool {
        self.sites().any(|site| site.switch_bits().is_some())
    }

    /// Whether any folder has a byte of raw data.
    pub fn has_raw_data(&self) -> bool {
        self.sites().flat_map(|site| &site.folder.streams).any(|stream| stream.bytes() > 0)
    }
}
