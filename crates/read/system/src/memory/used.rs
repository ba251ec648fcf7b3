//! `npu_mem`: the memory that the application and the whole device use.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};

use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};
use crate::time::Unwrapped;
use crate::timed::Timed;

const STREAMS: [&str; 2] = ["npu_mem.app", "npu_mem"];

pub const SOURCE: Source<Timed<UsedMemory>> =
    Source { output: "npu_mem", streams: Streams::Named(&STREAMS), switches: Switches::Device("hardware_mem"), read };

layouts! {
    struct Raw {
        /// Since the start, in layout 1.0.
        short_micros: U32,
        /// 0 for the application, 1 for the device.
        holder: U32,
        /// Since the start, in layout 2.0.
        micros: U64,
        ddr: U64,
        hbm: U64,
    }
}

impl Record for Raw {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Application,
    Device,
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct UsedMemory {
    pub time: Nanos,
    pub holder: Holder,
    pub ddr: u64,
    pub hbm: u64,
}

impl UsedMemory {
    pub fn total(&self) -> u64 {
        self.ddr.saturating_add(self.hbm)
    }
}

fn read(input: SiteReader) -> OrAbsent<Timed<UsedMemory>> {
    let SiteReader { reader, site } = input;
    let mut samples = Vec::new();
    for stream in STREAMS.into_iter().filter(|stream| site.folder.has(stream)) {
        let mut records = reader.records(site, stream, |raw: &Raw| Some(*raw));
        input.reject(stream, &mut records, "no known holder or a negative size", |raw| {
            raw.holder.get() > 1 || i64::try_from(raw.ddr.get().saturating_add(raw.hbm.get())).is_err()
        });
        let (is_long, mut short) = (input.has_layout_2(stream), Unwrapped::default());
        samples.extend(records.iter().map(|raw| {
            let micros = if is_long { raw.micros.get() } else { short.next(raw.short_micros.get()) };
            let holder = if raw.holder.get() == 0 { Holder::Application } else { Holder::Device };
            UsedMemory { time: input.after_start(micros), holder, ddr: raw.ddr.get(), hbm: raw.hbm.get() }
        }));
    }
    input.timed(STREAMS[1], samples, |sample| sample.time)
}
