//! `l2_cache`, `soc_pmu` and `page_fault`: a row for each kernel.

use npuprof_capture::Device;
use npuprof_sink::{Table, Value, Views, cells};

pub(super) fn add<'a>(device: &'a Device, views: &mut Views<'a>) {
    let memory = &device.counters.memory;
    for (name, [first, second], traffic) in [
        ("l2_cache", ["Hit Rate", "Victim Rate"], &memory.cache),
        ("soc_pmu", ["TLB Hit Rate", "TLB Miss Rate"], &memory.tlb),
    ] {
        views.summary(|| {
            Table::new(name, ["Device_id", "Stream Id", "Task Id", first, second, "Op Name"]).each(
                traffic,
                |row, rows| {
                    let [first, second] = row.values.map(|rate| Value::Rounded(rate, 6));
                    rows.row(cells![device.id, row.stream, row.task, first, second, row.operator]);
                },
            )
        });
    }
    views.summary(|| {
        let table = Table::new("page_fault", ["Device Id", "Stream Id", "Task Id", "Page Fault Num", "Op Name"]);
        table.each(&memory.page_faults, |row, rows| {
            rows.row(cells![device.id, row.stream, row.task, row.values[0] as u64, row.operator]);
        })
    });
}
