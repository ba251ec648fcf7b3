//! Steps from the iterations that a graph or the application marks on a device.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_model::{Step, Trace};

use super::Placed;
use crate::records::{Iteration, Lane};

/// The number in a thread's name such as `Step Trace(Model ID:1)`. `None` for the steps that the application marked.
fn model_of(lane: &Lane, iteration: &Iteration) -> Option<u32> {
    let (_, number) = lane.thread_name(iteration.thread)?.rsplit_once(':')?;
    npuprof_exported::id(number.trim_end_matches(')').trim().parse().ok()?)
}

/// Takes the steps that the application marked, or else the iterations of the graph that has most.
pub fn add_steps(lanes: &[Placed], trace: &mut Trace) {
    let all = || {
        lanes
            .iter()
            .flat_map(|(device, lane)| lane.iterations.iter().map(move |one| (device, model_of(lane, one), one)))
    };
    let mut counts = BTreeMap::<_, usize>::new();
    all().for_each(|(_, model, _)| *counts.entry(model).or_default() += 1);
    let chosen = counts.into_iter().max_by_key(|&(model, count)| (model.is_none(), count, Reverse(model)));
    for (device, _, iteration) in all().filter(|(_, model, _)| chosen.is_some_and(|(chosen, _)| chosen == *model)) {
        trace.device_mut(device.unwrap_or(0)).steps.push(Step::on_device(iteration.id, iteration.span));
    }
}
