//! Runs in which a few kernels repeat with no model around them.

use npuprof_base::statistics::median;
use npuprof_model::{Interval, Nanos};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::sequence::{Sequence, Symbol, occurrences};

pub(crate) const FEW_KINDS: usize = 8;
/// A kernel is compiled, loaded and tuned around so many of its launches.
const FIRST_LAUNCHES: u32 = 3;
const SHORTEST_SETUP: Nanos = 100_000;
/// Compiling or loading a kernel takes at least about this long.
const SHORTEST_FIRST_USE: Nanos = 100_000_000;

/// How many symbols it takes to make up nine tenths of all.
pub(crate) fn main_kinds(symbols: &[Symbol]) -> usize {
    let mut counts: Vec<_> = occurrences(symbols).iter().map(Vec::len).collect();
    counts.sort_unstable();
    let mut rare = 0;
    let is_rare = |count: &&usize| {
        rare += **count;
        10 * rare <= symbols.len()
    };
    counts.len() - counts.iter().take_while(is_rare).count()
}

/// Whether the run is made of a few kernels. Others may run once or twice, to make inputs and to check results.
///
/// One pass of a convolutional network also has few kinds, but each of its shapes runs seldom.
pub(crate) fn has_few_kernels(sequence: &Sequence) -> bool {
    let mut runs = FxHashMap::<_, (u32, usize)>::default();
    for (place, symbol) in sequence.symbols.iter().enumerate() {
        let op = sequence.kernel(place).map(|kernel| sequence.device.kernels[kernel].op);
        runs.entry((op, symbol.number)).or_insert((symbol.number, 0)).1 += 1;
    }
    let repeating = || runs.values().filter(|&&(_, count)| count >= 5);
    let kinds: FxHashSet<_> = repeating().map(|&(symbol, _)| symbol).collect();
    let (all, repeated) = (sequence.symbols.len(), repeating().map(|&(_, count)| count).sum::<usize>());
    all <= FEW_KINDS || main_kinds(&sequence.symbols) <= 3 || kinds.len() <= FEW_KINDS && 3 * repeated >= 2 * all
}

/// The time before the first launch and after the last, and the unusual gaps among each kernel's first launches.
pub(crate) fn setup(sequence: &Sequence) -> Vec<Interval> {
    let (idle, mut launches) = (sequence.idle_times(), FxHashMap::<u32, u32>::default());
    let mut follows_first = false;
    let is_early = |symbol: &Symbol| {
        let count = launches.entry(symbol.number).or_default();
        *count += 1;
        std::mem::replace(&mut follows_first, *count == 1) || *count <= FIRST_LAUNCHES
    };
    let early: Vec<_> = sequence.symbols.iter().map(is_early).collect();
    let mut later = FxHashMap::<u32, Vec<Nanos>>::default();
    for place in (0..idle.len()).filter(|&place| !early[place]) {
        later.entry(sequence.symbols[place].number).or_default().push(idle[place]);
    }
    let usual: FxHashMap<_, _> = later.into_iter().map(|(symbol, gaps)| (symbol, median(gaps))).collect();
    let is_setup = |&place: &usize| {
        let usual = usual.get(&sequence.symbols[place].number).copied().unwrap_or(0);
        early[place] && idle[place] >= usual.saturating_mul(10).max(SHORTEST_SETUP)
    };
    let spans = || (0..idle.len()).map(|place| sequence.work(place).0);
    let (Some(all), Some(launches)) = (sequence.device.extent(), spans().reduce(Interval::hull)) else {
        return Vec::new();
    };
    let gap = |place: usize| {
        let end = sequence.work(place).0.start;
        Interval { start: end - idle[place], end }
    };
    let (before, after) = (Interval { end: launches.start, ..all }, Interval { start: launches.end, ..all });
    let gaps = [before].into_iter().chain((0..idle.len()).filter(is_setup).map(gap)).chain([after]);
    gaps.filter(|gap| gap.duration() > 0).collect()
}

/// The long gaps before the first launch of a kernel, in a run that is neither a benchmark nor has steps.
pub(crate) fn first_uses(sequence: &Sequence) -> Vec<Interval> {
    let (mut known, mut gaps) = (0, Vec::new());
    for (place, (symbol, idle)) in sequence.symbols.iter().zip(sequence.idle_times()).enumerate() {
        let end = sequence.work(place).0.start;
        let start = if place == 0 { sequence.device.extent().map_or(end, |all| all.start) } else { end - idle };
        if symbol.number == known && end - start >= SHORTEST_FIRST_USE {
            gaps.push(Interval { start, end });
        }
        known = known.max(symbol.number + 1);
    }
    gaps
}
