//! The records and metadata of PyTorch's and MindSpore's profilers.

#![no_main]

use npuprof_fuzz::captures;
use npuprof_fuzz::seeds::{self, Topic};

const FILES: &str = "FRAMEWORK/ profiler_info";

npuprof_fuzz::target!(seeds::captures(&[Topic::Framework], FILES), captures::torch);
