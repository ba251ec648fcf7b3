//! The tokens of each step, and its class.

use std::hash::BuildHasher;
use std::ops::Range;

use npuprof_base::statistics::{median, total};
use npuprof_model::{Category, Interval, Kernel, Nanos, Shape, Step, StepPhase, Trace};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::marks::Batch;
use crate::passes::Passes;
use crate::roles::Roles;
use crate::sequence::{Bag, Sequence, has_any};

/// No decoding batch is taken to be larger.
const LARGEST_DECODE: u64 = 512;
/// A batch that stays the same for so many steps is decoding.
const HELD_STEPS: usize = 4;

pub(crate) struct Classifier<'a> {
    pub trace: &'a Trace,
    pub sequence: &'a Sequence<'a>,
    pub passes: &'a Passes,
}

impl Classifier<'_> {
    /// Sets the tokens, phase and layers of each step.
    pub fn describe(&self, steps: &mut [Step], batches: &[(Interval, Batch)]) {
        let place = |time| self.sequence.first_from(time);
        let ranges: Vec<_> = steps.iter().map(|step| place(step.window.start)..place(step.window.end)).collect();
        for (step, range) in steps.iter_mut().zip(&ranges) {
            step.layers = Some(self.passes.layers as u32).filter(|&layers| layers > 0);
            step.tokens = self.tokens(range);
        }
        let symbols = &self.sequence.symbols;
        if !batches.is_empty() {
            steps.iter_mut().for_each(|step| describe_by_batch(step, batches));
        } else if has_any(symbols, Roles::BACKWARD) && !has_any(symbols, Roles::DECODING) {
            // Training has one class, whatever its batches.
        } else if steps.iter().any(|step| step.tokens.is_some()) {
            self.class_by_tokens(steps, &ranges);
        } else {
            self.class_by_kernels(steps, &ranges);
        }
    }

    fn kernel(&self, place: usize) -> Option<&Kernel> {
        Some(&self.sequence.device.kernels[self.sequence.kernel(place)?])
    }

    /// The rows of the first matrix product of each forward pass, summed over the passes.
    fn tokens(&self, step: &Range<usize>) -> Option<u64> {
        let symbols = &self.sequence.symbols;
        let rows = |mut range: Range<usize>| {
            self.rows(self.kernel(range.find(|&place| symbols[place].roles.has(Roles::PRODUCT))?)?)
        };
        match self.passes.within(step) {
            [] if has_any(&symbols[step.clone()], Roles::ATTENTION) => rows(step.clone()),
            [] => None,
            passes => passes.iter().try_fold(0u64, |sum, pass| sum.checked_add(rows(pass.range())?)),
        }
    }

    /// From the kernel's shapes, or else from its operator's.
    fn rows(&self, kernel: &Kernel) -> Option<u64> {
        let (strings, host, op) = (&self.trace.strings, &self.trace.host, self.trace.op(kernel));
        if op.type_name(strings).to_ascii_lowercase().contains("conv") {
            return None;
        }
        let is_tiled = op.inputs.formats.first().is_some_and(|&format| &strings[format] == "FRACTAL_NZ");
        match op.inputs.shapes.first().map(Vec::as_slice) {
            Some([.., _, tiles, rows, _]) if is_tiled => product(&[*tiles, *rows]),
            Some([leading @ .., _]) if !leading.is_empty() => product(leading),
            _ => {
                let mut kinds = host.lineage(kernel.launched.cause?).map(|span| host.kind(span));
                let operator =
                    kinds.find(|kind| kind.category == Category::Operator && !kind.inputs.shapes.is_empty())?;
                let is_product = ["mm", "matmul", "linear"].iter().any(|word| strings[operator.name].contains(word));
                let matrix: &Shape = operator.inputs.shapes.iter().find(|shape| shape.len() >= 2)?;
                product(&matrix[..matrix.len() - 1]).filter(|_| is_product)
            }
        }
    }

    fn class_by_tokens(&self, steps: &mut [Step], ranges: &[Range<usize>]) {
        let tokens: Vec<_> = steps.iter().filter_map(|step| step.tokens).collect();
        let Some(ceiling) = decode_ceiling(&tokens) else { return };
        for (step, range) in steps.iter_mut().zip(ranges) {
            step.phase = match step.tokens {
                Some(tokens) if tokens <= ceiling => StepPhase::Decode,
                Some(_) => self.prefill_or_mixed(range),
                None => StepPhase::Step,
            };
        }
    }

    /// A mixed step runs an attention for decoding beside another.
    fn prefill_or_mixed(&self, step: &Range<usize>) -> StepPhase {
        let symbols = self.sequence.symbols[step.clone()].iter().copied();
        let attentions: Vec<_> = symbols.filter(|symbol| symbol.roles.has(Roles::ATTENTION)).collect();
        let is_mixed = has_any(&attentions, Roles::DECODING) && Bag::of(&attentions).kinds() > 1;
        if is_mixed { StepPhase::Mixed } else { StepPhase::Prefill }
    }

    /// Without shapes, a prefill launches other kernels or more blocks than the commonest steps, and takes longer.
    fn class_by_kernels(&self, steps: &mut [Step], ranges: &[Range<usize>]) {
        let mut groups = FxHashMap::<u64, (Vec<usize>, Vec<Nanos>)>::default();
        for (number, range) in ranges.iter().enumerate() {
            let [pass] = self.passes.within(range) else { continue };
            let first_layer = (pass.edges[0]..pass.edges[1]).filter_map(|place| self.kernel(place));
            let mut launches: Vec<_> =
                first_layer.map(|kernel| self.trace.op(kernel)).map(|op| (op.name.index(), op.blocks)).collect();
            launches.sort_unstable();
            launches.dedup();
            let time = total(pass.range().filter_map(|place| Some(self.kernel(place)?.span.duration())));
            let (members, times) = groups.entry(FxBuildHasher.hash_one(launches)).or_default();
            members.push(number);
            times.push(time);
        }
        let groups: Vec<_> = groups.into_values().map(|(members, times)| (members, median(times))).collect();
        let Some(&(_, usual)) = groups.iter().max_by_key(|(members, time)| (members.len(), -time)) else { return };
        let is_long = |time: Nanos| time / 3 >= usual / 2 && time > usual;
        if !groups.iter().any(|&(_, time)| is_long(time)) {
            return;
        }
        for (members, time) in groups {
            for number in members {
                let phase = if is_long(time) { self.prefill_or_mixed(&ranges[number]) } else { StepPhase::Decode };
                steps[number].phase = phase;
            }
        }
    }
}

fn describe_by_batch(step: &mut Step, batches: &[(Interval, Batch)]) {
    let on_host = step.host.unwrap_or(step.window);
    let [first, end] =
        [on_host.start, on_host.end].map(|time| batches.partition_point(|(range, _)| range.start < time));
    if let [(_, batch)] = &batches[first..end.max(first)] {
        (step.tokens, step.phase) = (Some(batch.tokens()), batch.phase());
    }
}

fn product(sizes: &[i64]) -> Option<u64> {
    sizes.iter().try_fold(1u64, |all, &size| all.checked_mul(u64::try_from(size).ok()?)).filter(|&rows| rows > 0)
}

/// The most tokens that a decoding step has, unless the steps do not fall into two classes.
///
/// A decoding batch is the smallest, or stays the same for a while, or is a little larger than such a one.
fn decode_ceiling(tokens: &[u64]) -> Option<u64> {
    let mut sizes = tokens.to_vec();
    sizes.sort_unstable();
    let (smallest, largest) = (*sizes.first()?, *sizes.last()?);
    let held = tokens.chunk_by(PartialEq::eq).filter(|run| run.len() >= HELD_STEPS).map(|run| run[0]);
    let mut ceiling = held.filter(|&size| size <= LARGEST_DECODE).fold(smallest, u64::max);
    for &size in sizes.iter().filter(|&&size| size <= LARGEST_DECODE) {
        if size <= ceiling + ceiling.min(8 + ceiling / 4) {
            ceiling = ceiling.max(size);
        }
    }
    let decodes = sizes.partition_point(|&size| size <= ceiling);
    (ceiling <= LARGEST_DECODE && largest >= 4 * ceiling && 3 * decodes >= sizes.len()).then_some(ceiling)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoding_batches_grow_slowly_and_prefills_stand_out() {
        assert_eq!(decode_ceiling(&[7, 1, 1, 1]), Some(1));
        assert_eq!(decode_ceiling(&[500, 8, 8, 20, 9, 9, 8, 4, 2, 1]), Some(9));
        assert_eq!(decode_ceiling(&[900, 1, 1, 2048, 64, 64, 64, 64, 63]), Some(64));
        let one_class: [&[u64]; 4] = [&[8, 8, 8], &[4, 8, 16, 24], &[1024, 8192, 1024], &[128, 256, 384, 512]];
        assert_eq!(one_class.map(decode_ceiling), [None; 4]);
    }
}
