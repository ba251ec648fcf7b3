//! The tracks of a rank's host.

use std::cmp::Reverse;

use npuprof_model::{Category, SpanId, Trace};
use rayon::prelude::*;

use crate::{Event, Item, Track, TrackKind};

/// The tracks that a thread may have, each with the end of its key and its name.
const THREAD_TRACKS: [(TrackKind, &str, &str); 4] = [
    (TrackKind::Modules, "modules", "Modules"),
    (TrackKind::Operators, "operators", "Operators"),
    (TrackKind::Calls, "calls", "Runtime calls"),
    (TrackKind::Python, "python", "Python"),
];

fn kind_of(category: Category) -> TrackKind {
    match category {
        Category::Python | Category::GarbageCollection => TrackKind::Python,
        Category::Module => TrackKind::Modules,
        Category::Annotation | Category::Operator | Category::Enqueue | Category::Dequeue => TrackKind::Operators,
        Category::Call => TrackKind::Calls,
    }
}

/// The threads that run the program come before those that work for it.
pub(crate) fn threads(trace: &Trace) -> Vec<Track> {
    let host = &trace.host;
    let kinds: Vec<_> = host.kinds().iter().map(|kind| (kind_of(kind.category), kind.name)).collect();
    let mut threads: Vec<_> = host.threads().collect();
    threads.sort_by_cached_key(|&(thread, spans)| {
        let outermost = host.kinds().iter().filter(|kind| kind.thread == thread).map(|kind| kind.category).min();
        (outermost, Reverse(spans.len()))
    });
    let track = |(thread, spans): (u32, &[SpanId]), (kind, key, name): (TrackKind, &str, &str)| {
        let events = spans.iter().filter_map(|&id| {
            let span = host.span(id);
            let (its_kind, name) = kinds[span.kind.index()];
            (its_kind == kind).then(|| Event { span: span.span(), item: Item::Span(id.index() as u32), name })
        });
        Track::new(format!("t{thread}.{key}"), name, kind).under(format!("Thread {thread}")).with_events(events)
    };
    threads
        .into_par_iter()
        .flat_map(|thread| THREAD_TRACKS.into_par_iter().map(move |kind| track(thread, kind)))
        .collect()
}

/// The markers on the host, then as each device passed them.
pub(crate) fn markers(trace: &Trace) -> Vec<Track> {
    let track = |key, name: String, mut events: Vec<Event>| {
        events.sort_by_key(|event| (event.span.start, Reverse(event.span.end)));
        Track::new(key, name, TrackKind::Markers).under("Markers").with_events(events)
    };
    let markers = || trace.markers.iter().zip(0..).map(|(marker, place)| (marker, Item::Marker(place)));
    let on_host = markers().map(|(marker, item)| Event { span: marker.span, item, name: marker.name });
    let on_devices = trace.devices.iter().enumerate().map(|(place, device)| {
        let events = markers().flat_map(|(marker, item)| {
            let runs = marker.runs.iter().filter(|run| run.device == device.id);
            runs.map(move |run| Event { span: run.span, item, name: marker.name })
        });
        let mut track = track(format!("d{}.markers", device.id), format!("On device {}", device.id), events.collect());
        track.device = Some(place);
        track
    });
    [track("markers".into(), "On the host".into(), on_host.collect())].into_iter().chain(on_devices).collect()
}

pub(crate) fn curves(trace: &Trace) -> Vec<Track> {
    let track = |index: usize| {
        let track =
            Track::new(format!("q{index}"), trace.series[index].quantity.name(&trace.strings), TrackKind::Counter);
        track.under("Host counters").with_curve(move |trace| trace.series[index].points[..].into())
    };
    (0..trace.series.len()).map(track).collect()
}
