//! Where one step ends and the next begins, among the kernels and in time.

use std::ops::Range;

use npuprof_base::statistics::median;
use npuprof_model::{Interval, Nanos, Step, Trace};
use rustc_hash::FxHashMap;

use crate::roles::Roles;
use crate::sequence::{Sequence, Symbol, commonest, has_any};

/// Where each step begins, and then where the last ends. A step that the profile cuts off is left out.
pub(crate) fn edges(sequence: &Sequence, cores: &[Range<usize>]) -> Vec<usize> {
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
    let idle = sequence.idle_times();
    let narrowed = |gap: &Range<usize>| if first.len() > 1 { between_passes(symbols, gap) } else { gap.clone() };
    let by_pause = cuts_by_pause(symbols, &idle, &between.iter().map(narrowed).collect::<Vec<_>>());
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
        let start = alike.min_by_key(|place| place.abs_diff(expected)).unwrap_or(expected);
        // A first step may open with a few more kernels, as a prefill does. No pause sets them apart.
        let usual_pause = median(edges.iter().map(|&cut| idle[cut]));
        let is_joined = start <= slack && idle[..=start].iter().all(|&pause| pause < usual_pause / 2);
        edges.insert(0, if is_joined { 0 } else { start });
    }
    if tail.len() + slack >= ending || first.len() > 1 && has_any(tail, Roles::SAMPLING) {
        let (expected, farthest) = (symbols.len().min(last.end + ending), symbols.len().min(last.end + 2 * ending));
        let alike = (last.end..=farthest).filter(|&end| symbols[end - 1] == last_symbol);
        edges.push(alike.min_by_key(|end| end.abs_diff(expected)).unwrap_or(expected));
    }
    edges
}

/// The part of a stretch that follows one step's sampling and leads up to the next step's embedding.
fn between_passes(symbols: &[Symbol], gap: &Range<usize>) -> Range<usize> {
    let end = gap.clone().rfind(|&place| symbols[place].roles.has(Roles::EMBEDDING)).unwrap_or(gap.end);
    let sampling = (gap.start..end).find(|&place| symbols[place].roles.has(Roles::SAMPLING));
    sampling.map_or(gap.start, |place| place + 1)..end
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
fn cuts_by_pause(symbols: &[Symbol], idle: &[Nanos], between: &[Range<usize>]) -> Vec<usize> {
    let pair = |place: usize| (symbols[place - 1].number, symbols[place].number);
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
