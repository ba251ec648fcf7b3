//! What a device measures on request: samples of its cores, their blocks and pipes, its memory units and its voltage.

use npuprof_format::counters::{
    BusTraffic, CubePeriod, DieSample, FusionLog, Sample, SocCounters, TraceWord, VectorPeriod, WideCounters,
    WideSocCounters,
};
use npuprof_format::device::StarsHeader;
use zerocopy::FromZeros;

use crate::{Capture, Counters, Span, TaskId, Time};

/// One engine's part of a fused task.
#[derive(Clone, Copy, Debug)]
pub struct FusedPart {
    /// 0 to 4: the CPU, the AI CPU, the AI Core, and the communication units of the two dies.
    pub engine: u8,
    pub mission: u8,
    pub accelerator: u16,
    pub span: Span,
}

/// What a core did in one period of `--instr-profiling`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Period {
    /// The busy cycles of the vector, scalar and cube pipes and of MTE1 to MTE3.
    pub busy: [u16; 6],
    /// The latency of the group's reads and writes, and then their volume.
    pub bus: [u32; 4],
}

impl Capture {
    /// As [`Self::select_counters`], but each core is sampled every `millis`.
    pub fn select_sampling(&mut self, metrics: [(&str, &str); 2], millis: u32) {
        self.select_counters(metrics);
        for (mode, interval) in
            [("ai_core_profiling_mode", "aicore_sampling_interval"), ("aiv_profiling_mode", "aiv_sampling_interval")]
        {
            self.set(mode, "sample-based");
            self.set(interval, millis);
        }
    }

    /// What a core counted since its previous sample.
    pub fn sample_core(&mut self, core: u8, time: Time, counters: &Counters) {
        fn record<const EVENTS: usize>(core: u8, time: u64, counters: &Counters) -> Sample<EVENTS> {
            let (events, cycles, time) = (counters.slots(1), counters.cycles.into(), time.into());
            Sample { mode: 1, events, cycles, time, events_used: EVENTS as u8, core, ..Sample::new_zeroed() }
        }
        self.reach(time);
        let chip = self.setup.hardware.chip();
        let stem = if chip.has_stars() { "ffts_profile.data" } else { "aicore.data" };
        if chip.task_ids_wrap() {
            let nanos = self.setup.clocks.device_monotonic(self.device(), time) as u64;
            self.append_device(stem, &record::<8>(core, nanos, counters));
        } else {
            self.append_device(stem, &record::<10>(core, self.device_ticks(time), counters));
        }
    }

    /// One block of a kernel, on a chip with 32-bit task ids.
    pub fn block(&mut self, id: TaskId, on_vector: bool, core: u8, span: Span) {
        let record = WideCounters {
            header: StarsHeader::new(WideCounters::BLOCK, 0, 0),
            task: id.task.into(),
            on_vector: on_vector.into(),
            core,
            ticks: [span.start, span.end].map(|time| self.device_ticks(time).into()),
            ..WideCounters::new_zeroed()
        };
        self.append_device_at("ffts_profile.data", span.end, &record);
    }

    /// What one of [`soc_unit`](npuprof_format::counters::soc_unit) counted for a kernel.
    pub fn count_soc(&mut self, id: TaskId, unit: u16, events: [u64; 8]) {
        let (unit, events) = (unit.into(), events.map(Into::into));
        if self.setup.hardware.chip().task_ids_wrap() {
            let record = SocCounters { ids: self.packed_ids(id, false), unit, events, ..SocCounters::new_zeroed() };
            self.append_device("socpmu.data", &record);
        } else {
            let (stream, task) = (id.stream.into(), id.task.into());
            let record = WideSocCounters { unit, stream, task, events, ..WideSocCounters::new_zeroed() };
            self.append_device("socpmu.data", &record);
        }
    }

    /// Changes of a frequency or a voltage, as newer collectors log them.
    pub fn power_info(&mut self, quantity: u32, changes: &[(Time, u32)]) {
        self.power_changes("lpmInfoConv.data", quantity, changes);
    }

    pub fn die_frequency(&mut self, die: u8, time: Time, mhz: u16) {
        let (header, ticks) = (StarsHeader::new(DieSample::KIND, 0, die), self.device_ticks(time).into());
        let record = DieSample { header, ticks, mhz: mhz.into(), ..DieSample::new_zeroed() };
        self.append_device_at("stars_soc_profile.data", time, &record);
    }

    pub fn fused_part(&mut self, id: TaskId, part: FusedPart) {
        const FUSION_ENTRY: u8 = 2;
        for (kind, time) in [(FusionLog::START, part.span.start), (FusionLog::END, part.span.end)] {
            let record = FusionLog {
                header: StarsHeader::new(kind, 0, FUSION_ENTRY),
                task: id.task.into(),
                ticks: self.device_ticks(time).into(),
                engine: (1 << part.engine | u16::from(part.mission) << 5).into(),
                accelerator: part.accelerator.into(),
                rest: [0; 12],
            };
            self.append_device_at("stars_soc.data", time, &record);
        }
    }

    /// A block's trace on a core such as `0_aic`: after each number of cycles, a bit for each pipe that is busy.
    pub fn trace_pipes(&mut self, core: &str, block: u16, start: Time, states: &[(u16, u8)]) {
        let word = |cycles: u16, kind: u8, low: u8| TraceWord {
            cycles: cycles.into(),
            bits: (u16::from(kind) << 12 | u16::from(low)).into(),
        };
        let (ticks, block) = (self.device_ticks(start), u32::from(block).to_le_bytes());
        let stamp = (0..4).map(|part| word((ticks >> (16 * part)) as u16, TraceWord::STAMP, block[part]));
        let states = states.iter().map(|&(cycles, pipes)| word(cycles, TraceWord::STATE, pipes));
        let stem = format!("instr.biu_perf_group{core}");
        self.append_device(&stem, stamp.chain(states).collect::<Vec<_>>().as_slice());
        self.append_device(&stem, &[TraceWord::END, TraceWord::FILLER]);
    }

    /// All periods of a core such as `0_aic` or `3_aiv1`.
    pub fn periods(&mut self, core: &str, periods: &[Period]) {
        let (stem, mut running) = (format!("instr.group_{core}"), [0u16; 6]);
        for period in periods {
            running = std::array::from_fn(|pipe| (running[pipe] + period.busy[pipe]) & 0xFFF);
            let bits = running.iter().rev().fold(0, |bits, &count| bits << 12 | u128::from(count));
            let pipes: [u8; 32] = zerocopy::transmute!([bits.to_le_bytes(), [0; 16]]);
            if !core.ends_with("aic") {
                self.append_device(&stem, &VectorPeriod { reserved: [0; 32], pipes });
                continue;
            }
            let [a, b, c, d] = period.bus.map(|count| [count as u8, (count >> 8) as u8, (count >> 16) as u8]);
            let traffic = BusTraffic { latency: [a, b], volume: [c, d], ..BusTraffic::new_zeroed() };
            let [traffic, pipes]: [[[u8; 8]; 4]; 2] = [zerocopy::transmute!(traffic), zerocopy::transmute!(pipes)];
            let interleaved = std::array::from_fn(|part| [traffic[part], pipes[part]]);
            self.append_device(&stem, &CubePeriod { reserved: [0; 32], interleaved });
        }
    }
}
