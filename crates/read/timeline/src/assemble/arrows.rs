//! Follows arrows back from a device to the host.

use npuprof_exported::Calls;
use npuprof_model::{Host, Launched, Marker, MarkerRun, Nanos, Task, TaskKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Placed;
use crate::records::{Arrow, ArrowEnd, Lane};

/// A thread and a time.
type Point = (u32, Nanos);

pub struct ArrowStarts {
    /// By kind of [`Arrow`].
    starts: [Vec<ArrowEnd>; 3],
}

impl ArrowStarts {
    pub fn new(starts: [Vec<ArrowEnd>; 3]) -> Self {
        Self { starts }
    }

    /// The start of each arrow of one kind that ends in a lane, by its end.
    fn sources(&self, arrow: Arrow, lane: &Lane) -> FxHashMap<Point, Point> {
        let ends = &lane.arrow_ends[arrow as usize];
        if ends.is_empty() {
            return FxHashMap::default();
        }
        let starts = self.starts[arrow as usize].iter();
        let starts: FxHashMap<_, _> = starts.map(|start| (start.id, (start.thread, start.time))).collect();
        let mut sources = FxHashMap::with_capacity_and_hasher(ends.len(), Default::default());
        sources.extend(ends.iter().filter_map(|end| Some(((end.thread, end.time), *starts.get(&end.id)?))));
        sources
    }

    pub fn find_causes(&self, lane: &mut Lane, calls: &Calls, host: &Host) {
        self.follow_calls_and_arrows(lane, calls, host);
        keep_only_linked_copies(lane);
    }

    /// Gives a lane's work its call or, if the timeline hides that, the innermost span in which its arrow starts.
    fn follow_calls_and_arrows(&self, lane: &mut Lane, calls: &Calls, host: &Host) {
        calls.link(&mut lane.kernels, &mut lane.tasks, lane.collectives.iter_mut().map(|(_, collective)| collective));
        for arrow in [Arrow::Call, Arrow::Operator] {
            let kernels = lane.kernels.iter().map(|kernel| &kernel.launched);
            let mut work = kernels.chain(lane.collectives.iter().map(|(_, collective)| &collective.launched));
            if calls.least_id().is_some() && work.all(|launched| launched.cause.is_some() || launched.graph.is_some()) {
                return;
            }
            let sources = self.sources(arrow, lane);
            for (end, launched) in work_of(lane).filter(|(_, launched)| launched.cause.is_none()) {
                let Some(&(thread, time)) = sources.get(&end) else { continue };
                launched.cause = host.innermost(thread, time);
                if matches!(arrow, Arrow::Call) {
                    launched.at = time;
                }
            }
        }
    }

    pub fn add_marker_runs(&self, lanes: &[Placed], markers: &mut [Marker]) {
        let places: FxHashMap<_, _> =
            markers.iter().enumerate().map(|(place, marker)| ((marker.thread, marker.span.start), place)).collect();
        for (device, lane) in lanes {
            let sources = self.sources(Arrow::Marker, lane);
            for event in &lane.unexplained {
                let source = sources.get(&(event.thread, event.span.start));
                let marker = source.and_then(|source| places.get(source)).map(|&place| &mut markers[place]);
                if let (Some(marker), &Some(device)) = (marker.filter(|marker| marker.name == event.name), device) {
                    marker.runs.push(MarkerRun { span: event.span, device, stream: event.thread });
                }
            }
        }
    }
}

/// Some releases of torch_npu give an operator only the first of the copies that one call made. Where a timeline has
/// arrows from operators to copies, those decide, so that an operator's time is that of `operator_details.csv`.
fn keep_only_linked_copies(lane: &mut Lane) {
    let threads = &lane.stream_threads;
    let start_of = |task: &Task| (threads.get(&task.stream).copied().unwrap_or(task.stream), task.span.start);
    let is_copy = |task: &Task| task.kind == TaskKind::Copy && task.launched.graph.is_none();
    let mut unlinked: FxHashSet<_> = lane.tasks.iter().filter(|task| is_copy(task)).map(start_of).collect();
    let copies = unlinked.len();
    lane.arrow_ends[Arrow::Operator as usize].iter().for_each(|end| _ = unlinked.remove(&(end.thread, end.time)));
    if unlinked.len() < copies {
        let others = lane.tasks.iter_mut().filter(|task| is_copy(task) && unlinked.contains(&start_of(task)));
        others.for_each(|task| task.launched.cause = None);
    }
}

/// Where each kernel, task and collective of a lane starts.
fn work_of(lane: &mut Lane) -> impl Iterator<Item = (Point, &mut Launched)> {
    let threads = &lane.stream_threads;
    let thread_of = move |stream| threads.get(&stream).copied().unwrap_or(stream);
    let kernels = lane.kernels.iter_mut().map(move |one| ((thread_of(one.stream), one.span.start), &mut one.launched));
    let tasks = lane.tasks.iter_mut().map(move |one| ((thread_of(one.stream), one.span.start), &mut one.launched));
    let collectives = lane.collectives.iter_mut().map(|(thread, one)| ((*thread, one.span.start), &mut one.launched));
    kernels.chain(tasks).chain(collectives)
}
