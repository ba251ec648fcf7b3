//! Which operator, module and line of Python each span of the host works for.
//!
//! A span inherits all three from its parent. A backward operator takes its module and line from the forward
//! operator with the same sequence number. A kernel gets them through [`Launched::cause`](npuprof_model::Launched).

#![forbid(unsafe_code)]

mod frames;
mod modules;
mod occupation;
mod operator_times;

use npuprof_model::{Category, Frame, Host, HostSpan, SpanId, Strings, Trace};
use rustc_hash::FxHashMap;

use self::frames::Lines;
pub use self::frames::{LineId, is_framework_file};
use self::modules::ModuleTree;
pub use self::modules::{Module, ModuleId, class_of};
pub use self::occupation::{Occupation, Occupations, ThreadCursor};
pub use self::operator_times::OperatorTimes;

#[derive(Clone, Copy, Default)]
struct Owner {
    module: Option<ModuleId>,
    line: Option<LineId>,
}

pub struct Attribution<'a> {
    host: &'a Host,
    strings: &'a Strings,
    modules: Vec<Module>,
    lines: Vec<Frame>,
    /// For each span. It is empty if the trace has neither modules nor Python frames.
    owners: Vec<Owner>,
    forward_of: FxHashMap<SpanId, SpanId>,
    /// For each kind of span, whether it is an operator of PyTorch's dispatcher, such as `aten::mm`.
    is_dispatched: Vec<bool>,
    /// For each kind of span, whether it is a backward operator or the autograd engine's range around one.
    is_backward: Vec<bool>,
}

impl<'a> Attribution<'a> {
    pub fn of(trace: &'a Trace) -> Self {
        let (host, strings) = (&trace.host, &trace.strings);
        let (lines, mut tree) = (Lines::of(host, strings), ModuleTree::default());
        let is_backward =
            host.kinds().iter().map(|kind| kind.is_backward || strings[kind.name].starts_with("autograd::engine::"));
        let is_backward: Vec<_> = is_backward.collect();
        let forward_of = pair_with_forward(host, &is_backward);
        let has_modules = host.kinds().iter().any(|kind| kind.category == Category::Module);
        let spans = if has_modules || !lines.frames.is_empty() { host.spans() } else { &[] };
        let mut owners = Vec::<Owner>::with_capacity(spans.len());
        for (index, span) in spans.iter().enumerate() {
            let kind = &host.kinds()[span.kind.index()];
            let forward =
                is_backward[span.kind.index()].then(|| forward_of.get(&SpanId::new(index)).copied()).flatten();
            let mut owner = forward.or(span.parent).map_or_else(Owner::default, |source| owners[source.index()]);
            if kind.category == Category::Module {
                owner.module = Some(tree.enter(owner.module, kind.name, strings));
            }
            // The stack of what runs under a backward operator only says who called `backward()`.
            let is_under_backward = kind.stack.is_some() && is_paired_backward(host, &forward_of, index);
            if !is_under_backward {
                owner.line = lines.of_kind[span.kind.index()].or(owner.line);
            }
            owners.push(owner);
        }
        let is_dispatched =
            host.kinds().iter().map(|kind| kind.category == Category::Operator && strings[kind.name].contains("::"));
        let is_dispatched = is_dispatched.collect();
        Self {
            host,
            strings,
            modules: tree.modules,
            lines: lines.frames,
            owners,
            forward_of,
            is_dispatched,
            is_backward,
        }
    }

    /// In order of first call. A parent comes before its children.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    #[inline]
    pub fn module(&self, span: SpanId) -> Option<ModuleId> {
        self.owners.get(span.index())?.module
    }

    /// The innermost line outside PyTorch and Python's own library.
    #[inline]
    pub fn line_id(&self, span: SpanId) -> Option<LineId> {
        self.owners.get(span.index())?.line
    }

    pub fn frame(&self, line: LineId) -> Frame {
        self.lines[line.index()]
    }

    /// As `model.py(12): forward`. A file of an installed package is named from the package on.
    pub fn line_text(&self, line: LineId) -> String {
        let text = self.frame(line).text(self.strings);
        text.rsplit_once("-packages/").map_or(&*text, |(_, in_package)| in_package).into()
    }

    /// The innermost operator or `record_function` range at or around a span.
    #[inline]
    pub fn operator(&self, span: SpanId) -> Option<SpanId> {
        self.host.lineage(span).find(|&outer| self.host.kind(outer).category.is_operator())
    }

    /// The operator by which a user knows a launch: `aten::matmul`, and not the `aclnnMatmul` inside it.
    pub fn named_operator(&self, span: SpanId) -> Option<SpanId> {
        let innermost = self.operator(span)?;
        let mut operators =
            self.host.lineage(innermost).take_while(|&id| self.host.kind(id).category == Category::Operator);
        operators.find(|&id| self.is_dispatched[self.host.span(id).kind.index()]).or(Some(innermost))
    }

    /// The forward operator whose gradients a span computes.
    pub fn forward(&self, span: SpanId) -> Option<SpanId> {
        if self.forward_of.is_empty() {
            return None;
        }
        let backward = self.host.lineage(span).find(|&outer| self.is_backward[self.host.span(outer).kind.index()])?;
        self.forward_of.get(&backward).copied()
    }
}

/// Whether a span is a backward operator that has a forward one, or an operator directly beneath one.
fn is_paired_backward(host: &Host, forward_of: &FxHashMap<SpanId, SpanId>, span: usize) -> bool {
    let mut operators = host.lineage(SpanId::new(span)).take_while(|&id| host.kind(id).category == Category::Operator);
    operators.any(|id| forward_of.contains_key(&id))
}

/// Gives each backward operator the latest forward operator with its sequence number.
///
/// Recomputation runs forward operators inside a backward one, on a thread that counts for itself. So those are kept
/// apart, and serve only the backward operators that are nested as well.
fn pair_with_forward(host: &Host, is_backward: &[bool]) -> FxHashMap<SpanId, SpanId> {
    let mut pairs = FxHashMap::default();
    if !host.kinds().iter().any(|kind| kind.is_backward) {
        return pairs;
    }
    let (mut latest, mut recomputed) = (FxHashMap::default(), FxHashMap::default());
    let mut is_in_backward = Vec::<bool>::with_capacity(host.spans().len());
    for (index, &HostSpan { number, kind, parent, .. }) in host.spans().iter().enumerate() {
        let (id, kind) = (SpanId::new(index), &host.kinds()[kind.index()]);
        let is_nested = parent.is_some_and(|parent| is_in_backward[parent.index()]);
        is_in_backward.push(is_nested || kind.is_backward);
        let Some(number) = number.filter(|_| kind.category.is_operator()) else { continue };
        if !kind.is_backward {
            (if is_nested { &mut recomputed } else { &mut latest }).insert(number, id);
            continue;
        }
        let same_node =
            parent.filter(|&parent| host.kind(parent).is_backward && host.span(parent).number == Some(number));
        let forward = match same_node {
            Some(parent) => pairs.get(&parent),
            None => recomputed.get(&number).filter(|_| is_nested).or_else(|| latest.get(&number)),
        };
        if let Some(&forward) = forward {
            pairs.insert(id, forward);
            // torch_npu does not number the engine's range around a node, in which a bias's gradient is summed.
            let is_unnumbered = |span: &HostSpan| is_backward[span.kind.index()] && span.number.is_none();
            if let Some(range) = parent.filter(|&range| forward < range && is_unnumbered(host.span(range))) {
                pairs.entry(range).or_insert(forward);
            }
        }
    }
    pairs
}

#[cfg(test)]
pub(crate) mod tests {
    use npuprof_base::Health;
    use npuprof_model::Category::*;
    use npuprof_model::{HostBuilder, SpanKind, TraceId};

    use super::*;

    /// A name, a category, a thread, a start, an end and a number.
    pub type Row<'a> = (&'a str, Category, u32, i64, i64, Option<u32>);

    pub fn trace_of(rows: &[Row]) -> Trace {
        let mut trace = Trace::new(TraceId::default(), Strings::default(), Health::new("".as_ref()));
        let builder = HostBuilder::default();
        let span = |&(name, category, thread, start, end, number): &Row| {
            let (name, is_backward) = (trace.strings.intern(name), name.contains("Backward"));
            let kind = SpanKind { category, name, thread, is_backward, ..SpanKind::default() };
            HostSpan::new(builder.kind(&kind), start, end, number)
        };
        let spans: Vec<_> = rows.iter().map(span).collect();
        trace.host = builder.build(spans);
        trace
    }

    pub fn starting_at(trace: &Trace, start: i64) -> SpanId {
        SpanId::new(trace.host.spans().iter().position(|span| span.start == start).unwrap())
    }

    #[test]
    fn a_backward_launch_gets_the_module_and_line_of_its_forward_operator() {
        let trace = trace_of(&[
            ("Net_0", Module, 1, 0, 100, None),
            ("model.py(7): forward", Python, 1, 1, 99, None),
            ("aten::view", Operator, 1, 2, 4, Some(5)),
            ("Linear_1", Module, 1, 10, 50, None),
            ("torch/nn/modules/linear.py(124): forward", Python, 1, 11, 49, None),
            ("aten::mm", Operator, 1, 12, 48, Some(5)),
            ("aclnnMm", Operator, 1, 13, 47, None),
            ("launch", Call, 1, 14, 46, Some(0)),
            ("train.py(3): step", Python, 1, 200, 300, None),
            ("MmBackward0", Operator, 2, 210, 250, Some(5)),
            ("aten::mul", Operator, 2, 220, 240, None),
            ("launch", Call, 2, 230, 235, Some(1)),
        ]);
        let attribution = Attribution::of(&trace);
        let name = |span: Option<SpanId>| &trace.strings[trace.host.kind(span.unwrap()).name];
        let [forward, backward] = [14, 230].map(|start| starting_at(&trace, start));
        for launch in [forward, backward] {
            assert_eq!(attribution.modules()[attribution.module(launch).unwrap().index()].path, "Net_0/Linear_1");
            assert_eq!(attribution.line_text(attribution.line_id(launch).unwrap()), "model.py(7): forward");
        }
        assert_eq!(
            [attribution.operator(forward), attribution.named_operator(forward)].map(name),
            ["aclnnMm", "aten::mm"]
        );
        assert_eq!(
            [attribution.named_operator(backward), attribution.forward(backward)].map(name),
            ["aten::mul", "aten::mm"]
        );
        assert_eq!(attribution.forward(forward), None);
    }

    #[test]
    fn recomputed_operators_do_not_take_the_numbers_of_the_forward_pass() {
        let trace = trace_of(&[
            ("aten::embedding", Operator, 1, 0, 5, Some(1)),
            ("CheckpointFunction", Operator, 1, 10, 20, Some(2)),
            ("CheckpointFunctionBackward", Operator, 2, 30, 60, Some(2)),
            ("aten::mm", Operator, 2, 35, 40, Some(1)),
            ("MmBackward0", Operator, 2, 45, 50, Some(1)),
            ("EmbeddingBackward0", Operator, 2, 70, 80, Some(1)),
        ]);
        let attribution = Attribution::of(&trace);
        let forward_start = |start| trace.host.span(attribution.forward(starting_at(&trace, start)).unwrap()).start;
        assert_eq!([30, 45, 70].map(forward_start), [10, 35, 0]);
    }

    #[test]
    fn a_range_is_not_the_backward_pass_of_an_operator_inside_it() {
        let trace = trace_of(&[
            ("autograd::engine::evaluate_function", Annotation, 1, 0, 100, None),
            ("Net_0", Module, 1, 5, 30, None),
            ("aten::mm", Operator, 1, 10, 20, Some(1)),
            ("MmBackward0", Operator, 1, 40, 50, Some(1)),
        ]);
        let attribution = Attribution::of(&trace);
        let forward = |start| attribution.forward(starting_at(&trace, start));
        assert_eq!([0, 40].map(forward), [None, Some(starting_at(&trace, 10))]);
    }
}
