//! Splits an iteration's time into computation, communication and what lies between.

use std::collections::HashSet;

use npuprof_base::intervals::{Interval, Intervals};
use npuprof_capture::graph::{Iteration, Stretch};
use npuprof_capture::{Device, Nanos, Profile, Sym};

/// In microseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Breakdown {
    pub elapsed: f64,
    pub computing: f64,
    pub communicating: f64,
    /// Communication that no computation hides, and the part of that in which the rank receives.
    pub exposed: f64,
    pub exposed_receiving: f64,
    /// Between the first collective and the last.
    pub gaps: f64,
    /// The most that one iteration has.
    pub collectives: usize,
}

impl Breakdown {
    pub fn exposed_otherwise(&self) -> f64 {
        self.exposed - self.exposed_receiving
    }

    /// The time in which a pipeline's stage is not just communicating.
    pub fn stage(&self) -> f64 {
        self.elapsed - self.exposed
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            elapsed: self.elapsed + other.elapsed,
            computing: self.computing + other.computing,
            communicating: self.communicating + other.communicating,
            exposed: self.exposed + other.exposed,
            exposed_receiving: self.exposed_receiving + other.exposed_receiving,
            gaps: self.gaps + other.gaps,
            collectives: self.collectives.max(other.collectives),
        }
    }
}

/// The id and the times of each iteration.
pub fn of<'a>(
    profile: &Profile,
    device: &Device,
    iterations: impl Iterator<Item = &'a Iteration>,
) -> Vec<(u32, Breakdown)> {
    let (computing, receives) = (&profile.overlap(device).computing, receiving_tasks(profile, device));
    let micros = |set: &Intervals| set.total() as f64 / 1000.0;
    let measure = |iteration: &Iteration| {
        let collectives = collectives(profile, device, iteration, &receives);
        let all: Intervals = collectives.iter().map(|&(span, _)| span).collect();
        let receiving: Intervals =
            collectives.iter().filter_map(|&(span, receives)| receives.then_some(span)).collect();
        let computing: Intervals = computing.within(iteration.span).collect();
        let times = Breakdown {
            elapsed: iteration.span.duration() as f64 / 1000.0,
            computing: micros(&computing),
            communicating: micros(&all),
            exposed: micros(&all.without(&computing)),
            exposed_receiving: micros(&receiving.without(&computing)),
            gaps: all.windows(2).map(|pair| pair[1].start - pair[0].end).sum::<Nanos>() as f64 / 1000.0,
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
