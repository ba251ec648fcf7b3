//! `PID-CpuUsage`: `/proc/PID/stat`, then the line of all CPUs in `/proc/stat`.

use npuprof_capture::{Nanos, Reader, Site};

use super::system_cpu::SystemCpu;
use super::{Process, Stat};
use crate::numbers::share;
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, OrAbsent, Source, Streams, Switches, some};

const SUFFIX: &str = "-CpuUsage";

pub const SOURCE: Source<Vec<Process<ProcessCpu>>> = Source {
    output: "process_cpu_usage",
    streams: Streams::PerProcess(SUFFIX),
    switches: Switches::Both { device: "pid_profiling", host: "hostAllPidCpuProfiling" },
    read,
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

impl ProcessCpu {
    /// Its share, with its children's, of all CPU time since the system booted.
    pub fn percent(&self) -> f64 {
        100.0 * share(self.user as f64 + self.system as f64 + self.children as f64, self.of_all as f64)
    }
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

fn read(input: SiteReader) -> OrAbsent<Vec<Process<ProcessCpu>>> {
    some(process_cpu(input.reader, input.site), NO_SAMPLES)
}
