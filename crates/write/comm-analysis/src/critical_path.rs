//! The chain of operators that decides when an iteration ends.
//!
//! ```text
//! stream 1  ├─ a ─┤├─── b ───┤       ├ d ┤
//! stream 2        ├ x ┤      ├── c ──┤
//! ```
//!
//! Walked back from the operator that ends last, the path is d, c, b, a. Making x faster would gain nothing.

use std::cmp::Reverse;

use npuprof_base::Nanos;
use npuprof_base::intervals::{Interval, Intervals};
use rustc_hash::FxHashMap;

/// An operator that begins this soon after the one before it on its stream was waiting for that one.
const BACK_TO_BACK: Nanos = 1000;

#[derive(Clone, Copy, Debug)]
pub struct Activity {
    pub span: Interval,
    pub stream: u32,
    /// The index of the collective that this activity is, if it is one that the result may name.
    pub collective: Option<usize>,
}

/// The collectives on the path, those with the most time that nothing overlaps first.
pub fn collectives(mut activities: Vec<Activity>) -> Vec<usize> {
    activities.sort_by_key(|activity| (activity.span.end, activity.span.start));
    let shared = shared_time(&activities);
    let exposed = |span: Interval| span.duration() - shared.within(span).map(|part| part.duration()).sum::<Nanos>();
    let on_path = path(&activities).into_iter().rev().map(|place| activities[place]);
    let mut found: Vec<_> =
        on_path.filter_map(|activity| Some((exposed(activity.span), activity.collective?))).collect();
    found.sort_by_key(|&(exposed, _)| Reverse(exposed));
    found.into_iter().map(|(_, collective)| collective).collect()
}

/// The activities on the critical path, from the last to the first. They are given in order of end.
fn path(activities: &[Activity]) -> Vec<usize> {
    let mut latest = FxHashMap::default();
    let on_stream: Vec<_> =
        activities.iter().zip(0..).map(|(activity, place)| latest.insert(activity.stream, place)).collect();
    let before = |&place: &usize| {
        let start = activities[place].span.start;
        let adjoining =
            on_stream[place].filter(|&previous: &usize| start - activities[previous].span.end <= BACK_TO_BACK);
        adjoining.or_else(|| activities[..place].partition_point(|other| other.span.end <= start).checked_sub(1))
    };
    std::iter::successors(activities.len().checked_sub(1), before).collect()
}

/// The times in which at least two activities were under way. The activities are given in order of end.
fn shared_time(activities: &[Activity]) -> Intervals {
    let mut first_later_start = Nanos::MAX;
    let overlap = |Activity { span, .. }: &Activity| {
        let shared = Interval { start: span.start.max(first_later_start), end: span.end };
        first_later_start = first_later_start.min(span.start);
        shared
    };
    activities.iter().rev().map(overlap).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn activity(stream: u32, start: Nanos, end: Nanos, collective: Option<usize>) -> Activity {
        Activity { span: Interval { start: start * 1000, end: end * 1000 }, stream, collective }
    }

    #[test]
    fn a_hidden_collective_is_left_out_and_the_most_exposed_comes_first() {
        let kernels = [(0, 10), (10, 50), (70, 80), (110, 120)].map(|(start, end)| activity(1, start, end, None));
        let others = [activity(2, 10, 30, Some(0)), activity(2, 50, 70, Some(1)), activity(2, 80, 110, Some(2))];
        assert_eq!(collectives([&kernels[..], &others].concat()), [2, 1]);
        let beside_the_last = activity(3, 85, 105, None);
        assert_eq!(collectives([&kernels[..], &others, &[beside_the_last]].concat()), [1, 2]);
    }
}
