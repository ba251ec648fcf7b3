//! `ddr`: how fast the device's DDR memory is read and written, over all its controllers.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, layouts};
use npuprof_sink::{Event, Table, Value, Views, cells};

use super::RATE_KEYS;
use crate::numbers::{MEGABYTE, bytes, mean, per_second, rounded};
use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source, Streams, Switches};
use crate::time::Unwrapped;

const STREAM: &str = "ddr";

pub const SOURCE: Source =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("ddr_profiling"), add };

layouts! {
    struct Raw {
        /// Since the start.
        micros: U32,
        beats: U32,
        /// 0 for reading.
        event: U32,
        controller: U32,
        /// `u32::MAX` for all bus masters. The count of a single master is a part of that.
        master: U32,
    }
}

impl Record for Raw {}

struct Sample {
    time: Nanos,
    /// Of reading and writing, in MB/s.
    rates: [f64; 2],
}

fn read(origin: SiteReader) -> Vec<Sample> {
    let (records, mut micros) =
        (origin.reader.records(origin.site, STREAM, |raw: &Raw| Some(*raw)), Unwrapped::default());
    let of_all_masters = records.iter().filter(|raw| raw.master.get() == u32::MAX);
    let mut counts: Vec<_> =
        of_all_masters.map(|raw| (origin.after_start(micros.next(raw.micros.get())), raw)).collect();
    origin.skip(STREAM, "part of a total", records.len() - counts.len());
    counts.sort_by_key(|(time, _)| *time);

    let (per_beat, mut before) = (f64::from(origin.site.chip.ddr_bytes_per_beat) / MEGABYTE, origin.after_start(0));
    let sample = |counts: &[(Nanos, &Raw)]| {
        let (time, mut beats) = (counts[0].0, [0.0; 2]);
        counts.iter().for_each(|(_, raw)| beats[usize::from(raw.event.get() != 0)] += f64::from(raw.beats.get()));
        let period = time - std::mem::replace(&mut before, time);
        Sample { time, rates: beats.map(|beats| per_second(beats * per_beat, period)) }
    };
    counts.chunk_by(|a, b| a.0 == b.0).map(sample).collect()
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = origin.captured(STREAM, read(origin), |sample| sample.time)?;
    views.summary(|| {
        let [read, write] = [0, 1].map(|way| rounded(mean(samples.iter().map(|sample| sample.rates[way]))));
        let table = origin.summary(STREAM, "Metric,Read(MB/s),Write(MB/s)");
        table.rows(1, move |_, rows| rows.row(cells![origin.label(), "Average", read, write]))
    });
    views.lane(|| {
        origin.lane("ddr", "DDR", 18).each(samples.clone(), |sample, events| {
            for (way, name) in ["DDR/Read", "DDR/Write"].into_iter().enumerate() {
                let args = [(Value::Word(RATE_KEYS[way]), sample.rates[way].into())];
                events.add(&Event::counter(Value::Word(name), sample.time).args(&args));
            }
        })
    });
    views.table(|| {
        Table::typed("DDR", "deviceId INTEGER, timestampNs INTEGER, read NUMERIC, write NUMERIC").each(
            samples,
            move |&Sample { time, rates: [read, write] }, rows| {
                rows.row(cells![origin.id(), time, bytes(read), bytes(write)])
            },
        )
    });
    Ok(())
}
