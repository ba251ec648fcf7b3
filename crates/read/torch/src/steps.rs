//! The steps that the program counted with `profiler.step()`, on the host and on the devices.

use npuprof_base::Nanos;
use npuprof_base::intervals::Interval;
use npuprof_capture::Profile;

use crate::LinkedWork;
use crate::framework::Ops;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub id: u64,
    pub host: Interval,
    /// What starts on a device in this window, its end excluded, belongs to the step. Windows do not overlap.
    ///
    /// It reaches from the start of the first task that the step asked for to the end of the last one, or to the
    /// step's end on the host if that is later. A step that only replays graphs has its time on the host.
    pub device: Interval,
}

/// When something was asked for, and when what was asked for then ran.
#[derive(Clone, Copy)]
struct Request(Nanos, Interval);

impl Request {
    /// Keeps the request that `is_better`, and widens it by others of the same moment.
    fn keep(kept: &mut Option<Self>, new: Self, is_better: impl Fn(&Nanos, &Nanos) -> bool) {
        match kept {
            Some(Self(asked, ran)) if *asked == new.0 => {
                *ran = Interval { start: ran.start.min(new.1.start), end: ran.end.max(new.1.end) };
            }
            Some(Self(asked, _)) if !is_better(&new.0, asked) => {}
            _ => *kept = Some(new),
        }
    }
}

/// In order of start.
pub(crate) fn find(profile: &Profile, ops: &Ops, links: &[LinkedWork]) -> Vec<Step> {
    let step = |op| Some((ops.kind(op).step?, Interval { start: op.start, end: op.end }));
    let mut steps: Vec<_> = ops.all.iter().filter_map(step).map(|(id, host)| Step { id, host, device: host }).collect();
    let mut edges = vec![(None, None); steps.len()];
    for link in links.iter().filter(|link| !link.is_in_graph(profile)) {
        let begun = steps.partition_point(|step| step.host.start <= link.asked);
        if let Some(place) = begun.checked_sub(1).filter(|&place| link.asked <= steps[place].host.end) {
            let (request, (first, last)) = (Request(link.asked, link.span(profile)), &mut edges[place]);
            Request::keep(first, request, Nanos::lt);
            Request::keep(last, request, Nanos::gt);
        }
    }
    let mut reached = 0;
    for (step, (first, last)) in steps.iter_mut().zip(edges) {
        let start = first.map_or(step.host.start, |Request(_, ran)| ran.start).max(reached);
        reached = last.map_or(0, |Request(_, ran)| ran.end).max(step.host.end).max(start);
        step.device = Interval { start, end: reached };
    }
    steps
}
