//! The order of a replay: each worker runs until it reaches a collective at which others have yet to arrive.

use std::ops::Range;

use crate::Digest;
use crate::graph::Graph;
use crate::meetings::Meetings;

/// An order in which the nodes of all workers can be run. It does not depend on any time.
pub(crate) struct Schedule {
    /// A worker, and the node before which it stops.
    pub turns: Vec<(u32, u32)>,
    /// For each worker, the place of each call's join in its graph.
    pub joins: Vec<Vec<Option<u32>>>,
    /// For each worker, the steps of its graph that count.
    pub counted: Vec<Range<usize>>,
}

impl Schedule {
    pub fn of(workers: &[&Digest], meetings: &Meetings) -> Self {
        let graphs = || workers.iter().enumerate().filter_map(|(place, worker)| Some((place, worker.graph.as_ref()?)));
        let mut joins: Vec<_> = workers.iter().map(|worker| vec![None; worker.calls.all.len()]).collect();
        let mut absent = vec![0u32; meetings.count()];
        for (worker, graph) in graphs() {
            for (place, join) in (0..).zip(&graph.joins) {
                joins[worker][join.call as usize] = Some(place);
                absent[meetings.of(worker, join.call).0] += 1;
            }
        }
        let mut counted = vec![0..0; workers.len()];
        graphs().for_each(|(worker, graph)| {
            counted[worker] = shared_steps(worker, workers[worker], graph, meetings, &absent)
        });

        let (mut turns, mut runnable) = (Vec::new(), graphs().map(|(worker, _)| worker).rev().collect::<Vec<_>>());
        let mut walks: Vec<_> = workers.iter().map(|worker| worker.graph.as_ref().map(Walk::new)).collect();
        let mut unfinished = 0;
        loop {
            let Some(worker) = runnable.pop() else {
                // Everyone waits for someone, so a send must have ended before its receive began. It may go on.
                while walks.get(unfinished).is_some_and(Option::is_none) {
                    unfinished += 1;
                }
                let Some(Some(walk)) = walks.get(unfinished) else { break };
                let (meeting, _) = meetings.of(unfinished, walk.graph.joins[walk.finished].call);
                absent[meeting] = 0;
                runnable.extend(meetings.parts(meeting).iter().map(|part| part.worker as usize));
                continue;
            };
            let Some(walk) = &mut walks[worker] else { continue };
            let stop = loop {
                let next = walk.graph.joins.get(walk.finished);
                while let Some((_, call)) = walk.arrivals.pop_if(|(at, _)| next.is_some_and(|next| *at < next.finish)) {
                    let (meeting, _) = meetings.of(worker, call);
                    if absent[meeting] == 1 {
                        runnable.extend(meetings.parts(meeting).iter().map(|part| part.worker as usize));
                    }
                    absent[meeting] = absent[meeting].saturating_sub(1);
                }
                match next {
                    Some(join) if absent[meetings.of(worker, join.call).0] > 0 => break join.finish,
                    Some(_) => walk.finished += 1,
                    None => break walk.graph.nodes.len() as u32,
                }
            };
            if std::mem::replace(&mut walk.reached, stop) < stop {
                turns.push((worker as u32, stop));
            }
            if stop as usize == walk.graph.nodes.len() {
                walks[worker] = None;
            }
        }
        Self { turns, joins, counted }
    }
}

/// How far a worker has got in the schedule.
struct Walk<'a> {
    graph: &'a Graph,
    /// The nodes and calls of the arrivals that are still to come, the next last.
    arrivals: Vec<(u32, u32)>,
    finished: usize,
    reached: u32,
}

impl<'a> Walk<'a> {
    fn new(graph: &'a Graph) -> Self {
        let mut arrivals: Vec<_> = graph.joins.iter().map(|join| (join.arrival, join.call)).collect();
        arrivals.sort_unstable_by(|a, b| b.cmp(a));
        Self { graph, arrivals, finished: 0, reached: 0 }
    }
}

/// Leaves out the steps at either end in which some partners were not yet, or no longer, being followed.
fn shared_steps(worker: usize, digest: &Digest, graph: &Graph, meetings: &Meetings, present: &[u32]) -> Range<usize> {
    let mut most = vec![0; digest.calls.kinds.len()];
    let calls = || {
        graph
            .joins
            .iter()
            .map(|join| (&digest.calls.all[join.call as usize], present[meetings.of(worker, join.call).0]))
    };
    calls().for_each(|(call, present)| most[call.kind as usize] = most[call.kind as usize].max(present));
    let mut is_cut = vec![false; graph.steps.len()];
    for (call, _) in calls().filter(|(call, present)| *present < most[call.kind as usize]) {
        let id = digest.first_step.saturating_add(call.step.into());
        if let Ok(place) = graph.steps.binary_search_by_key(&id, |step| step.id) {
            is_cut[place] = true;
        }
    }
    let whole = is_cut.iter().position(|cut| !cut).zip(is_cut.iter().rposition(|cut| !cut));
    whole.map_or(0..is_cut.len(), |(first, last)| first..last + 1)
}
