//! Calls, tasks, operators, tensors and the dictionaries.

#![no_main]

use npuprof_fuzz::captures;
use npuprof_fuzz::seeds::{self, Topic};

const FILES: &str = "host/data/";

npuprof_fuzz::target!(seeds::captures(&[Topic::Tasks], FILES), captures::records);
