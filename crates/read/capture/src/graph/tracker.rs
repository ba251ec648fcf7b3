//! Groups one model's trace points into iterations. The numbers below are the points' tags.
//!
//! ```text
//! one call, one iteration    0  2  3  1
//!                            ├────────┤
//! a loop on the device       0  2  3  4  2  3  4  1
//!                            ├────────┼────────┤
//! overlapping calls          0  2  0  3  2  1  3  1
//!                            ├──────────────┤
//!                                  ├──────────────┤
//! ```
//!
//! A point belongs to the oldest iteration that has not passed it yet.

use std::collections::VecDeque;

use npuprof_base::intervals::Interval;
use npuprof_format::graph::tag;
use rustc_hash::FxHashMap;

use super::{Iteration, Stretch};
use crate::Nanos;
use crate::device::Point;

/// Far more iterations than a pipeline has under way. The limit keeps each search short whatever the input.
const MAX_UNDER_WAY: usize = 64;

/// An iteration that is under way.
#[derive(Default)]
struct Draft {
    /// The time and index of its call's start. Within a loop it has none, and starts when the one before ends.
    call: Option<(Nanos, u64)>,
    /// The index in its forward and backward points.
    pass: Option<u64>,
    iteration: Iteration,
    /// The starts of open stretches, by stream and pair of tags.
    open: FxHashMap<(u16, u16), Nanos>,
}

#[derive(Default)]
pub struct Tracker {
    pub finished: Vec<Iteration>,
    /// Iterations whose end is missing although later ones have theirs.
    pub lost: u32,
    drafts: VecDeque<Draft>,
    /// Calls that have ended an iteration of their loop, and not yet returned.
    looping: usize,
    last_end: Nanos,
}

impl Tracker {
    /// Points must come in order of time.
    pub fn add(&mut self, point: &Point) {
        match point.tag {
            tag::MODEL_START => self.begin(Some((point.time, point.index))),
            // The collection began amid a call, whose iterations cannot be numbered.
            _ if self.drafts.is_empty() && self.looping == 0 => {}
            tag::MODEL_END if self.looping > 0 => {
                self.looping -= 1;
                while self.drafts.pop_front_if(|draft| draft.call.is_none()).is_some() {}
            }
            tag::MODEL_END => {
                self.finish(point, |draft| draft.call.is_some_and(|(_, index)| index == point.index));
            }
            tag::ITERATION_END => {
                self.looping += usize::from(self.finish(point, |draft| draft.pass == Some(point.index)))
            }
            tag::FORWARD_START | tag::BACKWARD_END => self.pass(point),
            tag => {
                if tag::COLLECTIVE.contains(&tag) || tag::GET_NEXT.contains(&tag) {
                    self.stretch(point);
                }
            }
        }
    }

    /// The number of iterations that were still under way at the last point.
    pub fn unfinished(&self) -> usize {
        self.drafts.len()
    }

    fn begin(&mut self, call: Option<(Nanos, u64)>) {
        if self.drafts.len() == MAX_UNDER_WAY {
            self.drafts.pop_front();
            self.lost += 1;
        }
        self.drafts.push_back(Draft { call, ..Draft::default() });
    }

    /// The oldest iteration that `fits`, or else a new one in the loop.
    fn draft(&mut self, fits: impl Fn(&Draft) -> bool) -> &mut Draft {
        let place = self.drafts.iter().position(fits).unwrap_or_else(|| {
            self.begin(None);
            self.drafts.len() - 1
        });
        &mut self.drafts[place]
    }

    fn pass(&mut self, point: &Point) {
        let is_forward = point.tag == tag::FORWARD_START;
        let draft = self.draft(|Draft { iteration, .. }| {
            iteration.backward_end.is_none() && !(is_forward && iteration.forward_start.is_some())
        });
        draft.pass = Some(point.index);
        let Iteration { forward_start, backward_end, .. } = &mut draft.iteration;
        *if is_forward { forward_start } else { backward_end } = Some(point.time);
    }

    /// A collective's span belongs to the oldest open iteration, and a span of GetNext to the newest.
    fn stretch(&mut self, point: &Point) {
        let (is_collective, key) = (tag::COLLECTIVE.contains(&point.tag), (point.stream, point.tag / 2));
        if point.tag.is_multiple_of(2) {
            if self.drafts.is_empty() {
                self.begin(None);
            }
            let place = if is_collective { 0 } else { self.drafts.len() - 1 };
            self.drafts[place].open.insert(key, point.time);
        } else if let Some((start, iteration)) =
            self.drafts.iter_mut().find_map(|draft| Some((draft.open.remove(&key)?, &mut draft.iteration)))
        {
            let list = if is_collective { &mut iteration.collectives } else { &mut iteration.fetches };
            list.push(Stretch { span: Interval { start, end: point.time }, stream: point.stream });
        }
    }

    /// Ends the iteration that the point names, or else the oldest. Returns whether it was its call's first.
    fn finish(&mut self, point: &Point, is_named: impl Fn(&Draft) -> bool) -> bool {
        let passed_over = self.drafts.iter().position(is_named).unwrap_or(0);
        let began_a_call = self.drafts.drain(..passed_over).any(|draft| draft.call.is_some());
        self.lost += passed_over as u32;
        let Draft { call, mut iteration, .. } = self.drafts.pop_front().unwrap_or_default();
        iteration.collectives.sort_by_key(|stretch| stretch.span.start);
        // Lost iterations keep their numbers, so that all ranks count alike.
        let id = self.finished.len() as u32 + self.lost + 1;
        let unbroken = if passed_over == 0 { None } else { iteration.forward_start };
        let start = call.map(|(time, _)| time).or(unbroken).unwrap_or(self.last_end);
        let span = Interval { start: start.min(point.time), end: point.time };
        self.finished.push(Iteration { model: point.model as u32, id, span, ..iteration });
        self.last_end = point.time;
        call.is_some() || began_a_call
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Points as tag and index, one each nanosecond. Gives each iteration's id, start, forward start and end.
    fn iterations(points: &[(u16, u64)]) -> Vec<(u32, Nanos, Option<Nanos>, Nanos)> {
        let mut tracker = Tracker::default();
        for (&(tag, index), time) in points.iter().zip(0..) {
            tracker.add(&Point { time, index, model: 1, stream: 0, task: 0, tag });
        }
        tracker.finished.iter().map(|it| (it.id, it.span.start, it.forward_start, it.span.end)).collect()
    }

    #[test]
    fn a_loop_runs_from_end_to_end() {
        let points = [0, 2, 3, 4, 2, 3, 4, 1, 0, 2, 3, 4, 1].map(|tag| (tag, 0));
        assert_eq!(iterations(&points), [(1, 0, Some(1), 3), (2, 3, Some(4), 6), (3, 8, Some(9), 11)]);
    }

    #[test]
    fn overlapping_calls_end_in_order() {
        let points = [0, 2, 0, 3, 2, 1, 3, 1].map(|tag| (tag, 0));
        assert_eq!(iterations(&points), [(1, 0, Some(1), 5), (2, 2, Some(4), 7)]);
    }

    #[test]
    fn a_lost_end_shifts_nothing() {
        assert_eq!(iterations(&[(1, 6), (0, 7), (0, 8), (1, 8), (0, 9), (1, 9)]), [(2, 2, None, 3), (3, 4, None, 5)]);
    }
}
