//! Counters of the cores and caches, frequencies and instruction traces.

#![no_main]

use npuprof_fuzz::{Damage, export};

const FILES: &str = "ffts_profile aicore l2_cache socpmu lpm instr.";

libfuzzer_sys::fuzz_target!(|damage: Damage| damage.try_on(FILES, export));
