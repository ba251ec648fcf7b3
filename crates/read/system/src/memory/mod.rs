//! The device's memory: how much is in use, and how fast it is read and written.

pub mod ddr;
pub mod hbm;
pub mod llc;
pub mod modules;
pub mod operators;
pub mod used;

use npuprof_base::LATEST;
use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};

use crate::site_reader::SiteReader;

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
        Self { time: nanos.get().min(LATEST as u64) as Nanos, unit: unit.get(), event: event.get(), count }
    }

    /// The counts of a stream in order of time and unit. `from_layout_2` decodes that layout's record.
    fn read<R: Record>(input: SiteReader, stream: &str, from_layout_2: fn(&R) -> Self) -> Vec<Self> {
        let SiteReader { reader, site } = input;
        let mut counts = if input.has_layout_2(stream) {
            reader.records(site, stream, |raw| Some(from_layout_2(raw)))
        } else {
            reader.records(site, stream, |raw: &RawCount| {
                let time = input.after_start(raw.micros.get());
                Some(Self { time, unit: raw.unit.get(), event: raw.event.get(), count: raw.count.get() })
            })
        };
        input.reject(stream, &mut counts, "a negative count", |count| i64::try_from(count.count).is_err());
        let (all, key) = (counts.len(), |count: &Self| (count.time, count.unit, count.event));
        counts.sort_by_key(key);
        counts.dedup_by_key(|count| key(count));
        input.skip(stream, "repeated", all - counts.len());
        counts
    }
}
