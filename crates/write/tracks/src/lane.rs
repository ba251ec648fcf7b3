//! One row of a track: events in order, none of which overlaps another.

use std::cmp::Reverse;
use std::ops::Range;

use npuprof_base::LargeVec;
use npuprof_base::order::partition_near;
use npuprof_model::{Interval, Nanos, Sym};

use crate::pyramid::{Digest, Pyramid};

/// What an event stands for, by its place in the list of the trace or of the track's device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Step(u32),
    /// A layer of the model, by its first kernel.
    Layer(u32),
    Marker(u32),
    Span(u32),
    Collective(u32),
    Kernel(u32),
    Task(u32),
    /// A stretch of the critical path on the host.
    PathOnHost,
    PathOnDevice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub span: Interval,
    pub item: Item,
    pub name: Sym,
}

/// One event, or neighbours that are too short to tell apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub span: Interval,
    /// The places of its events in the lane.
    pub places: Range<usize>,
    pub busy: Nanos,
    pub longest: Event,
}

impl Block {
    /// Takes in the block that follows it.
    pub fn absorb(&mut self, next: &Self) {
        (self.span.end, self.places.end, self.busy) = (next.span.end, next.places.end, self.busy + next.busy);
        if next.longest.span.duration() > self.longest.span.duration() {
            self.longest = next.longest;
        }
    }
}

#[derive(Clone, Copy)]
struct Load {
    busy: Nanos,
    /// The duration and the place of the longest event. Of equal ones it is the first.
    longest: (Nanos, Reverse<usize>),
}

impl Digest for Load {
    const NOTHING: Self = Self { busy: 0, longest: (-1, Reverse(0)) };

    #[inline]
    fn join(self, other: Self) -> Self {
        Self { busy: self.busy + other.busy, longest: self.longest.max(other.longest) }
    }
}

#[inline]
fn load_of(events: &[Event], place: usize) -> Load {
    let duration = events[place].span.duration();
    Load { busy: duration, longest: (duration, Reverse(place)) }
}

pub struct Lane {
    events: LargeVec<Event>,
    index: Pyramid<Load>,
}

impl Lane {
    pub(crate) fn new(mut events: LargeVec<Event>) -> Self {
        events.shrink_to_fit();
        Self { index: Pyramid::new(events.len(), |place| load_of(&events, place)), events }
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The place of the longest event among some, of which there must be at least one.
    pub fn longest(&self, places: Range<usize>) -> usize {
        self.load(places).longest.1.0
    }

    /// The place of the event that holds a time, or else of the nearest one.
    pub fn nearest(&self, time: Nanos) -> Option<usize> {
        let later = self.events.partition_point(|event| event.span.start <= time);
        let distance = |&place: &usize| {
            let span = self.events[place].span;
            (span.start - time).max(time - span.end)
        };
        (later.saturating_sub(1)..self.events.len().min(later + 1)).min_by_key(distance)
    }

    /// The events that touch a window. Those shorter than `resolution` are merged with the others that start in the
    /// same multiple of it, so a block stays the same while the window moves, and each multiple has at most two.
    pub fn blocks(&self, window: Interval, resolution: Nanos) -> impl Iterator<Item = Block> {
        let resolution = resolution.max(1);
        let cell_start = move |time: Nanos| time - time.rem_euclid(resolution);
        let mut next = self.events.partition_point(|event| event.span.end < cell_start(window.start));
        std::iter::from_fn(move || {
            let first = self.events.get(next).filter(|event| event.span.start <= window.end)?;
            let cell_end = cell_start(first.span.start).saturating_add(resolution);
            let mut end = partition_near(&self.events, next, |event| event.span.start < cell_end);
            // Only the last event of a cell can be a long one.
            if end > next + 1 && self.events[end - 1].span.duration() >= resolution {
                end -= 1;
            }
            let places = std::mem::replace(&mut next, end)..end;
            let load = self.load(places.clone());
            let span = Interval { start: first.span.start, end: self.events[end - 1].span.end };
            Some(Block { span, places, busy: load.busy, longest: self.events[load.longest.1.0] })
        })
    }

    fn load(&self, places: Range<usize>) -> Load {
        self.index.of(places, |place| load_of(&self.events, place))
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.events[..]) + self.index.bytes()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// From each event's gap to the one before it, and its duration.
    fn lane(pairs: impl IntoIterator<Item = (Nanos, Nanos)>) -> Lane {
        let mut end = 0;
        let event = |(gap, duration)| {
            end += gap + duration;
            Event { span: Interval { start: end - duration, end }, item: Item::Kernel(0), name: Sym::NA }
        };
        Lane::new(pairs.into_iter().map(event).collect())
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]
        #[test]
        fn blocks_hold_exactly_their_events(
            pairs in prop::collection::vec((0..4i64, prop_oneof![20 => 0..9i64, 1 => 0..300i64]), 0..900),
            start in 0..3000i64, length in 0..9000i64, shift in 0..14,
        ) {
            let (lane, window, resolution) = (lane(pairs), Interval { start, end: start + length }, 1i64 << shift);
            let blocks: Vec<_> = lane.blocks(window, resolution).collect();
            prop_assert!(blocks.len() as Nanos <= 2 * (length / resolution + 3));
            for block in &blocks {
                let durations = || lane.events[block.places.clone()].iter().map(|event| event.span.duration());
                prop_assert_eq!(block.busy, durations().sum::<Nanos>());
                prop_assert_eq!(Some(block.longest.span.duration()), durations().max());
                prop_assert!(block.places.len() == 1 || block.longest.span.duration() < resolution);
            }
            for (place, event) in lane.events.iter().enumerate() {
                let holders = blocks.iter().filter(|block| block.places.contains(&place)).count();
                prop_assert!(holders == 1 || event.span.end < window.start || event.span.start > window.end);
            }
        }
    }

    #[test]
    fn a_long_gap_stays_open_among_many_events() {
        let lane = lane((0..100_000).map(|place| (if place == 50_000 { 50_000_000 } else { 3000 }, 7000)));
        let blocks: Vec<_> = lane.blocks(Interval { start: 0, end: 1 << 40 }, 1 << 21).collect();
        assert!(blocks.len() < 500, "{}", blocks.len());
        assert_eq!(blocks.iter().map(|block| block.busy).sum::<Nanos>(), 700_000_000);
        assert_eq!(blocks.windows(2).map(|pair| pair[1].span.start - pair[0].span.end).max(), Some(50_000_000));
        assert_eq!([0, 10_001, 12_999, 1 << 50].map(|time| lane.nearest(time)), [0, 0, 1, 99_999].map(Some));
    }
}
