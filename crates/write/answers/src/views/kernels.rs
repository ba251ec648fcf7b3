//! The views `kernels` and `counters`.

use npuprof_attribution::Attribution;
use npuprof_model::{Op, Pipe, Strings, Sym, Tensors, Trace};
use npuprof_sink::{Table, columns};
use npuprof_utilisation::Utilisation;

use super::{OnDevice, integer, on_devices, step_at};

/// The shapes, data types and formats of some tensors.
fn texts(tensors: &Tensors, strings: &Strings) -> [Option<String>; 3] {
    [tensors.shapes_text(), tensors.data_types_text(strings), tensors.formats_text(strings)]
}

pub(super) fn kernels<'a>(name: &'static str, trace: &'a Trace) -> Table<'a> {
    let (strings, host, attribution) = (&trace.strings, &trace.host, Attribution::of(trace));
    let of_devices: Vec<_> =
        trace.devices.iter().map(|one| (Utilisation::of(trace, one), one.counters.pipes(strings))).collect();
    let of_ops: Vec<_> =
        trace.ops.iter().map(|op| [&op.inputs, &op.outputs].map(|tensors| texts(tensors, strings))).collect();
    let of_operators: Vec<_> = host.kinds().iter().map(|kind| texts(&kind.inputs, strings)).collect();
    let columns = columns! { |row: &OnDevice|
        let OnDevice { device, device_place, place, id } = *row;
        let (kernel, (utilisation, pipes)) = (&device.kernels[place], &of_devices[device_place]);
        let (op, cause, work, pipes) = (trace.op(kernel), kernel.launched.cause, utilisation.work(place), pipes.of(place));
        let [own_inputs, outputs] = &of_ops[kernel.op.index()];
        let inputs = utilisation.shaped_operator(kernel).map_or(own_inputs, |span| &of_operators[host.span(span).kind.index()]);
        let op_type = op.op_type.map(|op_type| &strings[op_type]).or_else(|| Op::type_in(&strings[op.name]));
        let line = cause.and_then(|cause| attribution.line_id(cause)).map(|line| attribution.frame(line));
        let ratio = |pipe: Pipe| pipes.ratios[pipe as usize];
        "rank": Integer = trace.id.rank => "The rank of its process",
        "device": Integer = device.id => "The device that ran it",
        "stream": Integer = kernel.stream => "Its stream",
        "step": Integer = step_at(&device.steps, kernel.span.start) => "The step in which it started",
        "name": Text = op.name => "Its name",
        "type": Text = op_type => "Its type, which at level 0 is taken from its name",
        "core": Text = op.core => "The kind of core",
        "start_ns": Integer = kernel.span.start => "When it started",
        "end_ns": Integer = kernel.span.end => "When it ended",
        "duration_ns": Integer = kernel.span.duration() => "How long it ran",
        "task": Integer = kernel.task => "Its number within the stream",
        "model": Integer = kernel.launched.graph => "The graph that it is part of",
        "call_id": Integer = kernel.launched.call => "The row of api_calls that launched it, or captured it into its graph",
        "blocks": Integer = op.blocks => "The number of its blocks",
        "input_shapes": Text = inputs[0].as_ref() => "The shapes of its inputs, or else of its operator's",
        "input_types": Text = inputs[1].as_ref() => "Their data types",
        "input_formats": Text = inputs[2].as_ref() => "Their layouts in memory",
        "output_shapes": Text = outputs[0].as_ref() => "The shapes of its outputs",
        "output_types": Text = outputs[1].as_ref() => "Their data types",
        "output_formats": Text = outputs[2].as_ref() => "Their layouts in memory",
        "bound": Text = pipes.bound.map(Pipe::name) => "The pipe that was busy longest",
        "vec_ratio": Real = ratio(Pipe::Vector) => "The share of the cycles in which the vector unit was busy",
        "mac_ratio": Real = ratio(Pipe::Mac) => "The same for the cube",
        "scalar_ratio": Real = ratio(Pipe::Scalar) => "The same for the scalar unit",
        "mte1_ratio": Real = ratio(Pipe::Mte1) => "The same for moving data from L1 to the cube",
        "mte2_ratio": Real = ratio(Pipe::Mte2) => "The same for moving data into the core",
        "mte3_ratio": Real = ratio(Pipe::Mte3) => "The same for moving data out of the core",
        "fixpipe_ratio": Real = ratio(Pipe::Fixpipe) => "The same for moving the cube's results",
        "capture": Integer = trace.id.capture => "Its row of captures",
        "kernel_id": Integer = integer(id) => "Its number within the capture",
        "operator_id": Integer = cause.and_then(|cause| integer(attribution.operator(cause)?.index()))
            => "The innermost row of operators that launched it",
        "module_id": Integer = cause.and_then(|cause| integer(attribution.module(cause)?.index())) => "Its row of modules",
        "layer": Integer = kernel.layer => "The model's layer, counted from 0 on this rank",
        "flops": Integer = work.flops.and_then(integer) => "Its floating-point operations, where a formula is known",
        "bytes": Integer = work.bytes.and_then(integer) => "The bytes that it must read and write, where they are known",
        "file": Text = line.map(|line| line.file) => "The Python file of the user's that launched it",
        "line": Integer = line.map(|line| line.line) => "The line in that file",
        "replay_call_id": Integer = cause.filter(|_| kernel.launched.graph.is_some()).and_then(|cause| host.span(cause).number)
            => "For a kernel of a graph, the row of api_calls that replayed it",
    };
    let (count, row_at) = on_devices(trace, |device| device.kernels.len());
    Table::of_each(name, count, row_at, columns)
}

struct Reading {
    kernel: usize,
    name: Sym,
    value: f64,
    /// Its number and its core.
    block: Option<(u32, Sym)>,
}

pub(super) fn counters<'a>(name: &'static str, trace: &'a Trace) -> Table<'a> {
    let columns = columns! { |reading: &Reading|
        "capture": Integer = trace.id.capture => "Its row of captures",
        "rank": Integer = trace.id.rank => "The rank of its process",
        "kernel_id": Integer = integer(reading.kernel) => "Its row of kernels",
        "name": Text = reading.name => "The counter's column in op_summary",
        "value": Real = reading.value => "Its value, in the unit that the name gives",
        "block": Integer = reading.block.map(|(block, _)| block) => "For msprof op, the block; null for the whole kernel",
        "core": Text = reading.block.map(|(_, core)| core) => "The core within that block",
    };
    let (count, kernel_at) = on_devices(trace, |device| device.kernels.len());
    let rows_of_blocks =
        |device: &npuprof_model::Device| device.counters.blocks.iter().map(|block| block.values.len()).sum::<usize>();
    let most = trace.devices.iter().map(|device| device.counters.all.len() + rows_of_blocks(device)).max().unwrap_or(0);
    let rows_at = move |kernel: usize, add: &mut dyn FnMut(Reading)| {
        let OnDevice { device, place, .. } = kernel_at(kernel);
        let whole = device.counters.all.iter().map(|counter| (counter.name, counter.values[place], None));
        let blocks = device.counters.blocks.iter().filter(|block| block.kernel as usize == place);
        let of_blocks =
            blocks.flat_map(|one| one.values.iter().map(|&(name, value)| (name, value, Some((one.block, one.core)))));
        let known = whole.chain(of_blocks).filter(|(_, value, _)| value.is_finite());
        known.for_each(|(name, value, block)| add(Reading { kernel, name, value, block }));
    };
    Table::of_groups(name, count, most.max(1), rows_at, columns)
}
