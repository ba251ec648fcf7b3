//! `Memory` and `host_sys_mem`: `/proc/meminfo`.

use npuprof_capture::{Nanos, Reader, Site};

use super::Line;
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, OrAbsent, Source, Streams, Switches, some};

const STREAMS: [&str; 2] = ["Memory", "host_sys_mem"];

pub const SOURCE: Source<Vec<SystemMemory>> = Source {
    output: "sys_mem",
    streams: Streams::Named(&STREAMS),
    switches: Switches::Both { device: "sys_profiling", host: "hostAllPidMemProfiling" },
    read,
};

const KEYS: [&str; 9] = [
    "MemTotal",
    "MemFree",
    "Buffers",
    "Cached",
    "Shmem",
    "CommitLimit",
    "Committed_AS",
    "HugePages_Total",
    "HugePages_Free",
];

#[derive(Clone, Copy, Debug)]
pub struct SystemMemory {
    pub time: Nanos,
    /// Total, free, buffers, cached, shared, commit limit and committed kilobytes, then total and free huge pages.
    pub values: [u64; 9],
}

impl SystemMemory {
    pub fn total_kilobytes(&self) -> u64 {
        self.values[0]
    }

    pub fn free_kilobytes(&self) -> u64 {
        self.values[1]
    }
}

/// The samples of the host or of a device.
pub fn system_memory(reader: &Reader, site: &Site) -> Vec<SystemMemory> {
    let (mut samples, mut values) = (Vec::new(), [0; 9]);
    for stream in STREAMS.iter().flat_map(|name| site.folder.source(name)) {
        super::frames(SiteReader { reader, site }, stream, |time, line| {
            let Line::Content(line) = line else {
                let sample = SystemMemory { time, values: std::mem::take(&mut values) };
                samples.extend((sample.total_kilobytes() > 0).then_some(sample));
                return Some(());
            };
            let (key, value) = line.split_once(':')?;
            if let Some(index) = KEYS.iter().position(|&known| known == key) {
                values[index] = value.split_ascii_whitespace().next()?.parse().ok()?;
            }
            Some(())
        });
    }
    samples
}

fn read(input: SiteReader) -> OrAbsent<Vec<SystemMemory>> {
    some(system_memory(input.reader, input.site), NO_SAMPLES)
}
