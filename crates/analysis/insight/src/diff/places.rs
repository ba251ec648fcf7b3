//! Operators and modules, under names that stay the same from one platform to another.

use npuprof_attribution::{Attribution, class_of};
use npuprof_model::{Category, SpanId, Sym, Trace};
use rustc_hash::FxHashMap;

/// Modules that only wrap a model, and that a port may add or drop.
const WRAPPERS: [&str; 6] = [
    "DistributedDataParallel",
    "DataParallel",
    "FullyShardedDataParallel",
    "OptimizedModule",
    "CheckpointWrapper",
    "Float16Module",
];

/// The operators that the program itself called. Each platform carries them out with inner operators of its own:
/// `aten::matmul` calls `aten::mm` on a GPU, and launches at once on an NPU.
pub(crate) struct CalledOperators<'a> {
    trace: &'a Trace,
    attribution: &'a Attribution<'a>,
    /// For each span.
    around: Vec<Option<SpanId>>,
    /// For each kind of span, whether it is an operator of PyTorch's dispatcher.
    is_dispatched: Vec<bool>,
}

/// A backward operator goes by the name of its forward one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct OperatorName {
    name: Sym,
    is_backward: bool,
}

impl OperatorName {
    pub fn text(self, trace: &Trace) -> String {
        format!("{}{}", &trace.strings[self.name], if self.is_backward { " (backward)" } else { "" })
    }
}

impl<'a> CalledOperators<'a> {
    pub fn of(trace: &'a Trace, attribution: &'a Attribution<'a>) -> Self {
        let (host, kinds) = (&trace.host, trace.host.kinds());
        let is_dispatched = kinds.iter().map(|kind| {
            let name = &trace.strings[kind.name];
            kind.category == Category::Operator && name.contains("::") && !name.starts_with("autograd::engine")
        });
        let is_dispatched: Vec<_> = is_dispatched.collect();
        let mut around = Vec::<Option<SpanId>>::with_capacity(host.spans().len());
        for (index, span) in host.spans().iter().enumerate() {
            let outer = span.parent.and_then(|parent| around[parent.index()]);
            let is_settled = || outer.is_some_and(|outer| is_dispatched[host.span(outer).kind.index()]);
            around.push(match kinds[span.kind.index()].category {
                Category::Module => None,
                Category::Operator if !is_settled() => Some(SpanId::new(index)),
                _ => outer,
            });
        }
        Self { trace, attribution, around, is_dispatched }
    }

    #[inline]
    pub(super) fn around(&self, span: SpanId) -> Option<SpanId> {
        self.around[span.index()]
    }

    /// In order of start.
    pub(super) fn all(&self) -> impl Iterator<Item = SpanId> {
        let spans = (0..self.around.len()).map(SpanId::new).filter(|&span| self.around(span) == Some(span));
        spans.filter(|&span| self.is_dispatched[self.trace.host.span(span).kind.index()])
    }

    fn forward(&self, operator: SpanId) -> Option<SpanId> {
        self.attribution.forward(operator).and_then(|forward| self.around(forward))
    }

    /// A test of whether an operator is met for the first time. All that compute the gradients of one count as one.
    pub(super) fn first_meetings(&self) -> impl FnMut(SpanId) -> bool {
        let mut is_met = vec![[false; 2]; self.around.len()];
        move |operator| {
            let forward = self.forward(operator);
            !std::mem::replace(&mut is_met[forward.unwrap_or(operator).index()][usize::from(forward.is_some())], true)
        }
    }

    pub(super) fn name(&self, operator: SpanId) -> OperatorName {
        let forward = self.forward(operator);
        OperatorName { name: self.trace.host.kind(forward.unwrap_or(operator)).name, is_backward: forward.is_some() }
    }
}

/// The path of each module with no wrappers in it, and with each instance numbered among its siblings. The profilers
/// number instances through the whole model, so that one module more would rename all later ones.
pub(super) fn positions(trace: &Trace, attribution: &Attribution) -> Vec<String> {
    let (mut positions, mut siblings) = (Vec::<String>::new(), FxHashMap::<(String, &str), u32>::default());
    for module in attribution.modules() {
        let parent = module.parent.map_or_else(String::new, |parent| positions[parent.index()].clone());
        let class = class_of(&trace.strings[module.name]);
        if WRAPPERS.contains(&class) {
            positions.push(parent);
            continue;
        }
        let seen = siblings.entry((parent.clone(), class)).or_default();
        positions.push(format!("{parent}{}{class}_{seen}", if parent.is_empty() { "" } else { "/" }));
        *seen += 1;
    }
    positions
}

/// The classes along a module's path, which alike layers share.
pub(super) fn classes_in(path: &str) -> String {
    path.split('/').map(class_of).collect::<Vec<_>>().join("/")
}
