//! `host_mem`: how much of the host's memory the process holds. A row is a time and `/proc/PID/statm`.

use npuprof_capture::Nanos;

use crate::numbers::round;
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, OrAbsent, Source, Streams, Switches};
use crate::text::numbers;
use crate::timed::Timed;

const STREAM: &str = "host_mem";
/// A capture does not state its page size.
const KILOBYTES_PER_PAGE: f64 = 4.0;

pub const SOURCE: Source<HostMemory> = Source {
    output: "host_mem_usage",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Host("host_mem_profiling"),
    read,
};

#[derive(Clone, Copy, Debug)]
pub struct MemoryUsage {
    pub time: Nanos,
    /// The share of the host's memory.
    pub percent: f64,
}

pub struct HostMemory {
    pub total_kilobytes: u64,
    pub usage: Timed<MemoryUsage>,
}

fn read(input: SiteReader) -> OrAbsent<HostMemory> {
    let samples = input.rows(STREAM, |fields| {
        let [nanos, _, resident] = numbers(fields.iter().copied())?;
        Some((input.site.clock.time_of_monotonic(nanos), resident as f64 * KILOBYTES_PER_PAGE))
    });
    let total = input.site.info.number::<u64>("memoryTotal").filter(|&total| total > 0);
    let total = total.ok_or("info.json has no memoryTotal")?;
    let usage = |time, kilobytes: f64| MemoryUsage { time, percent: round(100.0 * kilobytes / total as f64, 6) };
    let usage: Vec<_> = match samples[..] {
        [] => return Err(NO_SAMPLES),
        [(time, kilobytes)] => vec![usage(time, kilobytes)],
        _ => samples.array_windows().map(|&[(start, _), (_, kilobytes)]| usage(start, kilobytes)).collect(),
    };
    Ok(HostMemory { total_kilobytes: total, usage: input.timed(STREAM, usage, |usage| usage.time)? })
}
