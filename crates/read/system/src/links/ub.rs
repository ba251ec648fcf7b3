//! `ub`: the traffic on each port of the Unified Bus.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U16, U64, layouts};

use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};

const STREAM: &str = "ub";

pub const SOURCE: Source<Vec<UbSample>> =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("ubProfiling"), read };

layouts! {
    struct Raw {
        head: [U16; 2],
        port: U16,
        reserved: U16,
        /// Since the start.
        micros: U64,
        received: U64,
        sent: U64,
        rest: [U64; 12],
    }
}

impl Record for Raw {}

/// Rates are in MB/s.
#[derive(Clone, Copy, Debug)]
pub struct UbSample {
    pub time: Nanos,
    pub port: u32,
    pub received: u64,
    pub sent: u64,
}

fn read(input: SiteReader) -> OrAbsent<Vec<UbSample>> {
    let samples = input.reader.records(input.site, STREAM, |raw: &Raw| {
        let (time, port) = (input.after_start(raw.micros.get()), raw.port.get().into());
        Some(UbSample { time, port, received: raw.received.get(), sent: raw.sent.get() })
    });
    input.captured(STREAM, samples, |sample| sample.time)
}
