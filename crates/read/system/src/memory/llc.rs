//! `llc`: the hit rate and throughput of each slice of the CPUs' last-level cache.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};

use super::Count;
use crate::numbers::{MEGABYTE, Periods, per_second, round, share};
use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};
use crate::timed::Timed;

const STREAM: &str = "llc";
/// The throughput that msprof defines has the line size of 64 bytes in it twice.
const BYTES_PER_ACCESS: f64 = 64.0 * 64.0;

pub const SOURCE: Source<Llc> = Source {
    output: "llc_read_write",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Device("msprof_llc_profiling"),
    read,
};

layouts! {
    struct Layout2 {
        reserved: U32,
        count: U32,
        event: U32,
        slice: U32,
        nanos: U64,
    }
}

impl Record for Layout2 {}

/// A value of `--llc-profiling`, and the events that it counts.
struct Mode {
    name: &'static str,
    hits: [u32; 4],
    lookups: [u32; 2],
}

const MODES: [Mode; 2] = [
    Mode { name: "read", hits: [0x02, 0x13, 0x22, 0x36], lookups: [0x20, 0x34] },
    Mode { name: "write", hits: [0x03, 0x14, 0x23, 0x37], lookups: [0x21, 0x35] },
];
const ACCESSES: [u32; 2] = [0x00, 0x01];

#[derive(Clone, Copy, Debug)]
pub struct LlcSample {
    pub time: Nanos,
    pub slice: u32,
    /// From 0 to 1.
    pub hit_rate: f64,
    /// In MB/s; 0 in the first sample, whose period is unknown.
    pub throughput: f64,
}

pub struct Llc {
    /// The value of `--llc-profiling`: `read` or `write`.
    pub mode: &'static str,
    pub samples: Timed<LlcSample>,
}

fn samples(counts: &[Count], mode: &Mode) -> Vec<LlcSample> {
    let mut periods = Periods::new();
    let sample = |counts: &[Count]| {
        let sum = |events: &[u32]| {
            counts.iter().filter(|c| events.contains(&c.event)).fold(0.0, |sum, c| sum + c.count as f64)
        };
        let Count { time, unit: slice, .. } = counts[0];
        let throughput = per_second(sum(&ACCESSES) * BYTES_PER_ACCESS / MEGABYTE, periods.until(slice, time));
        let hit_rate = share(sum(&mode.hits), sum(&mode.lookups));
        LlcSample { time, slice, hit_rate: round(hit_rate, 3), throughput: round(throughput, 3) }
    };
    counts.chunk_by(|a, b| (a.time, a.unit) == (b.time, b.unit)).map(sample).collect()
}

fn read(input: SiteReader) -> OrAbsent<Llc> {
    let counts = Count::read(input, STREAM, |raw: &Layout2| {
        Count::dated(raw.nanos, raw.slice, raw.event, raw.count.get().into())
    });
    // The events tell the mode, even where sample.json is lost.
    let mode = MODES.iter().find(|mode| counts.iter().any(|count| mode.lookups.contains(&count.event)));
    let mode = mode.ok_or("its data has the events of neither --llc-profiling=read nor write")?;
    Ok(Llc { mode: mode.name, samples: input.timed(STREAM, samples(&counts, mode), |sample| sample.time)? })
}
