//! The records and metadata of PyTorch's profiler.

#![no_main]

use npuprof_fuzz::{Damage, torch};

const FILES: &str = "FRAMEWORK/ profiler_";

libfuzzer_sys::fuzz_target!(|damage: Damage| damage.try_on(FILES, torch));
