//! `npu_mem`: the memory that the application and the whole device use.

use npuprof_capture::{Nanos, Reader, Site};
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};
use npuprof_sink::{Event, Table, Value, Views, args, cells};

use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source, Streams, Switches};
use crate::time::Unwrapped;

const STREAMS: [&str; 2] = ["npu_mem.app", "npu_mem"];

pub const SOURCE: Source =
    Source { output: "npu_mem", streams: Streams::Named(&STREAMS), switches: Switches::Device("memProfiling"), add };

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

/// The samples of a device: the application's, then the whole device's.
pub fn used_memory(reader: &Reader, site: &Site) -> Vec<UsedMemory> {
    let origin = SiteReader { reader, site };
    let mut samples = Vec::new();
    for stream in STREAMS.into_iter().filter(|stream| site.folder.has(stream)) {
        let mut records = reader.records(site, stream, |raw: &Raw| Some(*raw));
        origin.reject(stream, &mut records, "have no known holder or a negative size", |raw| {
            raw.holder.get() > 1 || i64::try_from(raw.ddr.get().saturating_add(raw.hbm.get())).is_err()
        });
        let (is_long, mut short) = (origin.has_layout_2(stream), Unwrapped::default());
        samples.extend(records.iter().map(|raw| {
            let micros = if is_long { raw.micros.get() } else { short.next(raw.short_micros.get()) };
            let holder = if raw.holder.get() == 0 { Holder::Application } else { Holder::Device };
            UsedMemory { time: origin.coarsely_after_start(micros), holder, ddr: raw.ddr.get(), hbm: raw.hbm.get() }
        }));
    }
    samples
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = origin.captured(STREAMS[1], used_memory(origin.reader, origin.site), |sample| sample.time)?;
    views.summary(|| {
        let table = origin.summary("npu_mem", "event,ddr(KB),hbm(KB),memory(KB),timestamp(us)");
        table.each(samples.clone(), move |used, rows| {
            let [ddr, hbm, total] = [used.ddr, used.hbm, used.total()].map(|bytes| bytes / 1024);
            let holder = Value::Word(["APP", "Device"][used.holder as usize]);
            rows.row(cells![origin.label(), holder, ddr, hbm, total, Value::Stamp(used.time)]);
        })
    });
    views.lane(|| {
        const COUNTERS: [[&str; 3]; 2] =
            [["APP/DDR", "APP/HBM", "APP/Memory"], ["Device/DDR", "Device/HBM", "Device/Memory"]];
        origin.lane("npu_mem", "NPU MEM", 17).each(samples.clone(), |used, events| {
            for (name, bytes) in COUNTERS[used.holder as usize].into_iter().zip([used.ddr, used.hbm, used.total()]) {
                events.add(&Event::counter(Value::Word(name), used.time).args(args!["KB" => bytes as f64 / 1024.0]));
            }
        })
    });
    views.table(|| {
        let holders = ["app", "device"].map(|name| origin.intern(name));
        let columns = "type INTEGER, ddr NUMERIC, hbm NUMERIC, timestampNs INTEGER, deviceId INTEGER";
        Table::typed("NPU_MEM", columns).each(samples, move |used, rows| {
            rows.row(cells![holders[used.holder as usize], used.ddr, used.hbm, used.time, origin.id()]);
        })
    });
    Ok(())
}
