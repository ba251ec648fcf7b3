//! Where a device's time went: computing, communicating, or neither.

use serde::{Deserialize, Serialize};

use crate::{Device, Interval, Intervals, Nanos, Step, TaskKind};

/// The duration is the sum of the computing, exposed and idle times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breakdown {
    pub duration_ns: Nanos,
    pub computing_ns: Nanos,
    pub communication_ns: Nanos,
    /// Communication that no computing hides.
    pub exposed_ns: Nanos,
    pub idle_ns: Nanos,
}

impl Breakdown {
    /// `part` gets a function that picks one of the five times, and gives the new value of that time.
    pub fn from_each_part(part: impl Fn(fn(&Self) -> Nanos) -> Nanos) -> Self {
        Self {
            duration_ns: part(|time| time.duration_ns),
            computing_ns: part(|time| time.computing_ns),
            communication_ns: part(|time| time.communication_ns),
            exposed_ns: part(|time| time.exposed_ns),
            idle_ns: part(|time| time.idle_ns),
        }
    }

    pub fn sum(times: impl Iterator<Item = Self> + Clone) -> Self {
        Self::from_each_part(|part| times.clone().map(|time| part(&time)).fold(0, Nanos::saturating_add))
    }

    pub fn divided(&self, count: usize) -> Self {
        Self::from_each_part(|part| part(self) / count.max(1) as Nanos)
    }

    /// The three parts of the duration, by name.
    pub fn parts(&self) -> [(&'static str, Nanos); 3] {
        [("Computing", self.computing_ns), ("Exposed communication", self.exposed_ns), ("Idle", self.idle_ns)]
    }
}

/// When a device was busy, and with what.
#[derive(Clone, Default)]
pub struct Activity {
    pub computing: Intervals,
    pub communicating: Intervals,
    /// Communication that no computing hides.
    pub exposed: Intervals,
}

impl Activity {
    pub fn new(computing: Intervals, communicating: Intervals) -> Self {
        Self { exposed: communicating.without(&computing), computing, communicating }
    }

    pub fn of(device: &Device) -> Self {
        Self::of_streams(device, |_| true)
    }

    /// Counts only the work on some streams. A collective whose stream is unknown is on stream 0.
    pub fn of_streams(device: &Device, is_wanted: impl Fn(u32) -> bool) -> Self {
        let kernels = device.kernels.iter().filter(|kernel| !kernel.communicates && is_wanted(kernel.stream));
        let parts = device.tasks.iter().filter(|task| task.kind == TaskKind::KernelPart && is_wanted(task.stream));
        let collectives = device.collectives.iter().filter(|collective| is_wanted(collective.stream.unwrap_or(0)));
        Self::new(
            kernels.map(|kernel| kernel.span).chain(parts.map(|task| task.span)).collect(),
            collectives.map(|collective| collective.span).collect(),
        )
    }

    /// The parts of some windows in which the device neither computed nor communicated.
    pub fn idle_in(&self, windows: &Intervals) -> Intervals {
        windows.without(&self.computing).minus(&self.communicating)
    }

    pub fn within(&self, window: Interval) -> Breakdown {
        let [computing_ns, communication_ns, exposed_ns] =
            [&self.computing, &self.communicating, &self.exposed].map(|set| set.time_within(window));
        let duration_ns = window.duration();
        let idle_ns = duration_ns - computing_ns - exposed_ns;
        Breakdown { duration_ns, computing_ns, communication_ns, exposed_ns, idle_ns }
    }

    pub fn of_step(&self, step: &Step) -> Breakdown {
        step.stated.unwrap_or_else(|| self.within(step.window))
    }
}
