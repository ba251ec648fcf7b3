//! The tracks of one rank, and how overlapping events are dealt into a track's lanes.

use std::sync::OnceLock;

use npuprof_base::LargeVec;
use npuprof_model::{Nanos, Strings, Trace};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::{Curve, Event, Item, Lane, device, host};

/// Events that overlap more deeply than this are counted and not drawn.
const MAX_LANES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TrackKind {
    Path,
    /// The times in which the critical path lights another track. It has no row of its own.
    Light,
    Steps,
    Layers,
    /// The computing of all streams.
    Kernels,
    Collectives,
    Stream,
    Markers,
    Python,
    Modules,
    Operators,
    Calls,
    /// A curve of bytes.
    Memory,
    Counter,
}

type Points = dyn Fn(&Trace) -> LargeVec<(Nanos, f64)> + Send + Sync;

pub struct Track {
    /// It names the track within its rank, in requests and in the page's address.
    pub key: String,
    pub name: String,
    /// The heading under which it folds, or nothing for the tracks that a folded rank shows too.
    pub section: String,
    pub kind: TrackKind,
    /// A place in the trace's devices.
    pub device: Option<usize>,
    pub lanes: Vec<Lane>,
    /// How many events found no lane.
    hidden: usize,
    /// Few curves are ever looked at, so each is indexed on first use.
    curve: Option<(Box<Points>, OnceLock<Curve>)>,
}

impl Track {
    pub fn new(key: String, name: impl Into<String>, kind: TrackKind) -> Self {
        let (name, section) = (name.into(), String::new());
        Self { key, name, section, kind, device: None, lanes: Vec::new(), hidden: 0, curve: None }
    }

    /// Puts each event into the first lane that is free. They must be in order of start, and the outer of two first.
    pub fn with_events(self, events: impl IntoIterator<Item = Event>) -> Self {
        let (mut lanes, mut ends, mut hidden) = (Vec::<LargeVec<Event>>::new(), Vec::new(), 0);
        for event in events {
            match ends.iter().position(|&end| end <= event.span.start) {
                Some(free) => {
                    ends[free] = event.span.end;
                    lanes[free].push(event);
                }
                None if lanes.len() < MAX_LANES => {
                    ends.push(event.span.end);
                    lanes.push(LargeVec::from_iter([event]));
                }
                None => hidden += 1,
            }
        }
        Self { lanes: lanes.into_iter().map(Lane::new).collect(), hidden, ..self }
    }

    pub(crate) fn with_curve(self, points: impl Fn(&Trace) -> LargeVec<(Nanos, f64)> + Send + Sync + 'static) -> Self {
        Self { curve: Some((Box::new(points), OnceLock::new())), ..self }
    }

    pub(crate) fn under(self, section: impl Into<String>) -> Self {
        Self { section: section.into(), ..self }
    }

    /// `trace` must be the one that the track was made from.
    pub fn curve(&self, trace: &Trace) -> Option<&Curve> {
        self.curve.as_ref().map(|(points, curve)| curve.get_or_init(|| Curve::new(points(trace))))
    }

    /// The lane and the place in it of an item that starts at a time.
    pub fn locate(&self, item: Item, start: Nanos) -> Option<(usize, usize)> {
        self.lanes.iter().enumerate().find_map(|(row, lane)| {
            let first = lane.events().partition_point(|event| event.span.start < start);
            let mut at_once = lane.events()[first..].iter().take_while(|event| event.span.start == start);
            Some((row, first + at_once.position(|event| event.item == item)?))
        })
    }
}

/// What the page needs to lay a track out.
impl Serialize for Track {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("key", &self.key)?;
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("section", &self.section)?;
        map.serialize_entry("kind", &self.kind)?;
        map.serialize_entry("device", &self.device)?;
        map.serialize_entry("lanes", &self.lanes.len())?;
        map.serialize_entry("hidden", &self.hidden)?;
        map.end()
    }
}

/// In the order in which they are drawn.
pub struct Tracks {
    pub all: Vec<Track>,
    pub strings: Strings,
}

impl Tracks {
    /// What a folded rank shows: the steps, the computing and the collectives of each device. They are small beside
    /// the trace, and need nothing more of it.
    pub fn outline(trace: &Trace) -> Self {
        Self::new(trace, device::outline(trace))
    }

    /// All other tracks: layers, streams, markers, the host's threads, memory and counters.
    pub fn detail(trace: &Trace) -> Self {
        let (streams, threads) = rayon::join(|| device::streams(trace), || host::threads(trace));
        let (memory, counters) = device::curves(trace).into_iter().partition(|track| track.kind == TrackKind::Memory);
        let parts = [streams, host::markers(trace), threads, memory, counters, host::curves(trace)];
        Self::new(trace, parts.into_iter().flatten().collect())
    }

    fn new(trace: &Trace, mut all: Vec<Track>) -> Self {
        all.retain(|track| !track.lanes.is_empty() || track.curve.is_some());
        Self { all, strings: trace.strings.clone() }
    }

    pub fn named(&self, key: &str) -> Option<&Track> {
        self.all.iter().find(|track| track.key == key)
    }

    /// The memory that they take, apart from the strings.
    pub fn bytes(&self) -> usize {
        let lanes = self.all.iter().flat_map(|track| &track.lanes).map(Lane::bytes);
        lanes.chain(self.all.iter().filter_map(|track| track.curve.as_ref()?.1.get()).map(Curve::bytes)).sum()
    }
}

#[cfg(test)]
mod tests {
    use npuprof_model::{Interval, Sym};

    use super::*;

    fn track(spans: impl IntoIterator<Item = (Nanos, Nanos)>) -> Track {
        let event =
            |((start, end), place)| Event { span: Interval { start, end }, item: Item::Span(place), name: Sym::NA };
        Track::new(String::new(), "", TrackKind::Python).with_events(spans.into_iter().zip(0..).map(event))
    }

    #[test]
    fn nested_events_lie_below_their_parents() {
        let spans = [(0, 10), (0, 4), (1, 2), (4, 4), (4, 10), (10, 20)];
        let track = track(spans);
        let places: Vec<_> =
            spans.iter().zip(0..).flat_map(|(span, id)| track.locate(Item::Span(id), span.0)).collect();
        assert_eq!(places, [(0, 0), (1, 0), (2, 0), (1, 1), (1, 2), (0, 1)]);
    }

    #[test]
    fn events_beyond_the_last_lane_are_counted() {
        let track = track((0..1000).map(|start| (start, 5000)));
        assert_eq!((track.lanes.len(), track.hidden), (MAX_LANES, 1000 - MAX_LANES));
    }
}
