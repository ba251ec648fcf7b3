//! `hbm`: how fast each stack of on-chip memory is read and written.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};
use npuprof_sink::{Event, Table, Value, Views, cells};

use super::{Count, RATE_KEYS};
use crate::numbers::{MEGABYTE, Periods, bytes, grouped, mean, per_second, rounded};
use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source, Streams, Switches};

const STREAM: &str = "hbm";
const BYTES_PER_BEAT: f64 = 32.0;

pub const SOURCE: Source =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("hbmProfiling"), add };

layouts! {
    struct Layout2 {
        reserved: [U32; 2],
        /// 0 for reading.
        event: U32,
        stack: U32,
        beats: U64,
        nanos: U64,
    }
}

impl Record for Layout2 {}

struct Sample {
    time: Nanos,
    stack: u32,
    is_write: bool,
    /// In MB/s; 0 in the first sample, whose period is unknown.
    rate: f64,
}

fn read(origin: SiteReader) -> Vec<Sample> {
    let counts =
        Count::read(origin, STREAM, |raw: &Layout2| Count::dated(raw.nanos, raw.stack, raw.event, raw.beats.get()));
    let mut periods = Periods::new();
    let sample = |Count { time, unit: stack, event, count }| {
        let rate = per_second(count as f64 * BYTES_PER_BEAT / MEGABYTE, periods.until((stack, event), time));
        Sample { time, stack, is_write: event != 0, rate }
    };
    counts.into_iter().map(sample).collect()
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = read(origin);
    views.summary(|| summary(origin, &samples));
    let samples = origin.captured(STREAM, samples, |sample| sample.time)?;
    views.lane(|| {
        let names = origin.names(samples.iter().map(|sample| sample.stack), |id| {
            ["Read", "Write"].map(|way| format!("HBM {id}/{way}"))
        });
        origin.lane("hbm", "HBM", 24).each(samples.clone(), move |sample, events| {
            let way = usize::from(sample.is_write);
            let args = [(Value::Word(RATE_KEYS[way]), sample.rate.into())];
            events.add(&Event::counter(names[&sample.stack][way], sample.time).args(&args));
        })
    });
    views.table(|| {
        let ways = ["read", "write"].map(|name| origin.intern(name));
        Table::typed("HBM", "deviceId INTEGER, timestampNs INTEGER, bandwidth NUMERIC, hbmId INTEGER, type INTEGER")
            .each(samples, move |sample, rows| {
                let way = ways[usize::from(sample.is_write)];
                rows.row(cells![origin.id(), sample.time, bytes(sample.rate), sample.stack, way]);
            })
    });
    Ok(())
}

fn summary<'a>(origin: SiteReader<'a>, samples: &[Sample]) -> Table<'a> {
    let means = |samples: Vec<&Sample>| {
        [false, true].map(|way| mean(samples.iter().filter(|sample| sample.is_write == way).map(|sample| sample.rate)))
    };
    let stacks = grouped(samples, |sample| sample.stack).into_iter().map(|(id, samples)| (id.into(), means(samples)));
    origin.summary(STREAM, "Metric,Read(MB/s),Write(MB/s)").each(
        super::with_average(stacks),
        move |&(name, [read, write]), rows| {
            rows.row(&[origin.label(), name, rounded(read), rounded(write)]);
        },
    )
}
