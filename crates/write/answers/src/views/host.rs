//! The views `api_calls`, `markers`, `operators` and `modules`.

use npuprof_attribution::{Attribution, Module, OperatorTimes, class_of};
use npuprof_model::{Category, Marker, MarkerRun, SpanId, Trace};
use npuprof_sink::{Table, columns};

use super::{integer, step_at};

pub(super) fn api_calls<'a>(name: &'static str, trace: &'a Trace) -> Table<'a> {
    let (host, steps) = (&trace.host, trace.host_steps());
    let columns = columns! { |&id: &SpanId|
        let (call, kind) = (host.span(id), host.kind(id));
        "rank": Integer = trace.id.rank => "The rank of its process",
        "thread": Integer = kind.thread => "The thread that made it",
        "step": Integer = step_at(&steps, call.start) => "The step that the host was in",
        "name": Text = kind.name => "The function",
        "level": Text = kind.level => "The layer of the runtime: acl, model, node, communication or runtime",
        "start_ns": Integer = call.start => "When it began",
        "end_ns": Integer = call.end => "When it returned",
        "duration_ns": Integer = call.end - call.start => "How long it lasted",
        "call_id": Integer = call.number => "Its number within the capture",
        "capture": Integer = trace.id.capture => "Its row of captures",
    };
    let call_at = move |index| Some(SpanId::new(index)).filter(|&id| host.kind(id).category == Category::Call);
    Table::of_some(name, host.spans().len(), call_at, columns)
}

/// A marker has one row for each of its runs on a stream, or one if it has none.
pub(super) fn markers<'a>(name: &'static str, trace: &'a Trace) -> Table<'a> {
    let steps = trace.host_steps();
    let columns = columns! { |&(marker, run): &(&Marker, Option<&MarkerRun>)|
        "rank": Integer = trace.id.rank => "The rank of its process",
        "thread": Integer = marker.thread => "The thread that set it",
        "step": Integer = step_at(&steps, marker.span.start) => "The step that the host was in",
        "name": Text = marker.name => "Its message",
        "domain": Text = marker.domain => "Its mstx domain",
        "kind": Text = if marker.is_range { "range" } else { "mark" } => "mark or range",
        "start_ns": Integer = marker.span.start => "When it began on the host",
        "end_ns": Integer = marker.span.end => "When it ended on the host",
        "duration_ns": Integer = marker.span.duration() => "How long it lasted on the host",
        "device": Integer = run.map(|run| run.device) => "The device whose stream passed it",
        "stream": Integer = run.map(|run| run.stream) => "That stream",
        "device_start_ns": Integer = run.map(|run| run.span.start) => "When it began there",
        "device_end_ns": Integer = run.map(|run| run.span.end) => "When it ended there",
        "capture": Integer = trace.id.capture => "Its row of captures",
    };
    let most_runs = trace.markers.iter().map(|marker| marker.runs.len()).fold(1, usize::max);
    let rows_at = move |index: usize, add: &mut dyn FnMut((&'a Marker, Option<&'a MarkerRun>))| {
        let marker = &trace.markers[index];
        marker.runs.iter().map(Some).chain(marker.runs.is_empty().then_some(None)).for_each(|run| add((marker, run)));
    };
    Table::of_groups(name, trace.markers.len(), most_runs, rows_at, columns)
}

pub(super) fn operators<'a>(name: &'static str, trace: &'a Trace) -> Table<'a> {
    let (host, steps) = (&trace.host, trace.host_steps());
    let (attribution, times) = (Attribution::of(trace), OperatorTimes::of(trace));
    let inputs =
        host.kinds().iter().map(|kind| [kind.inputs.shapes_text(), kind.inputs.data_types_text(&trace.strings)]);
    let inputs: Vec<_> = inputs.collect();
    let columns = columns! { |&id: &SpanId|
        let (span, kind) = (host.span(id), host.kind(id));
        let [shapes, data_types] = &inputs[span.kind.index()];
        let line = attribution.line_id(id).map(|line| attribution.frame(line));
        "capture": Integer = trace.id.capture => "Its row of captures",
        "rank": Integer = trace.id.rank => "The rank of its process",
        "operator_id": Integer = integer(id.index()) => "Its number within the capture",
        "parent_id": Integer = span.parent.and_then(|parent| integer(attribution.operator(parent)?.index()))
            => "The operator around it",
        "name": Text = kind.name => "Its name",
        "thread": Integer = kind.thread => "The thread that ran it",
        "step": Integer = step_at(&steps, span.start) => "The step that the host was in",
        "start_ns": Integer = span.start => "When it began on the host",
        "end_ns": Integer = span.end => "When it returned",
        "duration_ns": Integer = span.end - span.start => "How long it lasted on the host",
        "input_shapes": Text = shapes.as_ref() => "The shapes of its inputs",
        "input_types": Text = data_types.as_ref() => "Their data types",
        "module_id": Integer = attribution.module(id).and_then(|module| integer(module.index())) => "Its row of modules",
        "file": Text = line.map(|line| line.file) => "The Python file of the user's that called it",
        "line": Integer = line.map(|line| line.line) => "The line in that file",
        "device_ns": Integer = times.total(id) => "The device time of all that was launched beneath it",
        "self_device_ns": Integer = times.own(id) => "The part that no operator inside it launched",
        "forward_id": Integer = attribution.forward(id).and_then(|forward| integer(forward.index()))
            => "In the backward pass, the operator whose gradients it computes",
    };
    let operator_at = move |index| Some(SpanId::new(index)).filter(|&id| host.kind(id).category.is_operator());
    Table::of_some(name, host.spans().len(), operator_at, columns)
}

pub(super) fn modules<'a>(name: &'static str, trace: &'a Trace) -> Table<'a> {
    let columns = columns! { |(id, module): &(usize, Module)|
        "capture": Integer = trace.id.capture => "Its row of captures",
        "rank": Integer = trace.id.rank => "The rank of its process",
        "module_id": Integer = integer(*id) => "Its number within the capture",
        "parent_id": Integer = module.parent.and_then(|parent| integer(parent.index())) => "The module that calls it",
        "name": Text = module.name => "Its class and its number among those of its class, such as Linear_0",
        "class": Text = class_of(&trace.strings[module.name]) => "Its class",
        "path": Text = &module.path => "The names from the root, joined by /",
    };
    Table::of(name, Attribution::of(trace).modules().iter().cloned().enumerate().collect::<Vec<_>>(), columns)
}
