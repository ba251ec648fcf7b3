//! What each chip can do. Code elsewhere asks for a capability, never for a name.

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
}

const ASCEND_910A: Chip =
    Chip { platform: 1, name: "Ascend910A", task_log: TaskLog::Hwts, firmware_runs_ai_cpu: true, tick_mhz: 100.0 };
const ASCEND_310P: Chip =
    Chip { platform: 4, name: "Ascend310P", firmware_runs_ai_cpu: false, tick_mhz: 38.4, ..ASCEND_910A };
const ASCEND_910B: Chip =
    Chip { platform: 5, name: "Ascend910B", task_log: TaskLog::Stars64, tick_mhz: 50.0, ..ASCEND_310P };
const ASCEND_310B: Chip = Chip { platform: 7, name: "Ascend310B", tick_mhz: 48.0, ..ASCEND_910B };
const ASCEND_950: Chip =
    Chip { platform: 15, name: "Ascend950", task_log: TaskLog::Stars32, tick_mhz: 1000.0, ..ASCEND_910B };

pub const CHIPS: &[Chip] =
    &[ASCEND_910A, ASCEND_310P, ASCEND_910B, ASCEND_310B, ASCEND_950, Chip { platform: 16, ..ASCEND_950 }];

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
}
