//! Samples of processes and of the host.

#![no_main]

use npuprof_fuzz::{Damage, query};

const FILES: &str = "data/host_ Usage Memory.";

libfuzzer_sys::fuzz_target!(|damage: Damage| damage.try_on(FILES, query));
