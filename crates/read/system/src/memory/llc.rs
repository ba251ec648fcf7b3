//! `llc`: the hit rate and throughput of each slice of the CPUs' last-level cache.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};
use npuprof_sink::{Event, Table, Views, args, cells};

use super::Count;
use crate::numbers::{MEGABYTE, Periods, bytes, grouped, mean, per_second, round, rounded, share};
use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source, Streams, Switches};

const STREAM: &str = "llc";
/// The throughput that msprof defines has the line size of 64 bytes in it twice.
const BYTES_PER_ACCESS: f64 = 64.0 * 64.0;

pub const SOURCE: Source = Source {
    output: "llc_read_write",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Device("msprof_llc_profiling"),
    add,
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
    title: &'static str,
    hits: [u32; 4],
    lookups: [u32; 2],
}

const MODES: [Mode; 2] = [
    Mode { name: "read", title: "Read", hits: [0x02, 0x13, 0x22, 0x36], lookups: [0x20, 0x34] },
    Mode { name: "write", title: "Write", hits: [0x03, 0x14, 0x23, 0x37], lookups: [0x21, 0x35] },
];
const ACCESSES: [u32; 2] = [0x00, 0x01];

struct Sample {
    time: Nanos,
    slice: u32,
    /// From 0 to 1.
    hit_rate: f64,
    /// In MB/s; 0 in the first sample, whose period is unknown.
    throughput: f64,
}

fn samples(counts: &[Count], mode: &Mode) -> Vec<Sample> {
    let mut periods = Periods::new();
    let sample = |counts: &[Count]| {
        let sum = |events: &[u32]| {
            counts.iter().filter(|c| events.contains(&c.event)).fold(0.0, |sum, c| sum + c.count as f64)
        };
        let Count { time, unit: slice, .. } = counts[0];
        let throughput = per_second(sum(&ACCESSES) * BYTES_PER_ACCESS / MEGABYTE, periods.until(slice, time));
        let hit_rate = share(sum(&mode.hits), sum(&mode.lookups));
        Sample { time, slice, hit_rate: round(hit_rate, 3), throughput: round(throughput, 3) }
    };
    counts.chunk_by(|a, b| (a.time, a.unit) == (b.time, b.unit)).map(sample).collect()
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let counts = Count::read(origin, STREAM, |raw: &Layout2| {
        Count::dated(raw.nanos, raw.slice, raw.event, raw.count.get().into())
    });
    // The events tell the mode, even where sample.json is lost.
    let mode = MODES.iter().find(|mode| counts.iter().any(|count| mode.lookups.contains(&count.event)));
    let mode = mode.ok_or("its data has the events of neither --llc-profiling=read nor write")?;
    let samples = samples(&counts, mode);
    views.summary(|| summary(origin, mode, &samples));
    let samples = origin.captured(STREAM, samples, |sample| sample.time)?;
    views.lane(|| {
        let names = |id| ["Hit Rate", "Throughput"].map(|what| format!("LLC {id} {}/{what}", mode.title));
        let names = origin.names(samples.iter().map(|sample| sample.slice), names);
        origin.lane("llc", "LLC", 27).each(samples.clone(), move |sample, events| {
            let [hit_rate, throughput] = names[&sample.slice].map(|name| Event::counter(name, sample.time));
            events.add(&hit_rate.args(args!["Hit Rate(%)" => sample.hit_rate]));
            events.add(&throughput.args(args!["Throughput(MB/s)" => sample.throughput]));
        })
    });
    views.table(|| {
        let mode = origin.intern(mode.name);
        let columns =
            "deviceId INTEGER, llcId INTEGER, timestampNs INTEGER, hitRate REAL, throughput INTEGER, mode INTEGER";
        Table::typed("LLC", columns).each(samples, move |sample, rows| {
            let percent = rounded(sample.hit_rate * 100.0);
            rows.row(cells![origin.id(), sample.slice, sample.time, percent, bytes(sample.throughput), mode]);
        })
    });
    Ok(())
}

fn summary<'a>(origin: SiteReader<'a>, mode: &'static Mode, samples: &[Sample]) -> Table<'a> {
    let slices = grouped(samples, |sample| sample.slice).into_iter().map(|(id, samples)| {
        let percent = mean(samples.iter().map(|sample| sample.hit_rate * 100.0));
        (id.into(), [percent, mean(samples.iter().map(|sample| sample.throughput))])
    });
    let table = origin.summary(SOURCE.output, "Mode,Task,Hit Rate(%),Throughput(MB/s)");
    table.each(super::with_average(slices), move |&(name, [percent, throughput]), rows| {
        rows.row(cells![origin.label(), mode.name, name, rounded(percent), rounded(throughput)]);
    })
}
