//! Gives each slice of a process a row of its thread on which it nests.
//!
//! ```text
//! thread   ├── a ──┤            row 0   ├── a ──┤
//!           ├b┤ ├─── c ───┤  ─►          ├b┤
//!                               row 1        ├─── c ───┤
//! ```

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_sink::{EmitEvents, Event, Events, Lane, Phase};
use rayon::prelude::*;

use crate::flows::Point;

/// Where an event is in time, and how to ask for it again.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placed {
    pub thread: i64,
    pub start: Nanos,
    pub end: Nanos,
    /// It is the `nth` event of an item of a part.
    pub part: u32,
    pub item: u32,
    pub nth: u16,
    pub is_counter: bool,
    /// Its place in [`Layout::tracks`].
    pub track: u32,
}

pub struct Layout<'l, 'a> {
    pub id: u32,
    pub lanes: Vec<&'l Lane<'a>>,
    pub parts: Vec<&'l EmitEvents<'a>>,
    /// Slices in order of thread and start, outer ones first. Then the counters.
    pub events: Vec<Placed>,
    /// The thread of each row.
    pub tracks: Vec<i64>,
    pub points: Vec<Point>,
    /// The place of a slice and the id of an arrow that touches it, sorted.
    pub arrows: Vec<(u32, u64)>,
}

#[derive(Default)]
struct Survey {
    next: Placed,
    events: Vec<Placed>,
    points: Vec<Point>,
}

impl Events for Survey {
    fn add(&mut self, event: &Event) {
        let placed = Placed { thread: event.thread, start: event.time, end: event.time, ..self.next };
        match event.phase {
            Phase::Span { duration } => self.events.push(Placed { end: event.time + duration.max(0), ..placed }),
            Phase::Instant => self.events.push(placed),
            Phase::Counter => self.events.push(Placed { is_counter: true, ..placed }),
            _ => self.points.extend(Point::of(event)),
        }
        self.next.nth = self.next.nth.saturating_add(1);
    }
}

impl<'l, 'a> Layout<'l, 'a> {
    pub fn new(id: u32, lanes: Vec<&'l Lane<'a>>) -> Self {
        let parts: Vec<_> = lanes.iter().flat_map(|lane| &lane.parts).collect();
        let chunks: Vec<_> = parts
            .iter()
            .zip(0..)
            .flat_map(|(part, place)| part.chunks().map(move |items| (part, place, items)))
            .collect();
        let surveyed = chunks.into_par_iter().map(|(part, place, items)| {
            let mut survey = Survey::default();
            for item in items {
                survey.next = Placed { part: place, item: item as u32, ..Placed::default() };
                (part.emit)(item, &mut survey);
            }
            survey
        });
        let (mut events, mut points) = (Vec::new(), Vec::new());
        for survey in surveyed.collect::<Vec<_>>() {
            events.extend(survey.events);
            points.extend(survey.points);
        }
        events.par_sort_unstable_by_key(|e| (e.is_counter, e.thread, e.start, Reverse(e.end), e.part, e.item, e.nth));
        let slices = events.partition_point(|event| !event.is_counter);
        let tracks = assign_rows(&mut events[..slices]);
        Self {
            id,
            lanes,
            parts: parts.into_iter().map(|part| &*part.emit).collect(),
            events,
            tracks,
            points,
            arrows: Vec::new(),
        }
    }

    /// The innermost slice of a thread that holds a time.
    pub fn slice_at(&self, thread: i64, time: Nanos) -> Option<u32> {
        /// An arrow is at or near its slice's start, so few slices lie between.
        const MAX_PASSED: usize = 256;
        let after =
            self.events.partition_point(|event| (event.is_counter, event.thread, event.start) <= (false, thread, time));
        let earlier = (0..after).rev().take(MAX_PASSED).take_while(|&place| self.events[place].thread == thread);
        earlier.into_iter().find(|&place| self.events[place].end >= time).map(|place| place as u32)
    }

    pub fn thread_names(&self) -> BTreeMap<i64, &str> {
        self.lanes.iter().flat_map(|lane| &lane.threads).map(|thread| (thread.id, thread.name.as_str())).collect()
    }
}

/// Sets each slice's track, and returns the thread of each track.
fn assign_rows(slices: &mut [Placed]) -> Vec<i64> {
    /// Perfetto drops slices that nest deeper than 255.
    const MAX_DEPTH: usize = 250;
    /// With more rows than this in use, only the newest are tried, so that the time stays linear.
    const MAX_TRIED: usize = 512;
    let mut tracks = Vec::new();
    for thread in slices.chunk_by_mut(|a, b| a.thread == b.thread) {
        // For each row, the ends of the slices that are open.
        let (first, mut rows) = (tracks.len(), Vec::<Vec<Nanos>>::new());
        for slice in thread {
            let mut tried = rows.len().saturating_sub(MAX_TRIED)..rows.len();
            let fits = |&row: &usize| {
                let open = &mut rows[row];
                while open.pop_if(|end| *end <= slice.start).is_some() {}
                open.len() < MAX_DEPTH && open.last().is_none_or(|&end| end >= slice.end)
            };
            let row = tried.find(fits).unwrap_or_else(|| {
                rows.push(Vec::new());
                tracks.push(slice.thread);
                rows.len() - 1
            });
            rows[row].push(slice.end);
            slice.track = (first + row) as u32;
        }
    }
    tracks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slices_that_cross_get_another_row() {
        let spans = [(1, 0, 10), (1, 1, 3), (1, 4, 14), (1, 10, 12), (1, 11, 13), (2, 0, 5)];
        let mut slices = spans.map(|(thread, start, end)| Placed { thread, start, end, ..Placed::default() });
        assert_eq!(assign_rows(&mut slices), [1, 1, 2]);
        assert_eq!(slices.map(|slice| slice.track), [0, 0, 1, 0, 1, 2]);
    }
}
