//! Tells a stream that lost its end from one that the profiler stopped a little earlier than the others.

use npuprof_base::Nanos;

/// The profiler switches its sources off one after the other, within this time.
const STOPPING_TIME: Nanos = 10_000_000;
/// Fewer records than this at the end are an edge effect, however short the capture.
const FEW: usize = 3;

/// The records at the end of one stream that have no partner in another.
pub(super) struct Shortfall {
    pub count: usize,
    /// All records that should have a partner.
    pub total: usize,
    /// From the first of them to the last.
    pub duration: Nanos,
}

impl Shortfall {
    /// Of records in order of time, each with whether it has its partner. `None` if the last one has.
    pub fn at_end(records: impl DoubleEndedIterator<Item = (Nanos, bool)> + Clone) -> Option<Self> {
        let mut lacking = records.clone().rev().take_while(|&(_, has_partner)| !has_partner).map(|(time, _)| time);
        let last = lacking.next()?;
        let (count, first) = lacking.fold((1, last), |(count, _), time| (count + 1, time));
        Some(Self { count, total: records.count(), duration: last - first })
    }

    pub fn is_everything(&self) -> bool {
        self.count == self.total
    }

    /// Whether it is more than stopping explains: it lasts too long, or is over a tenth of the capture.
    pub fn is_loss(&self) -> bool {
        self.count >= FEW && (self.duration > STOPPING_TIME || self.count * 10 > self.total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_tail_is_an_edge_and_a_long_or_large_one_is_a_loss() {
        let is_loss = |total: Nanos, lacking: Nanos, period: Nanos| {
            Shortfall::at_end((0..total).map(|n| (n * period, n < total - lacking))).map(|tail| tail.is_loss())
        };
        assert_eq!(is_loss(1000, 0, 1000), None);
        assert_eq!([is_loss(1000, 50, 1000), is_loss(4, 2, STOPPING_TIME * 2)], [Some(false); 2]);
        assert_eq!([is_loss(1000, 101, 1000), is_loss(1000, 12, 1_000_000)], [Some(true); 2]);
    }
}
