//! The small files beside `data/`, and their `.done` files.

#![no_main]

use npuprof_fuzz::captures;
use npuprof_fuzz::seeds::{self, Topic};

const FILES: &str = "info.json sample.json start_info end_info _start.log _start.log.done slice_0.done";

npuprof_fuzz::target!(seeds::captures(&[Topic::Counters], FILES), captures::metadata);
