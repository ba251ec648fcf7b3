//! The levels of bandwidth and of outstanding requests of each accelerator.

use npuprof_capture::Nanos;
use npuprof_format::{U16, U32, U64, layouts};

use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source};

pub const TYPE: u8 = 26;
pub const SOURCE: Source<Vec<AcceleratorLevels>> = super::source("ACC_PMU", read);

layouts! {
    struct Body {
        reserved: U16,
        accelerator: U16,
        unused: [U32; 3],
        write_bandwidth: U64,
        read_bandwidth: U64,
        write_outstanding: U64,
        read_outstanding: U64,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct AcceleratorLevels {
    pub time: Nanos,
    pub accelerator: u16,
    /// The bandwidth of reads and of writes, then the outstanding reads and writes.
    pub levels: [u64; 4],
}

fn read(input: SiteReader) -> OrAbsent<Vec<AcceleratorLevels>> {
    let samples = super::records(input, TYPE, |time, raw| {
        let body: &Body = raw.body();
        let levels = [body.read_bandwidth, body.write_bandwidth, body.read_outstanding, body.write_outstanding];
        AcceleratorLevels { time, accelerator: body.accelerator.get(), levels: levels.map(U64::get) }
    });
    input.captured(super::STREAM, samples?, |sample| sample.time)
}
