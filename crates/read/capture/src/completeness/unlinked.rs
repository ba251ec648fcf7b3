//! Kernels that the device ran and the host has no launch of.

use npuprof_base::Nanos;
use npuprof_base::intervals::Interval;
use npuprof_base::units::agreeing;
use npuprof_format::host::level;
use rustc_hash::FxHashMap;

use super::shortfall::Shortfall;
use super::{Check, has_stream};
use crate::device::log_source;
use crate::{Code, NO_ID, Task};

const NO_TASK_TRACK: Code = Code::loss("no-task-track", "tasks have times but no names; copy the host's folder whole");
const LOST: Code = Code::loss(
    "launch-lost",
    "they have times but no names; if this is a copy, copy the host's folder again, or else collect less at once",
);
const AT_EDGE: Code =
    Code::note("kernel-unlinked", "they have times but no names; start the profiler before the work is submitted");

impl Check<'_> {
    /// Reports them, and returns their times, because they are in no table of kernels.
    pub(super) fn unlinked_kernels(&self) -> Vec<Interval> {
        let tasks = self.unmatched.kernels.iter().map(|&place| &self.device.tasks[place as usize]);
        // A mixed kernel is logged as a task and as a sub-task.
        let count = tasks.clone().filter(|task| !self.device.launch(task).is_split).count();
        if count > 0 {
            let (code, when) = match self.unmatched.reported {
                0 => (&NO_TASK_TRACK, ""),
                _ if self.follow_linked_tasks(tasks.clone()) => {
                    (&LOST, ", although it did for earlier ones on their stream")
                }
                _ if self.outlast_task_track() => (&LOST, ", although its other streams tell of launches"),
                _ => (&AT_EDGE, ""),
            };
            let cause = format!("the host reported no launch for {}{when}", agreeing(count, "kernel", "kernels"));
            self.reader.find(code, self.site, log_source(self.site), cause);
        }
        tasks.map(Task::span).collect()
    }

    /// Work from before the collection runs ahead of all that was launched on its stream since. Later work is lost.
    fn follow_linked_tasks<'t>(&self, unlinked: impl Iterator<Item = &'t Task>) -> bool {
        let (device, has_streams) = (self.device, self.site.chip.task_ids_wrap());
        let stream_of = |task: &Task| self.site.chip.logged_stream(device.launch(task).key.stream);
        // For each stream, from the start of its first linked task to the start of its last.
        let mut linked = FxHashMap::<u32, Interval>::default();
        for task in &device.tasks {
            let launch = device.launch(task);
            if launch.host_type.is_some() && launch.model == NO_ID && launch.at >= self.site.start {
                linked.entry(stream_of(task)).or_insert(task.span()).end = task.start;
            }
        }
        let mut at_end = Vec::<Nanos>::new();
        for task in unlinked {
            match linked.get(&stream_of(task)).filter(|linked| linked.start < task.start) {
                Some(linked) if linked.end < task.start => at_end.push(task.start),
                // Without stream ids, its neighbours in time may belong to other streams.
                Some(_) if has_streams => return true,
                _ => {}
            }
        }
        let total = device.tasks.iter().filter(|task| task.device_type.is_kernel()).count();
        let duration = at_end.last().zip(at_end.first()).map_or(0, |(last, first)| last - first);
        Shortfall { count: at_end.len(), total, duration }.is_loss()
    }

    /// Whether operators were launched after `task_track` ends, or a graph is described whose tasks it lacks.
    fn outlast_task_track(&self) -> bool {
        let last_launch = self.launches().next_back().map_or(self.site.start, |(_, launch)| launch.at);
        let launch_calls = self.host.calls.iter().filter(|call| self.host.kind(call).level == level::NODE);
        let is_cut = Shortfall::at_end(launch_calls.map(|call| (call.start, call.start <= last_launch)));
        let lacks_graphs = self.reader.session.host.as_ref().is_some_and(|host| {
            let has_unaging = |source| has_stream(host, source, true);
            !has_unaging("task_track") && (has_unaging("capture_op_info") || has_unaging("graph_id_map"))
        });
        lacks_graphs || is_cut.is_some_and(|shortfall| shortfall.is_loss())
    }
}
