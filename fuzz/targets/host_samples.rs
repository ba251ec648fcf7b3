//! Samples of processes and of the host.

#![no_main]

use npuprof_fuzz::captures;
use npuprof_fuzz::seeds::{self, Topic};

const FILES: &str = "data/host_ Usage Memory.";

npuprof_fuzz::target!(seeds::captures(&[Topic::HostSamples], FILES), captures::samples);
