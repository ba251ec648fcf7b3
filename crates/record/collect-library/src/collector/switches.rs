//! The bits that tell the reporting modules what to record.

use npuprof_collect::config::Config;

pub const ACL_API: u64 = 0x1;
pub const LEVEL_1: u64 = 0x2;
pub const CORE_METRICS: u64 = 0x4;
pub const AICPU: u64 = 0x8;
pub const L2_CACHE: u64 = 0x10;
const HCCL: u64 = 0x20;
pub const TRAINING_TRACE: u64 = 0x40;
pub const MARKERS: u64 = 0x80;
const RUNTIME_API: u64 = 0x100;
const GE_API_0: u64 = 0x200;
const FIRMWARE_TASKS: u64 = 0x400;
pub const LEVEL_0: u64 = 0x800;
const TASK_MEMORY: u64 = 0x1000;
const LEVEL_2: u64 = 0x2000;
const OP_ATTRIBUTES: u64 = 0x4000;
pub const LEVEL_3: u64 = 0x8000;
const INSTRUCTIONS: u64 = 0x80_0000;
const GE_API_1: u64 = 0x100_0000;
pub const CPU_ONLY: u64 = 0x200_0000;
const RUNTIME_TRACE: u64 = 0x400_0000;
const VECTOR_METRICS: u64 = 0x2000_0000;
pub const OP_DETAIL: u64 = 0x8000_0000;
pub const OP_FILTER: u64 = 1 << 33;
pub const API_STATISTICS: u64 = 1 << 34;
/// Shapes at level 0. It never reaches a module: those that know shapes get [`LEVEL_1`] in its place.
pub const SHAPES: u64 = 1 << 35;
const AICPU_MODEL: u64 = 1 << 62;
const MODEL_LOAD: u64 = 1 << 63;
/// This bit is in the second word of switches.
pub const AICPU_CHANNEL: u64 = 1 << 48;

/// What a program may ask for.
pub const PUBLIC: u64 = 0xC_0100_FBFF | AICPU_MODEL;
const LEVELS: [u64; 4] = [LEVEL_0, LEVEL_1, LEVEL_2, LEVEL_3];

/// The highest task time level among `bits`.
pub fn level(bits: u64) -> Option<usize> {
    LEVELS.iter().rposition(|level| bits & level != 0)
}

fn up_to(level: usize) -> u64 {
    LEVELS.iter().take(level + 1).sum()
}

/// Every level includes the lower ones, and attributes need level 1.
pub fn with_lower_levels(bits: u64) -> u64 {
    let bits = bits | if bits & OP_ATTRIBUTES != 0 { LEVEL_1 } else { 0 };
    bits | level(bits).map_or(0, up_to)
}

/// Adds what every start command carries.
pub fn for_modules(bits: u64) -> u64 {
    bits | AICPU_MODEL | MODEL_LOAD | OP_DETAIL | if bits & LEVEL_0 != 0 { RUNTIME_TRACE } else { 0 }
}

pub fn of_config(config: &Config) -> u64 {
    let switched = [
        ("acl", ACL_API),
        ("aicpuTrace", AICPU),
        ("hcclTrace", HCCL),
        ("hwts_log", LEVEL_0),
        ("instrProfiling", INSTRUCTIONS),
        ("l2CacheTaskProfiling", L2_CACHE),
        ("pureCpu", CPU_ONLY),
        ("runtimeApi", RUNTIME_API),
        ("stars_acsq_task", LEVEL_0),
        ("taskMemory", TASK_MEMORY),
        ("taskTsfw", FIRMWARE_TASKS),
        ("ts_fw_training", TRAINING_TRACE),
        ("ts_keypoint", TRAINING_TRACE),
    ];
    let listed = [("ai_core_metrics", CORE_METRICS), ("aiv_metrics", VECTOR_METRICS), ("opType", OP_FILTER)];
    let others = [
        (matches!(config.text("geApi"), "l0" | "l1"), GE_API_0),
        (config.text("geApi") == "l1", GE_API_1),
        (config.level() == Some(0) && config.is_on("aicoreShape"), SHAPES),
    ];
    let levels = config.level().map_or(0, |level| up_to(level as usize) | TRAINING_TRACE);
    (switched.map(|(key, bit)| (config.is_on(key), bit)).into_iter())
        .chain(listed.map(|(key, bit)| (!config.text(key).is_empty(), bit)))
        .chain(others)
        .fold(levels, |bits, (is_set, bit)| if is_set { bits | bit } else { bits })
}
