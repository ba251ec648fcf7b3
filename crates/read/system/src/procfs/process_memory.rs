//! `PID-Memory`: `/proc/PID/statm`.

use npuprof_capture::{Nanos, Reader, Site};

use super::Process;
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, OrAbsent, Source, Streams, Switches, some};
use crate::text::numbers;

const SUFFIX: &str = "-Memory";

pub const SOURCE: Source<Vec<Process<ProcessMemory>>> = Source {
    output: "process_mem",
    streams: Streams::PerProcess(SUFFIX),
    switches: Switches::Both { device: "pid_profiling", host: "hostAllPidMemProfiling" },
    read,
};

/// In pages.
#[derive(Clone, Copy, Debug)]
pub struct ProcessMemory {
    pub time: Nanos,
    pub size: u64,
    pub resident: u64,
    pub shared: u64,
}

/// The processes of the host or of a device.
pub fn process_memory(reader: &Reader, site: &Site) -> Vec<Process<ProcessMemory>> {
    super::processes(SiteReader { reader, site }, SUFFIX, |sample, time, line| {
        let [size, resident, shared] = numbers(line.split_ascii_whitespace())?;
        *sample = Some(ProcessMemory { time, size, resident, shared });
        Some(())
    })
}

fn read(input: SiteReader) -> OrAbsent<Vec<Process<ProcessMemory>>> {
    some(process_memory(input.reader, input.site), NO_SAMPLES)
}
