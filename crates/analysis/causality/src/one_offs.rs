//! What a job would gain without some single events, which no scale can name.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_base::statistics::total;
use npuprof_model::Interval;

use crate::JobGraph;
use crate::graph::Node;
use crate::replay::Replay;

/// Time that a replay leaves out.
#[derive(Default)]
pub(crate) struct Cuts {
    /// By worker, the nodes that replace those of its graph.
    pub nodes: BTreeMap<usize, Vec<Node>>,
    /// By meeting, how much shorter its transfer is.
    pub transfers: BTreeMap<usize, Nanos>,
}

impl JobGraph<'_> {
    /// The gain in a step if the hosts of some workers had not worked in these times. There is none if one of the times
    /// lies outside the replayed steps.
    pub fn gain_without_stalls(&self, stalls: &[(usize, Interval)]) -> Option<Nanos> {
        let (measured, mut cuts) = (Replay::of(self, &[]), Cuts::default());
        for &(worker, stall) in stalls {
            let (graph, ends) = (self.workers[worker].graph.as_ref()?, &measured.runs[worker].ends);
            let stall = Interval { start: stall.start - graph.origin, end: stall.end - graph.origin };
            if stall.start < 0 || stall.end > ends[graph.steps.last()?.end as usize] {
                return None;
            }
            let nodes = cuts.nodes.entry(worker).or_insert_with(|| graph.nodes.clone());
            for (node, &end) in nodes.iter_mut().zip(ends).filter(|(node, _)| graph.label(node).work.is_on_host()) {
                node.work -= stall.overlap(Interval { start: end - node.work, end }).max(0);
            }
        }
        self.gain_from(&measured, &cuts)
    }

    /// The same for the time that some meetings lost in their transfers.
    pub(crate) fn gain_without_delays(&self, transfers: BTreeMap<usize, Nanos>) -> Option<Nanos> {
        let is_replayed = |&meeting: &usize| {
            let mut parts = self.meetings.parts(meeting).iter();
            parts.any(|part| self.schedule.joins[part.worker as usize][part.call as usize].is_some())
        };
        if !transfers.keys().all(is_replayed) {
            return None;
        }
        self.gain_from(&Replay::of(self, &[]), &Cuts { transfers, ..Cuts::default() })
    }

    /// An event happens once, so its gain is shared among all steps, also those that are not replayed.
    fn gain_from(&self, measured: &Replay, cuts: &Cuts) -> Option<Nanos> {
        let cured = Replay::with_cuts(self, &[], cuts);
        let gain_and_steps = |(place, worker): (usize, &&crate::Digest)| {
            let end = worker.graph.as_ref()?.steps.last()?.end as usize;
            Some((measured.runs[place].ends[end] - cured.runs[place].ends[end], Nanos::from(worker.steps)))
        };
        let each = || self.workers.iter().enumerate().filter_map(gain_and_steps);
        total(each().map(|(gain, _)| gain)).max(0).checked_div(total(each().map(|(_, steps)| steps)))
    }
}
