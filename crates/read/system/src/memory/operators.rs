//! `task_memory_info`: the memory that the graph engine allocates and releases for operators.

use npuprof_capture::{Nanos, Sym};
use npuprof_format::host::Additional;
use npuprof_format::{I64, U32, U64, layouts};
use rustc_hash::FxHashMap;

use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};
use crate::timed::Timed;

const STREAM: &str = "task_memory_info";

pub const SOURCE: Source<Timed<MemoryEvent>> = Source {
    output: "operator_memory",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::HostEvents("taskMemory"),
    read,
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

fn read(input: SiteReader) -> OrAbsent<Timed<MemoryEvent>> {
    let SiteReader { reader, site } = input;
    let mut events = reader.records(site, STREAM, |record: &Additional| {
        let raw: &Raw = record.body();
        let hash = raw.operator.get();
        Some(MemoryEvent {
            time: site.clock.time(record.header.ticks),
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
    input.timed(STREAM, events, |event| event.time)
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
