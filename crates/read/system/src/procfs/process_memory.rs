//! `PID-Memory`: `/proc/PID/statm`.

use std::cmp::Reverse;

use npuprof_capture::{Nanos, Reader, Site};
use npuprof_sink::{Views, cells};

use super::Process;
use crate::numbers::whole_means;
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, Outcome, Source, Streams, Switches, some};
use crate::text::numbers;

const SUFFIX: &str = "-Memory";

pub const SOURCE: Source = Source {
    output: "process_mem",
    streams: Streams::PerProcess(SUFFIX),
    switches: Switches::Both { device: "pid_profiling", host: "hostAllPidMemProfiling" },
    add,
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

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let processes = some(process_memory(origin.reader, origin.site), NO_SAMPLES)?;
    views.summary(|| {
        let means = |samples: &[ProcessMemory]| whole_means(samples.iter().map(|of| [of.size, of.resident, of.shared]));
        let mut usage: Vec<_> = processes.into_iter().map(|of| (means(&of.samples), of.pid, of.name)).collect();
        usage.sort_by_key(|(pages, pid, _)| (Reverse(pages.map(u128::from).iter().sum::<u128>()), *pid));
        let table = origin.summary(SOURCE.output, "PID,Name,Size(pages),Resident(pages),Shared(pages)");
        table.each(usage, move |&([size, resident, shared], pid, ref name), rows| {
            rows.row(cells![origin.label(), pid, name, size, resident, shared]);
        })
    });
    Ok(())
}
