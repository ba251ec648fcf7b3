//! The samples that the device's driver takes.

use npuprof_format::chip::TaskLog;
use npuprof_format::{U32, U64};

use super::{Load, Sampler, row};
use crate::{SECOND, US};

/// The chips that have a source, by platform.
const HAVE_DDR: [u32; 3] = [1, 4, 7];
const HAVE_HBM: [u32; 4] = [1, 5, 15, 16];
const HAVE_PCIE: [u32; 5] = [1, 4, 5, 15, 16];
const HAVE_NIC: [u32; 3] = [1, 5, 7];
const HAVE_HCCS_AND_ROCE: [u32; 2] = [1, 5];
const HAVE_DVPP: [u32; 5] = [1, 5, 7, 15, 16];

/// Two fields of 32 bits as one of 64.
pub(super) fn pair(first: u64, second: u64) -> u64 {
    first & 0xFFFF_FFFF | second << 32
}

impl Sampler<'_> {
    fn is_one_of(&self, platforms: &[u32]) -> bool {
        platforms.contains(&self.capture.setup.hardware.platform)
    }

    pub(super) fn has_dies(&self) -> bool {
        self.capture.setup.hardware.chip().task_log == TaskLog::Stars32
    }

    fn has_layout_2(&self) -> bool {
        self.capture.info.get("version").is_some_and(|version| version == "2.0")
    }

    pub(super) fn record(&mut self, stem: &str, fields: &[u64]) {
        self.capture.append_device(stem, fields.iter().map(|&field| U64::new(field)).collect::<Vec<_>>().as_slice());
    }

    pub(super) fn uptime(&self) -> i64 {
        self.capture.setup.clocks.device_monotonic(self.capture.device(), self.time)
    }

    /// Appends a row that begins with the device's clock. The first has `heading` above it.
    fn line(&mut self, stem: &str, heading: &str, fields: &str) {
        if self.time == self.period && !heading.is_empty() {
            self.capture.append_device(stem, format!("time_stamp(s):time_stamp(ns) {heading}\n").as_str());
        }
        let line = format!("{}:{:09} {fields}\n", self.uptime() / SECOND, self.uptime() % SECOND);
        self.capture.append_device(stem, line.as_str());
    }

    pub(super) fn memory(&mut self) {
        let (micros, used) = ((self.time / US) as u64, self.load.used_bytes);
        self.switch_on("hardware_mem memProfiling");
        for (holder, stem, bytes) in [(0, "npu_mem.app", used), (1, "npu_mem.data", used + Load::SYSTEM_BYTES)] {
            let (short, long) = if self.has_layout_2() { (0, micros) } else { (micros, 0) };
            let (ddr, hbm) = if self.is_one_of(&HAVE_HBM) { (0, bytes) } else { (bytes, 0) };
            self.record(stem, &[pair(short, holder), long, ddr, hbm]);
        }
        // The runtime and the application.
        for (module, bytes) in [(7, used / 8), (33, used - used / 8)] {
            self.record("npu_module_mem.data", &[module, self.capture.host_ticks(self.time), bytes]);
        }
        self.memory_traffic(micros);
        self.cache(micros);
    }

    fn memory_traffic(&mut self, micros: u64) {
        let nanos = self.capture.setup.clocks.epoch(self.time) as u64;
        for (unit, event) in (0..4).flat_map(|unit| [(unit, 0), (unit, 1)]) {
            let bytes = self.in_period(self.load.memory_rates[event as usize]);
            if self.is_one_of(&HAVE_HBM) {
                self.switch_on("hbmProfiling");
                self.capture.set("hbm_profiling_events", "read,write");
                match self.has_layout_2() {
                    true => self.record("hbm.data", &[0, pair(event, unit), bytes / 32, nanos]),
                    false => self.record("hbm.data", &[micros, bytes / 32, pair(event, unit)]),
                }
            }
            if self.is_one_of(&HAVE_DDR) {
                self.switch_on("ddr_profiling");
                let beats = bytes / u64::from(self.capture.setup.hardware.chip().ddr_bytes_per_beat);
                let fields = [micros, beats, event, unit, u64::MAX].map(|field| U32::new(field as u32));
                self.capture.append_device("ddr.data", &fields);
            }
        }
    }

    /// One slice, in the mode that `llc_profiling` names.
    fn cache(&mut self, micros: u64) {
        self.switch_on("msprof_llc_profiling");
        let is_write = u64::from(self.capture.sample.get("llc_profiling").is_some_and(|mode| mode == "write"));
        let (accesses, hits) = (self.in_period(self.load.memory_rates[0]) / 4096, 100 * self.load.busy_percent);
        let of_mode = [(0x02, hits), (0x13, 0), (0x20, 6000), (0x22, 0), (0x34, 4000), (0x36, 0)];
        let nanos = self.capture.setup.clocks.epoch(self.time) as u64;
        for (event, count) in
            [(0, accesses), (1, 0)].into_iter().chain(of_mode.map(|(event, count)| (event + is_write, count)))
        {
            match self.has_layout_2() {
                true => self.record("llc.data", &[pair(0, count), pair(event, 0), nanos]),
                false => self.record("llc.data", &[micros, count, pair(event, 0)]),
            }
        }
    }

    pub(super) fn links(&mut self) {
        let [sent, received] = self.load.link_rates;
        if self.is_one_of(&HAVE_PCIE) {
            self.switch_on("interconnection_profiling pcieProfiling");
            let [sent, received] = [sent, received].map(|rate| (rate / 1_000_000) as u32);
            let gauges = [sent, sent, sent, 1500, received, received, received]
                .map(|mean| [mean / 2, mean * 2, mean].map(U32::new));
            self.record("pcie.data", &[self.uptime() as u64]);
            self.capture.append_device("pcie.data", &U32::new(self.capture.device().into()));
            self.capture.append_device("pcie.data", &gauges);
        }
        if self.is_one_of(&HAVE_NIC) {
            self.port("nic");
            let rates = [
                0,
                0,
                sent,
                received,
                0,
                0,
                sent / Load::PACKET_BYTES,
                received / Load::PACKET_BYTES,
                0,
                0,
                0,
                0,
                0,
                sent,
                received,
            ];
            let line = format!(
                "{} {}\n",
                self.capture.setup.clocks.host_uptime + self.time,
                row(rates.map(|rate| self.so_far(rate)))
            );
            self.capture.append_device("netdev_stats.data", line.as_str());
        }
        if self.is_one_of(&HAVE_HCCS_AND_ROCE) {
            self.port("roce");
            self.switch_on("hccsProfiling");
            self.line("hccs.data", "send_amount receive_amount", &row([self.so_far(sent), self.so_far(received)]));
        }
        if self.has_dies() {
            self.switch_on("ubProfiling");
            self.record("ub.data", &[pair(0, 7), (self.time / US) as u64, received >> 20, sent >> 20]);
            self.record("ub.data", &[0; 12]);
        }
    }

    /// Port 0, of 100 Gbit/s.
    fn port(&mut self, name: &str) {
        self.switch_on(&format!("io_profiling {name}Profiling"));
        let [sent, received] = self.load.link_rates.map(|rate| {
            let packets = self.so_far(rate / Load::PACKET_BYTES);
            row([rate / Load::PACKET_BYTES, rate, packets, self.so_far(rate), packets / 100, packets / 200])
        });
        let names =
            ["rx", "tx"].map(|way| "WPacket/s WByte/s WPackets WBytes WErrors WDropped".replace('W', way)).join(" ");
        self.line(
            &format!("{name}.data"),
            &format!("bandwidth {names} funcId"),
            &format!("100000 {received} {sent} 0"),
        );
    }

    /// The video decoder and the CPUs, which run one instruction in two cycles.
    pub(super) fn engines(&mut self) {
        let (percent, busy_micros) = (self.load.busy_percent, self.so_far(self.load.busy_percent * 10_000));
        if self.is_one_of(&HAVE_DVPP) {
            self.switch_on("dvpp_profiling");
            let fields = format!("0 0 0 {busy_micros} {} {percent}% 0 0 {percent}% 0 0", busy_micros / 1000);
            self.line("dvpp.data", "dvpp_id engine_type engine_id all_time all_frame all_utilization", &fields);
        }
        self.switch_on("cpu_profiling aiCtrlCpuProfiling");
        self.capture.set("ai_ctrl_cpu_profiling_events", "0x11,0x8");
        let (cycles, seconds) = (self.in_period(percent * 10_000_000), self.uptime() as f64 / 1e9);
        for (cpu, function) in [(0, "tsdaemon::Poll()"), (2, "aicpu::Run(void*, int)")] {
            for (event, count) in [("r11", cycles), ("r8", cycles / 2)] {
                let stack = format!(
                    "\t ffff8a00 {function}+0x1c (/usr/lib64/libsim.so)\n\t ffff8b00 main+0x8 (/usr/bin/sim)\n"
                );
                let text = format!("sim 21/21 [{cpu:03}] {seconds:.6}: {count:10} {event}: \n{stack}\n");
                self.capture.append_device("ai_ctrl_cpu.data", text.as_str());
            }
        }
        if !self.has_dies() {
            self.scheduler_cpu(cycles);
        }
    }

    /// That of the 310P has 32 bits.
    fn scheduler_cpu(&mut self, cycles: u64) {
        self.switch_on("tsCpuProfiling");
        self.capture.set("ts_cpu_profiling_events", "0x11,0x8");
        let (address, ticks) = (0x1_0040, self.capture.device_ticks(self.time));
        let (stack, address, unused) = if self.is_one_of(&[4]) { (10, pair(0, address), 6) } else { (21, address, 10) };
        let fields =
            [&[0xABAB_ABAB][..], &vec![0; stack], &[address, ticks, 0x11, cycles, 0x8, cycles / 2], &vec![0; unused]];
        self.record("tscpu.data", &fields.concat());
    }
}
