//! The longest times in which a device had nothing to do, and what kept the work from it.
//!
//! ```text
//! host     ├ launch ┤ ├───── aclrtMalloc ─────┤ ├ launch ┤
//! device          ├ kernel ┤                               ├ kernel ┤
//! gap                      ├───────────────────────────────┤
//! starved                  ├─────────────────────────┤
//! ```

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_base::intervals::Interval;
use npuprof_base::{Nanos, order};
use npuprof_capture::{Call, Device, Launch, Profile, Task};
use npuprof_torch::TorchProfile;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Rank, Scope, Step};

/// Operators that could fill half of a shorter wait are not always loaded.
const LEAST_WAIT_FOR_OPERATORS: Nanos = 1_000_000;
/// A task that fills a gap is looked for among this many before the gap.
const TASKS_BEFORE: usize = 4096;
/// Real clocks differ by tens of microseconds. Far more is a damaged record.
const MAX_SKEW: Nanos = 10_000_000;
const CALLS_PER_BLOCK: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// The host was mostly in calls to CANN.
    Call,
    /// The host was mostly in its own code.
    OutsideCann,
    /// The work had been submitted, and the device copied or waited.
    Device,
    /// The host reported nothing about the next task.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub rank: u32,
    pub device: u16,
    pub step: Option<u64>,
    pub start_ns: Nanos,
    pub duration_ns: Nanos,
    pub cause: Cause,
    /// The call, the PyTorch operator or the device's task that took most of the time, and how much.
    pub behind: Option<String>,
    pub behind_ns: Nanos,
    /// The outermost call that submitted the next task.
    pub next_call: Option<String>,
    pub next_kernel: Option<String>,
}

/// A gap, with the latest launch that the work after it had to wait for.
#[derive(Clone, Copy)]
struct Wait<'a> {
    gap: Interval,
    launch: Option<&'a Launch>,
    /// The place of the first task that starts in the gap or after it.
    first_task: usize,
    skew: Nanos,
}

impl Wait<'_> {
    /// By the host's clock.
    fn starved(&self) -> Interval {
        let (start, end) = (self.gap.start + self.skew, self.gap.end + self.skew);
        Interval { start, end: self.launch.map_or(start, |launch| launch.at.clamp(start, end)) }
    }
}

/// The `count` longest of `idle`, and the time in all of them for which the device was starved.
pub(super) fn longest(rank: &Rank, scope: &Scope, idle: &[Interval], count: usize) -> (Vec<Gap>, Nanos) {
    let mut waits = waits(scope.device, idle);
    let starved = waits.iter().map(|wait| wait.starved().duration()).sum();
    let longest_first = |wait: &Wait| (Reverse(wait.gap.duration()), wait.gap.start);
    if count < waits.len() {
        waits.select_nth_unstable_by_key(count, longest_first);
        waits.truncate(count);
    }
    let calls = Calls::new(rank.profile());
    (waits.par_iter().map(|wait| explain(rank, scope, &calls, wait)).collect(), starved)
}

/// Tasks that start inside a gap count too: the one that replays a graph tells when the host asked for that.
fn waits<'a>(device: &'a Device, idle: &[Interval]) -> Vec<Wait<'a>> {
    let (skew, mut first_task) = (skew(device), 0);
    let wait = |&gap: &Interval| {
        first_task = order::partition_near(&device.tasks, first_task, |task| task.start < gap.start);
        let mut latest: Option<&Launch> = None;
        for task in &device.tasks[first_task..] {
            let launch = device.launch(task);
            if launch.host_type.is_some() {
                latest = latest.filter(|latest| latest.at >= launch.at).or(Some(launch));
            }
            if task.start >= gap.end {
                break;
            }
        }
        Wait { gap, launch: latest, first_task, skew }
    };
    idle.iter().map(wait).collect()
}

/// How far the host's clock is at least ahead of the device's, since no task starts before its launch.
fn skew(device: &Device) -> Nanos {
    let leads = device.tasks.iter().map(|task| device.launch(task).at - task.start);
    leads.filter(|&lead| lead <= MAX_SKEW).fold(0, Nanos::max)
}

fn explain(rank: &Rank, scope: &Scope, calls: &Calls, wait: &Wait) -> Gap {
    let (profile, device, gap, starved) = (rank.profile(), scope.device, wait.gap, wait.starved());
    let torch = rank.torch().filter(|_| starved.duration() >= LEAST_WAIT_FOR_OPERATORS);
    let (cause, behind) = match wait.launch {
        None => (Cause::Unknown, None),
        Some(_) if starved.duration() < gap.duration() / 2 => (Cause::Device, longest_task(profile, device, wait)),
        Some(launch) => match calls.filling(starved, calls.thread_of(launch)) {
            Some(call) => (Cause::Call, Some(call)),
            None => (Cause::OutsideCann, torch.and_then(|torch| operator_filling(torch, starved))),
        },
    };
    let next_kernel = || {
        let tasks = device.tasks[wait.first_task..].iter().take_while(|task| task.start <= gap.end);
        let kernel = tasks.filter(|task| task.start == gap.end).find_map(|task| profile.kernel(device, task));
        kernel.map(|kernel| kernel.name).or_else(|| Some(scope.collectives().find(|one| one.start == gap.end)?.name))
    };
    Gap {
        rank: rank.id(),
        device: device.id,
        // A gap between two steps delays the second.
        step: Step::at(&scope.steps, gap.end - 1).or_else(|| Step::at(&scope.steps, gap.end)),
        start_ns: gap.start,
        duration_ns: gap.duration(),
        cause,
        behind: behind.map(|(name, _)| name.into()),
        behind_ns: behind.map_or(0, |(_, time)| time),
        next_call: wait.launch.and_then(|launch| calls.outermost(launch)).map(String::from),
        next_kernel: next_kernel().map(|name| profile.strings[name].into()),
    }
}

fn overlap(start: Nanos, end: Nanos, window: Interval) -> Nanos {
    end.min(window.end) - start.max(window.start)
}

/// The type of the task that fills most of a gap, if one fills half.
fn longest_task<'a>(profile: &'a Profile, device: &Device, wait: &Wait) -> Option<(&'a str, Nanos)> {
    let time = |task: &Task| overlap(task.start, task.end, wait.gap);
    let near = device.tasks[wait.first_task.saturating_sub(TASKS_BEFORE)..].iter();
    let begun = near.take_while(|task| task.start < wait.gap.end).filter(|task| !device.launch(task).is_split);
    let task = begun.filter(|task| time(task) > wait.gap.duration() / 2).min_by_key(|task| task.duration())?;
    let reported = profile.host_type(device.launch(task));
    Some((reported.map_or(task.device_type.name(), |name| &profile.strings[name]), time(task)))
}

/// The innermost of PyTorch's operators and garbage collections that fills half of a window.
fn operator_filling(torch: &TorchProfile, window: Interval) -> Option<(&str, Nanos)> {
    let (ops, strings) = (&torch.framework.ops, &torch.profile.strings);
    let fills = |start, end| overlap(start, end, window) > window.duration() / 2;
    let operators = ops.all.iter().filter(|op| fills(op.start, op.end) && ops.kind(op).step.is_none());
    let operators = operators.map(|op| (&strings[ops.kind(op).name], op.start, op.end));
    let collections = torch.framework.collections.iter().filter(|run| fills(run.start, run.end));
    let all = operators.chain(collections.map(|run| ("garbage collection", run.start, run.end)));
    all.min_by_key(|&(_, start, end)| end - start).map(|(name, start, end)| (name, overlap(start, end, window)))
}

/// Finds the host's calls at a time, however long before it they began.
struct Calls<'a> {
    profile: &'a Profile,
    /// The latest end in each block of calls.
    reach: Vec<Nanos>,
}

impl<'a> Calls<'a> {
    fn new(profile: &'a Profile) -> Self {
        let blocks = profile.host.calls.par_chunks(CALLS_PER_BLOCK);
        Self { profile, reach: blocks.map(|block| block.iter().map(|call| call.end).max().unwrap_or(0)).collect() }
    }

    /// Those that touch a window, outer ones first.
    fn touching(&self, window: Interval) -> impl Iterator<Item = &'a Call> {
        let calls = &self.profile.host.calls;
        let begun = &calls[..calls.partition_point(|call| call.start <= window.end)];
        let blocks = begun.chunks(CALLS_PER_BLOCK).zip(&self.reach).filter(move |&(_, &reach)| reach >= window.start);
        blocks.flat_map(|(block, _)| block).filter(move |call| call.end >= window.start)
    }

    fn name(&self, call: &Call) -> &'a str {
        &self.profile.strings[self.profile.host.kind(call).name]
    }

    fn thread_of(&self, launch: &Launch) -> Option<u32> {
        launch.call.or(launch.hccl_call).map(|call| self.profile.host.call(call).thread)
    }

    fn outermost(&self, launch: &Launch) -> Option<&'a str> {
        let mut open = self.touching(Interval { start: launch.at, end: launch.at });
        open.find(|call| Some(call.thread) == self.thread_of(launch)).map(|call| self.name(call))
    }

    /// The function with the most time on a thread that spends half of a window in calls.
    ///
    /// With a task queue, the thread that stalls is not the one that launches. So another thread counts too, but
    /// only with calls that return in the window.
    fn filling(&self, window: Interval, launching: Option<u32>) -> Option<(&'a str, Nanos)> {
        let mut threads = BTreeMap::<u32, (Nanos, BTreeMap<&str, Nanos>)>::new();
        for call in self.touching(window).filter(|call| Some(call.thread) == launching || call.end <= window.end) {
            let (reached, times) = threads.entry(call.thread).or_default();
            *times.entry(self.name(call)).or_default() += overlap(call.start.max(*reached), call.end, window).max(0);
            *reached = call.end.max(*reached);
        }
        let busy = threads.into_iter().map(|(thread, (_, times))| (thread, times.values().sum::<Nanos>(), times));
        let busy = busy.filter(|&(_, time, _)| time > window.duration() / 2);
        let (.., times) = busy.max_by_key(|&(thread, time, _)| (Some(thread) == launching, time))?;
        times.into_iter().max_by_key(|&(_, time)| time)
    }
}
