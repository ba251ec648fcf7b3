//! Steps from names: those that the user gives, and those that serving engines give their ranges.

use npuprof_base::glob_matches;
use npuprof_base::statistics::median;
use npuprof_model::{Category, Device, Interval, Nanos, SpanKind, Step, StepPhase, Trace};

use crate::edges::steps_at;
use crate::sequence::Sequence;

/// The ranges with which vllm-ascend and vLLM open a step, if their custom scopes are switched on.
const OPENING_RANGES: [&str; 3] = ["prepare input", "prepare_input", "gpu_model_runner: preprocess"];

/// The tokens that vLLM scheduled for a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Batch {
    context: u64,
    generation: u64,
}

impl Batch {
    /// From `execute_context_2(900)_generation_5(5)`, or `execute_905_context_2(sq900sk…)_generation_5(sq5sk…)`.
    fn in_name(name: &str) -> Option<Self> {
        let (context, generation) =
            name.strip_prefix("execute_")?.split_once("context_")?.1.split_once("generation_")?;
        let tokens = |part: &str| {
            let text = part.split_once('(')?.1.trim_start_matches("sq");
            text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
        };
        Some(Self { context: tokens(context)?, generation: tokens(generation)? })
    }

    pub fn tokens(self) -> u64 {
        self.context.saturating_add(self.generation)
    }

    pub fn phase(self) -> StepPhase {
        match self {
            Self { context: 0, .. } => StepPhase::Decode,
            Self { generation: 0, .. } => StepPhase::Prefill,
            _ => StepPhase::Mixed,
        }
    }
}

/// The ranges in which vLLM ran a batch, in order.
pub(crate) fn batches(trace: &Trace) -> Vec<(Interval, Batch)> {
    spans_where(trace, |kind, name| kind.category.is_operator().then(|| Batch::in_name(name)).flatten())
}

/// What `describe` says of the outermost spans that it says something of.
fn spans_where<T: Copy>(trace: &Trace, describe: impl Fn(&SpanKind, &str) -> Option<T>) -> Vec<(Interval, T)> {
    let kinds: Vec<_> = trace.host.kinds().iter().map(|kind| describe(kind, &trace.strings[kind.name])).collect();
    if kinds.iter().all(Option::is_none) {
        return Vec::new();
    }
    let mut found: Vec<_> =
        trace.host.spans().iter().filter_map(|span| Some((span.span(), kinds[span.kind.index()]?))).collect();
    found.dedup_by(|inner, outer| inner.0.start < outer.0.end);
    found
}

fn ranges_where(trace: &Trace, is_wanted: impl Fn(&SpanKind, &str) -> bool) -> Vec<Interval> {
    spans_where(trace, |kind, name| is_wanted(kind, name).then_some(())).into_iter().map(|(span, ())| span).collect()
}

/// The steps that a serving engine's ranges open.
pub(crate) fn annotated(trace: &Trace, device: &Device, batches: &[(Interval, Batch)]) -> Vec<Step> {
    let ranges = match batches {
        [] => ranges_where(trace, |kind, name| kind.category.is_operator() && OPENING_RANGES.contains(&name)),
        _ => batches.iter().map(|&(range, _)| range).collect(),
    };
    opened_by(trace, device, &ranges)
}

/// A step begins at each span, or else marker, or else kernel whose name fits.
pub(crate) fn at_name(trace: &Trace, sequence: &Sequence, pattern: &str) -> Vec<Step> {
    let (device, strings) = (sequence.device, &trace.strings);
    let is_framework = |kind: &SpanKind| kind.category <= Category::Operator;
    let spans = ranges_where(trace, |kind, name| is_framework(kind) && glob_matches(pattern, name));
    if !spans.is_empty() {
        return opened_by(trace, device, &spans);
    }
    let markers = || trace.markers.iter().filter(|marker| glob_matches(pattern, &strings[marker.name]));
    let runs = markers().flat_map(|marker| &marker.runs).filter(|run| run.device == device.id);
    let mut edges: Vec<_> = runs.map(|run| sequence.first_from(run.span.start)).collect();
    if edges.is_empty() && markers().next().is_some() {
        return opened_by(trace, device, &markers().map(|marker| marker.span).collect::<Vec<_>>());
    }
    if edges.is_empty() {
        let fits = |op: &npuprof_model::Op| {
            glob_matches(pattern, &strings[op.name]) || glob_matches(pattern, op.type_name(strings))
        };
        let ops: Vec<_> = trace.ops.iter().map(fits).collect();
        let is_wanted = |&place: &usize| sequence.kernel(place).is_some_and(|at| ops[device.kernels[at].op.index()]);
        edges = (0..sequence.symbols.len()).filter(is_wanted).collect();
    }
    edges.push(sequence.symbols.len());
    edges.sort_unstable();
    edges.dedup();
    steps_at(trace, sequence, &edges)
}

/// A step lasts until the next range opens, since sampling and scheduling lie outside the ranges. One that launches no
/// kernel is no step: the engine was waiting for requests.
fn opened_by(trace: &Trace, device: &Device, ranges: &[Interval]) -> Vec<Step> {
    let Some(last) = ranges.last() else { return Vec::new() };
    let asked = |(ran, launched): (Interval, &npuprof_model::Launched)| {
        (launched.cause.map_or(ran.start, |cause| trace.host.asked_at(cause)), ran)
    };
    let requests: Vec<_> = device.work().map(asked).collect();
    let latest = requests.iter().map(|&(asked, _)| asked).max().unwrap_or(0);
    let usual = median(ranges.windows(2).map(|pair| pair[1].start - pair[0].start));
    // Work that is asked for within twice the usual time is still the last step's.
    let reach = if ranges.len() > 1 { last.start.saturating_add(usual.saturating_mul(2)) } else { Nanos::MAX };
    let ends = ranges[1..].iter().map(|next| next.start).chain([latest.min(reach).max(last.end)]);
    let marks = ranges.iter().zip(ends).map(|(range, end)| (0, Interval { start: range.start, end }));
    let mut steps = Step::marked_on_host(marks, requests);
    steps.retain(|step| {
        let first = device.kernels.partition_point(|kernel| kernel.span.start < step.window.start);
        device.kernels.get(first).is_some_and(|kernel| kernel.span.start < step.window.end)
    });
    steps.into_iter().zip(1..).map(|(step, id)| Step { id, inferred: true, ..step }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_of_vllms_spellings_give_the_tokens() {
        let read = |name| Batch::in_name(name).map(|batch| (batch.tokens(), batch.phase()));
        assert_eq!(read("execute_context_0(0)_generation_5(5)"), Some((5, StepPhase::Decode)));
        assert_eq!(read("execute_context_2(900)_generation_0(0)"), Some((900, StepPhase::Prefill)));
        let detailed = "execute_905_context_2(sq900sk950sqsq1sqsk2)_generation_5(sq5sk70sqsq5sqsk70)";
        assert_eq!(read(detailed), Some((905, StepPhase::Mixed)));
        assert_eq!(["execute_model", "execute_context_(x)_generation_"].map(read), [None; 2]);
    }
}
