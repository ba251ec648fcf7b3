//! Tells which runs were taken together, as the ranks of one job, and which are variants, reruns or other stages.

use std::collections::HashMap;
use std::path::Path;

use npuprof_model::{Interval, Nanos, Source};

use crate::discovery::{is_profile_name, name_of};
use crate::run::Run;

const SECOND: Nanos = 1_000_000_000;
/// How far apart in time two ranks may seem, with the clocks of their hosts set badly.
const RANKS_APART: Nanos = 600 * SECOND;
/// The same for runs that state no rank, of which only one moment is known.
const MOMENTS_APART: Nanos = 2 * SECOND;

/// What only one process of a job can be.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Seat<'a> {
    Rank(u32),
    Device(Option<&'a str>, u16),
}

#[derive(Default)]
struct JobMembers<'a> {
    seats: HashMap<Seat<'a>, &'a Run>,
    when: Option<Interval>,
    sort: Option<Sort>,
    is_solitary: bool,
    /// The runs come in order of path, so the last is the nearest to the next.
    last: Option<&'a Path>,
}

/// The runs of one job are all of one sort.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Kineto,
    /// A file that lies by itself and states no rank.
    Stray,
    Ascend,
}

fn sort_of(run: &Run) -> Sort {
    match run.source() {
        Source::Kineto => Sort::Kineto,
        _ if run.rank.is_none() && run.is_one_file() => Sort::Stray,
        _ => Sort::Ascend,
    }
}

fn seat(run: &Run) -> Option<Seat<'_>> {
    run.rank.map(Seat::Rank).or_else(|| Some(Seat::Device(run.host.as_deref(), run.device?)))
}

/// The traces of a job all state their ranks, and `msprof op` profiles one kernel.
fn is_solitary(run: &Run) -> bool {
    run.rank.is_none() && matches!(run.source(), Source::Kineto | Source::Opprof)
}

/// The part of `worker0_82442_20260603141612661_ascend_pt` that stays the same for all windows of a schedule.
fn worker(run: &Run) -> Option<String> {
    let name = name_of(&run.shown);
    let (worker, _) =
        name.strip_suffix("_ascend_pt").or_else(|| name.strip_suffix(".pt.trace.json"))?.rsplit_once(['_', '.'])?;
    Some(worker.into())
}

/// Whether two runs are profiles of one process, one after the other.
fn is_repeat(a: &Run, b: &Run) -> bool {
    let is_same_process = match a.process.zip(b.process) {
        Some((first, second)) => first == second && a.host == b.host,
        None => worker(a).is_some() && worker(a) == worker(b),
    };
    is_same_process && a.shown.parent() == b.shown.parent()
}

impl<'a> JobMembers<'a> {
    fn admits(&self, run: &Run) -> bool {
        if self.is_solitary || is_solitary(run) || self.sort != Some(sort_of(run)) {
            return false;
        }
        let is_near = self.when.zip(run.when).is_none_or(|(its, own)| {
            let allowed = match run.rank {
                Some(_) => RANKS_APART,
                None if own.duration() == 0 => MOMENTS_APART,
                None => 0,
            };
            own.start <= its.end + allowed && its.start <= own.end + allowed
        });
        match seat(run).and_then(|seat| self.seats.get(&seat)) {
            Some(holder) if is_repeat(holder, run) => true,
            // Processes without ranks may have one device id, and then write into one folder.
            Some(holder) => {
                let is_process = run.host.is_some() || is_profile_name(&name_of(&run.shown));
                run.rank.is_none() && is_process && holder.shown.parent() == run.shown.parent() && is_near
            }
            None => is_near,
        }
    }

    fn add(&mut self, run: &'a Run) {
        if let Some(seat) = seat(run) {
            self.seats.entry(seat).or_insert(run);
        }
        self.when = [self.when, run.when].into_iter().flatten().reduce(Interval::hull);
        self.is_solitary = is_solitary(run);
        self.sort = Some(sort_of(run));
        self.last = run.shown.parent();
    }
}

/// The number of each run's job, counted in the order of the runs.
pub fn number_jobs(runs: &[Run]) -> Vec<u32> {
    let mut jobs = Vec::<JobMembers>::new();
    let mut numbers = vec![0; runs.len()];
    for (run, number) in runs.iter().zip(&mut numbers).filter(|(run, _)| run.failure().is_none()) {
        let closeness = |job: &JobMembers| {
            let shared =
                |folder: &Path| folder.components().zip(run.shown.components()).take_while(|(a, b)| a == b).count();
            let gap =
                job.when.zip(run.when).map_or(0, |(its, own)| (own.start - its.end).max(its.start - own.end).max(0));
            (job.last.map(shared), -gap)
        };
        let admitting = jobs.iter().enumerate().rev().filter(|(_, job)| job.admits(run));
        let place = admitting.max_by_key(|(_, job)| closeness(job)).map_or(jobs.len(), |(place, _)| place);
        if place == jobs.len() {
            jobs.push(JobMembers::default());
        }
        jobs[place].add(run);
        *number = place as u32;
    }
    numbers
}
