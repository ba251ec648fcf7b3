//! The timeline of a trace from any source. Raw data has the vendor's own lanes, which show more.

use std::collections::BTreeSet;

use npuprof_model::{
    Activity, Category, Collective, Device, HostSpan, Interval, Launched, Marker, Series, SpanId, Trace,
};
use npuprof_sink::{Event, Events, Lane, Phase, Process, Value, args};

const ARROW: &str = "launch";

/// A group of tracks. Each has its switch in the file given to `--reports`, and they are shown in this order.
#[derive(Clone, Copy)]
enum Group {
    Framework,
    Calls,
    Markers,
    Streams,
    Communication,
    Overlap,
    Samples,
}

impl Group {
    fn lane<'a>(self, device: Option<&Device>) -> Lane<'a> {
        let (switch, name) = match self {
            Self::Framework => ("framework", "Python"),
            Self::Calls => ("cann", "Runtime"),
            Self::Markers => ("msproftx", "Markers"),
            Self::Streams => ("ascend", "Streams"),
            Self::Communication => ("communication", "Communication"),
            Self::Overlap => ("overlap_analyse", "Overlap Analysis"),
            Self::Samples => ("samples", "Samples"),
        };
        let label = device.map_or("CPU".into(), |device| format!("device {}", device.id));
        let place = device.map_or(0, |device| u32::from(device.id) + 1) << 3 | self as u32;
        Lane::new(switch, Process { id: place.into(), name: name.into(), label, sort_index: place })
    }
}

/// Those that have events.
pub fn lanes(trace: &Trace) -> Vec<Lane<'_>> {
    let mut lanes = vec![host(trace, false), host(trace, true), markers(trace), samples(trace, None, &trace.series)];
    for device in &trace.devices {
        lanes.extend([streams(trace, device), communication(device), overlap(device)]);
        lanes.push(samples(trace, Some(device), &device.series));
    }
    lanes.retain(|lane| !lane.is_empty());
    lanes
}

/// Work of a device with the id of its arrow. Kernels, tasks and collectives are numbered in this order.
fn arrows(device: &Device) -> impl Iterator<Item = (u64, &Launched)> {
    let kernels = device.kernels.iter().map(|kernel| &kernel.launched);
    let tasks = device.tasks.iter().map(|task| &task.launched);
    let collectives = device.collectives.iter().map(|collective| &collective.launched);
    (arrow_id(device, 0)..).zip(kernels.chain(tasks).chain(collectives))
}

fn arrow_id(device: &Device, place: usize) -> u64 {
    u64::from(device.id) << 40 | place as u64
}

fn arrow_end(id: u64, thread: i64, span: Interval) -> Event<'static> {
    Event::new(Phase::FlowEnd { id: id.into() }, Value::Word(ARROW), thread, span.start).category(ARROW)
}

/// The calls to the runtime, or all other spans.
fn host(trace: &Trace, of_calls: bool) -> Lane<'_> {
    let host = &trace.host;
    let belongs = |id: SpanId| (host.kind(id).category == Category::Call) == of_calls;
    let spans: Vec<_> = (0..host.spans().len()).map(SpanId::new).filter(|&id| belongs(id)).collect();
    let causes = trace.devices.iter().flat_map(arrows).filter_map(|(arrow, launched)| Some((arrow, launched.cause?)));
    let causes: Vec<_> = causes.filter(|&(_, cause)| belongs(cause)).collect();
    let shapes: Vec<_> = host.kinds().iter().map(|kind| kind.inputs.shapes_text()).collect();
    let span = move |&id: &SpanId, events: &mut dyn Events| {
        let (&HostSpan { start, end, kind: kind_id, .. }, kind) = (host.span(id), host.kind(id));
        let shapes = shapes[kind_id.index()].as_ref();
        let args = args!["Input Dims" => shapes];
        let event = Event::span(kind.name, kind.thread, start, end).category(category_name(kind.category));
        events.add(&event.args(&args[..usize::from(shapes.is_some())]));
    };
    let group = if of_calls { Group::Calls } else { Group::Framework };
    group.lane(None).each(spans, span).each(causes, move |&(arrow, cause): &(u64, SpanId), events| {
        let (thread, start) = (host.kind(cause).thread, host.span(cause).start);
        events
            .add(&Event::new(Phase::FlowStart { id: arrow.into() }, Value::Word(ARROW), thread, start).category(ARROW));
    })
}

/// As in `trace_view.json`.
fn category_name(category: Category) -> &'static str {
    match category {
        Category::Module | Category::Python => "python_function",
        Category::Annotation | Category::Operator => "cpu_op",
        Category::Enqueue => "enqueue",
        Category::Dequeue => "dequeue",
        Category::Call => "runtime",
        Category::GarbageCollection => "GC",
    }
}

fn markers(trace: &Trace) -> Lane<'_> {
    Group::Markers.lane(None).each(&trace.markers, |marker: &Marker, events| {
        let event = Event::span(marker.name, marker.thread, marker.span.start, marker.span.end);
        events.add(&event.args(args!["domain" => marker.domain]));
    })
}

fn stream_names(streams: impl Iterator<Item = u32>) -> impl Iterator<Item = (i64, String)> {
    BTreeSet::from_iter(streams).into_iter().map(|stream| (stream.into(), format!("Stream {stream}")))
}

fn streams<'a>(trace: &'a Trace, device: &'a Device) -> Lane<'a> {
    let used = device.kernels.iter().map(|kernel| kernel.stream).chain(device.tasks.iter().map(|task| task.stream));
    let shapes: Vec<_> = trace.ops.iter().map(|op| op.inputs.shapes_text()).collect();
    let kernel = move |place: usize, events: &mut dyn Events| {
        let kernel = &device.kernels[place];
        let (op, shapes) = (trace.op(kernel), shapes[kernel.op.index()].as_ref());
        let args =
            args!["Type" => op.op_type, "Task Type" => op.core, "Task Id" => kernel.task, "Input Shapes" => shapes];
        events.add(
            &Event::span(op.name, kernel.stream, kernel.span.start, kernel.span.end).category("kernel").args(args),
        );
        events.add(&arrow_end(arrow_id(device, place), kernel.stream.into(), kernel.span));
    };
    let task = move |place: usize, events: &mut dyn Events| {
        let task = &device.tasks[place];
        events.add(&Event::span(task.name, task.stream, task.span.start, task.span.end).category("task"));
        events.add(&arrow_end(arrow_id(device, device.kernels.len() + place), task.stream.into(), task.span));
    };
    let lane = Group::Streams.lane(Some(device)).threads(stream_names(used));
    lane.events(device.kernels.len(), kernel).events(device.tasks.len(), task)
}

fn communication(device: &Device) -> Lane<'_> {
    let stream = |collective: &Collective| collective.stream.unwrap_or(0);
    let lane = Group::Communication.lane(Some(device)).threads(stream_names(device.collectives.iter().map(stream)));
    lane.events(device.collectives.len(), move |place, events| {
        let one = &device.collectives[place];
        let args =
            args!["group" => one.group_name.or(one.group), "count" => one.elements, "data_type" => one.data_type];
        events.add(&Event::span(one.name, stream(one), one.span.start, one.span.end).category("collective").args(args));
        let id = arrow_id(device, device.kernels.len() + device.tasks.len() + place);
        events.add(&arrow_end(id, stream(one).into(), one.span));
    })
}

fn overlap(device: &Device) -> Lane<'_> {
    let activity = Activity::of(device);
    let free = activity.idle_in(&device.extent().into_iter().collect());
    let Activity { computing, communicating, exposed } = activity;
    let rows = [
        ("Computing", computing),
        ("Communication", communicating),
        ("Communication(Not Overlapped)", exposed),
        ("Free", free),
    ];
    rows.into_iter().zip(0..).fold(Group::Overlap.lane(Some(device)), |lane, ((name, times), thread)| {
        let times: Vec<Interval> = times.iter().copied().collect();
        lane.threads([(thread, name.into())]).each(times, move |time: &Interval, events| {
            events.add(&Event::span(Value::Word(name), thread, time.start, time.end));
        })
    })
}

fn samples<'a>(trace: &'a Trace, device: Option<&Device>, all: &'a [Series]) -> Lane<'a> {
    all.iter().fold(Group::Samples.lane(device), |lane, series| {
        let (name, unit) =
            (series.quantity.name(&trace.strings), if series.quantity.is_memory() { "bytes" } else { "value" });
        lane.each(&series.points, move |&(time, value): &(i64, f64), events| {
            events.add(&Event::counter(name, time).args(&[(Value::Word(unit), value.into())]));
        })
    })
}
