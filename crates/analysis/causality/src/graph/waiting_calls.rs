//! The calls in which the host waits for the device.

use npuprof_model::{Category, Interval, SpanId, Trace};
use rustc_hash::FxHashMap;

use super::events::{CLOCK_SLACK, Item, What};
use super::stretches::LEAST_PIECE;

/// The outermost calls that are made to wait.
pub(super) fn synchronisations(trace: &Trace, window: Interval) -> impl Iterator<Item = SpanId> {
    let host = &trace.host;
    let waits: Vec<_> = (host.kinds().iter())
        .map(|kind| kind.category == Category::Call && trace.strings[kind.name].contains("Synchronize"))
        .collect();
    let [first, end] = [window.start, window.end].map(|time| host.spans().partition_point(|span| span.start < time));
    (first..end).map(SpanId::new).filter(move |&id| {
        let is_wait = |id| waits[host.span(id).kind.index()];
        is_wait(id) && !host.span(id).parent.is_some_and(is_wait)
    })
}

/// The calls that run a graph and return only when it is through, as `aclmdlExecute` does.
pub(super) fn blocking_replays(trace: &Trace, items: &[Item]) -> impl Iterator<Item = SpanId> {
    let mut graphs = FxHashMap::<SpanId, Interval>::default();
    // A task that marks the start of the next run is linked to this one, so tasks are left out.
    for item in items.iter().filter(|item| item.launched.graph.is_some() && !matches!(item.what, What::Task(..))) {
        let Some(call) = item.launched.cause else { continue };
        graphs.entry(call).and_modify(|ran| *ran = ran.hull(item.span)).or_insert(item.span);
    }
    let blocks = move |&(call, ran): &(SpanId, Interval)| {
        let (kind, span) = (trace.host.kind(call), trace.host.span(call).span());
        // A slow call that only launches may last as long as its graph too.
        let only_launches = || ["Async", "Launch"].iter().any(|word| trace.strings[kind.name].contains(word));
        let outlasts = span.overlap(ran) >= LEAST_PIECE && ran.end <= span.end + CLOCK_SLACK;
        kind.category == Category::Call && outlasts && !only_launches()
    };
    graphs.into_iter().filter(blocks).map(|(call, _)| call)
}
