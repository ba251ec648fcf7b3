//! Calls, tasks, operators, tensors and the dictionaries.

#![no_main]

use npuprof_fuzz::{Damage, export};

const FILES: &str = "_dic api_event task_track node_ tensor_info context_id memcpy_info stream_ capture_op";

libfuzzer_sys::fuzz_target!(|damage: Damage| damage.try_on(FILES, export));
