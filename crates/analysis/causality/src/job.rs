//! The devices of a job, with their collectives paired.

use npuprof_base::Nanos;
use npuprof_base::statistics::total;

use crate::digest::Call;
use crate::meetings::{Meetings, Part};
use crate::replay::Replay;
use crate::schedule::Schedule;
use crate::{Digest, Scale};

/// A worker is one device of one profile. It is known by its place among the digests that the job was made from.
pub struct JobGraph<'a> {
    pub(crate) workers: Vec<&'a Digest>,
    pub(crate) meetings: Meetings,
    pub(crate) schedule: Schedule,
    /// The mean step in a replay with no change.
    step: Option<Nanos>,
}

/// A worker's part in one collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attendance {
    /// Its place among the device's collectives.
    pub collective: usize,
    /// How long it waited for the last to come. The rest of its time is transfer.
    pub wait: Nanos,
    /// The worker that came last, unless that is not among the workers or no other is.
    pub last: Option<usize>,
    /// A number that the calls of one collective share, on all workers.
    pub meeting: usize,
    /// The part of `wait` that was for a rank which is not among the workers.
    pub wait_for_absent: Nanos,
    /// The rest of its time may hold more such waiting, because neither all members nor its transfers are recorded.
    pub is_unsplit: bool,
    /// Its time beside `wait`.
    pub transfer: Nanos,
    /// How many workers were found in it.
    pub members: usize,
}

impl<'a> JobGraph<'a> {
    pub fn new(workers: Vec<&'a Digest>) -> Self {
        let meetings = Meetings::among(&workers);
        let schedule = Schedule::of(&workers, &meetings);
        let job = Self { workers, meetings, schedule, step: None };
        Self { step: Replay::of(&job, &[]).mean_step(), ..job }
    }

    /// The mean time of the steps that can be replayed. There are none without kernels.
    pub fn step(&self) -> Option<Nanos> {
        self.step
    }

    /// The mean step if some work took longer or less long.
    pub fn step_with(&self, scales: &[Scale]) -> Option<Nanos> {
        if scales.is_empty() { self.step } else { Replay::of(self, scales).mean_step() }
    }

    /// By how much a change would shorten the mean step.
    pub fn gain(&self, scales: &[Scale]) -> Option<Nanos> {
        Some(self.step? - self.step_with(scales)?)
    }

    /// The mean of all measured steps, of which the replay may have only some.
    pub fn measured_step(&self) -> Nanos {
        total(self.workers.iter().map(|worker| worker.time.duration_ns)) / self.steps()
    }

    /// The steps of all workers, or 1 if there are none.
    pub(crate) fn steps(&self) -> Nanos {
        total(self.workers.iter().map(|worker| worker.steps.into())).max(1)
    }

    /// Whether two workers were profiled in the same run of one job.
    pub fn are_together(&self, a: usize, b: usize) -> bool {
        (self.workers[a].job, self.workers[a].repeat) == (self.workers[b].job, self.workers[b].repeat)
    }

    /// In order of start.
    pub fn attendance(&self, worker: usize) -> impl Iterator<Item = Attendance> {
        (0..).zip(&self.workers[worker].calls.all).map(move |(place, call)| {
            let (meeting, part @ &Part { wait, .. }) = self.meetings.of(worker, place);
            let (last, members) = (self.meetings.last(meeting), self.meetings.parts(meeting).len());
            let wait_for_absent = self.meetings.least_waits[meeting];
            let (collective, is_unsplit, transfer) =
                (call.place as usize, self.is_unsplit(meeting, part), call.duration - wait);
            Attendance { collective, wait, wait_for_absent, is_unsplit, transfer, last, meeting, members }
        })
    }

    pub(crate) fn is_unsplit(&self, meeting: usize, part: &Part) -> bool {
        !self.meetings.is_whole[meeting] && self.call(part).link_time().is_none_or(|time| time == 0)
    }

    /// Whether any worker's single transfers are recorded, without which a slow link cannot be seen.
    pub fn has_links(&self) -> bool {
        self.workers.iter().any(|worker| !worker.calls.links.is_empty())
    }

    pub(crate) fn call(&self, part: &Part) -> &'a Call {
        &self.workers[part.worker as usize].calls.all[part.call as usize]
    }

    pub(crate) fn transfer(&self, part: &Part) -> Nanos {
        self.call(part).duration - part.wait
    }

    /// The ranks of some workers, each once.
    pub(crate) fn ranks_of(&self, workers: impl IntoIterator<Item = usize>) -> Vec<u32> {
        let mut ranks: Vec<_> = workers.into_iter().map(|worker| self.workers[worker].rank).collect();
        ranks.sort_unstable();
        ranks.dedup();
        ranks
    }
}
