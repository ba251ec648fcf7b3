//! The small files beside `data/`, and the `.done` files.

#![no_main]

use npuprof_fuzz::{Damage, export};

const FILES: &str = "info.json sample.json start_info end_info _start.log .done";

libfuzzer_sys::fuzz_target!(|damage: Damage| damage.try_on(FILES, export));
