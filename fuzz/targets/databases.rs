//! The pages and the tables of a profile's database.

#![no_main]

use npuprof_fuzz::{Damage, Seed, import, seeds};
use npuprof_model::Needs;

const SCRIPT: &str = include_str!("../../crates/read/database/tests/profile.sql");

/// Each seed has only the tables whose names begin with one of these words, which makes it quick to read.
const PARTS: [&str; 5] = [
    "STRING_IDS ENUM_API CANN_API PYTORCH CONNECTION_IDS GC_RECORD",
    "STRING_IDS TASK COMPUTE_TASK CANN_API STEP_TIME",
    "STRING_IDS TASK ENUM_HCCL COMMUNICATION MSTX",
    "STRING_IDS SESSION NPU_MEM MEMORY_RECORD OP_MEMORY HBM",
    "SESSION NPU_INFO META_DATA AICORE_FREQ",
];

npuprof_fuzz::target!(PARTS.map(seed).into(), read);

fn seed(words: &str) -> Seed {
    let tables = SCRIPT.lines().filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next());
    let others = tables.filter(|table| !words.split(' ').any(|word| table.starts_with(word)));
    let drops: String = others.map(|table| format!("DROP TABLE {table};")).collect();
    Seed::of([("profile.db", seeds::database(&format!("{SCRIPT} {drops} VACUUM;")))])
}

fn read(damage: &Damage) {
    import(|trace| npuprof_database::read_bytes(damage.bytes(0), Needs::ALL, trace));
}
