//! Where a device's time went: computing, communicating, or neither.

use npuprof_base::intervals::{Interval, Intervals};

use super::{Device, Task};
use crate::Profile;

/// These do not count as the device's first or last activity. A kernel counts if it is computing.
const NOT_ACTIVITY: [&str; 7] = [
    "KERNEL_AICORE",
    "KERNEL_AIVEC",
    "KERNEL_MIX_AIC",
    "KERNEL_MIX_AIV",
    "FFTS_PLUS",
    "PROFILING_ENABLE",
    "PROFILING_DISABLE",
];

#[derive(Default)]
pub struct Overlap {
    pub computing: Intervals,
    pub communicating: Intervals,
    /// Communication that no computing hides.
    pub exposed: Intervals,
    /// Between the first and the last activity.
    pub free: Intervals,
}

impl Overlap {
    pub(crate) fn of(profile: &Profile, device: &Device) -> Self {
        let computes = |task: &&Task| {
            let operator = profile.operator(device.launch(task));
            operator.is_some_and(|operator| !operator.communicates)
                && !device.comm.owns_stream(device.launch(task).key.stream)
        };
        let computing: Intervals = device.tasks.iter().filter(computes).map(Task::span).collect();
        let communicating: Intervals = device.comm.busy().collect();
        let busy = computing.union(&communicating);
        let ignored = NOT_ACTIVITY.map(|name| profile.strings.find(name));
        let is_activity =
            |task: &&Task| device.launch(task).host_type.is_none_or(|name| !ignored.contains(&Some(name)));
        let activities = device.tasks.iter().filter(is_activity).map(Task::span).chain(busy.iter().copied());
        let whole = activities.reduce(Interval::hull);
        let free = whole.into_iter().collect::<Intervals>().without(&busy);
        Self { exposed: communicating.without(&computing), computing, communicating, free }
    }
}
