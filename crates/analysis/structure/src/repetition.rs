//! Steps from the repetition of the kernels.
//!
//! First the core of each step is found, which is the part that surely belongs to it. Then the stretch between two
//! cores is cut into the end of one step and the beginning of the next.

use std::ops::Range;

use npuprof_base::statistics::median;
use npuprof_model::{Interval, Nanos, Step, Trace};
use rustc_hash::FxHashMap;

use crate::passes::Passes;
use crate::roles::Roles;
use crate::sequence::{Bag, Sequence, Symbol, commonest, count_of, has_any, occurrences};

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
            pieces.push(only.end..symbols.len().min(only.end + only.len()));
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

/// Where each step begins, and then where the last ends. A step that the profile cuts off is left out.
fn edges(sequence: &Sequence, cores: &[Range<usize>]) -> Vec<usize> {
    let symbols = &sequence.symbols[..];
    let (first, last) = match cores {
        [] => return Vec::new(),
        [only] => return lone_edges(symbols, only).into(),
        [first, .., last] => (first, last),
    };
    let (head, tail) = (&symbols[..first.start], &symbols[last.end..]);
    let between: Vec<_> = cores.windows(2).map(|pair| pair[0].end..pair[1].start).collect();
    // A profile that ends with a step, and begins with one or before it, shows where steps part.
    let ends_alike = |gap: &Range<usize>| symbols[gap.clone()].starts_with(tail);
    let closes = |gap: &Range<usize>| ends_alike(gap) && head.ends_with(&symbols[gap.start + tail.len()..gap.end]);
    let is_closed = between.iter().any(closes);
    let by_pause = cuts_by_pause(sequence, &between);
    let cut = |(gap, by_pause): (&Range<usize>, usize)| {
        if is_closed && ends_alike(gap) { gap.start + tail.len() } else { by_pause }
    };
    let mut edges: Vec<_> = between.iter().zip(by_pause).map(cut).collect();
    let usual = |length: fn(&Range<usize>, usize) -> usize| {
        commonest(between.iter().zip(&edges).map(|(gap, &cut)| length(gap, cut))).unwrap_or(0)
    };
    let (opening, ending) = (usual(|gap, cut| gap.end - cut), usual(|gap, cut| cut - gap.start));
    let slack = (first.len() + opening + ending) / 10;
    let (first_symbol, last_symbol) = (symbols[edges[0]], symbols[edges[0] - 1]);
    if head.len() + slack >= opening {
        let expected = first.start.saturating_sub(opening);
        let alike = (expected.saturating_sub(opening)..=first.start).filter(|&place| symbols[place] == first_symbol);
        edges.insert(0, alike.min_by_key(|place| place.abs_diff(expected)).unwrap_or(expected));
    }
    if tail.len() + slack >= ending {
        let (expected, farthest) = (symbols.len().min(last.end + ending), symbols.len().min(last.end + 2 * ending));
        let alike = (last.end..=farthest).filter(|&end| symbols[end - 1] == last_symbol);
        edges.push(alike.min_by_key(|end| end.abs_diff(expected)).unwrap_or(expected));
    }
    edges
}

/// A lone step is the whole run, unless parts of other steps lie beside it.
fn lone_edges(symbols: &[Symbol], core: &Range<usize>) -> [usize; 2] {
    let is_other_step = |part: &[Symbol]| has_any(part, Roles::ATTENTION | Roles::BACKWARD);
    let embedding = symbols[..core.start].iter().rposition(|symbol| symbol.roles.has(Roles::EMBEDDING));
    let opens = embedding.filter(|&place| !is_other_step(&symbols[place..core.start])).unwrap_or(core.start);
    let start = if is_other_step(&symbols[..core.start]) { opens } else { 0 };
    [start, if is_other_step(&symbols[core.end..]) { core.end } else { symbols.len() }]
}

/// Cuts each stretch between the two kernels between which the device usually pauses longest.
fn cuts_by_pause(sequence: &Sequence, between: &[Range<usize>]) -> Vec<usize> {
    let idle = sequence.idle_times();
    let pair = |place: usize| (sequence.symbols[place - 1].number, sequence.symbols[place].number);
    let mut pauses = FxHashMap::<_, Vec<_>>::default();
    for place in between.iter().flat_map(|gap| gap.start..=gap.end) {
        pauses.entry(pair(place)).or_default().push(idle[place]);
    }
    // A pair that few stretches have is a one-off, however long its pause.
    let usual = |(pair, pauses): (_, Vec<_>)| (pair, (2 * pauses.len() >= between.len(), median(pauses)));
    let usual: FxHashMap<_, _> = pauses.into_iter().map(usual).collect();
    let cut = |gap: &Range<usize>| (gap.start..=gap.end).max_by_key(|&place| (usual[&pair(place)], idle[place]));
    between.iter().filter_map(cut).collect()
}

/// One step between each two places. The wait for a step's first kernel is its own, so the first gets the usual wait.
pub(crate) fn steps_at(trace: &Trace, sequence: &Sequence, edges: &[usize]) -> Vec<Step> {
    let on_device = |pair: &[usize]| {
        let (start, next) =
            (sequence.work(pair[0]).0.start, Some(pair[1]).filter(|&next| next < sequence.symbols.len()));
        let end = (pair[0]..pair[1]).map(|place| sequence.work(place).0.end).fold(start + 1, Nanos::max);
        Interval { start, end: next.map_or(end, |next| end.min(sequence.work(next).0.start)) }
    };
    let spans: Vec<_> = edges.windows(2).map(on_device).collect();
    let Some(first) = spans.first() else { return Vec::new() };
    let usual_wait = median(spans.windows(2).map(|pair| pair[1].start - pair[0].end));
    let earlier_work = edges[0].checked_sub(1).map_or(trace.start, |place| sequence.work(place).0.end);
    let opens = (first.start - usual_wait).max(earlier_work).min(first.start);
    let bounds: Vec<_> = [opens].into_iter().chain(spans.iter().map(|span| span.end)).collect();
    let on_host = |(&edge, &bound): (&usize, &Nanos)| begun_on_host(trace, sequence, edge).unwrap_or(bound).min(bound);
    let host_bounds: Vec<_> = edges.iter().zip(&bounds).map(on_host).collect();
    let step = |(number, &device): (usize, &Interval)| Step {
        id: number as u64 + 1,
        window: Interval { start: bounds[number], end: device.end },
        host: Some(Interval { start: host_bounds[number], end: host_bounds[number + 1] })
            .filter(|host| host.start < host.end && sequence.work(edges[number]).1.cause.is_some()),
        device,
        inferred: true,
        ..Step::default()
    };
    spans.iter().enumerate().map(step).collect()
}

/// The start of the outermost span that launched a kernel and began after the kernel before it was asked for.
fn begun_on_host(trace: &Trace, sequence: &Sequence, place: usize) -> Option<Nanos> {
    let cause = |place: usize| (place < sequence.symbols.len()).then(|| sequence.work(place).1.cause).flatten();
    let floor = trace.host.asked_at(cause(place.checked_sub(1)?)?);
    let starts = trace.host.lineage(cause(place)?).map(|span| trace.host.span(span).start);
    starts.take_while(|&start| start > floor).last()
}
