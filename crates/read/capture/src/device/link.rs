//! Finds the launch of each run.
//!
//! A run belongs to the latest launch with its key that was submitted before it began. Where host and device saw the
//! same number of flips on a stream, both must also be in the same round, however far the host ran ahead.

use npuprof_base::units::agreeing;
use npuprof_base::{LargeVec, Nanos, order};
use rustc_hash::{FxHashMap, FxHashSet};

use super::launch_table::{LaunchTable, NO_LAUNCH};
use super::log::LogDamage;
use super::pairing::Run;
use super::rounds::rounds;
use super::{Device, DeviceLog, Flip, Launch, Task, TaskKey, log};
use crate::host::Submitted;
use crate::{Code, NO_ID, Reader, Site};

/// The two clocks may disagree by this much, so that a run seems to begin before its launch.
pub(crate) const CLOCK_SLACK: Nanos = 200_000;
const NONE: u32 = NO_LAUNCH;

const BEFORE_LAUNCH: Code = Code::note("kernel-before-launch", "they are linked all the same; the clocks have drifted");

/// What linking left over.
pub(crate) struct Unmatched {
    pub damage: LogDamage,
    /// How many of [`Device::launches`] the host reported. They are in order of time, and made-up ones follow.
    pub reported: usize,
    /// The places in [`Device::tasks`] of the kernels that have no launch.
    pub kernels: Vec<u32>,
}

pub(crate) fn link(reader: &Reader, site: &Site, log: DeviceLog, submitted: Submitted) -> (Device, Unmatched) {
    let DeviceLog { runs, firmware, has_wide_streams, damage } = log;
    let Submitted { mut launches, flips } = submitted;
    order::sort_by_key(&mut launches, |launch| launch.at);
    let (launch_rounds, run_rounds) = rayon::join(
        || rounds(launches.iter().map(|launch| (launch.at, launch.key.stream, launch.key.task)), &flips),
        || rounds(runs.iter().map(|run| (run.start, run.key.stream, run.key.task)), &firmware.flips),
    );
    launches.iter_mut().zip(launch_rounds).for_each(|(launch, round)| launch.round = round);
    let naming = Naming { has_streams: site.chip.task_ids_wrap(), unsure: unsure_streams(&flips, &firmware.flips) };
    let (mut tasks, early) = match_runs(&runs, &run_rounds, &launches, &naming);
    let reported = launches.len();
    let mut kernels = add_unreported(&mut tasks, &runs, &run_rounds, &mut launches);
    mark_split(&tasks, &mut launches);
    kernels.retain(|&place| launches[tasks[place as usize].launch as usize].host_type.is_none());
    if early > 0 {
        let cause = agreeing(early, "task is stamped before its launch", "tasks are stamped before their launch");
        reader.find(&BEFORE_LAUNCH, site, log::source(site), cause);
    }
    let device = Device { id: site.id(), launches, tasks, firmware, has_wide_streams, ..Device::default() };
    (device, Unmatched { damage, reported, kernels })
}

/// The streams on which host and device saw different numbers of flips.
fn unsure_streams(host: &[Flip], device: &[Flip]) -> FxHashSet<u32> {
    let mut surplus = FxHashMap::<u32, i64>::default();
    host.iter().for_each(|flip| *surplus.entry(flip.stream).or_default() += 1);
    device.iter().for_each(|flip| *surplus.entry(flip.stream).or_default() -= 1);
    surplus.into_iter().filter(|&(_, surplus)| surplus != 0).map(|(stream, _)| stream).collect()
}

/// The ids by which a run is matched to its launch: its key, and the wrap count where both sides agree on it.
struct Naming {
    has_streams: bool,
    unsure: FxHashSet<u32>,
}

impl Naming {
    #[inline]
    fn name(&self, key: TaskKey, round: u16) -> (TaskKey, u16) {
        match self.has_streams {
            true => (key, if self.unsure.contains(&key.stream) { 0 } else { round }),
            false => (TaskKey { stream: 0, ..key }, 0),
        }
    }
}

/// A task for each run, with `NONE` where no launch fits, and the number that began well before their launch.
fn match_runs(runs: &[Run], rounds: &[u16], launches: &[Launch], naming: &Naming) -> (LargeVec<Task>, usize) {
    // For each set of ids the current launch, and for each launch the next one with the same ids.
    let name_of = |index: u32| naming.name(launches[index as usize].key, launches[index as usize].round);
    let mut current = LaunchTable::new(launches.len(), name_of);
    let mut next = LargeVec::filled(NONE, launches.len());
    for index in (0..launches.len() as u32).rev() {
        next[index as usize] = std::mem::replace(current.entry(&name_of(index)), index);
    }
    let (mut has_run, mut doubtful) = (vec![false; launches.len()], Vec::new());
    let mut find = |place: usize, run: &Run, round| {
        let index = Some(current.entry(&naming.name(run.key, round))).filter(|index| **index != NONE)?;
        while let Some(later) = launches.get(next[*index as usize] as usize) {
            // Allow for clock drift only once the current launch has run, so that a waiting launch is not skipped.
            let slack = if has_run[*index as usize] { CLOCK_SLACK } else { 0 };
            if later.at > run.start + slack {
                break;
            }
            *index = next[*index as usize];
        }
        let launch = &launches[*index as usize];
        if launch.at > run.start + CLOCK_SLACK {
            doubtful.push((place, *index));
            return None;
        }
        let ran_before = std::mem::replace(&mut has_run[*index as usize], true);
        // Only a graph runs a launch twice. On a stream that wraps, this is a later task whose launch is lost.
        (!(ran_before && launch.model == NO_ID && naming.unsure.contains(&run.key.stream))).then_some(*index)
    };
    let task = |(place, (run, &round)): (usize, (&Run, &u16))| Task {
        start: run.start,
        end: run.end,
        launch: find(place, run, round).unwrap_or(NONE),
        device_type: run.device_type,
    };
    let mut tasks: LargeVec<_> = runs.iter().zip(rounds).enumerate().map(task).collect();
    // A run stamped long before a launch still belongs to it if the launch has no other run, or is part of a graph.
    doubtful.retain(|&(_, index)| !has_run[index as usize] || launches[index as usize].model != NO_ID);
    doubtful.iter().for_each(|&(place, index)| tasks[place].launch = index);
    (tasks, doubtful.len())
}

/// Makes up a launch for the runs that have none, and returns the places of the kernels among those.
fn add_unreported(tasks: &mut [Task], runs: &[Run], rounds: &[u16], launches: &mut LargeVec<Launch>) -> Vec<u32> {
    let (mut made_up, mut kernels) = (FxHashMap::default(), Vec::new());
    // A mixed kernel is logged as a task and as a sub-task, although the host may have reported only the sub-task.
    let is_whole = |(task, run): (&Task, &Run)| {
        (task.launch != NONE && run.key.context != NO_ID).then_some((run.key.stream, run.key.task))
    };
    let parts: FxHashSet<_> = match tasks.iter().any(|task| task.launch == NONE) {
        true => tasks.iter().zip(runs).filter_map(is_whole).collect(),
        false => return kernels,
    };
    for (place, task) in tasks.iter_mut().enumerate().filter(|(_, task)| task.launch == NONE) {
        let (run, round) = (&runs[place], rounds[place]);
        if run.device_type.is_kernel() && !parts.contains(&(run.key.stream, run.key.task)) {
            kernels.push(place as u32);
        }
        task.launch = *made_up.entry((run.key, round)).or_insert_with(|| {
            launches.push(Launch { at: run.start, key: run.key, round, model: NO_ID, ..Launch::default() });
            launches.len() as u32 - 1
        });
    }
    kernels
}

/// Marks the tasks that have sub-tasks. A stream runs one task at a time, so the two are neighbours in its log.
fn mark_split(tasks: &[Task], launches: &mut [Launch]) {
    // For each stream, the launches of its latest whole task and its latest sub-task.
    let mut latest = FxHashMap::<u32, [u32; 2]>::default();
    for task in tasks {
        let key = launches[task.launch as usize].key;
        let pair = latest.entry(key.stream).or_insert([NONE; 2]);
        pair[usize::from(key.context != NO_ID)] = task.launch;
        if let [Some(whole), Some(part)] = pair.map(|index| launches.get(index as usize))
            && (whole.key.task, whole.round) == (part.key.task, part.round)
        {
            // If the host's record of a mixed kernel's context is lost, sub-task 0 takes over the task's operator.
            if part.host_type.is_none() && part.key.context == 0 && whole.operator.is_some() {
                launches[pair[1] as usize] = Launch { key: part.key, ..*whole };
                launches[pair[0] as usize].operator = None;
            }
            launches[pair[0] as usize].is_split = true;
        }
    }
}
