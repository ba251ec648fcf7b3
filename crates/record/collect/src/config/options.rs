//! Checked setters. An error is the reason alone: the caller knows what the user called the option.

use std::collections::BTreeSet;

use super::Config;
use npuprof_format::chip::{Chip, Feature};

/// Something sampled at a frequency that the user chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    AiCore,
    HardwareMem,
    Cpu,
    Sys,
    Pid,
    Io,
    Interconnection,
    Dvpp,
    LowPower,
    HostUsage,
}

impl Rate {
    /// The key that turns the sampling on, if it is a plain switch.
    pub fn switch(self) -> Option<&'static str> {
        Some(match self {
            Self::HardwareMem => "hardware_mem",
            Self::Cpu => "cpu_profiling",
            Self::Sys => "sys_profiling",
            Self::Pid => "pid_profiling",
            Self::Io => "io_profiling",
            Self::Interconnection => "interconnection_profiling",
            Self::Dvpp => "dvpp_profiling",
            Self::LowPower => "sysLp",
            Self::AiCore | Self::HostUsage => return None,
        })
    }

    pub fn feature(self) -> Option<Feature> {
        match self {
            Self::Io => Some(Feature::Io),
            Self::Interconnection => Some(Feature::Interconnection),
            Self::Dvpp => Some(Feature::Dvpp),
            Self::LowPower => Some(Feature::LowPower),
            _ => None,
        }
    }

    /// The highest frequency, the units of the interval in a second, and the keys that hold the interval.
    fn interval(self, chip: &Chip) -> (u64, u64, &'static [&'static str]) {
        const MS: u64 = 1000;
        const US: u64 = 1_000_000;
        match self {
            Self::AiCore => (100, MS, &["aicore_sampling_interval", "aiv_sampling_interval"]),
            Self::HardwareMem => {
                (if chip.has(Feature::Microseconds) { 10_000 } else { 100 }, US, &["hardware_mem_sampling_interval"])
            }
            Self::Cpu => (50, MS, &["cpu_sampling_interval"]),
            Self::Sys => (10, MS, &["sys_sampling_interval"]),
            Self::Pid => (10, MS, &["pid_sampling_interval"]),
            Self::Io => (100, MS, &["io_sampling_interval"]),
            Self::Interconnection => (50, MS, &["interconnection_sampling_interval"]),
            Self::Dvpp => (100, MS, &["dvpp_sampling_interval"]),
            Self::LowPower => (100, US, &["sysLpFreq"]),
            Self::HostUsage => (50, MS, &["hostProfilingSamplingInterval"]),
        }
    }
}

pub(super) fn storage_megabytes(text: &str) -> Option<u64> {
    let digits = text.strip_suffix("MB").filter(|digits| !digits.starts_with('+'))?;
    digits.parse::<u32>().ok().filter(|&megabytes| megabytes >= 200).map(u64::from)
}

fn one_of(text: &str, choices: &[&str]) -> Result<(), String> {
    if choices.contains(&text) { Ok(()) } else { Err(format!("{text:?} is not one of {}", choices.join(", "))) }
}

impl Config {
    /// Sets the sampling interval. It does not turn the sampling on: see [`Rate::switch`].
    pub fn set_rate(&mut self, chip: &Chip, rate: Rate, hertz: u64) -> Result<(), String> {
        rate.feature().map_or(Ok(()), |feature| chip.require(feature))?;
        let (highest, per_second, keys) = rate.interval(chip);
        if !(1..=highest).contains(&hertz) {
            return Err(format!("the frequency must be from 1 to {highest} Hz"));
        }
        self.set_all(keys, per_second / hertz);
        Ok(())
    }

    pub fn set_task_time(&mut self, chip: &Chip, level: &str) -> Result<(), String> {
        one_of(level, &["on", "off", "l0", "l1", "l2", "l3"])?;
        if level == "l3" {
            chip.require(Feature::TaskTimeL3)?;
        }
        self.set_all(&["taskTime", "prof_level"], level);
        Ok(())
    }

    pub fn set_task_block(&mut self, chip: &Chip, value: &str) -> Result<(), String> {
        chip.require(Feature::TaskBlock)?;
        one_of(value, if chip.has(Feature::TaskBlockShrink) { &["off", "all", "on"] } else { &["off", "all"] })?;
        self.set("taskBlock", if value == "off" { "off" } else { "on" });
        self.set("taskBlockShink", if value == "on" { "on" } else { "off" });
        Ok(())
    }

    pub fn set_ge_api(&mut self, level: &str) -> Result<(), String> {
        one_of(level, &["off", "l0", "l1"])?;
        self.set("geApi", level);
        Ok(())
    }

    pub fn set_storage_limit(&mut self, chip: &Chip, limit: &str) -> Result<(), String> {
        chip.require(Feature::StorageLimit)?;
        storage_megabytes(limit).ok_or("the limit must be from 200MB to 4294967295MB")?;
        self.set("storageLimit", limit);
        Ok(())
    }

    pub fn set_host_sys(&mut self, list: &str) -> Result<(), String> {
        list.split(',').try_for_each(|item| one_of(item, &["cpu", "mem", "disk", "network", "osrt", "numa"]))?;
        list.split(',').for_each(|item| self.set(&format!("host_{item}_profiling"), "on"));
        self.set("host_sys", list);
        Ok(())
    }

    pub fn set_host_sys_usage(&mut self, list: &str) -> Result<(), String> {
        list.split(',').try_for_each(|item| one_of(item, &["cpu", "mem"]))?;
        for item in list.split(',') {
            self.set(if item == "cpu" { "hostAllPidCpuProfiling" } else { "hostAllPidMemProfiling" }, "on");
        }
        self.set("hostSysUsage", list);
        Ok(())
    }

    pub fn set_llc_mode(&mut self, chip: &Chip, mode: &str) -> Result<(), String> {
        one_of(mode, if chip.has(Feature::LlcCapacity) { &["capacity", "bandwidth"] } else { &["read", "write"] })?;
        self.set("llc_profiling", mode);
        Ok(())
    }

    pub fn set_service_flow(&mut self, chip: &Chip, streams: &str) -> Result<(), String> {
        chip.require(Feature::ServiceFlow)?;
        if streams.is_empty() {
            return Err("name at least one stream".into());
        }
        self.set("memServiceflow", streams);
        Ok(())
    }

    pub fn set_op_types(&mut self, chip: &Chip, list: &str) -> Result<(), String> {
        chip.require(Feature::OpType)?;
        let mut types: Vec<_> = list.split(',').collect();
        if list.len() > 256 || types.contains(&"") {
            return Err("give operator types separated by commas, in at most 256 characters".into());
        }
        types.sort_unstable();
        types.dedup();
        self.set("opType", types.join(","));
        Ok(())
    }

    /// CANN 8.5's filter of operators: `opType:A,B;opName:C`. Later releases have only the types, as `opType`.
    pub fn set_scale(&mut self, chip: &Chip, filter: &str) -> Result<(), String> {
        const FORM: &str =
            "give opType:TYPES, opName:NAMES, or both with `;` between; each list has up to 511 characters";
        chip.require(Feature::Scale)?;
        for part in filter.split(';') {
            let (key, list) = match part.split_once(':') {
                Some(("opType", list)) => ("scaleType", list),
                Some(("opName", list)) => ("scaleName", list),
                _ => return Err(FORM.into()),
            };
            let items: BTreeSet<_> = list.split(',').filter(|item| !item.is_empty()).collect();
            let list = Vec::from_iter(items).join(",");
            if !(1..=511).contains(&list.len()) || !self.text(key).is_empty() {
                return Err(FORM.into());
            }
            if key == "scaleType" && chip.has(Feature::OpType) {
                self.set("opType", list.as_str());
            }
            self.set(key, list);
        }
        Ok(())
    }

    pub fn set_instr_cycles(&mut self, chip: &Chip, cycles: u64) -> Result<(), String> {
        chip.require(Feature::InstructionCycles)?;
        if !(300..=30_000).contains(&cycles) {
            return Err("the period must be from 300 to 30000 cycles".into());
        }
        self.set("instrProfilingFreq", cycles);
        Ok(())
    }
}
