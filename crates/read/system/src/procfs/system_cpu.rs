//! `SystemCpuUsage` and `host_sys_cpu`: `/proc/stat`.

use std::collections::BTreeMap;

use npuprof_capture::{Nanos, Reader, Site};

use super::Line;
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, OrAbsent, Source, Streams, Switches, some};
use crate::text::numbers;

const STREAMS: [&str; 2] = ["SystemCpuUsage", "host_sys_cpu"];

pub const SOURCE: Source<Vec<CpuTicks>> = Source {
    output: "cpu_usage",
    streams: Streams::Named(&STREAMS),
    switches: Switches::Both { device: "sys_profiling", host: "hostAllPidCpuProfiling" },
    read,
};

/// The clock ticks spent in each state since the system booted.
#[derive(Clone, Copy, Debug)]
pub struct SystemCpu {
    pub time: Nanos,
    pub user: u64,
    pub system: u64,
    pub idle: u64,
    pub io_wait: u64,
    pub interrupts: u64,
    pub soft_interrupts: u64,
    /// The sum of these and the other states.
    pub total: u64,
}

impl SystemCpu {
    /// A line of `/proc/stat`, and its CPU unless it is the line of all.
    pub(super) fn parse(time: Nanos, line: &str) -> Option<(Option<u32>, Self)> {
        let (cpu, rest) = line.strip_prefix("cpu")?.split_once(' ')?;
        let [user, _, system, idle, io_wait, interrupts, soft_interrupts] = numbers(rest.split_ascii_whitespace())?;
        let total = rest.split_ascii_whitespace().try_fold(0u64, |sum, ticks| sum.checked_add(ticks.parse().ok()?))?;
        Some((cpu.parse().ok(), Self { time, user, system, idle, io_wait, interrupts, soft_interrupts, total }))
    }
}

fn each_line(input: SiteReader, mut visit: impl FnMut(Option<u32>, SystemCpu)) {
    for stream in STREAMS.iter().flat_map(|name| input.site.folder.source(name)) {
        super::frames(input, stream, |time, line| match line {
            Line::Content(line) if line.starts_with("cpu") => {
                SystemCpu::parse(time, line).map(|(cpu, ticks)| visit(cpu, ticks))
            }
            Line::Content(line) => line.starts_with(|first: char| first.is_ascii_lowercase()).then_some(()),
            Line::End => Some(()),
        });
    }
}

/// The samples of all CPUs together, of the host or of a device.
pub fn system_cpu(reader: &Reader, site: &Site) -> Vec<SystemCpu> {
    let mut samples = Vec::new();
    each_line(SiteReader { reader, site }, |cpu, sample| samples.extend(cpu.is_none().then_some(sample)));
    samples
}

/// The ticks of one kind of CPU, summed over its CPUs and over all samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuTicks {
    /// `host`, `ctrlcpu` or `aicpu`.
    pub kind: &'static str,
    pub user: f64,
    pub system: f64,
    pub idle: f64,
    pub io_wait: f64,
    pub interrupts: f64,
    pub soft_interrupts: f64,
    pub total: f64,
}

fn read(input: SiteReader) -> OrAbsent<Vec<CpuTicks>> {
    let kinds = [("ctrlcpu", input.cpus("ctrl_cpu")), ("aicpu", input.cpus("ai_cpu"))];
    let kind_of = |cpu: Option<u32>| match input.site.folder.device {
        Some(_) => kinds.iter().find(|(_, cpus)| cpu.is_some_and(|cpu| cpus.contains(&cpu))).map(|(kind, _)| *kind),
        None => Some("host"),
    };
    let mut sums = BTreeMap::new();
    each_line(input, |cpu, of| {
        let Some(kind) = kind_of(cpu) else { return };
        let sum = sums.entry(kind).or_insert(CpuTicks { kind, ..CpuTicks::default() });
        sum.user += of.user as f64;
        sum.system += of.system as f64;
        sum.idle += of.idle as f64;
        sum.io_wait += of.io_wait as f64;
        sum.interrupts += of.interrupts as f64;
        sum.soft_interrupts += of.soft_interrupts as f64;
        sum.total += of.total as f64;
    });
    some(sums.into_values().collect(), NO_SAMPLES)
}
