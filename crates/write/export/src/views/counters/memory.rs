//! `l2_cache`, `soc_pmu` and `page_fault`: a row for each kernel.

use npuprof_capture::Device;
use npuprof_capture::counters::Traffic;
use npuprof_sink::{Columns, Table, Value, Views, columns};

/// The columns that say which kernel a row is of, around those of its `figures`.
fn of_kernel<'a>(device: u16, figures: Columns<'a, Traffic>) -> Columns<'a, Traffic> {
    let ids = columns! { |row: &Traffic|
        "Device_id": Integer = device => "The device that ran the kernel",
        "Stream Id": Integer = row.stream => "Its stream",
        "Task Id": Integer = row.task => "Its number within the stream",
    };
    let name = columns! { |row: &Traffic|
        "Op Name": Text = row.operator => "The kernel's name",
    };
    ids.and(figures).and(name)
}

pub(super) fn add<'a>(device: &'a Device, views: &mut Views<'a>) {
    let memory = &device.counters.memory;
    views.summary(|| {
        let rates = columns! { |row: &Traffic|
            "Hit Rate": Real = Value::Rounded(row.values[0], 6) => "The share of its requests that hit the L2 cache",
            "Victim Rate": Real = Value::Rounded(row.values[1], 6) => "The share of them that evicted a line",
        };
        Table::of("l2_cache", &memory.cache, of_kernel(device.id, rates))
    });
    views.summary(|| {
        let rates = columns! { |row: &Traffic|
            "TLB Hit Rate": Real = Value::Rounded(row.values[0], 6) => "The share of its translations that hit the TLB",
            "TLB Miss Rate": Real = Value::Rounded(row.values[1], 6) => "The share of them that missed",
        };
        Table::of("soc_pmu", &memory.tlb, of_kernel(device.id, rates))
    });
    views.summary(|| {
        let faults = columns! { |row: &Traffic|
            "Page Fault Num": Integer = row.values[0] as u64 => "The page faults that it caused",
        };
        Table::of(
            "page_fault",
            &memory.page_faults,
            of_kernel(device.id, faults).renamed(&[("Device_id", "Device Id")]),
        )
    });
}
