//! The views `collectives`, `steps` and `allocations`.

use npuprof_attribution::Attribution;
use npuprof_model::{Activity, Trace};
use npuprof_sink::{Table, columns};

use super::{OnDevice, integer, on_devices, step_at};

pub(super) fn collectives<'a>(name: &'static str, trace: &'a Trace) -> Table<'a> {
    let (activities, attribution): (Vec<_>, _) =
        (trace.devices.iter().map(Activity::of).collect(), Attribution::of(trace));
    let columns = columns! { |row: &OnDevice|
        let OnDevice { device, device_place, place, .. } = *row;
        let one = &device.collectives[place];
        let cause = one.launched.cause;
        let line = cause.and_then(|cause| attribution.line_id(cause)).map(|line| attribution.frame(line));
        "rank": Integer = trace.id.rank => "The rank of its process",
        "device": Integer = device.id => "The device that ran it",
        "stream": Integer = one.stream => "The stream that its caller waits on",
        "step": Integer = step_at(&device.steps, one.span.start) => "The step in which it started",
        "name": Text = one.name => "Its name, which is the same on every rank of its group",
        "type": Text = one.type_name(&trace.strings) => "Its type",
        "start_ns": Integer = one.span.start => "When it started",
        "end_ns": Integer = one.span.end => "When it ended",
        "duration_ns": Integer = one.span.duration() => "How long it lasted",
        "exposed_ns": Integer = activities[device_place].exposed.time_within(one.span) => "The part that no computing hid",
        "group_name": Text = one.group_name => "The name of its group of ranks",
        "group_size": Integer = one.group_size => "The number of ranks in that group",
        "elements": Integer = one.elements.and_then(integer) => "The number of elements",
        "data_type": Text = one.data_type => "Their data type",
        "algorithm": Text = one.algorithm => "The algorithm that HCCL chose",
        "model": Integer = one.launched.graph => "The graph that it is part of",
        "call_id": Integer = one.launched.call => "The row of api_calls that launched it",
        "capture": Integer = trace.id.capture => "Its row of captures",
        "operator_id": Integer = cause.and_then(|cause| integer(attribution.operator(cause)?.index()))
            => "The innermost row of operators that launched it",
        "module_id": Integer = cause.and_then(|cause| integer(attribution.module(cause)?.index())) => "Its row of modules",
        "layer": Integer = device.layer_at(one.span.start) => "The layer of the kernel before it",
        "file": Text = line.map(|line| line.file) => "The Python file of the user's that launched it",
        "line": Integer = line.map(|line| line.line) => "The line in that file",
    };
    let (count, row_at) = on_devices(trace, |device| device.collectives.len());
    Table::of_each(name, count, row_at, columns)
}

pub(super) fn steps<'a>(name: &'static str, trace: &'a Trace) -> Table<'a> {
    let activities: Vec<_> = trace.devices.iter().map(Activity::of).collect();
    let columns = columns! { |row: &OnDevice|
        let OnDevice { device, device_place, place, .. } = *row;
        let step = &device.steps[place];
        let time = activities[device_place].of_step(step);
        "rank": Integer = trace.id.rank => "The rank of its process",
        "device": Integer = device.id => "The device",
        "step": Integer = integer(step.id) => "Its number",
        "start_ns": Integer = step.window.start => "When its window opens",
        "end_ns": Integer = step.window.end => "When its window closes",
        "duration_ns": Integer = time.duration_ns => "The sum of the computing, exposed and idle times",
        "computing_ns": Integer = time.computing_ns => "How long kernels ran",
        "communication_ns": Integer = time.communication_ns => "How long collectives were under way",
        "exposed_ns": Integer = time.exposed_ns => "The communication that no computing hid",
        "idle_ns": Integer = time.idle_ns => "How long the device did neither",
        "host_start_ns": Integer = step.host.map(|span| span.start) => "When the host began it",
        "host_end_ns": Integer = step.host.map(|span| span.end) => "When the host ended it",
        "capture": Integer = trace.id.capture => "Its row of captures",
        "inferred": Integer = u8::from(step.inferred) => "1 if npuprof found it, and 0 if the program marked it",
        "phase": Text = step.phase.name() => "prefill, decode, mixed, or step where all are alike",
        "tokens": Integer = step.tokens.and_then(integer) => "The tokens that it processed",
        "layers": Integer = step.layers => "How many layers the model has on this rank",
    };
    let (count, row_at) = on_devices(trace, |device| device.steps.len());
    Table::of_each(name, count, row_at, columns)
}

pub(super) fn allocations<'a>(name: &'static str, trace: &'a Trace) -> Table<'a> {
    let attribution = Attribution::of(trace);
    let columns = columns! { |row: &OnDevice|
        let OnDevice { device, place, .. } = *row;
        let block = &device.allocations[place];
        let line = block.cause.and_then(|cause| attribution.line_id(cause)).map(|line| attribution.frame(line));
        "capture": Integer = trace.id.capture => "Its row of captures",
        "rank": Integer = trace.id.rank => "The rank of its process",
        "device": Integer = device.id => "The device",
        "bytes": Integer = integer(block.bytes) => "Its size",
        "operator_id": Integer = block.cause.and_then(|cause| integer(attribution.operator(cause)?.index()))
            => "The row of operators that needed it",
        "operator": Text = block.operator => "The name of that operator",
        "start_ns": Integer = block.start => "When it was allocated; null if that was before profiling",
        "end_ns": Integer = block.end => "When it was released; null if it outlived the profile",
        "pool": Text = block.pool.name() => "Its allocator: framework, workspace or graph_engine",
        "module_id": Integer = block.cause.and_then(|cause| integer(attribution.module(cause)?.index())) => "Its row of modules",
        "file": Text = line.map(|line| line.file) => "The Python file of the user's that allocated it",
        "line": Integer = line.map(|line| line.line) => "The line in that file",
    };
    let (count, row_at) = on_devices(trace, |device| device.allocations.len());
    Table::of_each(name, count, row_at, columns)
}
