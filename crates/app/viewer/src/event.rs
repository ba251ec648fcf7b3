//! One event: what is known of it, and the events that it leads to.

use npuprof_model::{Category, Device, Launched, Nanos, SpanId, TaskKind, Trace};
use npuprof_tracks::Item;
use serde::{Deserialize, Serialize};

use crate::Job;
use crate::api::Refusal;
use crate::facts::{self, Facts};
use crate::job::Shelf;
use crate::meetings::{self, Peers};
use crate::spot::{Located, Spot};

const MAX_EFFECTS: usize = 24;
const MAX_LINEAGE: usize = 16;
const MAX_FRAMES: usize = 100;

/// The longest of `count` events from `place` on, or else the event nearest to `time`.
#[derive(Deserialize)]
pub(crate) struct Question {
    capture: u32,
    track: String,
    lane: usize,
    place: Option<usize>,
    count: Option<usize>,
    time: Option<Nanos>,
}

#[derive(Serialize)]
pub(crate) struct Details {
    #[serde(flatten)]
    spot: Spot,
    kind: &'static str,
    facts: Facts,
    cause: Option<Spot>,
    /// The first few that a span launched.
    effects: Vec<Spot>,
    /// The spans around it or its launch, apart from Python's frames. The innermost comes first.
    lineage: Vec<(&'static str, Spot)>,
    stack: Vec<String>,
    peers: Option<Peers>,
}

pub(crate) fn answer(job: &Job, question: Question) -> Result<Details, Refusal> {
    let (shelf, origin) = (job.shelf(question.capture)?, job.origin());
    let (lane, strings) = shelf.lane(&question.track, question.lane)?;
    let (track, last) = (shelf.track(&question.track)?.0, lane.events().len() - 1);
    let place = match question.place.map(|first| first.min(last)) {
        Some(first) => lane.longest(first..first + question.count.unwrap_or(1).clamp(1, last + 1 - first)),
        None => lane.nearest(origin.saturating_add(question.time.unwrap_or(0)).max(0)).unwrap_or(0),
    };
    let (event, trace) = (lane.events()[place], &shelf.loaded()?.trace);
    let device = track.device.map(|place| &trace.devices[place]);
    let cause = device.and_then(|device| launch_of(device, event.item)?.cause);
    let own = if let Item::Span(index) = event.item { Some(SpanId::new(index as usize)) } else { None };
    let around =
        || cause.or_else(|| trace.host.span(own?).parent).into_iter().flat_map(|inner| trace.host.lineage(inner));
    let described = |id| Some((facts::category_name(trace.host.kind(id).category), shelf.spot_of_span(id)?));
    let (kind, facts) = facts::of(trace, device, event, cause.or(own), origin);
    Ok(Details {
        spot: Spot::new(question.capture, track, (question.lane, place), strings, origin),
        kind,
        facts,
        cause: cause.or_else(|| handed_over(trace, own?)).and_then(|id| shelf.spot_of_span(id)),
        effects: own.map_or_else(Vec::new, |span| effects(&shelf, trace, span)),
        lineage: around()
            .filter(|&id| trace.host.kind(id).category != Category::Python)
            .take(MAX_LINEAGE)
            .filter_map(described)
            .collect(),
        stack: cause.or(own).map_or_else(Vec::new, |span| stack(trace, span)),
        peers: track.device.and_then(|device| meetings::peers(job, question.capture, device, event.item)),
    })
}

fn launch_of(device: &Device, item: Item) -> Option<Launched> {
    match item {
        Item::Kernel(place) => Some(device.kernels[place as usize].launched),
        Item::Task(place) => Some(device.tasks[place as usize].launched),
        Item::Collective(place) => Some(device.collectives[place as usize].launched),
        _ => None,
    }
}

/// The nearest span on another thread for which a span works, such as the enqueue of its task.
fn handed_over(trace: &Trace, span: SpanId) -> Option<SpanId> {
    trace.host.lineage(span).find(|&outer| trace.host.kind(outer).thread != trace.host.kind(span).thread)
}

fn effects(shelf: &Shelf, trace: &Trace, span: SpanId) -> Vec<Spot> {
    // A parent comes before its children, so the walk up can stop at the span's own place.
    let is_inside = |cause| trace.host.lineage(cause).find(|&outer| outer <= span) == Some(span);
    let mut found = Vec::new();
    for (place, device) in trace.devices.iter().enumerate() {
        let kernels = device.kernels.iter().zip(0..).map(|(one, index)| (one.span, one.launched, Item::Kernel(index)));
        let copies = device.tasks.iter().zip(0..).filter(|(task, _)| task.kind == TaskKind::Copy);
        let copies = copies.map(|(one, index)| (one.span, one.launched, Item::Task(index)));
        let collectives =
            device.collectives.iter().zip(0..).map(|(one, index)| (one.span, one.launched, Item::Collective(index)));
        let launched =
            collectives.chain(kernels).chain(copies).filter(|(_, launched, _)| launched.cause.is_some_and(is_inside));
        found.extend(launched.map(|(ran, _, item)| Located { start: ran.start, device: Some(place), item }));
    }
    found.sort_unstable();
    found.into_iter().filter_map(|located| shelf.spot(located)).take(MAX_EFFECTS).collect()
}

/// The innermost frame first. An operator's own stack has the lines of the calls, so it is preferred to the spans.
fn stack(trace: &Trace, span: SpanId) -> Vec<String> {
    let (host, strings) = (&trace.host, &trace.strings);
    let kinds = || host.lineage(span).map(|id| host.kind(id));
    match kinds().take_while(|kind| kind.category != Category::Python).find_map(|kind| kind.stack) {
        Some(stack) => host.stack(stack).iter().take(MAX_FRAMES).map(|frame| frame.text(strings)).collect(),
        None => kinds()
            .filter(|kind| kind.category == Category::Python)
            .take(MAX_FRAMES)
            .map(|kind| strings[kind.name].into())
            .collect(),
    }
}
