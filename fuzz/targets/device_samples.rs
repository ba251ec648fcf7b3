//! Samples of a device's memory, links and CPUs.

#![no_main]

use npuprof_fuzz::{Damage, export};

const FILES: &str = "hbm ddr llc npu_m task_memory pcie hccs nic. roce netdev qos soc_profile ub. dvpp ctrl_cpu tscpu";

libfuzzer_sys::fuzz_target!(|damage: Damage| damage.try_on(FILES, export));
