//! `Memory` and `host_sys_mem`: `/proc/meminfo`.

use npuprof_capture::{Nanos, Reader, Site};
use npuprof_sink::{Value, Views};

use super::Line;
use crate::numbers::whole_means;
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, Outcome, Source, Streams, Switches, some};

const STREAMS: [&str; 2] = ["Memory", "host_sys_mem"];

pub const SOURCE: Source = Source {
    output: "sys_mem",
    streams: Streams::Named(&STREAMS),
    switches: Switches::Both { device: "sys_profiling", host: "hostAllPidMemProfiling" },
    add,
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
const COLUMNS: &str = "Memory Total(kB),Memory Free(kB),Buffers(kB),Cached(kB),Share Memory(kB),Commit Limit(kB),\
    Committed AS(kB),Huge Pages Total(pages),Huge Pages Free(pages)";

#[derive(Clone, Copy, Debug)]
pub struct SystemMemory {
    pub time: Nanos,
    /// In the order of `KEYS`.
    values: [u64; 9],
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

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = some(system_memory(origin.reader, origin.site), NO_SAMPLES)?;
    views.summary(|| {
        let means = whole_means(samples.iter().map(|sample| sample.values));
        origin.summary(SOURCE.output, COLUMNS).rows(1, move |_, rows| {
            rows.cells(&[origin.label()]);
            rows.row(&means.map(Value::from));
        })
    });
    Ok(())
}
