//! `hbm`: how fast each stack of on-chip memory is read and written.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};

use super::Count;
use crate::numbers::{MEGABYTE, Periods, per_second};
use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};
use crate::timed::Timed;

const STREAM: &str = "hbm";
const BYTES_PER_BEAT: f64 = 32.0;

pub const SOURCE: Source<Timed<HbmSample>> =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("hbmProfiling"), read };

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

#[derive(Clone, Copy, Debug)]
pub struct HbmSample {
    pub time: Nanos,
    pub stack: u32,
    pub is_write: bool,
    /// In MB/s; 0 in the first sample, whose period is unknown.
    pub rate: f64,
}

fn read(input: SiteReader) -> OrAbsent<Timed<HbmSample>> {
    let counts =
        Count::read(input, STREAM, |raw: &Layout2| Count::dated(raw.nanos, raw.stack, raw.event, raw.beats.get()));
    let mut periods = Periods::new();
    let sample = |Count { time, unit: stack, event, count }| {
        let rate = per_second(count as f64 * BYTES_PER_BEAT / MEGABYTE, periods.until((stack, event), time));
        HbmSample { time, stack, is_write: event != 0, rate }
    };
    input.timed(STREAM, counts.into_iter().map(sample).collect(), |sample| sample.time)
}
