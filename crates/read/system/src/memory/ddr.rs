//! `ddr`: how fast the device's DDR memory is read and written, over all its controllers.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, layouts};

use crate::numbers::{MEGABYTE, per_second};
use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};
use crate::time::Unwrapped;

const STREAM: &str = "ddr";

pub const SOURCE: Source<Vec<DdrSample>> =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("ddr_profiling"), read };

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

#[derive(Clone, Copy, Debug)]
pub struct DdrSample {
    pub time: Nanos,
    /// The rates of reading and writing, in MB/s.
    pub rates: [f64; 2],
}

fn read(input: SiteReader) -> OrAbsent<Vec<DdrSample>> {
    let (records, mut micros) =
        (input.reader.records(input.site, STREAM, |raw: &Raw| Some(*raw)), Unwrapped::default());
    let of_all_masters = records.iter().filter(|raw| raw.master.get() == u32::MAX);
    let mut counts: Vec<_> =
        of_all_masters.map(|raw| (input.after_start(micros.next(raw.micros.get())), raw)).collect();
    input.skip(STREAM, "part of a total", records.len() - counts.len());
    counts.sort_by_key(|(time, _)| *time);

    let (per_beat, mut before) = (f64::from(input.site.chip.ddr_bytes_per_beat) / MEGABYTE, input.after_start(0));
    let sample = |counts: &[(Nanos, &Raw)]| {
        let (time, mut beats) = (counts[0].0, [0.0; 2]);
        counts.iter().for_each(|(_, raw)| beats[usize::from(raw.event.get() != 0)] += f64::from(raw.beats.get()));
        let period = time - std::mem::replace(&mut before, time);
        DdrSample { time, rates: beats.map(|beats| per_second(beats * per_beat, period)) }
    };
    input.captured(STREAM, counts.chunk_by(|a, b| a.0 == b.0).map(sample).collect(), |sample| sample.time)
}
