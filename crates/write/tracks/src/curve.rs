//! A quantity over time, which keeps its peaks at any level of detail.

use npuprof_base::LargeVec;
use npuprof_base::order::partition_near;
use npuprof_model::{Interval, Nanos};

use crate::pyramid::{Digest, Pyramid};

/// One point, or all points of one multiple of the resolution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub time: Nanos,
    pub most: f64,
    /// It holds until the next sample.
    pub last: f64,
}

#[derive(Clone, Copy)]
struct Most(f64);

impl Digest for Most {
    const NOTHING: Self = Self(f64::NEG_INFINITY);

    fn join(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

pub struct Curve {
    points: LargeVec<(Nanos, f64)>,
    index: Pyramid<Most>,
}

impl Curve {
    /// From points in order of time.
    pub fn new(mut points: LargeVec<(Nanos, f64)>) -> Self {
        points.retain(|(_, value)| value.is_finite());
        Self { index: Pyramid::new(points.len(), |place| Most(points[place].1)), points }
    }

    /// The greatest value, or 0 if there is none above that.
    pub fn peak(&self) -> f64 {
        self.index.of(0..self.points.len(), |place| Most(self.points[place].1)).0.max(0.0)
    }

    /// The samples in a window, after the point whose value holds when it opens.
    pub fn samples(&self, window: Interval, resolution: Nanos) -> impl Iterator<Item = Sample> {
        let resolution = resolution.max(1);
        let mut next = self.points.partition_point(|&(time, _)| time < window.start);
        let before = self.points[..next].last().map(|&(time, value)| Sample { time, most: value, last: value });
        before.into_iter().chain(std::iter::from_fn(move || {
            let &(time, _) = self.points.get(next).filter(|&&(time, _)| time <= window.end)?;
            let cell_end = (time - time.rem_euclid(resolution)).saturating_add(resolution).min(window.end + 1);
            let end = partition_near(&self.points, next, |&(time, _)| time < cell_end);
            let most = self.index.of(std::mem::replace(&mut next, end)..end, |place| Most(self.points[place].1));
            Some(Sample { time, most: most.0, last: self.points[end - 1].1 })
        }))
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.points[..]) + self.index.bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_peak_survives_and_one_outside_the_window_does_not() {
        let value = |time| [(4321, 99.0), (9001, 500.0)].iter().find(|peak| peak.0 == time).map_or(1.0, |peak| peak.1);
        let curve = Curve::new((0..10_000).map(|time| (time, value(time))).collect());
        let samples: Vec<_> = curve.samples(Interval { start: 100, end: 9000 }, 4096).collect();
        let peaks: Vec<_> = samples.iter().map(|sample| (sample.time, sample.most)).collect();
        assert_eq!(peaks, [(99, 1.0), (100, 1.0), (4096, 99.0), (8192, 1.0)]);
        assert_eq!(curve.peak(), 500.0);
    }
}
