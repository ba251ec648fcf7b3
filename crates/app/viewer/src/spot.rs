//! Where an item of a trace is drawn.

use npuprof_model::{Interval, Nanos, SpanId, Strings};
use npuprof_tracks::{Item, Track, Tracks};
use serde::Serialize;

use crate::job::Shelf;

/// Its times count from the page's origin.
#[derive(Clone, Serialize)]
pub(crate) struct Spot {
    capture: u32,
    track: String,
    lane: usize,
    place: usize,
    pub start: Nanos,
    pub end: Nanos,
    name: String,
}

impl Spot {
    pub fn new(capture: u32, track: &Track, (lane, place): (usize, usize), strings: &Strings, origin: Nanos) -> Self {
        let event = track.lanes[lane].events()[place];
        let Interval { start, end } = event.span;
        let (track, name) = (track.key.clone(), strings[event.name].into());
        Self { capture, track, lane, place, start: start - origin, end: end - origin, name }
    }

    /// On the first of some tracks that has it.
    pub fn among(tracks: &Tracks, capture: u32, located: Located, origin: Nanos) -> Option<Self> {
        let mut candidates = tracks.all.iter().filter(|track| track.device == located.device);
        candidates.find_map(|track| {
            Some(Self::new(capture, track, track.locate(located.item, located.start)?, &tracks.strings, origin))
        })
    }
}

/// An item with what finds it. They sort by start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Located {
    pub start: Nanos,
    /// A place in the trace's devices.
    pub device: Option<usize>,
    pub item: Item,
}

impl Shelf<'_> {
    /// On the outline if it is there, so that a folded rank need not unfold.
    pub fn spot(&self, located: Located) -> Option<Spot> {
        let among = |tracks| Spot::among(tracks, self.capture, located, self.origin());
        among(&self.outline.tracks).or_else(|| among(self.loaded().ok()?.tracks()))
    }

    pub fn spot_of_span(&self, id: SpanId) -> Option<Spot> {
        let start = self.loaded().ok()?.trace.host.span(id).start;
        self.spot(Located { start, device: None, item: Item::Span(id.index() as u32) })
    }
}
