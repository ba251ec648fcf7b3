//! `SystemCpuUsage` and `host_sys_cpu`: `/proc/stat`.

use std::collections::BTreeMap;

use npuprof_capture::{Nanos, Reader, Site};
use npuprof_sink::{Views, cells};

use super::Line;
use crate::numbers::{rounded, share};
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, Outcome, Source, Streams, Switches, some};
use crate::text::numbers;

const STREAMS: [&str; 2] = ["SystemCpuUsage", "host_sys_cpu"];

pub const SOURCE: Source = Source {
    output: "cpu_usage",
    streams: Streams::Named(&STREAMS),
    switches: Switches::Both { device: "sys_profiling", host: "hostAllPidCpuProfiling" },
    add,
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
    /// Of these and the other states.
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

fn each_line(origin: SiteReader, mut visit: impl FnMut(Option<u32>, SystemCpu)) {
    for stream in STREAMS.iter().flat_map(|name| origin.site.folder.source(name)) {
        super::frames(origin, stream, |time, line| match line {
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

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let kinds = [("ctrlcpu", origin.cpus("ctrl_cpu")), ("aicpu", origin.cpus("ai_cpu"))];
    let kind_of = |cpu: Option<u32>| match origin.site.folder.device {
        Some(_) => kinds.iter().find(|(_, cpus)| cpu.is_some_and(|cpu| cpus.contains(&cpu))).map(|(kind, _)| *kind),
        None => Some("host"),
    };
    let mut sums = BTreeMap::<_, [f64; 7]>::new();
    each_line(origin, |cpu, of| {
        let Some(kind) = kind_of(cpu) else { return };
        let ticks = [of.user, of.system, of.io_wait, of.interrupts, of.soft_interrupts, of.idle, of.total];
        sums.entry(kind).or_default().iter_mut().zip(ticks).for_each(|(sum, ticks)| *sum += ticks as f64);
    });
    let sums = some(Vec::from_iter(sums), NO_SAMPLES)?;
    views.summary(|| {
        let table = origin.summary(SOURCE.output, "Cpu Type,User(%),Sys(%),IoWait(%),Irq(%),Soft(%),Idle(%)");
        table.each(sums, move |&(kind, [states @ .., total]), rows| {
            rows.cells(cells![origin.label(), kind]);
            rows.row(&states.map(|ticks| rounded(100.0 * share(ticks, total))));
        })
    });
    Ok(())
}
