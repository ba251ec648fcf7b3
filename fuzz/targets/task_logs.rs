//! The logs of a device's scheduler and its firmware.

#![no_main]

use npuprof_fuzz::{Damage, export};

const FILES: &str = "stars_soc.data hwts ts_track";

libfuzzer_sys::fuzz_target!(|damage: Damage| damage.try_on(FILES, export));
