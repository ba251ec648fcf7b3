//! `aicpu`, `dp` and `aicpu_mi`.

use npuprof_capture::Device;
use npuprof_capture::graph::{AiCpuKernel, Dequeue, QueueEvent};
use npuprof_sink::{Table, Value, columns};

pub fn kernels(device: &Device) -> Table<'_> {
    let columns = columns! { |kernel: &AiCpuKernel|
        "Device_id": Integer = device.id => "The device",
        "Timestamp(us)": Time = Value::Stamp(kernel.span.start) => "When the AI CPU began the kernel",
        "Node": Text = kernel.name => "The kernel's name",
        "Compute_time(us)": Real = Value::Micros(kernel.computing) => "The time that it computed",
        "Memcpy_time(us)": Real = Value::Micros(kernel.copying) => "The time that it copied data",
        "Task_time(us)": Real = Value::Micros(kernel.span.duration()) => "How long it ran",
        "Dispatch_time(us)": Real = Value::Micros(kernel.dispatching) => "The time that it took to dispatch it",
        "Total_time(us)": Real = Value::Micros(kernel.total) => "The time from its submission to its end",
        "Stream ID": Integer = kernel.stream => "Its stream",
        "Task ID": Integer = kernel.task => "Its number within the stream",
    };
    Table::of("aicpu", &device.graph.ai_cpu.kernels, columns)
}

pub fn queue_events(device: &Device) -> Table<'_> {
    let columns = columns! { |event: &QueueEvent|
        "Device_id": Integer = device.id => "The device",
        "Timestamp(us)": Time = Value::Stamp(event.time) => "When a queue of training data changed",
        "Action": Text = event.action => "What happened to it",
        "Source": Text = event.source => "Where the data came from",
        "Cached Buffer Size": Numeric = event.queued => "How many buffers it held",
    };
    Table::of("dp", &device.graph.ai_cpu.queue_events, columns)
}

pub fn dequeues(device: &Device) -> Table<'_> {
    let columns = columns! { |wait: &Dequeue|
        "Device_id": Integer = device.id => "The device",
        "Node Name": Text = wait.node => "The node that took training data from a queue",
        "Start Time(us)": Numeric = wait.start_micros => "When it began to wait",
        "End Time(us)": Numeric = wait.end_micros => "When it had the data",
        "Queue Size": Numeric = wait.queued => "How many buffers the queue held",
    };
    Table::of("aicpu_mi", &device.graph.ai_cpu.dequeues, columns)
}
