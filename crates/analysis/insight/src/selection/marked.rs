//! When a device worked for the ranges that a user names.

use npuprof_base::{LATEST, glob_matches};
use npuprof_model::{Category, Device, Interval, Intervals, Launched, Nanos, Trace};
use rustc_hash::FxHashMap;

/// A range on a stream has its own times there. One on the host alone lasts from the first to the last task that was
/// launched in it.
pub(super) fn windows(trace: &Trace, device: &Device, pattern: &str) -> Intervals {
    let (host, mut known) = (&trace.host, FxHashMap::default());
    let mut fits = |name| *known.entry(name).or_insert_with(|| glob_matches(pattern, &trace.strings[name]));
    let (mut on_device, mut on_host) = (Vec::new(), Vec::new());
    for marker in trace.markers.iter().filter(|marker| fits(marker.name)) {
        on_device.extend(marker.runs.iter().filter(|run| run.device == device.id).map(|run| run.span));
        on_host.extend(marker.runs.is_empty().then_some(marker.span));
    }
    let is_wanted: Vec<_> =
        host.kinds().iter().map(|kind| kind.category == Category::Annotation && fits(kind.name)).collect();
    let annotations = host.spans().iter().filter(|span| is_wanted[span.kind.index()]).map(|span| span.span());
    // A marker goes through the task queue with the launches. A `record_function` range stays on the asking thread.
    let of_markers = launched_in(on_host.into_iter().collect(), device, |launched| launched.at);
    let asked = |launched: &Launched| launched.cause.map_or(launched.at, |cause| host.asked_at(cause));
    on_device.into_iter().chain(of_markers).chain(launched_in(annotations.collect(), device, asked)).collect()
}

/// For each range, the hull of the work whose `time` lies in it. One with no work is empty.
fn launched_in(ranges: Intervals, device: &Device, time: impl Fn(&Launched) -> Nanos) -> Vec<Interval> {
    let mut hulls = vec![Interval { start: LATEST, end: 0 }; ranges.len()];
    for (ran, launched) in device.work().take_while(|_| !ranges.is_empty()) {
        // With no record of a launch, or of the replay of a graph that was launched long before, the start counts.
        let is_known = launched.at > 0 && (launched.graph.is_none() || launched.cause.is_some());
        if let Some(place) = ranges.place_of(if is_known { time(launched) } else { ran.start }) {
            hulls[place] = hulls[place].hull(ran);
        }
    }
    hulls
}
