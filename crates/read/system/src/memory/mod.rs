//! The device's memory: how much is in use, and how fast it is read and written.

pub mod ddr;
pub mod hbm;
pub mod llc;
pub mod modules;
pub mod operators;
pub mod used;

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};
use npuprof_sink::Value;

use crate::numbers::mean;
use crate::site_reader::SiteReader;
use crate::time::coarse;

/// The argument of a counter, for reading and for writing.
const RATE_KEYS: [&str; 2] = ["Read(MB/s)", "Write(MB/s)"];

layouts! {
    /// A record of `hbm` or `llc` in layout 1.0.
    struct RawCount {
        /// Since the start.
        micros: U64,
        count: U64,
        event: U32,
        unit: U32,
    }
}

impl Record for RawCount {}

/// How often an event happened in a stack of memory or a slice of the cache, since the sample before.
#[derive(Clone, Copy)]
struct Count {
    time: Nanos,
    unit: u32,
    event: u32,
    count: u64,
}

impl Count {
    /// From layout 2.0, which has the time since the epoch.
    fn dated(nanos: U64, unit: U32, event: U32, count: u64) -> Self {
        Self { time: coarse(nanos.get() as f64), unit: unit.get(), event: event.get(), count }
    }

    /// The counts of a stream in order of time and unit. `from_layout_2` decodes that layout's record.
    fn read<R: Record>(origin: SiteReader, stream: &str, from_layout_2: fn(&R) -> Self) -> Vec<Self> {
        let SiteReader { reader, site } = origin;
        let mut counts = if origin.has_layout_2(stream) {
            reader.records(site, stream, |raw| Some(from_layout_2(raw)))
        } else {
            reader.records(site, stream, |raw: &RawCount| {
                let time = origin.coarsely_after_start(raw.micros.get());
                Some(Self { time, unit: raw.unit.get(), event: raw.event.get(), count: raw.count.get() })
            })
        };
        origin.reject(stream, &mut counts, "have a negative count", |count| i64::try_from(count.count).is_err());
        let (all, key) = (counts.len(), |count: &Self| (count.time, count.unit, count.event));
        counts.sort_by_key(key);
        counts.dedup_by_key(|count| key(count));
        origin.skip(stream, "repeated", all - counts.len());
        counts
    }
}

/// The rows of the units, behind one that has their average.
fn with_average(units: impl Iterator<Item = (Value<'static>, [f64; 2])>) -> Vec<(Value<'static>, [f64; 2])> {
    let mut rows: Vec<_> = units.collect();
    if !rows.is_empty() {
        rows.insert(0, (Value::Word("Average"), [0, 1].map(|column| mean(rows.iter().map(|row| row.1[column])))));
    }
    rows
}
