//! `PID-CpuUsage`: `/proc/PID/stat`, then the line of all CPUs in `/proc/stat`.

use npuprof_capture::{Nanos, Reader, Site};
use npuprof_sink::{Views, cells};

use super::system_cpu::SystemCpu;
use super::{Process, Stat};
use crate::numbers::{mean, rounded, share};
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, Outcome, Source, Streams, Switches, some};

const SUFFIX: &str = "-CpuUsage";

pub const SOURCE: Source = Source {
    output: "process_cpu_usage",
    streams: Streams::PerProcess(SUFFIX),
    switches: Switches::Both { device: "pid_profiling", host: "hostAllPidCpuProfiling" },
    add,
};

/// The clock ticks that a process has spent since it began.
#[derive(Clone, Copy, Debug)]
pub struct ProcessCpu {
    pub time: Nanos,
    pub user: u64,
    pub system: u64,
    children: u64,
    /// What all CPUs have spent since the system booted.
    of_all: u64,
}

/// The processes of the host or of a device.
pub fn process_cpu(reader: &Reader, site: &Site) -> Vec<Process<ProcessCpu>> {
    super::processes(SiteReader { reader, site }, SUFFIX, |sample: &mut Option<ProcessCpu>, time, line| {
        if let Some((_, all)) = SystemCpu::parse(time, line) {
            sample.iter_mut().for_each(|sample| sample.of_all = all.total);
        } else {
            let Stat { user, system, children, .. } = Stat::parse(line)?;
            *sample = Some(ProcessCpu { time, user, system, children, of_all: 0 });
        }
        Some(())
    })
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let processes = some(process_cpu(origin.reader, origin.site), NO_SAMPLES)?;
    views.summary(|| {
        let percent =
            |of: &ProcessCpu| 100.0 * share(of.user as f64 + of.system as f64 + of.children as f64, of.of_all as f64);
        let mut usage: Vec<_> =
            processes.into_iter().map(|of| (mean(of.samples.iter().map(percent)), of.pid, of.name)).collect();
        usage.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        origin.summary(SOURCE.output, "PID,Name,CPU(%)").each(usage, move |(percent, pid, name), rows| {
            rows.row(cells![origin.label(), *pid, name, rounded(*percent)]);
        })
    });
    Ok(())
}
