//! Steps from the repetition of the kernels.
//!
//! First the core of each step is found, which is the part that surely belongs to it. Then the stretch between two
//! cores is cut into the end of one step and the beginning of the next.

use std::ops::Range;

use npuprof_base::statistics::median;
use npuprof_model::{Nanos, Step, Trace};

use crate::edges::{edges, steps_at};
use crate::passes::Passes;
use crate::roles::Roles;
use crate::sequence::{Bag, Sequence, Symbol, count_of, has_any, occurrences};

/// At most so many symbols are tried as the one that runs once in each step.
const MOST_TRIED: usize = 32;

pub(crate) fn steps(trace: &Trace, sequence: &Sequence, passes: &Passes, updates: &[bool]) -> Vec<Step> {
    let symbols = &sequence.symbols[..];
    let mut cores = training_cores(symbols, passes, updates);
    if cores.is_empty() {
        cores = pass_cores(symbols, passes);
    }
    if cores.is_empty() {
        cores = plain_cores(symbols);
    }
    steps_at(trace, sequence, &edges(sequence, &cores))
}

/// From the first forward kernel to the last of the optimizer, with all micro-batches between.
fn training_cores(symbols: &[Symbol], passes: &Passes, updates: &[bool]) -> Vec<Range<usize>> {
    let (mut ends, mut has_gradients) = (Vec::new(), false);
    for (place, symbol) in symbols.iter().enumerate() {
        if !updates[place] {
            has_gradients |= symbol.roles.has(Roles::BACKWARD);
        } else if std::mem::take(&mut has_gradients) {
            ends.push(place + 1);
        } else if let Some(end) = ends.last_mut() {
            *end = place + 1;
        }
    }
    let core = |(from, &end): (usize, &usize)| match passes.layers {
        0 => Some((from..end).find(|&place| symbols[place].roles.has(Roles::PRODUCT | Roles::BACKWARD))?..end),
        _ => Some(passes.within(&(from..end)).first()?.edges[0]..end),
    };
    let mut cores: Vec<_> = [0].into_iter().chain(ends.iter().copied()).zip(&ends).filter_map(core).collect();
    // Weights may also be updated layer by layer during the backward pass.
    if cores.len() + 1 < ends.len() || passes.layers == 0 && mean_likeness(symbols, &cores) < 0.9 {
        return Vec::new();
    }
    let usual = median(cores.iter().skip(1).map(|core| core.len() as Nanos)) as usize;
    let is_cut_off = |core: &Range<usize>| {
        core.len() * 10 < usual * 9 || passes.within(core).first().is_some_and(|pass| pass.count() < passes.layers)
    };
    if cores.first().is_some_and(is_cut_off) {
        cores.remove(0);
    }
    cores
}

/// From the first layer of each forward pass to its last, or to the end of its backward pass.
fn pass_cores(symbols: &[Symbol], passes: &Passes) -> Vec<Range<usize>> {
    let all = &passes.forward;
    let is_cut_off = |number: usize| all[number].count() < passes.layers && (number == 0 || number + 1 == all.len());
    let core = |number: usize| {
        let (range, next) = (all[number].range(), all.get(number + 1).map_or(symbols.len(), |next| next.edges[0]));
        let last_backward = (range.end..next).rfind(|&place| symbols[place].roles.has(Roles::BACKWARD));
        range.start..last_backward.map_or(range.end, |place| place + 1)
    };
    (0..all.len()).filter(|&number| !is_cut_off(number)).map(core).collect()
}

/// For a model with no layers: the places of a symbol that cuts the run into equal pieces.
fn plain_cores(symbols: &[Symbol]) -> Vec<Range<usize>> {
    let mut lists = occurrences(symbols);
    lists.retain(|places| places.len() >= 2 && 2 * (places[places.len() - 1] - places[0]) + 1 >= symbols.len());
    lists.sort_by_key(|places| std::cmp::Reverse(places.len()));
    lists.dedup_by_key(|places| places.len());
    let cuts_steps = |places: &&Vec<usize>| {
        let mut pieces: Vec<_> = places.windows(2).map(|pair| pair[0]..pair[1]).collect();
        if let [only] = &pieces[..] {
            // The other turn is the longer of what lies before and after.
            let before = (only.start + 1).saturating_sub(only.len())..only.start + 1;
            let after = only.end..symbols.len().min(only.end + only.len());
            pieces.push(if before.len() > after.len() { before } else { after });
        }
        let bags: Vec<_> = pieces.iter().map(|piece| Bag::of(&symbols[piece.clone()])).collect();
        let alike = bags.windows(2).filter(|pair| pair[0].likeness(&pair[1]) > 0.995).count();
        4 * alike >= 3 * (bags.len() - 1) && is_a_model(&symbols[pieces[pieces.len() / 2].clone()])
    };
    let places = lists.iter().rev().take(MOST_TRIED).rev().find(cuts_steps);
    places.into_iter().flatten().map(|&place| place..place + 1).collect()
}

/// Whether what repeats is too much for the loop of a kernel benchmark.
fn is_a_model(piece: &[Symbol]) -> bool {
    let (kinds, products) = (crate::benchmark::main_kinds(piece), count_of(piece, Roles::PRODUCT));
    kinds > crate::benchmark::FEW_KINDS
        || products >= 3 && (kinds > 3 && piece.len() >= 12 || has_any(piece, Roles::COLLECTIVE))
}

fn mean_likeness(symbols: &[Symbol], ranges: &[Range<usize>]) -> f64 {
    let bags: Vec<_> = ranges.iter().map(|range| Bag::of(&symbols[range.clone()])).collect();
    let sum: f64 = bags.windows(2).map(|pair| pair[0].likeness(&pair[1])).sum();
    sum / bags.len().saturating_sub(1).max(1) as f64
}
