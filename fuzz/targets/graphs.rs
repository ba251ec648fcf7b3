//! Graphs, iterations, markers and data preparation.

#![no_main]

use npuprof_fuzz::{Damage, query};

const FILES: &str = "ts_track graph_id fusion_op static_op aicpu.data DATA_PRE msproftx Framework. api_event";

libfuzzer_sys::fuzz_target!(|damage: Damage| damage.try_on(FILES, query));
