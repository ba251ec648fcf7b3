//! The memory that the graph engine allocates and releases for operators.

use npuprof_capture::global_thread;
use npuprof_sink::{Table, Value, Views, columns};
use npuprof_system::{Allocation, MemoryEvent, Timed, allocations};

use super::SampledSite;

const DEVICE: &str = "The device whose memory it is";

fn kilobytes(bytes: u64) -> Value<'static> {
    Value::Rounded(bytes as f64 / 1024.0, 3)
}

pub fn add<'a>(of: SampledSite<'a>, events: &'a Timed<MemoryEvent>, views: &mut Views<'a>) {
    views.summary(|| lifetimes(events.all()));
    let events = events.captured();
    views.summary(|| {
        let columns = columns! { |event: &MemoryEvent|
            "Device_id": Integer = event.device => DEVICE,
            "Component": Text = "GE" => "The allocator, which is the graph engine's",
            "Timestamp(us)": Time = Value::Stamp(event.time) => "When it allocated or released a block",
            "Total Allocated(KB)": Real = kilobytes(event.allocated) => "The size of its live blocks afterwards",
            "Total Reserved(KB)": Real = kilobytes(event.reserved) => "What it has taken from the device",
            "Device": Text = Value::Numbered("NPU:", event.device.into()) => DEVICE,
        };
        Table::of("memory_record", events, columns)
    });
    views.table(|| {
        let [allocate, release, engine] = ["allocate", "release", "GE"].map(|name| of.intern(name));
        let columns = columns! { |event: &MemoryEvent|
            "operatorName": Integer = event.operator => "The operator that the block is for",
            "addr": Integer = event.address => "The block's address",
            "type": Integer = if event.size < 0 { release } else { allocate } => "`allocate` or `release`",
            "size": Integer = event.size.unsigned_abs() => "The block's bytes",
            "timestampNs": Integer = event.time => "When it happened",
            "globalTid": Integer = global_thread(of.site.pid, event.thread) => "The process and the thread that did it",
            "totalAllocate": Numeric = event.allocated => "The bytes of all live blocks afterwards",
            "totalReserve": Numeric = event.reserved => "The bytes that the allocator has taken from the device",
            "component": Integer = engine => "The allocator, which is the graph engine's",
            "deviceId": Integer = event.device => DEVICE,
        };
        Table::of("NPU_OP_MEM", events, columns)
    });
}

fn lifetimes<'a>(events: &[MemoryEvent]) -> Table<'a> {
    let columns = columns! { |allocation: &Allocation|
        let Allocation { made, released } = allocation;
        let end = released.unwrap_or(MemoryEvent { allocated: 0, reserved: 0, ..*made });
        "Device_id": Integer = made.device => DEVICE,
        "Name": Text = made.operator => "The operator that the block is for",
        "Size(KB)": Real = kilobytes(made.size.unsigned_abs()) => "The block's size",
        "Allocation Time(us)": Time = Value::Stamp(made.time) => "When it was allocated",
        "Duration(us)": Real = Value::Micros(end.time - made.time) => "How long it lived, or 0 if it was never released",
        "Allocation Total Allocated(KB)": Real = kilobytes(made.allocated) => "The size of all live blocks after the allocation",
        "Allocation Total Reserved(KB)": Real = kilobytes(made.reserved) => "What the allocator had reserved then",
        "Release Total Allocated(KB)": Real = kilobytes(end.allocated) => "The size of all live blocks after the release",
        "Release Total Reserved(KB)": Real = kilobytes(end.reserved) => "What the allocator had reserved then",
        "Device": Text = Value::Numbered("NPU:", made.device.into()) => DEVICE,
    };
    Table::of("operator_memory", allocations(events), columns)
}
