//! Graphs, iterations, markers and data preparation.

#![no_main]

use npuprof_fuzz::captures;
use npuprof_fuzz::seeds::{self, Topic};

const FILES: &str = "ts_track graph_id fusion_op static_op aicpu.data DATA_PRE msproftx Framework. api_event";

npuprof_fuzz::target!(seeds::captures(&[Topic::Graphs], FILES), captures::iterations);
