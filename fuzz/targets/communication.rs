//! Collectives and their transfers, also where the AI CPU, the CCU or a DPU runs them.

#![no_main]

use npuprof_fuzz::{Damage, analyze};

const FILES: &str = "hccl mc2 ccu dpu aicpu.data context_id";

libfuzzer_sys::fuzz_target!(|damage: Damage| damage.try_on(FILES, analyze));
