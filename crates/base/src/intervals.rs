//! Sets of time, as sorted intervals that neither overlap nor touch.
//!
//! ```text
//! a              ██████    ███
//! b                  ████
//! a.union(b)     ████████  ███
//! a.without(b)   ████      ███
//! ```

use std::ops::Deref;

use crate::{LargeVec, Nanos, order};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub start: Nanos,
    pub end: Nanos,
}

impl Interval {
    pub fn duration(&self) -> Nanos {
        self.end - self.start
    }

    /// How long it shares with another.
    pub fn overlap(self, other: Self) -> Nanos {
        (self.end.min(other.end) - self.start.max(other.start)).max(0)
    }

    /// The shortest interval that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Intervals(LargeVec<Interval>);

impl FromIterator<Interval> for Intervals {
    fn from_iter<I: IntoIterator<Item = Interval>>(intervals: I) -> Self {
        let intervals = intervals.into_iter();
        let mut all = LargeVec::with_capacity(intervals.size_hint().1.unwrap_or(0));
        intervals.filter(|interval| interval.start < interval.end).for_each(|interval| all.push(interval));
        Self::merged(all)
    }
}

impl Intervals {
    /// Apart from `from_iter`, which would compile the sort again for each type of iterator.
    fn merged(mut all: LargeVec<Interval>) -> Self {
        order::sort_by_key(&mut all, |interval| interval.start);
        all.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        all.shrink_to_fit();
        Self(all)
    }
}

impl Deref for Intervals {
    type Target = [Interval];

    fn deref(&self) -> &[Interval] {
        &self.0
    }
}

impl Intervals {
    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).copied().collect()
    }

    pub fn without(&self, other: &Self) -> Self {
        let (mut left, mut holes) = (LargeVec::with_capacity(self.len() + other.len()), other.iter().peekable());
        for &Interval { mut start, end } in self.iter() {
            while let Some(hole) = holes.peek().filter(|hole| hole.start < end) {
                if hole.start > start {
                    left.push(Interval { start, end: hole.start });
                }
                start = start.max(hole.end);
                if hole.end > end {
                    break;
                }
                holes.next();
            }
            if start < end {
                left.push(Interval { start, end });
            }
        }
        left.shrink_to_fit();
        Self(left)
    }

    /// As [`Self::without`], with no copy if there is nothing to take out.
    pub fn minus(self, other: &Self) -> Self {
        if other.is_empty() { self } else { self.without(other) }
    }

    /// The parts that lie inside `window`.
    pub fn within(&self, window: Interval) -> impl Iterator<Item = Interval> {
        let first = self.partition_point(|interval| interval.end <= window.start);
        let inside = self[first..].iter().take_while(move |interval| interval.start < window.end);
        inside.map(move |part| Interval { start: part.start.max(window.start), end: part.end.min(window.end) })
    }

    /// The time that lies in both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        let mut both = LargeVec::with_capacity(self.len() + other.len());
        other.iter().flat_map(|&window| self.within(window)).for_each(|part| both.push(part));
        both.shrink_to_fit();
        Self(both)
    }

    /// The place of the interval that holds a time.
    #[inline]
    pub fn place_of(&self, time: Nanos) -> Option<usize> {
        let place = self.partition_point(|interval| interval.end <= time);
        self.get(place).filter(|interval| interval.start <= time).map(|_| place)
    }

    pub fn time_within(&self, window: Interval) -> Nanos {
        self.within(window).map(|part| part.duration()).sum()
    }

    pub fn total(&self) -> Nanos {
        self.iter().map(Interval::duration).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(pairs: &[(Nanos, Nanos)]) -> Intervals {
        pairs.iter().map(|&(start, end)| Interval { start, end }).collect()
    }

    #[test]
    fn overlapping_and_touching_intervals_merge() {
        assert_eq!(set(&[(5, 9), (0, 3), (3, 4), (6, 7), (20, 20)]).0, set(&[(0, 4), (5, 9)]).0);
        assert_eq!(set(&[(0, 4)]).union(&set(&[(2, 6), (8, 9)])).total(), 7);
    }

    #[test]
    fn a_hole_can_span_several_intervals() {
        let left = set(&[(0, 10), (12, 14), (16, 30)]).without(&set(&[(2, 3), (8, 18), (29, 40)]));
        assert_eq!(left, set(&[(0, 2), (3, 8), (18, 29)]));
        assert_eq!(left.within(Interval { start: 4, end: 20 }).collect::<Intervals>(), set(&[(4, 8), (18, 20)]));
    }
}
