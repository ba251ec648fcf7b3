//! `host_cpu`: how much of each CPU the process uses. A sample is a time, `/proc/uptime`, and each thread's `stat`.

use std::collections::BTreeMap;

use npuprof_capture::Nanos;
use rustc_hash::FxHashMap;

use crate::numbers::round;
use crate::procfs::Stat;
use crate::site_reader::SiteReader;
use crate::source::{ONE_SAMPLE, OrAbsent, Source, Streams, Switches, some};
use crate::text::fixed_point;
use crate::timed::Timed;

const STREAM: &str = "host_cpu";

pub const SOURCE: Source<HostCpu> = Source {
    output: "host_cpu_usage",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Host("host_cpu_profiling"),
    read,
};

#[derive(Default)]
struct Sample {
    time: Nanos,
    uptime_millis: Option<u64>,
    /// By thread: its clock ticks so far, and the CPU that it ran on last.
    threads: FxHashMap<u32, (u64, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub struct CpuUsage {
    pub time: Nanos,
    /// `None` for the average of all the host's CPUs.
    pub cpu: Option<u32>,
    pub percent: f64,
}

pub struct HostCpu {
    /// How many CPUs the host has, if it says so.
    pub cpus: Option<u32>,
    pub usage: Timed<CpuUsage>,
}

struct Meter {
    cpus: Option<u32>,
    ticks_per_second: f64,
    usage: Vec<CpuUsage>,
    /// Threads that moved are counted on their last CPU, which can then seem more than busy.
    overfull: usize,
}

impl Meter {
    fn measure(&mut self, before: &Sample, after: &Sample) {
        let millis =
            after.uptime_millis.zip(before.uptime_millis).and_then(|(after, before)| after.checked_sub(before));
        let Some(millis @ 1..) = millis else { return };
        let (period, mut busy) = (millis as f64 * self.ticks_per_second / 1000.0, BTreeMap::<u32, f64>::new());
        for (thread, &(ticks, cpu)) in &after.threads {
            if let Some(&(earlier, _)) = before.threads.get(thread) {
                *busy.entry(cpu).or_default() += period.min(ticks.saturating_sub(earlier) as f64);
            }
        }
        let usage = |cpu, ticks: f64| CpuUsage { time: before.time, cpu, percent: round(100.0 * ticks / period, 6) };
        self.overfull += busy.values().filter(|&&ticks| ticks > period).count();
        self.usage
            .extend(busy.iter().filter(|&(_, &ticks)| ticks <= period).map(|(&cpu, &ticks)| usage(Some(cpu), ticks)));
        self.usage.extend(
            self.cpus.map(|cpus| usage(None, busy.values().fold(0.0, |sum, ticks| sum + ticks) / f64::from(cpus))),
        );
    }
}

fn read(input: SiteReader) -> OrAbsent<HostCpu> {
    let positive = |key| input.site.info.number::<u32>(key).filter(|&number| number > 0);
    let ticks_per_second = positive("sysClockFreq").unwrap_or(100).into();
    let mut meter = Meter { cpus: positive("cpuNums"), ticks_per_second, usage: Vec::new(), overfull: 0 };
    let (mut before, mut sample) = (Sample::default(), Sample::default());
    input.lines(STREAM, |line| {
        if let Some(time) = super::sample_time(input, line) {
            meter.measure(&before, &sample);
            before = std::mem::replace(&mut sample, Sample { time, ..Sample::default() });
        } else if let Some(Stat { id, user, system, cpu, .. }) = Stat::parse(line) {
            sample.threads.insert(id, (user.saturating_add(system), cpu?));
        } else if let Some(first) = line.split_ascii_whitespace().next() {
            sample.uptime_millis = Some(fixed_point(first, 3)?);
        }
        Some(())
    });
    meter.measure(&before, &sample);
    let usage = some(meter.usage, ONE_SAMPLE)?;
    input.skip(STREAM, "more than one CPU's time on one CPU", meter.overfull);
    Ok(HostCpu { cpus: meter.cpus, usage: input.timed(STREAM, usage, |usage| usage.time)? })
}
