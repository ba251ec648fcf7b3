//! Samples of a device's memory, links and CPUs.

#![no_main]

use npuprof_fuzz::captures;
use npuprof_fuzz::seeds::{self, Topic};

const FILES: &str = "hbm ddr llc npu_m task_memory pcie hccs nic. roce netdev qos soc_profile ub. dvpp ctrl_cpu tscpu";

npuprof_fuzz::target!(seeds::captures(&[Topic::DeviceSamples], FILES), captures::samples);
