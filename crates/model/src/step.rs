//! One turn of a training or serving loop.

use npuprof_base::order;
use serde::{Deserialize, Serialize};

use crate::{Breakdown, Interval, Nanos};

/// The class of a step. Only steps of one class can be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepPhase {
    Prefill,
    Decode,
    Mixed,
    /// All steps of the job are alike.
    #[default]
    Step,
}

impl StepPhase {
    pub const ALL: [Self; 4] = [Self::Prefill, Self::Decode, Self::Mixed, Self::Step];

    pub fn name(self) -> &'static str {
        ["prefill", "decode", "mixed", "step"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub id: u64,
    /// What starts on the device in this window, its end excluded, belongs to the step.
    ///
    /// It opens when the host begins the step or the device ends the one before, whichever is later. So the wait for
    /// a step's first kernel is its own.
    pub window: Interval,
    /// When the host was in it, if that is known.
    pub host: Option<Interval>,
    /// As `window`, but from the start of its first task. The vendor's files count by this one.
    pub device: Interval,
    /// The program did not count it; the analysis found it.
    pub inferred: bool,
    pub phase: StepPhase,
    pub tokens: Option<u64>,
    /// How many layers the model has on this rank.
    pub layers: Option<u32>,
    /// Where its time went according to the source, for a source that has step times and no kernels.
    pub stated: Option<Breakdown>,
}

/// When the host asked for some work, and when that work ran.
type Request = (Nanos, Interval);

impl Step {
    /// A step of which only the time on the device is known.
    pub fn on_device(id: u64, window: Interval) -> Self {
        Self { id, window, device: window, ..Self::default() }
    }

    /// The number in the name of a range that PyTorch's `profiler.step()` opens.
    pub fn number_in(name: &str) -> Option<u64> {
        name.strip_prefix("ProfilerStep#")?.parse().ok()
    }

    /// Steps from their numbers and times on the host, which are in order, and from the work that the host asked for.
    ///
    /// On the device a step lasts from the start of the first work that it asked for to the end of the last, or to its
    /// end on the host if that is later. One that asked for nothing has its time on the host.
    pub fn marked_on_host(
        marks: impl IntoIterator<Item = (u64, Interval)>,
        requests: impl IntoIterator<Item = Request>,
    ) -> Vec<Self> {
        let marks: Vec<_> = marks.into_iter().collect();
        let (mut edges, mut begun) = (vec![(None, None); marks.len()], 0);
        for request @ (asked, _) in requests {
            begun = order::partition_near(&marks, begun, |(_, host)| host.start <= asked);
            if let Some(place) = begun.checked_sub(1).filter(|&place| asked <= marks[place].1.end) {
                let (first, last) = &mut edges[place];
                keep_request(first, request, Nanos::lt);
                keep_request(last, request, Nanos::gt);
            }
        }
        let mut reached = 0;
        let step = |((id, host), (first, last)): ((u64, Interval), (Option<Request>, Option<Request>))| {
            let start = first.map_or(host.start, |(_, ran)| ran.start).max(reached);
            let opens = host.start.min(start).max(reached);
            reached = last.map_or(0, |(_, ran)| ran.end).max(host.end).max(start);
            let device = Interval { start, end: reached };
            Self { id, window: Interval { start: opens, ..device }, host: Some(host), device, ..Self::default() }
        };
        marks.into_iter().zip(edges).map(step).collect()
    }

    /// Opens each window no earlier than the one before it closes.
    pub fn disjoint(steps: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut reached = 0;
        let clip = |step: Self| {
            let start = step.window.start.max(reached);
            reached = step.window.end.max(start);
            Self { window: Interval { start, end: reached }, ..step }
        };
        steps.into_iter().map(clip).collect()
    }

    /// The step whose window holds a time.
    pub fn at(steps: &[Self], time: Nanos) -> Option<&Self> {
        steps.get(steps.partition_point(|step| step.window.end <= time)).filter(|step| step.window.start <= time)
    }
}

/// Keeps the request that `is_better`, and widens it by others of the same moment.
fn keep_request(kept: &mut Option<Request>, new: Request, is_better: impl Fn(&Nanos, &Nanos) -> bool) {
    match kept {
        Some((asked, ran)) if *asked == new.0 => *ran = ran.hull(new.1),
        Some((asked, _)) if !is_better(&new.0, asked) => {}
        _ => *kept = Some(new),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_lasts_until_the_device_has_done_what_it_asked_for() {
        let span = |start, end| Interval { start, end };
        let requests = [(12, span(15, 30)), (18, span(30, 45)), (22, span(50, 60))];
        let steps = Step::marked_on_host([(1, span(10, 20)), (2, span(20, 70))], requests);
        assert_eq!([steps[0].window, steps[0].device], [span(10, 45), span(15, 45)]);
        assert_eq!([steps[1].window, steps[1].device], [span(45, 70), span(50, 70)]);
        assert_eq!([9, 44, 45, 70].map(|time| Some(Step::at(&steps, time)?.id)), [None, Some(1), Some(2), None]);
    }
}
