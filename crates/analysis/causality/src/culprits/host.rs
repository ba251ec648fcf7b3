//! Hosts that need longer than their peers to ask for the same work.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_base::statistics::{median, share, total};

use super::{Blame, Culprit, Difference, Peers};
use crate::graph::Graph;
use crate::{JobGraph, Target};

const SLOW: f64 = 1.25;
/// A slow host that stays ahead of its device does no harm.
const LEAST_GAIN: f64 = 0.02;
/// One function is the cause if it has this share of the excess.
const MOST: f64 = 0.7;
/// One function, such as a data loader, varies much. In a single step it may by chance exceed its usual time by
/// this factor, and in the mean of several by this over the root of their number.
const CHANCE: f64 = 2.5;

pub(super) fn suspects(job: &JobGraph, peers: &Peers) -> Vec<Culprit> {
    let mut suspects = Vec::new();
    for (class, has_launches) in peers.classes.iter().flat_map(|class| [(class, true), (class, false)]) {
        // With no steps, only profiles of the same length can be compared.
        let (first, kernels) = (job.workers[class[0]], |worker: usize| job.workers[worker].kernel_count());
        let is_as_long =
            |&&worker: &&usize| first.has_steps || 50 * kernels(worker).abs_diff(kernels(class[0])) <= kernels(worker);
        let graphs =
            class.iter().filter(is_as_long).filter_map(|&worker| Some((worker, job.workers[worker].graph.as_ref()?)));
        let graphs: Vec<_> = graphs.filter(|(_, graph)| graph.has_launches == has_launches).collect();
        // The median step, so that one stall does not make a host slow.
        let in_a_step = |graph: &Graph| median(graph.steps.iter().map(|step| step.host_time));
        let usual = median(graphs.iter().map(|(_, graph)| in_a_step(graph)));
        let typical = graphs.iter().find(|(_, graph)| in_a_step(graph) == usual).map(|(_, graph)| by_function(graph));
        for &(worker, graph) in graphs.iter().filter(|(_, graph)| share(in_a_step(graph), usual) >= SLOW) {
            let differ = |(name, own_ns): (&str, Nanos)| {
                let peers_ns = typical.as_ref().and_then(|typical| typical.get(name).copied()).unwrap_or(0);
                Difference { name: name.into(), shapes: None, own_ns, peers_ns }
            };
            let suspect = Culprit::new(Blame::Host, worker, [in_a_step(graph), usual], LEAST_GAIN);
            let own = by_function(graph);
            let excess =
                total(own.values().copied()) - total(typical.iter().flat_map(|typical| typical.values().copied()));
            if share(excess, usual) < SLOW - 1.0 {
                continue;
            }
            let suspect = suspect.differing_in(own.into_iter().map(differ).collect());
            let is_cause = |one: &&Difference| share(one.own_ns - one.peers_ns, excess) >= MOST;
            let by_chance = CHANCE / (graph.steps.len() as f64).sqrt();
            let (target, factor) = match suspect.differences.first().filter(is_cause) {
                Some(one) if ((one.own_ns - one.peers_ns) as f64) < by_chance * one.peers_ns as f64 => continue,
                Some(one) => (Target::Function(one.name.clone()), share(one.peers_ns, one.own_ns)),
                None => (Target::Host, 1.0 / suspect.ratio()),
            };
            suspects.push(suspect.cured_by(target, factor));
        }
    }
    suspects
}

/// The host's work in a step.
fn by_function(graph: &Graph) -> BTreeMap<&str, Nanos> {
    let mut functions = BTreeMap::<_, Nanos>::new();
    for (label, time) in graph.totals().filter(|(label, _)| label.work.is_on_host()) {
        *functions.entry(graph.text(label.name)).or_default() += time / graph.steps.len().max(1) as Nanos;
    }
    functions
}
