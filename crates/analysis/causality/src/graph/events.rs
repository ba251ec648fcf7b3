//! Everything that becomes a node, in an order in which causes come before their effects.

use npuprof_base::Nanos;
use npuprof_base::statistics::median;
use npuprof_model::{Category, Collective, Device, Host, Interval, Launched, SpanId, Step, TaskKind, Trace};
use rustc_hash::FxHashMap;

use super::waiting_calls::{blocking_replays, synchronisations};
use crate::digest::LONGEST;

/// How far the host's and the device's clocks may disagree about the end of a synchronisation.
pub(super) const CLOCK_SLACK: Nanos = 50_000;
const USUAL_LATENCY: Nanos = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum What {
    /// Its place in the device's kernels.
    Kernel(u32),
    /// With its name, and its stream's own number.
    Task(TaskKind, npuprof_model::Sym, u32),
    /// Its place among the digest's calls.
    Collective(u32),
}

/// A kernel, task or collective.
pub(super) struct Item {
    pub what: What,
    pub span: Interval,
    pub launched: Launched,
    /// Streams are numbered from 0. Collectives with no known stream have one for each group.
    pub stream: usize,
    /// Its place in [`Events::launches`].
    pub launch: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub at: Nanos,
    pub cause: Option<SpanId>,
    /// The enqueue and the dequeue, if it went through the framework's queue.
    pub queue: Option<(SpanId, SpanId)>,
}

/// Events of one time happen in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    HostEndsStep(u32),
    HostBeginsStep(u32),
    /// The program puts into the queue what this dequeue takes out.
    Ask(SpanId),
    Launch(u32),
    ItemEnds(u32),
    /// A collective begins.
    Arrival(u32),
    Synchronised(SpanId),
}

pub(super) struct Events {
    pub items: Vec<Item>,
    pub launches: Vec<Launch>,
    pub order: Vec<(Nanos, Event)>,
    pub streams: usize,
    /// From a launch to the start of its work on an idle stream.
    pub latency: Nanos,
    /// Between two tasks that are both queued.
    pub gap: Nanos,
    /// How far the host's clock is ahead of the device's, at least.
    pub skew: Nanos,
}

impl Events {
    /// `calls` are the places of the digest's calls among the device's collectives.
    pub fn of(trace: &Trace, device: &Device, steps: &[Step], calls: &[usize], window: Interval) -> Self {
        let (mut items, streams) = items(device, calls, window);
        let launches = launches(&trace.host, &mut items);
        let (latency, gap, skew) = usual_lags(&items, streams);
        let mut events = Self { items, launches, order: Vec::new(), streams, latency, gap, skew };
        events.add_host(trace, steps, window);
        for (place, item) in (0..).zip(&events.items) {
            let mut end = item.span.end;
            if let What::Collective(_) = item.what {
                events.order.push((item.span.start, Event::Arrival(place)));
                end = end.max(item.span.start + 1);
            }
            events.order.push((end, Event::ItemEnds(place)));
        }
        events.order.sort();
        events
    }

    fn add_host(&mut self, trace: &Trace, steps: &[Step], window: Interval) {
        if self.launches.is_empty() {
            return;
        }
        let (host, mut events) = (&trace.host, Vec::new());
        let asks = self.launches.iter().filter_map(|launch| launch.queue);
        events.extend(asks.map(|queue| (asked_at(host, queue), Event::Ask(queue.1))));
        events.extend((0..).zip(&self.launches).map(|(place, launch)| (launch.at, Event::Launch(place))));
        for (place, span) in (0..).zip(steps).filter_map(|(place, step)| Some((place, step.host?))) {
            events.push((span.start, Event::HostBeginsStep(place)));
            events.push((span.end.max(span.start + 1), Event::HostEndsStep(place)));
        }
        let first = events.iter().map(|&(time, _)| time).min().unwrap_or(0).min(window.start);
        let calls = synchronisations(trace, Interval { start: first, end: window.end + CLOCK_SLACK });
        let calls = calls.chain(blocking_replays(trace, &self.items));
        events.extend(calls.map(|call| (host.span(call).end, Event::Synchronised(call))));
        events.sort();
        // One task of the queue may launch several kernels.
        events.dedup();
        let mut ends: Vec<_> =
            self.items.iter().map(|item| (item.span.end, item.launched.at, item.launched.cause)).collect();
        ends.sort_by_key(|&(end, at, _)| (end, at));
        let mut reached = Nanos::MIN;
        for (time, event) in &mut events {
            *time = (*time - self.skew).max(reached + 1);
            // Work that was launched before or by a synchronisation and seems to end just after it was awaited.
            if let Event::Synchronised(call) = *event {
                let (limit, called) = (*time + CLOCK_SLACK, host.span(call).start);
                let later = ends[ends.partition_point(|&(end, ..)| end <= *time)..].iter();
                let awaited = later
                    .take_while(|&&(end, ..)| end <= limit)
                    .filter(|&&(_, at, by)| at <= called || by == Some(call));
                *time = awaited.last().map_or(*time, |&(end, ..)| end);
            }
            reached = *time;
        }
        self.order = events;
    }
}

/// When the launcher could first see a task.
pub(super) fn asked_at(host: &Host, (enqueue, dequeue): (SpanId, SpanId)) -> Nanos {
    host.span(enqueue).end.min(host.span(dequeue).start)
}

/// The work that starts in a window in order of start, and the number of its streams.
fn items(device: &Device, calls: &[usize], window: Interval) -> (Vec<Item>, usize) {
    let mut streams = FxHashMap::default();
    let mut item = |what, span, launched, stream| {
        let count = streams.len();
        Item { what, span, launched, stream: *streams.entry(stream).or_insert(count), launch: None }
    };
    let is_inside = |span: Interval| (window.start..window.end).contains(&span.start);
    // Where a collective's stream is not recorded, it is that of the task with which it begins.
    let stream_of = |one: &Collective| {
        let first = || device.tasks.get(device.tasks.partition_point(|task| task.span.start < one.span.start));
        one.stream.or_else(|| first().filter(|task| task.span.start == one.span.start).map(|task| task.stream))
    };
    // The kernels and tasks that carry out a collective are not work of their own.
    let carries = |span: Interval, stream: Option<u32>| {
        let begun = &device.collectives[..device.collectives.partition_point(|one| one.span.start <= span.end)];
        let mut near = begun.iter().rev().take(4).filter(|one| stream.is_none() || stream_of(one) == stream);
        near.any(|one| {
            2 * one.span.overlap(span) > span.duration() || one.span.start < span.start && span.end < one.span.end
        })
    };
    let mut items = Vec::new();
    for (place, kernel) in (0..).zip(&device.kernels).filter(|(_, kernel)| is_inside(kernel.span)) {
        if !(kernel.communicates && carries(kernel.span, None)) {
            items.push(item(What::Kernel(place), kernel.span, kernel.launched, Ok(kernel.stream)));
        }
    }
    for task in device.tasks.iter().filter(|task| is_inside(task.span)) {
        let is_part = matches!(task.kind, TaskKind::Transfer | TaskKind::Profiling);
        if !is_part && !carries(task.span, Some(task.stream)) {
            items.push(item(What::Task(task.kind, task.name, task.stream), task.span, task.launched, Ok(task.stream)));
        }
    }
    for (call, one) in (0..).zip(calls.iter().map(|&place| &device.collectives[place])) {
        if is_inside(one.span) {
            items.push(item(What::Collective(call), one.span, one.launched, stream_of(one).ok_or(one.group)));
        }
    }
    items.sort_by_key(|item| (item.span.start, item.span.end));
    (items, streams.len())
}

/// One launch for each item that is not part of a replayed graph and whose submission is known.
fn launches(host: &Host, items: &mut [Item]) -> Vec<Launch> {
    let has_replays = items.iter().any(|item| matches!(item.what, What::Task(TaskKind::Replay, ..)));
    let mut launches = Vec::<Launch>::new();
    let launcher = host.kinds().iter().filter(|kind| kind.category == Category::Dequeue).map(|kind| kind.thread).min();
    for item in items {
        let Launched { at, cause, graph, .. } = item.launched;
        let is_replayed = graph.is_some() && !matches!(item.what, What::Task(TaskKind::Replay, ..));
        if at == 0 || at.abs_diff(item.span.start) > LONGEST as u64 || is_replayed && (has_replays || cause.is_none()) {
            continue;
        }
        if launches.last().is_none_or(|last| (last.at, last.cause) != (at, cause)) {
            // A marker's task is linked to no call, but it was launched in whatever the launcher was doing.
            let in_launcher = || host.innermost(launcher?, at);
            let calls = cause.or_else(in_launcher).into_iter().flat_map(|cause| host.lineage(cause));
            let mut calls = calls.take_while(|&id| host.kind(id).category >= Category::Operator);
            let dequeue = calls.find(|&id| host.kind(id).category == Category::Dequeue);
            let queue = dequeue.and_then(|dequeue| Some((host.span(dequeue).parent?, dequeue)));
            launches.push(Launch { at, cause, queue });
        }
        item.launch = Some(launches.len() as u32 - 1);
    }
    launches
}

/// See [`Events::latency`], [`Events::gap`] and [`Events::skew`].
fn usual_lags(items: &[Item], streams: usize) -> (Nanos, Nanos, Nanos) {
    let (mut idle, mut latencies, mut gaps) = (vec![None; streams], Vec::new(), Vec::new());
    for item in items {
        let before: Option<Nanos> = idle[item.stream].replace(item.span.end);
        let at = item.launch.map(|_| item.launched.at);
        match (at, before) {
            (Some(at), before) if before.is_none_or(|end| end <= at) => latencies.push(item.span.start - at),
            (at, Some(end)) if at.is_none_or(|at| at + 2 * USUAL_LATENCY < end) => gaps.push(item.span.start - end),
            _ => {}
        }
    }
    latencies.sort_unstable();
    let skew = latencies.get(latencies.len() / 50).map_or(0, |&least| (-least).max(0));
    let latency = latencies.get(latencies.len() / 2).map_or(USUAL_LATENCY, |&usual| usual.min(5 * USUAL_LATENCY));
    (latency, median(gaps).clamp(0, 2_000), skew)
}
