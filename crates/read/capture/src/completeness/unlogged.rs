//! Kernels that the host launched and the device has no record of.
//!
//! ```text
//! launched   a  b  c  d  e  f  g
//! logged        b  c     e
//!            ↑        ↑     ↑──↑
//!            edge     lost  edge if the device was still behind at the stop, or else lost
//! ```

use npuprof_base::intervals::Interval;
use npuprof_base::units::agreeing;
use npuprof_base::{LargeVec, Nanos};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Check;
use super::shortfall::Shortfall;
use crate::device::{CLOCK_SLACK, log_source};
use crate::{Code, Launch, NO_ID, TaskKey};

const NO_TASK_LOG: Code =
    Code::loss("no-task-log", "the host's data was used; copy the device's folder whole, or check the driver's log");
const LOST: Code = Code::loss(
    "kernel-lost",
    "they are in no table; if this is a copy, copy the device's folder again, or else collect less at once",
);
const AT_EDGE: Code = Code::note(
    "kernel-unlogged",
    "they are in no table; warm up inside the profile, and synchronize the device before stopping the profiler",
);

/// A launch with no run, and the logged tasks around it on its stream.
struct Missing<'a> {
    launch: &'a Launch,
    before: Option<Interval>,
    after: Option<Interval>,
    /// A kernel that was launched before it on its stream was logged.
    follows_kernel: bool,
}

impl Check<'_> {
    /// Reports them, and returns the times in which they may have run.
    pub(super) fn unlogged_kernels(&self) -> Vec<Interval> {
        let missing = self.missing();
        let Some(first) = missing.first() else { return Vec::new() };
        if !self.site.folder.has(log_source(self.site)) {
            let cause =
                format!("it is missing or empty, although the host launched {} kernels or graphs", missing.len());
            self.reader.find(&NO_TASK_LOG, self.site, log_source(self.site), cause);
            return vec![Interval { start: first.launch.at, end: self.end }];
        }
        let first_kernel = self.device.tasks.iter().find(|task| self.device.launch(task).operator.is_some());
        if first_kernel.is_none() && !self.unmatched.kernels.is_empty() {
            let all: Vec<_> = missing.iter().collect();
            self.report_unlogged(&LOST, &all, "under other ids than it logged");
            return Vec::new();
        }
        let is_at_start =
            |one: &Missing| !one.follows_kernel && first_kernel.is_some_and(|task| one.launch.at < task.start);
        let (at_start, later): (Vec<_>, Vec<_>) = missing.iter().partition(|one| is_at_start(one));
        let (amid, at_end): (Vec<_>, Vec<_>) = later.into_iter().partition(|one| one.after.is_some());
        // A stream that never ran while the log was being written holds a graph that was captured and not replayed.
        let log_end = self.log_end();
        let (due, dormant): (Vec<_>, Vec<_>) =
            at_end.into_iter().partition(|one| one.before.is_some() || one.launch.at > log_end);
        self.report_unlogged(&AT_EDGE, &at_start, "before its log began");
        self.report_unlogged(&LOST, &amid, "in the middle of the capture");
        match self.is_log_cut(&due, log_end) {
            true => self.report_unlogged(&LOST, &due, "and that had time to run, so its log has lost its end"),
            false => self.report_unlogged(&AT_EDGE, &due, "as the collection ended"),
        }
        self.report_unlogged(&AT_EDGE, &dormant, "on streams that never ran");
        let hole = |one: &Missing, open_end: Nanos| Interval {
            start: one.before.map_or(0, |before| before.end).max(one.launch.at),
            end: one.after.map_or(open_end, |after| after.start),
        };
        let early = at_start.iter().map(|one| hole(one, first_kernel.map_or(0, |task| task.start)));
        early.chain(amid.iter().chain(&due).map(|one| hole(one, self.end))).collect()
    }

    /// In order of launch. Those that have half their records are reported as such, and a graph need not run at all.
    fn missing(&self) -> Vec<Missing<'_>> {
        let (device, replay) = (self.device, self.replay);
        let mut first_run = LargeVec::filled(NO_ID, device.launches.len());
        for (place, task) in device.tasks.iter().enumerate().rev() {
            first_run[task.launch as usize] = place as u32;
        }
        let eager = self.launches().filter(|(_, launch)| launch.model == NO_ID || launch.host_type == replay);
        let is_work = |launch: &Launch| launch.operator.is_some() || launch.host_type == replay;
        if !eager.clone().any(|(place, launch)| first_run[place] == NO_ID && is_work(launch)) {
            return Vec::new();
        }
        // Chips differ in which other types of task they log.
        let logged_types: FxHashSet<_> = device.tasks.iter().map(|task| device.launch(task).host_type).collect();
        let has_log = self.site.folder.has(log_source(self.site));
        let would_be_logged =
            |launch: &Launch| self.runs_on_cores(launch) || logged_types.contains(&launch.host_type) || !has_log;
        let name = |key: TaskKey| (self.site.chip.logged_stream(key.stream), key.task);
        let half_logged: FxHashSet<_> = self.unmatched.damage.orphans.iter().map(|edge| name(edge.key)).collect();
        let (mut missing, mut streams) = (Vec::<Missing>::new(), FxHashMap::<u32, StreamState>::default());
        for (place, launch) in eager {
            let stream = streams.entry(launch.key.stream).or_default();
            if let Some(task) = device.tasks.get(first_run[place] as usize) {
                stream.waiting.drain(..).for_each(|place| missing[place].after = Some(task.span()));
                stream.latest = Some(task.span());
                stream.has_kernel |= is_work(launch);
            } else if is_work(launch) && would_be_logged(launch) && !half_logged.contains(&name(launch.key)) {
                stream.waiting.push(missing.len());
                missing.push(Missing { launch, before: stream.latest, after: None, follows_kernel: stream.has_kernel });
            }
        }
        missing
    }

    /// The time of the log's last record.
    fn log_end(&self) -> Nanos {
        let orphans = self.unmatched.damage.orphans.iter().map(|edge| edge.time);
        self.device.tasks.iter().map(|task| task.end).chain(orphans).fold(self.site.start, Nanos::max)
    }

    /// Whether the last launches must have run: the host waited for the device, the device passed a later trace
    /// point, or it had nothing else to do.
    fn is_log_cut(&self, due: &[&Missing], log_end: Nanos) -> bool {
        let (Some(first), Some(last)) = (due.first(), due.last()) else { return false };
        let has_waited = self.host.calls.iter().any(|call| {
            call.start > first.launch.at
                && call.end > log_end + CLOCK_SLACK
                && self.reader.strings[self.host.kind(call).name].contains("Synchronize")
        });
        let is_busy = self.unmatched.damage.orphans.iter().any(|edge| !edge.is_end);
        let total = self.launches().filter(|(_, launch)| launch.operator.is_some()).count();
        let shortfall = Shortfall { count: due.len(), total, duration: last.launch.at - first.launch.at.max(log_end) };
        let went_on = self.device.firmware.points.last().is_some_and(|point| point.time > log_end + CLOCK_SLACK);
        has_waited || went_on || !is_busy && shortfall.is_loss()
    }

    fn report_unlogged(&self, code: &Code, missing: &[&Missing], when: &str) {
        let Some(Missing { launch, .. }) = missing.first() else { return };
        let name = launch.operator.map(|id| self.host.operator(id).name).or(launch.host_type).unwrap_or_default();
        let (count, name) = (missing.len(), &self.reader.strings[name]);
        let cause = format!(
            "the device has no record of {} launched {when}; the first is {name}",
            agreeing(count, "kernel that was", "kernels that were")
        );
        self.reader.find(code, self.site, log_source(self.site), cause);
    }
}

#[derive(Default)]
struct StreamState {
    /// The run of the latest launch that has one.
    latest: Option<Interval>,
    has_kernel: bool,
    /// The places of the missing launches since then.
    waiting: Vec<usize>,
}
