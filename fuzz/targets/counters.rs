//! Counters of the cores and caches, frequencies and instruction traces.

#![no_main]

use npuprof_fuzz::captures;
use npuprof_fuzz::seeds::{self, Topic};

const FILES: &str = "ffts_profile aicore l2_cache socpmu lpm instr. stars_soc";

npuprof_fuzz::target!(seeds::captures(&[Topic::Counters], FILES), captures::records);
