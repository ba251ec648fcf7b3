//! The steps that a graph has when not all fit into it.

use npuprof_model::{Device, Step, StepPhase};

use super::{Digest, kernels_in};
use crate::graph::StepNodes;

fn count_by_phase(steps: &[Step]) -> [usize; StepPhase::ALL.len()] {
    StepPhase::ALL.map(|phase| steps.iter().filter(|step| step.phase == phase).count())
}

/// All steps if they fit. Otherwise some after the first, which often warms up, with the commonest phase among them
/// and, if there is room, another.
///
/// Their number is a power of two, so that ranks with similar amounts of work choose the same ones.
pub(super) fn of<'a>(device: &Device, steps: &'a [Step], most_work: usize) -> &'a [Step] {
    let work = |steps: &[Step]| kernels_in(device, steps[0].window.hull(steps[steps.len() - 1].window)).len();
    if steps.len() < 2 || work(steps) <= most_work {
        return steps;
    }
    let later = &steps[1..];
    let counts = (1..usize::BITS).map(|power| 1usize << power);
    let fitting = counts.take_while(|&count| count <= later.len() && work(&later[..count]) <= most_work);
    let (count, of_phases) = (fitting.last().unwrap_or(1), count_by_phase(later));
    let is_usual = |step: &Step| of_phases.iter().all(|&other| other <= of_phases[step.phase as usize]);
    let first = match later.iter().position(|step| is_usual(step) != is_usual(&later[0])) {
        Some(change) if change >= count && (count > 1 || is_usual(&later[change])) => change - count / 2,
        _ => 0,
    };
    &later[first.min(later.len() - count)..][..count]
}

impl Digest {
    /// Lets each replayed step stand for an equal part of all `steps` of its phase. A few prefills in the graph then do
    /// not pass for the mean step of a server that mostly decodes.
    pub fn weigh_by_phase(&mut self, steps: &[Step]) {
        let Some(graph) = &mut self.graph else { return };
        let first = steps.iter().position(|step| graph.steps.first().is_some_and(|first| first.id == step.id));
        let Some(replayed) = first.and_then(|first| steps[first..].get(..graph.steps.len())) else { return };
        let [all, sampled] = [steps, replayed].map(count_by_phase);
        for (nodes, step) in graph.steps.iter_mut().zip(replayed) {
            let weight = StepNodes::WHOLE as usize * all[step.phase as usize] / sampled[step.phase as usize];
            nodes.weight = weight.try_into().unwrap_or(u32::MAX);
        }
    }
}
