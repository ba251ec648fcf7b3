//! Many durations in little room: exact sums and extremes, and percentiles that are right to 1 part in 128.

use npuprof_base::Nanos;
use npuprof_base::statistics::total;
use serde::{Deserialize, Serialize};

use super::coalesce;

/// Durations that agree in this many leading bits share a bucket.
const BITS: u32 = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Durations {
    pub least: Nanos,
    pub most: Nanos,
    /// In rising order.
    buckets: Vec<Bucket>,
}

/// Its number, and the count and the sum of its durations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Bucket(u16, u64, Nanos);

fn bucket_of(duration: Nanos) -> u16 {
    let shift = (Nanos::BITS - duration.leading_zeros()).saturating_sub(BITS);
    (shift << (BITS - 1)) as u16 + (duration >> shift) as u16
}

impl Durations {
    pub fn new(mut all: Vec<Nanos>) -> Self {
        all.iter_mut().for_each(|duration| *duration = 0.max(*duration));
        all.sort_unstable();
        let bucket = |alike: &[Nanos]| Bucket(bucket_of(alike[0]), alike.len() as u64, total(alike.iter().copied()));
        let buckets = all.chunk_by(|&a, &b| bucket_of(a) == bucket_of(b)).map(bucket).collect();
        Self { least: all.first().copied().unwrap_or(0), most: all.last().copied().unwrap_or(0), buckets }
    }

    pub fn merge(&mut self, other: &Self) {
        (self.least, self.most) = (self.least.min(other.least), self.most.max(other.most));
        self.buckets.extend(&other.buckets);
        let add =
            |kept: &mut Bucket, next: &Bucket| (kept.1, kept.2) = (kept.1 + next.1, kept.2.saturating_add(next.2));
        coalesce(&mut self.buckets, |a, b| a.0.cmp(&b.0), add);
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().map(|bucket| bucket.1).sum()
    }

    pub fn total(&self) -> Nanos {
        total(self.buckets.iter().map(|bucket| bucket.2))
    }

    /// The mean of the bucket that holds the nearest rank.
    pub fn percentile(&self, percent: u64) -> Nanos {
        let (wanted, mut seen) = ((self.count() * percent).div_ceil(100), 0);
        let reached = self.buckets.iter().find(|bucket| {
            seen += bucket.1;
            seen >= wanted
        });
        reached.map_or(0, |&Bucket(_, count, sum)| sum / count.max(1) as Nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_close_and_do_not_depend_on_how_the_durations_were_split() {
        let all: Vec<Nanos> = (1..=1000).map(|n| n * n * 37).collect();
        let mut merged = Durations::new(all.iter().copied().filter(|duration| duration % 3 == 0).collect());
        merged.merge(&Durations::new(all.iter().copied().filter(|duration| duration % 3 != 0).collect()));
        assert_eq!(merged, Durations::new(all.clone()));
        assert_eq!((merged.count(), merged.total(), merged.least), (1000, all.iter().sum(), 37));
        for percent in [1, 50, 90, 99] {
            let exact = all[percent * 10 - 1];
            assert!((merged.percentile(percent as u64) - exact).abs() <= exact / 128, "{percent}");
        }
    }

    #[test]
    fn few_durations_are_exact_and_huge_ones_saturate() {
        assert_eq!(Durations::new(vec![218_345, 0, 900_001]).percentile(50), 218_345);
        assert_eq!(Durations::new(vec![Nanos::MAX, Nanos::MAX, -5]).total(), Nanos::MAX);
    }
}
