//! The critical path: the chain of work, across threads, streams and ranks, in which any delay lengthens the job.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_base::statistics::total;
use npuprof_model::{Interval, Intervals};
use serde::Serialize;

use crate::JobGraph;
use crate::graph::{Graph, Site, Work};
use crate::replay::Replay;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PathKind {
    /// Any work on a device but a collective.
    Kernel,
    Host,
    Communication,
}

impl PathKind {
    pub fn name(self) -> &'static str {
        ["kernel", "host", "communication"][self as usize]
    }
}

/// A part of the critical path.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    pub worker: usize,
    /// On that worker's own clock.
    pub span: Interval,
    pub kind: PathKind,
    /// A kernel's type, a function on the host, or a collective's type.
    pub name: &'a str,
    /// The path of the module that launched a kernel.
    pub module: Option<&'a str>,
    /// The key of a collective's group.
    pub group: Option<&'a str>,
    pub site: Site,
    /// What kind of work it is, unless it is the time between two pieces of work.
    pub(crate) work: Option<Work>,
}

impl<'a> JobGraph<'a> {
    /// The parts that lie in steps, in order of time. Each repeat of a profile has a path of its own.
    pub fn critical_path(&'a self) -> Vec<Segment<'a>> {
        let mut path = Vec::new();
        Replay::of(self, &[]).walk_back(|segment| path.push(segment));
        path.reverse();
        path
    }
}

impl<'a> Replay<'a> {
    /// Visits the critical path from its end, and returns the number of steps that it runs through.
    pub fn walk_back(&self, mut visit: impl FnMut(Segment<'a>)) -> usize {
        let windows = |worker| self.steps(worker).map(|[start, end]| Interval { start, end }).collect();
        let windows: Vec<Intervals> = (0..self.runs.len()).map(windows).collect();
        let mut slowest = BTreeMap::new();
        for (worker, digest) in self.job.workers.iter().enumerate().filter(|(_, digest)| digest.graph.is_some()) {
            let time = total(self.steps(worker).map(|[start, end]| end - start));
            let known = slowest.entry((digest.job, digest.repeat)).or_insert((time, worker));
            *known = if time > known.0 { (time, worker) } else { *known };
        }
        let mut clipped = |segment: Segment<'a>| {
            let origin = self.job.workers[segment.worker].graph.as_ref().map_or(0, |graph| graph.origin);
            for part in windows[segment.worker].within(segment.span).filter(|part| part.start < part.end) {
                visit(Segment { span: Interval { start: origin + part.start, end: origin + part.end }, ..segment });
            }
        };
        for &(_, worker) in slowest.values().rev() {
            let counted = self.job.schedule.counted[worker].clone();
            let last = self.job.workers[worker].graph.as_ref().and_then(|graph| graph.steps[counted].last());
            let mut at = last.map(|step| (worker, step.end as usize));
            while let Some((worker, node)) = at {
                at = self.job.workers[worker]
                    .graph
                    .as_ref()
                    .and_then(|graph| self.step_back(worker, graph, node, &mut clipped));
            }
        }
        slowest.values().map(|&(_, worker)| self.job.schedule.counted[worker].len()).sum()
    }

    /// Visits a node and the lag before it, and returns the worker and the node that held it up.
    fn step_back(
        &self,
        worker: usize,
        graph: &'a Graph,
        place: usize,
        visit: &mut impl FnMut(Segment<'a>),
    ) -> Option<(usize, usize)> {
        let (run, node) = (&self.runs[worker], &graph.nodes[place]);
        let (label, end) = (graph.label(node), run.ends[place]);
        let segment = |start: Nanos, end, kind, name| Segment {
            worker,
            span: Interval { start, end },
            kind,
            name,
            module: None,
            group: None,
            site: Site::Unknown,
            work: None,
        };
        if label.work == Work::Collective {
            let join = graph.joins[graph.joins.binary_search_by_key(&(place as u32), |join| join.finish).ok()?];
            let (meeting, part) = self.job.meetings.of(worker, join.call);
            let (calls, call) = (&self.job.workers[worker].calls, self.job.call(part));
            let (start, unexplained, (last, arrival)) = self.last_arrival(worker, graph, &join, meeting);
            let (group, site) = (Some(&*calls.team(call).key), Site::Collective(call.place));
            let released = start.saturating_add(unexplained).min(end);
            visit(Segment {
                group,
                site,
                work: Some(label.work),
                ..segment(released, end, PathKind::Communication, &calls.kind(call).op)
            });
            visit(Segment {
                group,
                site,
                ..segment(start, released, PathKind::Communication, "waiting for an unrecorded rank")
            });
            return Some((last, arrival as usize));
        }
        let kind =
            |work: Work| if work.is_on_host() || work == Work::Blocked { PathKind::Host } else { PathKind::Kernel };
        let edges = node.after.into_iter().rev().filter_map(|edge| Some((run.ready(node, edge)?, edge.node()?)));
        let (start, before) = edges.max_by_key(|&(ready, _)| ready)?;
        let (name, module) = (graph.text(label.name), label.module.map(|path| graph.text(path)));
        let site = graph.sites.get(place).copied().unwrap_or_default();
        visit(Segment { module, site, work: Some(label.work), ..segment(start, end, kind(label.work), name) });
        let (kind, name) = match (kind(graph.label(&graph.nodes[before]).work), kind(label.work)) {
            (_, PathKind::Host) => (PathKind::Host, name),
            (PathKind::Host, _) => (PathKind::Host, "launch latency"),
            _ => (PathKind::Kernel, "gaps between tasks"),
        };
        let work = Some(label.work).filter(|work| work.is_on_host());
        visit(Segment {
            work,
            site: work.map_or(Site::Unknown, |_| site),
            ..segment(run.ends[before], start, kind, name)
        });
        Some((worker, before))
    }
}
