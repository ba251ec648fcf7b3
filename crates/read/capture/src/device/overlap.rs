//! Where a device's time went: computing, communicating, or neither.

use npuprof_base::intervals::{Interval, Intervals};
use npuprof_model::Activity;

use super::{Device, Task};
use crate::Profile;

/// Tasks of these types do not move the device's first or last activity. Kernels do so through their computing time.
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
    pub activity: Activity,
    /// Between the first and the last activity.
    pub free: Intervals,
}

impl Overlap {
    /// Computing, communicating, exposed communication and free time, in the order of the vendor's numbers.
    pub fn sets(&self) -> [&Intervals; 4] {
        [&self.activity.computing, &self.activity.communicating, &self.activity.exposed, &self.free]
    }

    pub(crate) fn of(profile: &Profile, device: &Device) -> Self {
        let computes = |task: &&Task| profile.computes(device, device.launch(task));
        let computing: Intervals = device.tasks.iter().filter(computes).map(Task::span).collect();
        let communicating: Intervals = device.comm.busy().collect();
        let busy = computing.union(&communicating);
        let ignored = NOT_ACTIVITY.map(|name| profile.strings.find(name));
        let is_activity =
            |task: &&Task| device.launch(task).host_type.is_none_or(|name| !ignored.contains(&Some(name)));
        let activities = device.tasks.iter().filter(is_activity).map(Task::span).chain(busy.iter().copied());
        let whole = activities.reduce(Interval::hull);
        let free = whole.into_iter().collect::<Intervals>().without(&busy);
        Self { activity: Activity::new(computing, communicating), free }
    }
}
