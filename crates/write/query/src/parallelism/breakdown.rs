//! Splits an iteration's time into computation, communication and what lies between.

use std::collections::HashSet;

use npuprof_base::intervals::{Interval, Intervals};
use npuprof_capture::graph::{Iteration, Stretch};
use npuprof_capture::{Device, Nanos, Profile, Sym};
use npuprof_model::{Activity, Breakdown};

/// The model's breakdown of an iteration, with what `query` adds to it. Its methods give microseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct IterationTimes {
    time: Breakdown,
    /// The part of the exposed communication in which the rank receives.
    exposed_receiving_ns: Nanos,
    /// The time between the first collective and the last in which none ran.
    gaps_ns: Nanos,
    /// The number of collectives. In a sum it is that of the iteration with the most.
    pub collectives: usize,
}

fn micros(nanos: Nanos) -> f64 {
    nanos as f64 / 1000.0
}

impl IterationTimes {
    pub fn computing(&self) -> f64 {
        micros(self.time.computing_ns)
    }

    pub fn communicating(&self) -> f64 {
        micros(self.time.communication_ns)
    }

    pub fn exposed(&self) -> f64 {
        micros(self.time.exposed_ns)
    }

    pub fn exposed_receiving(&self) -> f64 {
        micros(self.exposed_receiving_ns)
    }

    pub fn exposed_otherwise(&self) -> f64 {
        micros(self.time.exposed_ns - self.exposed_receiving_ns)
    }

    pub fn gaps(&self) -> f64 {
        micros(self.gaps_ns)
    }

    /// The time in which a pipeline's stage is not just communicating.
    pub fn stage(&self) -> f64 {
        micros(self.time.duration_ns - self.time.exposed_ns)
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            time: Breakdown::sum([self.time, other.time].into_iter()),
            exposed_receiving_ns: self.exposed_receiving_ns.saturating_add(other.exposed_receiving_ns),
            gaps_ns: self.gaps_ns.saturating_add(other.gaps_ns),
            collectives: self.collectives.max(other.collectives),
        }
    }
}

/// The id and the times of each iteration.
pub fn of<'a>(
    profile: &Profile,
    device: &Device,
    iterations: impl Iterator<Item = &'a Iteration>,
) -> Vec<(u32, IterationTimes)> {
    let (computing, receives) = (&profile.overlap(device).activity.computing, receiving_tasks(profile, device));
    let measure = |iteration: &Iteration| {
        let collectives = collectives(profile, device, iteration, &receives);
        let all: Intervals = collectives.iter().map(|&(span, _)| span).collect();
        let receiving: Intervals =
            collectives.iter().filter_map(|&(span, receives)| receives.then_some(span)).collect();
        let activity = Activity::new(computing.within(iteration.span).collect(), all);
        let (all, span) = (&activity.communicating, iteration.span);
        // A graph's trace points may reach past the iteration, and still count in full.
        let time = activity.within(all.iter().copied().fold(span, Interval::hull));
        let times = IterationTimes {
            time: Breakdown { duration_ns: span.duration(), ..time },
            exposed_receiving_ns: receiving.without(&activity.computing).total(),
            gaps_ns: all.windows(2).map(|pair| pair[1].start - pair[0].end).sum(),
            collectives: collectives.len(),
        };
        (iteration.id, times)
    };
    iterations.map(measure).collect()
}

/// `Receive`, `HcomReceive` and `hcom_receive_`.
fn is_receive(profile: &Profile, op_type: Sym) -> bool {
    profile.strings[op_type].as_bytes().windows(7).any(|word| word.eq_ignore_ascii_case(b"receive"))
}

/// The stream and start of each task that serves a receive, in order.
fn receiving_tasks(profile: &Profile, device: &Device) -> Vec<(u32, Nanos)> {
    let receives = device.comm.collectives.iter().filter(|collective| is_receive(profile, collective.op_type));
    let calls: HashSet<_> = receives.filter_map(|collective| collective.call).collect();
    let mut tasks = Vec::new();
    for task in &device.tasks {
        let launch = device.launch(task);
        let is_operator = profile.operator(launch).is_some_and(|operator| is_receive(profile, operator.op_type));
        if is_operator || launch.call.is_some_and(|call| calls.contains(&call)) {
            tasks.push((launch.key.stream, task.start));
        }
    }
    tasks.sort_unstable();
    tasks
}

/// When an iteration communicated, and whether it received. A graph's own trace points say it if there are any.
fn collectives(
    profile: &Profile,
    device: &Device,
    iteration: &Iteration,
    receives: &[(u32, Nanos)],
) -> Vec<(Interval, bool)> {
    let traced = |&Stretch { span, stream }: &Stretch| {
        let next = receives.get(receives.partition_point(|&task| task < (stream.into(), span.start)));
        (span, next.is_some_and(|&task| task < (stream.into(), span.end)))
    };
    if !iteration.collectives.is_empty() {
        return iteration.collectives.iter().map(traced).collect();
    }
    let (all, whole) = (&device.comm.collectives, iteration.span);
    let inside =
        all[all.partition_point(|one| one.start < whole.start)..].iter().take_while(|one| one.start < whole.end);
    inside
        .map(|one| (Interval { start: one.start, end: one.end.min(whole.end) }, is_receive(profile, one.op_type)))
        .collect()
}
