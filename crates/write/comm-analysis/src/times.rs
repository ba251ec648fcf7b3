//! What a collective's master stream spent its time on.

use npuprof_base::Nanos;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{millis, ratio};

#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// When the collective began. It is 0 in a sum of collectives.
    pub start: Nanos,
    pub elapse: Nanos,
    /// Moving data to or from other ranks.
    pub transit: Nanos,
    /// Waiting for notifies from other ranks. A wait that confirms an RDMA message counts as transit instead.
    pub wait: Nanos,
    /// The part of the wait before the first transit.
    pub synchronization: Nanos,
}

impl Times {
    pub fn add(&mut self, other: &Self) {
        self.elapse = self.elapse.saturating_add(other.elapse);
        self.transit = self.transit.saturating_add(other.transit);
        self.wait = self.wait.saturating_add(other.wait);
        self.synchronization = self.synchronization.saturating_add(other.synchronization);
    }

    pub fn idle(&self) -> Nanos {
        self.elapse.saturating_sub(self.transit).saturating_sub(self.wait)
    }

    pub fn wait_ratio(&self) -> f64 {
        ratio(self.wait as f64, self.wait as f64 + self.transit as f64)
    }

    pub fn synchronization_ratio(&self) -> f64 {
        ratio(self.synchronization as f64, self.synchronization as f64 + self.transit as f64)
    }

    /// The start in microseconds, then elapse, transit, wait, synchronization and idle in milliseconds.
    pub(crate) fn figures(&self) -> [f64; 6] {
        let start = (self.start / 1000) as f64 + (self.start % 1000) as f64 / 1e3;
        let [elapse, transit, wait, synchronization, idle] =
            [self.elapse, self.transit, self.wait, self.synchronization, self.idle()].map(|time| millis(time as f64));
        [start, elapse, transit, wait, synchronization, idle]
    }
}

impl Serialize for Times {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const KEYS: [&str; 6] = [
            "Start Timestamp(us)",
            "Elapse Time(ms)",
            "Transit Time(ms)",
            "Wait Time(ms)",
            "Synchronization Time(ms)",
            "Idle Time(ms)",
        ];
        let mut map = serializer.serialize_map(None)?;
        KEYS.iter().zip(self.figures()).try_for_each(|(key, figure)| map.serialize_entry(key, &figure))?;
        map.serialize_entry("Wait Time Ratio", &self.wait_ratio())?;
        map.serialize_entry("Synchronization Time Ratio", &self.synchronization_ratio())?;
        map.end()
    }
}
