//! What a device computed, in the terms in which ranks are compared.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_model::{Device, Kernel, Op, Quantity, Step, Trace};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::kernels_in;
use crate::Chain;

/// With dynamic shapes there is no end to the shapes. The lighter ones are summed by type.
const MOST_SHAPES: usize = 512;
const MOST_CHAINS: usize = 16;
const LONGEST_CHAIN: usize = 10;
#[rustfmt::skip]
const ELEMENTWISE: [&str; 36] = [
    "Abs", "Add", "Adds", "Addcdiv", "Addcmul", "Axpy", "Cast", "ClipByValue", "Cos", "Div", "Equal", "Exp", "Gelu",
    "Greater", "Less", "Log", "LogicalAnd", "LogicalNot", "MaskedFill", "Maximum", "Minimum", "Mul", "Muls", "Neg",
    "Pow", "Pows", "RealDiv", "Relu", "Rsqrt", "SelectV2", "Sigmoid", "Sin", "Sqrt", "Square", "Sub", "Tanh",
];

/// The runs of one kernel type with one list of input shapes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub op_type: String,
    pub shapes: Option<String>,
    pub count: u64,
    pub total: Nanos,
}

fn computing<'a>(device: &'a Device, steps: &'a [Step]) -> impl Iterator<Item = (usize, &'a Kernel)> {
    let places = steps.iter().flat_map(|step| kernels_in(device, step.window));
    places.map(|place| (place, &device.kernels[place])).filter(|(_, kernel)| !kernel.communicates)
}

pub(super) fn tallies(trace: &Trace, device: &Device, steps: &[Step]) -> Vec<Tally> {
    let add = |sum: &mut (u64, Nanos), count, time| *sum = (sum.0 + count, sum.1.saturating_add(time));
    let mut by_op = vec![(0, 0); trace.ops.len()];
    computing(device, steps).for_each(|(_, kernel)| add(&mut by_op[kernel.op.index()], 1, kernel.span.duration()));
    let mut by_shape = BTreeMap::new();
    for (op, (count, time)) in trace.ops.iter().zip(by_op).filter(|(_, (count, _))| *count > 0) {
        let (_, sum) = by_shape.entry((op.type_name(&trace.strings), &op.inputs.shapes)).or_insert((op, (0, 0)));
        add(sum, count, time);
    }
    let mut heaviest: Vec<_> = by_shape.into_iter().collect();
    heaviest.sort_by_key(|(_, (_, (_, time)))| Reverse(*time));
    let mut kept = BTreeMap::new();
    for (place, ((op_type, _), (op, (count, time)))) in heaviest.into_iter().enumerate() {
        let shapes = (place < MOST_SHAPES).then(|| op.inputs.shapes_text()).flatten();
        add(kept.entry((op_type, shapes)).or_default(), count, time);
    }
    let tally =
        |((op_type, shapes), (count, total)): ((&str, _), _)| Tally { op_type: op_type.into(), shapes, count, total };
    kept.into_iter().map(tally).collect()
}

/// The clock of the cores while they computed, in MHz.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Clock {
    pub rated: u32,
    pub mean: u32,
    pub least: u32,
}

impl Clock {
    pub fn of(device: &Device, steps: &[Step]) -> Option<Self> {
        let points = &device.series.iter().find(|series| series.quantity == Quantity::Frequency)?.points;
        let rated = device.hardware.mhz.or_else(|| points.iter().map(|&(_, mhz)| mhz).reduce(f64::max))?;
        let (mut time, mut cycles, mut least, mut passed) = (0.0, 0.0, rated, 0);
        // An idle chip lowers its clock, which costs nothing, so only the time in kernels counts.
        for (_, kernel) in computing(device, steps) {
            let middle = kernel.span.start + kernel.span.duration() / 2;
            passed += points[passed..].iter().take_while(|&&(at, _)| at <= middle).count();
            let mhz = points[..passed].last().map(|&(_, mhz)| mhz).filter(|&mhz| mhz > 0.0).unwrap_or(rated);
            time += kernel.span.duration() as f64;
            cycles += kernel.span.duration() as f64 * mhz;
            least = least.min(mhz);
        }
        (time > 0.0).then(|| Self { rated: rated as u32, mean: (cycles / time).round() as u32, least: least as u32 })
    }
}

/// Finds the runs of elementwise kernels in which each takes a tensor of the shape that the one before made.
///
/// It returns, for each kernel, whether fusing would remove it, which it would for all but a run's longest.
pub(super) fn chains(trace: &Trace, device: &Device, steps: &[Step]) -> (Vec<bool>, Vec<Chain>) {
    let mut is_removed = vec![false; device.kernels.len()];
    let is_elementwise = |op: &Op| !op.outputs.shapes.is_empty() && ELEMENTWISE.contains(&op.type_name(&trace.strings));
    let is_elementwise: Vec<_> = trace.ops.iter().map(is_elementwise).collect();
    let (mut run, mut found) = (Vec::<usize>::new(), FxHashMap::<Vec<&str>, (u64, Nanos)>::default());
    let mut close = |run: &mut Vec<usize>| {
        let time = |place: usize| device.kernels[place].span.duration();
        if let Some(longest) = run.iter().copied().max_by_key(|&place| time(place)).filter(|_| run.len() > 1) {
            let types = run.iter().map(|&place| trace.op(&device.kernels[place]).type_name(&trace.strings));
            let (count, removed) = found.entry(types.collect()).or_default();
            *count += 1;
            for &place in run.iter().filter(|&&place| place != longest) {
                (is_removed[place], *removed) = (true, removed.saturating_add(time(place)));
            }
        }
        run.clear();
    };
    for (place, kernel) in computing(device, steps) {
        let feeds = |&before: &usize| {
            let before = &device.kernels[before];
            before.stream == kernel.stream
                && trace.op(kernel).inputs.shapes.contains(&trace.op(before).outputs.shapes[0])
        };
        let is_member = is_elementwise[kernel.op.index()];
        let goes_on = is_member && run.len() < LONGEST_CHAIN && run.last().is_some_and(feeds);
        if !goes_on {
            close(&mut run);
        }
        run.extend(is_member.then_some(place));
    }
    close(&mut run);
    let chain = |(types, (count, removed_ns)): (Vec<&str>, _)| Chain { types: types.join(" → "), count, removed_ns };
    let mut chains: Vec<_> = found.into_iter().map(chain).collect();
    chains.sort_by(|a, b| (b.removed_ns, &a.types).cmp(&(a.removed_ns, &b.types)));
    chains.truncate(MOST_CHAINS);
    (is_removed, chains)
}
