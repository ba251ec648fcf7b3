//! What a trace knows of one event, as names, values and units under headings.

use npuprof_attribution::{Attribution, OperatorTimes};
use npuprof_model::{Activity, Category, Collective, Device, Launched, Nanos, SpanId, Step, Sym, Tensors, Trace};
use npuprof_tracks::{Event, Item};
use npuprof_utilisation::Utilisation;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Ns,
    Bytes,
    Share,
    Number,
    Text,
}

pub(crate) type Facts = Vec<(&'static str, Vec<(String, Value, Unit)>)>;

struct Writer<'a> {
    trace: &'a Trace,
    facts: Facts,
}

pub(crate) fn category_name(category: Category) -> &'static str {
    match category {
        Category::Module => "Module",
        Category::Python => "Python",
        Category::Annotation => "Range",
        Category::Operator => "Operator",
        Category::Enqueue => "Enqueue",
        Category::Dequeue => "Dequeue",
        Category::Call => "Call",
        Category::GarbageCollection => "Garbage collection",
    }
}

/// What kind of event it is, and its facts. `span` is the event itself or its launch.
pub(crate) fn of(
    trace: &Trace,
    device: Option<&Device>,
    event: Event,
    span: Option<SpanId>,
    origin: Nanos,
) -> (&'static str, Facts) {
    let mut writer = Writer { trace, facts: vec![("Event", Vec::new())] };
    writer.add("Start", event.span.start - origin, Unit::Ns);
    writer.add("Duration", event.span.duration(), Unit::Ns);
    let step = device.and_then(|device| Step::at(&device.steps, event.span.start));
    writer.add("Step", step.map(|step| step.id.to_string()), Unit::Text);
    if let Some(span) = span {
        writer.owner(span);
    }
    let kind = match (event.item, device) {
        (Item::Kernel(place), Some(device)) => writer.kernel(device, place as usize),
        (Item::Collective(place), Some(device)) => writer.collective(&device.collectives[place as usize]),
        (Item::Step(place), Some(device)) => writer.step(device, &device.steps[place as usize]),
        (Item::Task(place), Some(device)) => {
            let task = &device.tasks[place as usize];
            writer.launch(Some(task.stream), task.launched, task.span.start);
            "Task"
        }
        (Item::Span(place), _) => writer.span(SpanId::new(place as usize)),
        (Item::Marker(place), _) => {
            writer.text("Domain", trace.markers[place as usize].domain);
            "Marker"
        }
        (Item::Layer(_), _) => "Layer",
        _ => "Part of the critical path",
    };
    (kind, writer.facts)
}

impl Writer<'_> {
    fn heading(&mut self, heading: &'static str) {
        self.facts.push((heading, Vec::new()));
    }

    /// What is not known is left out.
    fn add(&mut self, name: &str, value: impl Into<Value>, unit: Unit) {
        let known = Some(value.into()).filter(|value| !value.is_null());
        if let Some((value, (_, rows))) = known.zip(self.facts.last_mut()) {
            rows.push((name.into(), value, unit));
        }
    }

    fn text(&mut self, name: &str, value: Option<Sym>) {
        self.add(name, value.map(|value| &self.trace.strings[value]), Unit::Text);
    }

    fn owner(&mut self, span: SpanId) {
        let (attribution, host) = (Attribution::of(self.trace), &self.trace.host);
        let module = attribution.module(span).map(|id| attribution.modules()[id.index()].path.as_str());
        let operator =
            attribution.named_operator(span).filter(|&id| id != span && host.kind(span).category >= Category::Operator);
        self.text("Operator", operator.map(|id| host.kind(id).name));
        self.text("Gradient of", attribution.forward(span).map(|id| host.kind(id).name));
        self.add("Module", module, Unit::Text);
        self.add("Line", attribution.line_id(span).map(|line| attribution.line_text(line)), Unit::Text);
    }

    fn launch(&mut self, stream: Option<u32>, launched: Launched, start: Nanos) {
        self.add("Stream", stream.map(|stream| stream.to_string()), Unit::Text);
        let wait = if start >= launched.at { "Since its launch" } else { "Clock skew to its launch" };
        self.add(wait, (launched.at > 0).then_some(start - launched.at), Unit::Ns);
        self.add("Replayed graph", launched.graph.map(|graph| graph.to_string()), Unit::Text);
    }

    fn tensors(&mut self, side: &str, tensors: &Tensors) {
        self.add(&format!("{side} shapes"), tensors.shapes_text(), Unit::Text);
        self.add(&format!("{side} types"), tensors.data_types_text(&self.trace.strings), Unit::Text);
        self.add(&format!("{side} formats"), tensors.formats_text(&self.trace.strings), Unit::Text);
    }

    fn kernel(&mut self, device: &Device, place: usize) -> &'static str {
        let (trace, kernel) = (self.trace, &device.kernels[place]);
        let (op, utilisation) = (trace.op(kernel), Utilisation::of(trace, device));
        self.add("Layer", kernel.layer, Unit::Number);
        self.launch(Some(kernel.stream), kernel.launched, kernel.span.start);

        self.heading("Kernel");
        self.text("Name", Some(op.name));
        self.text("Core", op.core);
        self.add("Blocks", (op.blocks > 0).then_some(op.blocks), Unit::Number);
        self.tensors(
            if utilisation.shaped_operator(kernel).is_some() { "Operator's" } else { "Input" },
            utilisation.inputs(kernel),
        );
        self.tensors("Output", &op.outputs);

        // A duration of 0 gives rates that are not finite, and JSON makes those null.
        let (work, nanos) = (utilisation.work(place), kernel.span.duration() as f64);
        self.heading("Utilisation");
        self.add("FLOP", work.flops, Unit::Number);
        self.add("TFLOPS", work.flops.map(|flops| flops as f64 / nanos / 1e3), Unit::Number);
        self.add("Bytes moved", work.bytes, Unit::Bytes);
        self.add("GB/s", work.bytes.map(|bytes| bytes as f64 / nanos), Unit::Number);
        self.add("Of the roofline", work.least_time(&device.hardware).map(|least| least / nanos), Unit::Share);
        self.add("Bound by", device.counters.pipes(&trace.strings).of(place).bound.map(|pipe| pipe.name()), Unit::Text);

        self.heading("Counters");
        for counter in &device.counters.all {
            self.add(&trace.strings[counter.name], counter.values[place], Unit::Number);
        }
        "Kernel"
    }

    fn collective(&mut self, collective: &Collective) -> &'static str {
        self.launch(collective.stream, collective.launched, collective.span.start);
        self.heading("Collective");
        self.text("Name", Some(collective.name));
        self.text("Group", collective.group_name.or(collective.group));
        self.add("Ranks in the group", collective.group_size, Unit::Number);
        self.add("Peer in the group", collective.peer, Unit::Number);
        self.add("Elements", collective.elements, Unit::Number);
        self.text("Data type", collective.data_type);
        self.text("Algorithm", collective.algorithm);
        self.add("Over links", collective.link_bytes, Unit::Bytes);
        self.add("Retried", collective.is_retried.then_some("yes"), Unit::Text);
        "Collective"
    }

    fn step(&mut self, device: &Device, step: &Step) -> &'static str {
        self.add("Tokens", step.tokens, Unit::Number);
        self.add("Layers", step.layers, Unit::Number);
        self.heading("Time");
        for (name, time) in Activity::of(device).of_step(step).parts() {
            self.add(name, time, Unit::Ns);
        }
        if step.inferred { "Inferred step" } else { "Step" }
    }

    fn span(&mut self, id: SpanId) -> &'static str {
        let kind = self.trace.host.kind(id);
        self.add("Thread", kind.thread.to_string(), Unit::Text);
        self.text("Level", kind.level);
        self.add("Device time", Some(OperatorTimes::of(self.trace).total(id)).filter(|&time| time > 0), Unit::Ns);
        self.tensors("Input", &kind.inputs);
        self.add("FLOP", kind.flops, Unit::Number);
        category_name(kind.category)
    }
}
