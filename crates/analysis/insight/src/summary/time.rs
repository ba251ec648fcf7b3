//! Where the selected time of a device went.

use npuprof_base::intervals::{Interval, Intervals};
use npuprof_base::{LATEST, Nanos};
use npuprof_capture::{Profile, Task};
use serde::{Deserialize, Serialize};

use crate::selection::shared;
use crate::views::time_within;
use crate::{Scope, Step};

/// The duration is the sum of the computing, exposed and idle times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Time {
    pub duration_ns: Nanos,
    pub computing_ns: Nanos,
    pub communication_ns: Nanos,
    /// Communication that no computing hides.
    pub exposed_ns: Nanos,
    pub idle_ns: Nanos,
}

impl Time {
    fn new(part: impl Fn(fn(&Self) -> Nanos) -> Nanos) -> Self {
        Self {
            duration_ns: part(|time| time.duration_ns),
            computing_ns: part(|time| time.computing_ns),
            communication_ns: part(|time| time.communication_ns),
            exposed_ns: part(|time| time.exposed_ns),
            idle_ns: part(|time| time.idle_ns),
        }
    }

    pub fn sum(times: impl Iterator<Item = Self> + Clone) -> Self {
        Self::new(|part| crate::total(times.clone().map(|time| part(&time))))
    }

    pub fn divided(&self, count: usize) -> Self {
        Self::new(|part| part(self) / count.max(1) as Nanos)
    }

    /// The three parts of the duration, by name.
    pub fn parts(&self) -> [(&'static str, Nanos); 3] {
        [("Computing", self.computing_ns), ("Exposed communication", self.exposed_ns), ("Idle", self.idle_ns)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StepTime {
    pub step: u64,
    #[serde(flatten)]
    pub time: Time,
}

pub(super) struct Activity {
    /// The selected windows, or else from the device's first activity to its last.
    whole: Intervals,
    /// Steps are whole even where they reach beyond the device's activity, unless a selection cuts them.
    cuts_steps: bool,
    computing: Intervals,
    communicating: Intervals,
    exposed: Intervals,
    /// When no stream, selected or not, had work.
    pub gaps: Intervals,
}

impl Activity {
    pub fn of(profile: &Profile, scope: &Scope) -> Self {
        let overlap = profile.overlap(scope.device);
        let whole = scope.windows.clone().unwrap_or_else(|| {
            let sets = [&overlap.computing, &overlap.communicating, &overlap.free];
            let start = sets.iter().filter_map(|set| Some(set.first()?.start)).min().unwrap_or(0);
            let end = sets.iter().filter_map(|set| Some(set.last()?.end)).max().unwrap_or(0);
            [Interval { start, end }].into_iter().collect()
        });
        let [mut computing, mut communicating] =
            [&overlap.computing, &overlap.communicating].map(|set| shared(set, &whole));
        let gaps = whole.without(&computing).without(&communicating);
        if !scope.has_all_streams() {
            let [kernels, collectives] = on_selected_streams(profile, scope);
            (computing, communicating) = (shared(&computing, &kernels), shared(&communicating, &collectives));
        }
        let exposed = communicating.without(&computing);
        Self { whole, cuts_steps: scope.windows.is_some(), computing, communicating, exposed, gaps }
    }

    pub fn start(&self) -> Nanos {
        self.whole.first().map_or(LATEST, |first| first.start)
    }

    pub fn time(&self) -> Time {
        self.within(Interval { start: 0, end: LATEST }, self.whole.total())
    }

    pub fn steps(&self, steps: &[Step]) -> Vec<StepTime> {
        let measure = |&Step { id, window, .. }: &Step| {
            let duration = if self.cuts_steps { time_within(&self.whole, window) } else { window.duration() };
            (duration > 0).then(|| StepTime { step: id, time: self.within(window, duration) })
        };
        steps.iter().filter_map(measure).collect()
    }

    fn within(&self, window: Interval, duration_ns: Nanos) -> Time {
        let [computing_ns, communication_ns, exposed_ns] =
            [&self.computing, &self.communicating, &self.exposed].map(|set| time_within(set, window));
        Time {
            duration_ns,
            computing_ns,
            communication_ns,
            exposed_ns,
            idle_ns: duration_ns - computing_ns - exposed_ns,
        }
    }
}

/// When the selected streams ran kernels, and when collectives.
fn on_selected_streams(profile: &Profile, scope: &Scope) -> [Intervals; 2] {
    let device = scope.device;
    let is_wanted = |task: &&Task| {
        let launch = device.launch(task);
        scope.has_stream(launch.key.stream) && profile.operator(launch).is_some_and(|operator| !operator.communicates)
    };
    let collectives = device.comm.all().filter(|collective| scope.has_stream(device.comm.master_stream(collective)));
    [
        device.tasks.iter().filter(is_wanted).map(|task| task.span()).collect(),
        collectives.map(|collective| collective.span()).collect(),
    ]
}
