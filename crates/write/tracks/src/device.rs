//! The tracks of a rank's devices.

use std::collections::BTreeMap;

use npuprof_base::{LargeVec, order};
use npuprof_model::{Collective, Device, Kernel, Nanos, Quantity, Step, StepPhase, Sym, Trace};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{Event, Item, Track, TrackKind};

/// A device with its place in the trace.
#[derive(Clone, Copy)]
struct Owner<'a> {
    trace: &'a Trace,
    place: usize,
    device: &'a Device,
    /// For each op.
    types: &'a [Sym],
}

fn owners<'a>(trace: &'a Trace, types: &'a [Sym]) -> impl Iterator<Item = Owner<'a>> {
    trace.devices.iter().enumerate().map(move |(place, device)| Owner { trace, place, device, types })
}

fn types_of(trace: &Trace) -> Vec<Sym> {
    let strings = &trace.strings;
    trace.ops.iter().map(|op| op.op_type.unwrap_or_else(|| strings.intern(op.type_name(strings)))).collect()
}

impl Owner<'_> {
    fn track(&self, key: &str, name: impl Into<String>, kind: TrackKind) -> Track {
        let mut track = Track::new(format!("d{}.{key}", self.device.id), name, kind);
        track.device = Some(self.place);
        track
    }

    /// Names the device too, if the rank has several.
    fn title(&self, title: &str) -> String {
        if self.trace.devices.len() > 1 { format!("{title}, device {}", self.device.id) } else { title.into() }
    }

    fn kernel(&self, (kernel, place): (&Kernel, u32)) -> Event {
        Event { span: kernel.span, item: Item::Kernel(place), name: self.types[kernel.op.index()] }
    }

    fn step(&self, (step, place): (&Step, u32)) -> Event {
        let phase = if step.phase == StepPhase::Step { String::new() } else { format!(" · {}", step.phase.name()) };
        let name = self.trace.strings.intern(&format!("Step {}{phase}", step.id));
        Event { span: step.window, item: Item::Step(place), name }
    }

    fn collective(&self, (collective, place): (&Collective, u32)) -> Event {
        let strings = &self.trace.strings;
        let name = collective.op_type.unwrap_or_else(|| strings.intern(collective.type_name(strings)));
        Event { span: collective.span, item: Item::Collective(place), name }
    }

    /// Each run of kernels of one layer.
    fn layers(&self) -> LargeVec<Event> {
        let (mut events, mut names, mut open) = (LargeVec::<Event>::new(), FxHashMap::default(), None);
        for (kernel, place) in self.device.kernels.iter().zip(0..) {
            let Some(layer) = kernel.layer else { continue };
            match events.last_mut().filter(|_| open == Some(layer)) {
                Some(last) => last.span = last.span.hull(kernel.span),
                None => {
                    let name =
                        *names.entry(layer).or_insert_with(|| self.trace.strings.intern(&format!("Layer {layer}")));
                    events.push(Event { span: kernel.span, item: Item::Layer(place), name });
                }
            }
            open = Some(layer);
        }
        events
    }

    fn streams(&self) -> Vec<Track> {
        let mut streams = BTreeMap::<u32, LargeVec<Event>>::new();
        for (kernel, place) in self.device.kernels.iter().zip(0..) {
            streams.entry(kernel.stream).or_default().push(self.kernel((kernel, place)));
        }
        for (task, place) in self.device.tasks.iter().zip(0..) {
            streams.entry(task.stream).or_default().push(Event {
                span: task.span,
                item: Item::Task(place),
                name: task.name,
            });
        }
        let track = |(stream, mut events): (u32, LargeVec<Event>)| {
            let has_kernels = matches!(events[0].item, Item::Kernel(_));
            order::sort_by_key(&mut events, |event| event.span.start);
            let track = self.track(&format!("s{stream}"), format!("Stream {stream}"), TrackKind::Stream);
            (
                has_kernels,
                track
                    .under(self.title(if has_kernels { "Streams" } else { "Streams without kernels" }))
                    .with_events(events),
            )
        };
        let mut tracks: Vec<_> = streams.into_par_iter().map(track).collect();
        tracks.sort_by_key(|&(has_kernels, _)| !has_kernels);
        tracks.into_iter().map(|(_, track)| track).collect()
    }
}

pub(crate) fn outline(trace: &Trace) -> Vec<Track> {
    let of_device = |owner: Owner| {
        let Device { steps, kernels, collectives, .. } = owner.device;
        let computing = kernels.iter().zip(0..).filter(|(kernel, _)| !kernel.communicates);
        let track = |key, title, kind| owner.track(key, owner.title(title), kind);
        [
            track("steps", "Steps", TrackKind::Steps).with_events(steps.iter().zip(0..).map(|step| owner.step(step))),
            track("kernels", "Kernels", TrackKind::Kernels).with_events(computing.map(|kernel| owner.kernel(kernel))),
            track("collectives", "Collectives", TrackKind::Collectives)
                .with_events(collectives.iter().zip(0..).map(|collective| owner.collective(collective))),
        ]
    };
    owners(trace, &types_of(trace)).flat_map(of_device).collect()
}

pub(crate) fn streams(trace: &Trace) -> Vec<Track> {
    let types = types_of(trace);
    let layers = owners(trace, &types)
        .map(|owner| owner.track("layers", owner.title("Layers"), TrackKind::Layers).with_events(owner.layers()));
    layers.chain(owners(trace, &types).flat_map(|owner| owner.streams())).collect()
}

pub(crate) fn curves(trace: &Trace) -> Vec<Track> {
    let mut tracks = Vec::new();
    for owner @ Owner { place, device, .. } in owners(trace, &[]) {
        let mut all: Vec<_> =
            device.series.iter().enumerate().filter(|(_, series)| !series.points.is_empty()).collect();
        all.sort_by_key(|(_, series)| !matches!(series.quantity, Quantity::Allocated(_)));
        for (index, series) in all {
            let (kind, section) = if series.quantity.is_memory() {
                (TrackKind::Memory, "Memory")
            } else {
                (TrackKind::Counter, "Counters")
            };
            let track = owner.track(&format!("q{index}"), series.quantity.name(&trace.strings), kind);
            let points = move |trace: &Trace| trace.devices[place].series[index].points[..].into();
            tracks.push(track.under(owner.title(section)).with_curve(points));
        }
        for (index, counter) in device.counters.all.iter().enumerate() {
            let track = owner.track(&format!("c{index}"), &trace.strings[counter.name], TrackKind::Counter);
            let points = move |trace: &Trace| counter_points(&trace.devices[place], index);
            tracks.push(track.under(owner.title("Counters")).with_curve(points));
        }
    }
    tracks
}

/// The value of the kernel that started last, and 0 once that has ended.
fn counter_points(device: &Device, counter: usize) -> LargeVec<(Nanos, f64)> {
    let mut points = LargeVec::<(Nanos, f64)>::new();
    let values = device.kernels.iter().zip(&device.counters.all[counter].values);
    for (kernel, &value) in values.filter(|(_, value)| value.is_finite()) {
        if points.last().is_some_and(|&(end, _)| end >= kernel.span.start) {
            points.pop();
        }
        points.extend([(kernel.span.start, value), (kernel.span.end, 0.0)]);
    }
    points
}
