//! `aicpu`, `dp` and `aicpu_mi`.

use npuprof_capture::Device;
use npuprof_capture::graph::{AiCpuKernel, Dequeue, QueueEvent};
use npuprof_sink::{Table, Value, cells};

pub fn kernels(device: &Device) -> Table<'_> {
    let columns = "Device_id,Timestamp(us),Node,Compute_time(us),Memcpy_time(us),Task_time(us),Dispatch_time(us),\
        Total_time(us),Stream ID,Task ID";
    Table::new("aicpu", columns.split(',')).each(&device.graph.ai_cpu.kernels, |kernel: &AiCpuKernel, rows| {
        rows.cells(cells![device.id, Value::Stamp(kernel.span.start), kernel.name]);
        let times = [kernel.computing, kernel.copying, kernel.span.duration(), kernel.dispatching, kernel.total];
        rows.cells(&times.map(Value::Micros));
        rows.row(cells![kernel.stream, kernel.task]);
    })
}

pub fn queue_events(device: &Device) -> Table<'_> {
    let table = Table::new("dp", ["Device_id", "Timestamp(us)", "Action", "Source", "Cached Buffer Size"]);
    table.each(&device.graph.ai_cpu.queue_events, |event: &QueueEvent, rows| {
        rows.row(cells![device.id, Value::Stamp(event.time), event.action, event.source, event.queued]);
    })
}

pub fn dequeues(device: &Device) -> Table<'_> {
    let table = Table::new("aicpu_mi", ["Device_id", "Node Name", "Start Time(us)", "End Time(us)", "Queue Size"]);
    table.each(&device.graph.ai_cpu.dequeues, |wait: &Dequeue, rows| {
        rows.row(cells![device.id, wait.node, wait.start_micros, wait.end_micros, wait.queued]);
    })
}
