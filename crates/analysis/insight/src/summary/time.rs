//! Where the selected time of a device went.

use npuprof_base::{LATEST, order};
use npuprof_model::{Activity, Breakdown, Interval, Intervals, Nanos, Step, StepPhase};
use npuprof_utilisation::Utilisation;
use serde::{Deserialize, Serialize};

use crate::Scope;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepTime {
    pub step: u64,
    #[serde(flatten)]
    pub time: Breakdown,
    pub inferred: bool,
    pub phase: StepPhase,
    pub tokens: Option<u64>,
    pub layers: Option<u32>,
    /// The floating-point operations of the kernels for which they are known.
    pub flops: Option<u64>,
    /// The idle time between the step before and this one, which lies in neither. `None` for the first.
    pub gap_ns: Option<Nanos>,
}

pub(super) struct SelectedTime {
    whole: Intervals,
    pub setup: Intervals,
    /// When the selected work kept the device busy.
    activity: Activity,
    /// When no stream, selected or not, had work.
    pub idle: Intervals,
    /// The sum of the steps, for a source that has their times and no kernels.
    stated: Option<Breakdown>,
}

impl SelectedTime {
    pub fn of(scope: &Scope) -> Self {
        let (whole, all) = (scope.whole(), Activity::of(scope.device));
        let stated = scope.steps.iter().filter_map(|step| step.stated);
        let stated = stated.clone().next().map(|_| Breakdown::sum(stated));
        let idle = if stated.is_some() { Intervals::default() } else { all.idle_in(&whole) };
        let Activity { mut computing, mut communicating, .. } = all;
        if !scope.has_all_work() {
            computing = computing.intersection(&scope.kernels().map(|(_, kernel)| kernel.span).collect());
            communicating = scope.collectives().map(|collective| collective.span).collect();
        }
        let activity = Activity::new(computing.intersection(&whole), communicating.intersection(&whole));
        Self { setup: scope.setup(), whole, activity, idle, stated }
    }

    pub fn start(&self) -> Nanos {
        self.whole.first().map_or(LATEST, |first| first.start)
    }

    pub fn total(&self) -> Breakdown {
        self.stated.unwrap_or_else(|| self.within(self.whole.iter().copied()))
    }

    /// The idle time of a source that has no kernels, and so no gaps.
    pub fn stated_idle(&self) -> Nanos {
        self.stated.map_or(0, |stated| stated.idle_ns)
    }

    pub fn of_setup(&self) -> Breakdown {
        if self.stated.is_some() { Breakdown::default() } else { self.within(self.setup.iter().copied()) }
    }

    fn within(&self, windows: impl Iterator<Item = Interval>) -> Breakdown {
        Breakdown::sum(windows.map(|window| self.activity.within(window)).collect::<Vec<_>>().into_iter())
    }

    pub fn steps(&self, scope: &Scope, utilisation: &Utilisation) -> Vec<StepTime> {
        let (kernels, mut first) = (&scope.device.kernels, 0);
        let measure = |step @ &Step { id, window, inferred, phase, tokens, layers, .. }: &Step| {
            let is_cut = scope.windows.is_some() && step.stated.is_none();
            let time = if is_cut { self.within(self.whole.within(window)) } else { self.activity.of_step(step) };
            first = order::partition_near(kernels, first, |kernel| kernel.span.start < window.start);
            let own = (first..kernels.len()).take_while(|&place| kernels[place].span.start < window.end);
            let flops = own.filter(|&place| scope.has_kernel(place)).filter_map(|place| utilisation.work(place).flops);
            let flops = flops.reduce(u64::saturating_add);
            let earlier =
                &scope.device.steps[..scope.device.steps.partition_point(|one| one.window.start < window.start)];
            let gap = earlier.last().map(|before| Interval { start: before.window.end, end: window.start });
            let is_whole = step.stated.is_none() && time.duration_ns == window.duration();
            let gap_ns = gap.filter(|_| is_whole).map(|gap| self.activity.within(gap).idle_ns);
            (time.duration_ns > 0).then_some(StepTime {
                step: id,
                time,
                inferred,
                phase,
                tokens,
                layers,
                flops,
                gap_ns,
            })
        };
        scope.steps.iter().filter_map(measure).collect()
    }
}
