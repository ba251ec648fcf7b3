//! Which channels a configuration asks for, in the order they start, and the bytes that configure each.
//!
//! The plan does not depend on which channels a device has: those that its driver doesn't list are skipped later.

use crate::config::{Config, parse_events};
use crate::driver::since;
use npuprof_format::chip::{Chip, Feature};

const SOC_COUNTERS: u32 = 134;
/// These exist only once the device's AICPU process is up.
pub(super) const AICPU_CHANNELS: [u32; 2] = [143, 144];

#[derive(Clone, Debug)]
pub(super) struct Channel {
    pub id: u32,
    pub file: String,
    /// Served by the peripheral's driver rather than by the task scheduler.
    pub peripheral: bool,
    pub period: u32,
    pub config: Vec<u8>,
}

pub(super) struct Planner<'a> {
    pub config: &'a Config,
    pub chip: &'a Chip,
    pub driver_version: u32,
    pub host_counts_ticks: bool,
    /// Cube and vector cores.
    pub cores: [u32; 2],
    pub qos_streams: &'a [u8],
    /// The collection may start while the application is already running.
    pub windowed: bool,
    pub listed: &'a [u32],
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// A count, then `slots` events of `width` bytes each.
fn event_list(events: &[u16], slots: usize, width: usize) -> Vec<u8> {
    let events = &events[..events.len().min(slots)];
    let mut bytes = words(&[events.len() as u32]);
    bytes.extend(events.iter().flat_map(|&event| u32::from(event).to_le_bytes().into_iter().take(width)));
    bytes.resize(4 + slots * width, 0);
    bytes
}

fn core_mask(cores: u32) -> u32 {
    1u32.checked_shl(cores).map_or(u32::MAX, |bit| bit - 1)
}

fn peripheral(id: u32, file: &str, period: u32, config: Vec<u8>) -> Channel {
    Channel { id, file: file.into(), peripheral: true, period, config }
}

fn scheduler(id: u32, file: &str, period: u32, config: Vec<u8>) -> Channel {
    Channel { id, file: file.into(), peripheral: false, period, config }
}

/// The switch, events and interval of the cube cores, then of the vector cores.
const CORE_KEYS: [[&str; 3]; 2] = [
    ["ai_core_profiling", "ai_core_profiling_events", "aicore_sampling_interval"],
    ["aiv_profiling", "aiv_profiling_events", "aiv_sampling_interval"],
];

impl Planner<'_> {
    pub fn channels(&self) -> Vec<Channel> {
        let mut plan = Vec::new();
        self.memory_buses(&mut plan);
        self.media_and_links(&mut plan);
        self.memory_use(&mut plan);
        self.services(&mut plan);
        self.scheduler_tracks(&mut plan);
        self.classic_counters(&mut plan);
        self.l2_counters(&mut plan);
        self.stars(&mut plan);
        self.stars_counters(&mut plan);
        self.instructions(&mut plan);
        plan
    }

    fn on(&self, key: &str) -> bool {
        self.config.is_on(key)
    }

    fn flag(&self, key: &str) -> u32 {
        self.on(key).into()
    }

    fn number(&self, key: &str) -> u32 {
        self.config.number(key).try_into().unwrap_or(0)
    }

    fn events(&self, key: &str) -> Vec<u16> {
        parse_events(self.config.text(key)).unwrap_or_default()
    }

    fn memory_buses(&self, plan: &mut Vec<Channel>) {
        for (id, file, switch, interval) in
            [(7, "ddr.data", "ddr_profiling", "ddr_interval"), (1, "hbm.data", "hbmProfiling", "hbmInterval")]
        {
            if self.on(switch) {
                // Every master, and two events: reads and writes.
                let period = self.number(interval);
                plan.push(peripheral(id, file, period, words(&[period, u32::MAX, 2, 0, 1])));
            }
        }
        if self.on("msprof_llc_profiling") {
            let period = self.number("llc_interval");
            let direction = if self.config.text("llc_profiling") == "write" { 2 } else { 1 };
            plan.push(peripheral(8, "llc.data", period, words(&[period, direction])));
        }
    }

    fn media_and_links(&self, plan: &mut Vec<Channel>) {
        if self.on("dvpp_profiling") {
            let engines =
                [6].into_iter().chain(135..).zip(["data", "venc", "jpege", "vdec", "jpegd", "vpc", "png", "scd"]);
            let period = self.number("dvpp_sampling_interval");
            plan.extend(engines.map(|(id, engine)| peripheral(id, &format!("dvpp.{engine}"), period, Vec::new())));
        }
        for (id, link) in [(4, "nic"), (3, "pcie"), (9, "hccs"), (146, "ub"), (129, "roce")] {
            if self.on(&format!("{link}Profiling")) && (link != "ub" || self.chip.has(Feature::UnifiedBus)) {
                plan.push(peripheral(id, &format!("{link}.data"), self.number(&format!("{link}Interval")), Vec::new()));
            }
        }
    }

    fn memory_use(&self, plan: &mut Vec<Channel>) {
        if !self.on("memProfiling") {
            return;
        }
        let period = self.number("memInterval");
        if self.on("appMemProfiling") {
            plan.push(peripheral(130, "npu_mem.app", period, words(&[period, 0, 0, 0])));
        }
        plan.push(peripheral(131, "npu_mem.data", period, words(&[period, 0, 1, 0])));
        plan.push(peripheral(
            142,
            "npu_module_mem.data",
            period,
            words(&[period, self.host_counts_ticks.into(), 0, 0]),
        ));
    }

    fn qos(&self, period: u32) -> Vec<u8> {
        let mut bytes = words(&[period, self.qos_streams.len() as u32]);
        bytes.extend(self.qos_streams);
        bytes.resize(28, 0);
        bytes
    }

    fn services(&self, plan: &mut Vec<Channel>) {
        if self.on("ai_core_lpm") {
            let file = if self.chip.has(Feature::CoreFrequencyInfo) { "lpmInfoConv.data" } else { "lpmFreqConv.data" };
            plan.push(peripheral(132, file, 100, words(&[100, 1])));
        }
        if !self.qos_streams.is_empty() && !self.chip.has(Feature::Microseconds) {
            let period = self.number("hardware_mem_sampling_interval") / 1000;
            plan.push(peripheral(133, "qos.data", period, self.qos(period)));
        }
        if self.driver_version >= since::AICPU_CHANNELS
            && (self.on("aicpuTrace") || self.config.uses_aicpu_for_communication(self.chip))
        {
            plan.extend(AICPU_CHANNELS.map(|id| peripheral(id, "aicpu.data", 10, Vec::new())));
        }
        if self.on("ccuInstr") {
            let units = [(147, "ccu0.instr"), (149, "ccu1.instr"), (148, "ccu0.stat"), (151, "ccu1.stat")];
            plan.extend(units.map(|(id, file)| scheduler(id, file, 0, Vec::new())));
        }
    }

    fn scheduler_tracks(&self, plan: &mut Vec<Channel>) {
        let period = self.number("cpu_sampling_interval");
        let events = self.events("ts_cpu_profiling_events");
        if !events.is_empty() {
            let config = [words(&[period]), event_list(&events, events.len(), 4)].concat();
            plan.push(scheduler(10, "tscpu.data", period, config));
        }
        let tracks =
            ["ts_task_track", "ts_cpu_usage", "ai_core_status", "ts_timeline", "ai_vector_status", "ts_keypoint"];
        let copies = (self.flag("ts_memcpy") * 0x8600_0001) | (self.flag("taskTsfw") * 0x8100_0001);
        if copies != 0 || tracks.iter().any(|track| self.on(track)) {
            let period = if self.chip.has(Feature::Microseconds) { 0 } else { period };
            let config = [&[period][..], &tracks.map(|track| self.flag(track)), &[copies, 1]].concat();
            plan.push(scheduler(44, "ts_track.data", period, words(&config)));
        }
    }

    /// The events of the cube (0) or vector (1) cores; none if they are off or the chip has no such cores.
    fn core_events(&self, kind: usize) -> Vec<u16> {
        let [switch, events, _] = CORE_KEYS[kind];
        if self.on(switch) && self.cores[kind] > 0 { self.events(events) } else { Vec::new() }
    }

    fn classic_counters(&self, plan: &mut Vec<Channel>) {
        let windowed = words(&[self.windowed.into()]);
        for (kind, id, file) in [(0, 43, "aicore.data"), (1, 85, "aiVectorCore.data")] {
            let events = self.core_events(kind);
            if (1..=8).contains(&events.len()) {
                let mode = match self.config.samples_ai_core() {
                    true => [1, 26214, self.number(CORE_KEYS[kind][2]), core_mask(self.cores[kind])],
                    false => [0; 4],
                };
                let config = [words(&mode), event_list(&events, 8, 4), windowed.clone()].concat();
                plan.push(scheduler(id, file, mode[2], config));
            }
        }
        for (switch, id, file) in [("hwts_log", 45, "hwts.data"), ("hwts_log1", 48, "hwts.aiv_data")] {
            if self.on(switch) {
                plan.push(scheduler(id, file, 0, windowed.clone()));
            }
        }
        if self.on("ts_fw_training") {
            plan.push(scheduler(46, "training_trace.data", 0, words(&[0])));
        }
    }

    fn l2_counters(&self, plan: &mut Vec<Channel>) {
        if !self.on("l2CacheTaskProfiling") {
            return;
        }
        if self.chip.has(Feature::SocCounters) && self.listed.contains(&SOC_COUNTERS) {
            let item = |kind: u16, body: Vec<u8>, size: usize| {
                [&kind.to_le_bytes()[..], &(size as u16).to_le_bytes(), &body].concat()
            };
            let mut items = Vec::new();
            for part in self.config.text("npuEvents").split(';') {
                let (unit, list) = part.split_once(':').unwrap_or(("HA", part));
                let events = parse_events(list).unwrap_or_default();
                let (kind, body) = match unit {
                    "HA" | "MATA" => (1, event_list(&events, 8, 2)),
                    "SMMU" => (2, event_list(&events, 8, 2)),
                    "NOC" => (3, event_list(&events, 4, 2)),
                    "SMMU_DFX" if self.driver_version >= since::DIAGNOSTICS => (4, words(&[1, 0xE78, 0x3FFF_FFFF])),
                    _ => continue,
                };
                let size = body.len();
                items.extend(item(kind, body, size));
            }
            let size = items.len() + 4;
            plan.push(scheduler(SOC_COUNTERS, "socpmu.data", 0, item(0, items, size)));
        } else if let events @ [_, ..] = &self.events("l2CacheTaskProfilingEvents")[..] {
            plan.push(scheduler(47, "l2_cache.data", 0, event_list(events, events.len(), 4)));
        }
    }

    fn stars(&self, plan: &mut Vec<Channel>) {
        if self.config.text("profMode") != "system" {
            let (tasks, blocks, shrink) =
                (self.flag("stars_acsq_task"), self.flag("taskBlock"), self.flag("taskBlockShink"));
            let config = [tasks, 0, 0, 0, 0, 0, tasks, blocks, 0, self.windowed.into(), shrink];
            plan.push(scheduler(50, "stars_soc.data", 0, words(&config)));
        }
        let in_us = self.chip.has(Feature::Microseconds);
        let sampler = |on: bool, us: u32| if on { [1, if in_us { us } else { us / 1000 }] } else { [0, 0] };
        let memory = sampler(self.on("hardware_mem"), self.number("hardware_mem_sampling_interval"));
        let links_us = self.number("interconnection_sampling_interval").saturating_mul(1000);
        let links = sampler(self.on("interconnection_profiling"), links_us);
        let power = sampler(self.on("sysLp") && self.chip.has(Feature::LowPower), self.number("sysLpFreq"));
        let samplers = [[memory[0], memory[0] * 20], memory, links, links, power, [0, 0], [0, 0]];
        let mut config = words(samplers.as_flattened());
        if in_us {
            if samplers.iter().all(|[on, _]| *on == 0) {
                return;
            }
            config.extend(self.qos(memory[1]));
        }
        plan.push(peripheral(52, "stars_soc_profile.data", 0, config));
    }

    fn stars_counters(&self, plan: &mut Vec<Channel>) {
        let kinds = self.flag(CORE_KEYS[0][0]) | self.flag(CORE_KEYS[1][0]) << 1;
        if kinds == 0 {
            return;
        }
        let sampled = self.config.samples_ai_core();
        let mode = if sampled { 10 } else { 9 + 4 * self.flag("taskBlock") };
        let periods = CORE_KEYS.map(|[.., interval]| if sampled { self.number(interval) } else { 0 });
        let mut config = words(&[kinds]);
        for (kind, period) in periods.into_iter().enumerate() {
            config.extend(words(&[mode, period, core_mask(self.cores[kind])]));
            config.extend(event_list(&self.core_events(kind), self.chip.max_events, 2));
        }
        config.extend(words(&[self.windowed.into()]));
        let mut period = 0;
        if self.chip.has(Feature::Microseconds) {
            config.extend(words(&[0, 0]));
            period = periods[0];
        }
        plan.push(scheduler(if sampled { 54 } else { 53 }, "ffts_profile.data", period, config));
    }

    fn instructions(&self, plan: &mut Vec<Channel>) {
        if !self.on("instrProfiling") {
            return;
        }
        let ids = (11..=42).chain(55..=84).chain(86..=98);
        let cores = (0u32..).flat_map(|group| [(group, 0, "aic"), (group, 1, "aiv0"), (group, 2, "aiv1")]);
        if self.chip.has(Feature::InstructionCycles) {
            let config = words(&[self.number("instrProfilingFreq"), 0]);
            for (id, (group, _, core)) in ids.zip(cores) {
                plan.push(scheduler(id, &format!("instr.group_{group}_{core}"), 0, config.clone()));
            }
            return;
        }
        // The first, middle and last core of each die.
        let all = self.cores[0].max(1);
        let die = if all > 18 { all / 2 } else { all };
        let watched = [0, die / 2, die - 1, die, all - die / 2, all - 1];
        for (id, (group, kind, core)) in ids.zip(cores).take(if die == all { 9 } else { 18 }) {
            let mut config = words(&[16, 0, kind, watched[group as usize]]);
            if self.driver_version >= since::DIAGNOSTICS {
                config.extend(words(&[1]));
            }
            plan.push(scheduler(id, &format!("instr.biu_perf_group{group}_{core}"), 0, config));
        }
    }
}
