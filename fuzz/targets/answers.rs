//! Any record, on its way to `top`, `diff`, `report`, `sql`, Parquet and Perfetto.

#![no_main]

use npuprof_fuzz::{Damage, answers};

const FILES: &str = "/data/ FRAMEWORK/ _info";

libfuzzer_sys::fuzz_target!(|damage: Damage| damage.try_on(FILES, answers));
