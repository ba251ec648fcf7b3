//! Collectives and their transfers, also where the AI CPU, the CCU or a DPU runs them.

#![no_main]

use npuprof_fuzz::captures;
use npuprof_fuzz::seeds::{self, Topic};

const FILES: &str = "hccl mc2 ccu dpu aicpu.data context_id api_event stars_soc.data";

npuprof_fuzz::target!(seeds::captures(&[Topic::Communication], FILES), captures::records);
