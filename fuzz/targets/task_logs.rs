//! The logs of a device's scheduler and its firmware.

#![no_main]

use npuprof_fuzz::captures;
use npuprof_fuzz::seeds::{self, Topic};

const FILES: &str = "stars_soc.data hwts ts_track";

npuprof_fuzz::target!(seeds::captures(&[Topic::Tasks], FILES), captures::records);
