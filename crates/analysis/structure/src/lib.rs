//! The structure of a run: its steps, their phases, and the model's layers.
//!
//! The kernels of a device become a string of symbols. Passes through the layers are found in it first, and steps that
//! nothing marks are then made of passes. Every search tries a bounded number of symbols, so all of it is n log n.

#![forbid(unsafe_code)]

mod benchmark;
mod edges;
mod layers;
mod marks;
mod passes;
mod phases;
mod repetition;
mod roles;
mod sequence;

use npuprof_model::{Device, Interval, Step, Trace};

use self::marks::Batch;
use self::passes::Passes;
use self::phases::Classifier;
use self::sequence::Sequence;

/// With fewer steps than this, a program that marks steps around a few kernels has not timed them by its steps.
const FEWEST_TIMED_STEPS: usize = 3;

/// Finds the steps of each device that has none, and describes all steps. Gives each kernel its layer.
///
/// With `step_at`, a step begins at each span, marker or kernel whose name fits that glob, and nowhere else. A device
/// on which nothing fits is left with no steps.
pub fn infer(trace: &mut Trace, step_at: Option<&str>) {
    let batches = marks::batches(trace);
    for place in 0..trace.devices.len() {
        let Some(found) = Structure::of(trace, &trace.devices[place], &batches, step_at) else { continue };
        let device = &mut trace.devices[place];
        (device.steps, device.is_benchmark, device.setup) = (found.steps, found.is_benchmark, found.setup);
        device.start_after_backlog();
        device.kernels.iter_mut().zip(found.layers).for_each(|(kernel, layer)| kernel.layer = layer);
    }
    if trace.devices.iter().flat_map(|device| &device.steps).any(|step| step.inferred) {
        trace.marked_steps.clear();
    }
}

struct Structure {
    steps: Vec<Step>,
    /// One for each kernel.
    layers: Vec<Option<u16>>,
    is_benchmark: bool,
    setup: Vec<Interval>,
}

impl Structure {
    fn of(trace: &Trace, device: &Device, batches: &[(Interval, Batch)], step_at: Option<&str>) -> Option<Self> {
        let sequence = Sequence::of(trace, device);
        let symbols = &sequence.symbols[..];
        if symbols.is_empty() {
            return None;
        }
        let mut steps = device.steps.clone();
        // One marked step around a whole session of a server is no turn of its loop.
        if steps.len() <= 1 {
            let annotated = marks::annotated(trace, device, batches);
            if annotated.len() > steps.len() {
                steps = annotated;
            }
        }
        let edges = steps.iter().flat_map(|step| [step.window.start, step.window.end]);
        let cuts: Vec<_> = edges.map(|time| sequence.first_from(time)).collect();
        let updates = sequence.updates(trace);
        let passes = Passes::find(symbols, &updates, &cuts);
        match step_at {
            Some(pattern) => steps = marks::at_name(trace, &sequence, pattern),
            None if steps.is_empty() => steps = repetition::steps(trace, &sequence, &passes, &updates),
            None => {}
        }
        Classifier { trace, sequence: &sequence, passes: &passes }.describe(&mut steps, batches);

        let mut layers = vec![None; device.kernels.len()];
        for (number, range) in passes.numbered(symbols) {
            range.filter_map(|place| sequence.kernel(place)).for_each(|at| layers[at] = u16::try_from(number).ok());
        }
        let is_untimed = steps.len() < FEWEST_TIMED_STEPS && steps.iter().all(|step| !step.inferred);
        let is_marked_job = !steps.is_empty() && !device.collectives.is_empty();
        let has_few_kernels = || !device.kernels.is_empty() && benchmark::has_few_kernels(&sequence);
        let is_pipeline = device.collectives.iter().any(|collective| collective.is_point_to_point);
        let is_benchmark = is_untimed && !is_marked_job && !is_pipeline && passes.layers == 0 && has_few_kernels();
        let setup = match is_benchmark {
            true => benchmark::setup(&sequence),
            false if steps.is_empty() => benchmark::first_uses(&sequence),
            false => Vec::new(),
        };
        Some(Self { steps, layers, is_benchmark, setup })
    }
}
