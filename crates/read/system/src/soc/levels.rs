//! The levels of bandwidth of the L2 buffer and of the path to memory.

use npuprof_capture::Nanos;
use npuprof_format::{U16, U32, layouts};

use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source};

pub const TYPE: u8 = 28;
pub const SOURCE: Source<Vec<BandwidthLevels>> = super::source("SOC_BANDWIDTH_LEVEL", read);

layouts! {
    struct Body {
        unused: [U32; 4],
        /// From the lowest bit: the L2 buffer's level (3 bits) and the other (8).
        levels: U16,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct BandwidthLevels {
    pub time: Nanos,
    pub l2_buffer: u16,
    pub memory: u16,
}

fn read(input: SiteReader) -> OrAbsent<Vec<BandwidthLevels>> {
    let samples = super::records(input, TYPE, |time, raw| {
        let levels = raw.body::<Body>().levels.get();
        BandwidthLevels { time, l2_buffer: levels & 7, memory: levels >> 3 & 0xFF }
    });
    input.captured(super::STREAM, samples?, |sample| sample.time)
}
