//! `task_memory_info`: the memory that the graph engine allocates and releases for operators.

use npuprof_capture::global_thread;
use npuprof_capture::{Nanos, Reader, Sym};
use npuprof_format::host::Additional;
use npuprof_format::{I64, U32, U64, layouts};
use npuprof_sink::{Table, Value, Views, cells};
use rustc_hash::FxHashMap;

use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source, Streams, Switches};

const STREAM: &str = "task_memory_info";

pub const SOURCE: Source = Source {
    output: "operator_memory",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Host("taskMemory"),
    add,
};

layouts! {
    struct Raw {
        address: U64,
        size: I64,
        /// The hash of the operator's name.
        operator: U64,
        allocated: U64,
        reserved: U64,
        device: U32,
        device_type: U32,
    }
}

/// An allocation or a release. Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct MemoryEvent {
    pub time: Nanos,
    pub thread: u32,
    pub device: u32,
    pub operator: Sym,
    pub address: u64,
    /// Negative for a release.
    pub size: i64,
    /// The totals of the engine's pool afterwards.
    pub allocated: u64,
    pub reserved: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub made: MemoryEvent,
    pub released: Option<MemoryEvent>,
}

/// The events on all devices, in order of time.
pub fn memory_events(reader: &Reader) -> Vec<MemoryEvent> {
    let Some(site) = &reader.session.host else { return Vec::new() };
    let mut events = reader.records(site, STREAM, |record: &Additional| {
        let raw: &Raw = record.body();
        let hash = raw.operator.get();
        Some(MemoryEvent {
            time: site.clock.time(record.header.ticks.get()),
            thread: record.header.thread.get(),
            device: raw.device.get(),
            operator: reader.known_name(hash).unwrap_or_else(|| reader.number(hash)),
            address: raw.address.get(),
            size: raw.size.get(),
            allocated: raw.allocated.get(),
            reserved: raw.reserved.get(),
        })
    });
    events.sort_by_key(|event| event.time);
    events
}

/// Each allocation with the release of the same operator and address, in order of allocation.
pub fn allocations(events: &[MemoryEvent]) -> Vec<Allocation> {
    let (mut all, mut open) = (Vec::new(), FxHashMap::default());
    for &event in events {
        let key = (event.device, event.operator, event.address);
        if event.size > 0 {
            open.insert(key, all.len());
            all.push(Allocation { made: event, released: None });
        } else if let Some(index) = (event.size < 0).then(|| open.remove(&key)).flatten() {
            all[index].released = Some(event);
        }
    }
    all
}

fn kilobytes(bytes: u64) -> Value<'static> {
    Value::Rounded(bytes as f64 / 1024.0, 3)
}

fn device(event: &MemoryEvent) -> Value<'static> {
    Value::Numbered("NPU:", event.device.into())
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let events = memory_events(origin.reader);
    views.summary(|| allocation_summary(origin, &events));
    let events = origin.captured(STREAM, events, |event| event.time)?;
    views.summary(|| {
        let table =
            origin.summary("memory_record", "Component,Timestamp(us),Total Allocated(KB),Total Reserved(KB),Device");
        table.each(events.clone(), move |event, rows| {
            rows.cells(cells![event.device, "GE", Value::Stamp(event.time)]);
            rows.row(&[kilobytes(event.allocated), kilobytes(event.reserved), device(event)]);
        })
    });
    views.table(|| {
        let [allocate, release, engine] = ["allocate", "release", "GE"].map(|name| origin.intern(name));
        let columns = "operatorName INTEGER, addr INTEGER, type INTEGER, size INTEGER, timestampNs INTEGER, \
            globalTid INTEGER, totalAllocate NUMERIC, totalReserve NUMERIC, component INTEGER, deviceId INTEGER";
        Table::typed("NPU_OP_MEM", columns).each(events, move |event, rows| {
            let kind = if event.size < 0 { release } else { allocate };
            rows.cells(cells![event.operator, event.address, kind, event.size.unsigned_abs(), event.time]);
            rows.row(cells![
                global_thread(origin.site.pid, event.thread),
                event.allocated,
                event.reserved,
                engine,
                event.device
            ]);
        })
    });
    Ok(())
}

/// Memory that was never released has 0 in the columns of the release.
fn allocation_summary<'a>(origin: SiteReader<'a>, events: &[MemoryEvent]) -> Table<'a> {
    let columns = "Name,Size(KB),Allocation Time(us),Duration(us),Allocation Total Allocated(KB),\
        Allocation Total Reserved(KB),Release Total Allocated(KB),Release Total Reserved(KB),Device";
    origin.summary("operator_memory", columns).each(allocations(events), move |Allocation { made, released }, rows| {
        let end = released.unwrap_or(MemoryEvent { allocated: 0, reserved: 0, ..*made });
        rows.cells(cells![made.device, made.operator, kilobytes(made.size.unsigned_abs())]);
        rows.cells(&[Value::Stamp(made.time), Value::Micros(end.time - made.time)]);
        rows.cells(&[made.allocated, made.reserved, end.allocated, end.reserved].map(kilobytes));
        rows.row(&[device(made)]);
    })
}
