//! Keys that follow from the options.

use super::Config;
use npuprof_format::chip::{Chip, Feature};

const MODES: [&str; 2] = ["ai_core_profiling_mode", "aiv_profiling_mode"];

impl Config {
    /// Expands the L2, I/O, interconnection, memory and CPU switches into the keys of their channels.
    pub fn derive(&mut self, chip: &Chip) {
        self.derive_l2(chip);
        for (switch, interval, links) in [
            ("io_profiling", "io_sampling_interval", ["nic", "roce", "ub"]),
            ("interconnection_profiling", "interconnection_sampling_interval", ["pcie", "hccs", "ub"]),
        ] {
            if self.is_on(switch) {
                for link in links {
                    self.set(&format!("{link}Profiling"), "on");
                    self.set(&format!("{link}Interval"), self.number(interval));
                }
            }
        }
        if self.is_on("hardware_mem") {
            self.set_all(&["msprof_llc_profiling", "ddr_profiling", "hbmProfiling", "memProfiling"], "on");
            let interval = (self.number("hardware_mem_sampling_interval") / 1000).max(10);
            self.set_all(&["llc_interval", "ddr_interval", "hbmInterval", "memInterval"], interval);
            self.set_all(&["ddr_profiling_events", "hbm_profiling_events"], "read,write");
            self.derive_llc(chip);
        }
        if self.is_on("cpu_profiling") {
            self.set_all(&["tsCpuProfiling", "aiCtrlCpuProfiling"], "on");
            self.set_all(&["ts_cpu_profiling_events", "ai_ctrl_cpu_profiling_events"], "0x8,0x11");
            if chip.has(Feature::Hscb) {
                self.set("hscb", "on");
            }
        }
    }

    /// The defaults and derived keys of a run with an application.
    pub fn derive_application(&mut self, chip: &Chip) {
        self.fill_empty(&["acl", "ts_keypoint", "ai_core_profiling"], "on");
        self.derive_ai_core(chip);
        if self.text("taskTime") != "off" {
            self.set("ts_memcpy", "on");
            self.set_all(if chip.has_stars() { &["stars_acsq_task"] } else { &["hwts_log", "hwts_log1"] }, "on");
        }
    }

    /// The defaults and derived keys of a run without an application.
    pub fn derive_system(&mut self) {
        self.set("profMode", "system");
        self.set("appMemProfiling", "off");
        self.fill_empty(&["ai_core_profiling"], "off");
        self.fill_empty(&MODES, "sample-based");
        if self.is_on("ai_core_profiling") {
            self.set_all(&MODES, "sample-based");
            self.set_all(&["aiv_profiling", "ai_core_lpm"], "on");
        }
    }

    pub fn derive_ai_core(&mut self, chip: &Chip) {
        self.fill_empty(&MODES, "task-based");
        if self.is_on("ai_core_profiling") {
            self.set("aiv_profiling", "on");
            if chip.has(Feature::CoreFrequency) && !self.samples_ai_core() {
                self.set("ai_core_lpm", "on");
            }
        }
    }

    /// Whether AI Core counters are read at intervals rather than per task.
    pub fn samples_ai_core(&self) -> bool {
        self.text(MODES[0]) == "sample-based"
    }

    /// The task time level from 0 to 3, once the collector has spelled it out in `prof_level`.
    pub fn level(&self) -> Option<u32> {
        self.text("prof_level").strip_prefix("level")?.parse().ok()
    }

    /// Whether the AICPU has something to report even without `--aicpu`.
    pub fn uses_aicpu_for_communication(&self, chip: &Chip) -> bool {
        self.level()
            .is_some_and(|level| chip.has(Feature::AicpuAtLevel0) || (level >= 1 && chip.has(Feature::AicpuAtLevel1)))
    }

    pub(crate) fn derive_llc(&mut self, chip: &Chip) {
        self.fill_empty(&["llc_profiling"], if chip.has(Feature::LlcCapacity) { "capacity" } else { "read" });
        self.set("llc_profiling_events", self.text("llc_profiling").to_owned());
    }

    fn derive_l2(&mut self, chip: &Chip) {
        if self.is_on("l2CacheTaskProfiling") {
            self.set("l2CacheTaskProfilingEvents", chip.l2_events);
            if chip.has(Feature::SocCounters) {
                let diagnostics = if chip.has(Feature::SmmuDiagnostics) { ";SMMU_DFX:" } else { "" };
                self.set("npuEvents", format!("HA:{};SMMU:0x2,0x8a,0x8b,0x8c,0x8d{diagnostics}", chip.l2_events));
            }
        } else if !self.text("npuEvents").is_empty() {
            self.set("l2CacheTaskProfiling", "on");
            self.set("l2CacheTaskProfilingEvents", self.text("npuEvents").to_owned());
        }
    }

    fn fill_empty(&mut self, keys: &[&str], value: &str) {
        for key in keys {
            if self.text(key).is_empty() {
                self.set(key, value);
            }
        }
    }
}
