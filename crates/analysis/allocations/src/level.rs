//! A number of bytes over time.

use std::borrow::Cow;

use npuprof_model::{Device, Intervals, Nanos, Pool, Quantity};

/// In order of time. Each value holds until the next point.
pub(crate) struct Level<'a>(Cow<'a, [(Nanos, f64)]>);

impl<'a> Level<'a> {
    pub fn of(device: &'a Device, quantity: Quantity) -> Option<Self> {
        let series = device.series.iter().find(|series| series.quantity == quantity && !series.points.is_empty())?;
        Some(Self(series.points[..].into()))
    }

    /// The totals that an allocator logged, or else the sum of the blocks that are known.
    pub fn allocated(device: &'a Device, pool: Pool) -> Option<Self> {
        Self::of(device, Quantity::Allocated(pool)).or_else(|| {
            let mut changes = Vec::new();
            for block in device.allocations.iter().filter(|block| block.pool == pool) {
                changes.push((block.start.unwrap_or(0), block.bytes as f64));
                changes.extend(block.end.map(|end| (end, -(block.bytes as f64))));
            }
            changes.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let mut sum = 0.0;
            for (_, bytes) in &mut changes {
                sum += *bytes;
                *bytes = sum;
            }
            changes.retain(|&(time, _)| time > 0);
            (!changes.is_empty()).then(|| Self(changes.into()))
        })
    }

    /// `None` before the first point.
    pub fn at(&self, time: Nanos) -> Option<u64> {
        self.0[..self.0.partition_point(|&(at, _)| at <= time)].last().map(|&(_, bytes)| bytes as u64)
    }

    /// The first moment with the most bytes.
    pub fn peak(&self, windows: Option<&Intervals>) -> Option<(Nanos, u64)> {
        let selected =
            self.0.iter().filter(|&&(time, _)| windows.is_none_or(|windows| windows.place_of(time).is_some()));
        selected.map(|&(time, bytes)| (time, bytes as u64)).min_by_key(|&(_, bytes)| std::cmp::Reverse(bytes))
    }
}
