//! The work of some kernels, summed so that their rates can be told.

use npuprof_base::statistics::share;
use npuprof_model::{Hardware, Nanos};
use npuprof_utilisation::Work;
use serde::{Deserialize, Serialize};

/// Each sum has the time of only those kernels that it covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rates {
    pub flops: u128,
    pub flops_ns: Nanos,
    pub bytes: u128,
    pub bytes_ns: Nanos,
    /// What the roofline allows the kernels whose peaks are known, in picoseconds, and what they took.
    least_ps: u128,
    rated_ns: Nanos,
}

impl Rates {
    #[inline]
    pub fn of(work: Work, duration: Nanos, hardware: &Hardware) -> Self {
        let (least, time_if) = (work.least_time(hardware), |is_known: bool| if is_known { duration } else { 0 });
        Self {
            flops: work.flops.unwrap_or(0).into(),
            flops_ns: time_if(work.flops.is_some()),
            bytes: work.bytes.unwrap_or(0).into(),
            bytes_ns: time_if(work.bytes.is_some()),
            least_ps: ((least.unwrap_or(0.0) * 1000.0) as u64).into(),
            rated_ns: time_if(least.is_some()),
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        (self.flops, self.flops_ns) = (self.flops + other.flops, self.flops_ns.saturating_add(other.flops_ns));
        (self.bytes, self.bytes_ns) = (self.bytes + other.bytes, self.bytes_ns.saturating_add(other.bytes_ns));
        (self.least_ps, self.rated_ns) = (self.least_ps + other.least_ps, self.rated_ns.saturating_add(other.rated_ns));
    }

    pub fn tflops(&self) -> Option<f64> {
        (self.flops_ns > 0).then(|| self.flops as f64 / self.flops_ns as f64 / 1e3)
    }

    pub fn gb_per_s(&self) -> Option<f64> {
        (self.bytes_ns > 0).then(|| self.bytes as f64 / self.bytes_ns as f64)
    }

    /// The share of the roofline. It is unknown unless the peaks of kernels with most of `total_ns` are known.
    pub fn peak_share(&self, total_ns: Nanos) -> Option<f64> {
        (share(self.rated_ns, total_ns) > 0.5).then(|| self.least_ps as f64 / 1e3 / self.rated_ns as f64)
    }
}
