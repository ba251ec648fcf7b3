//! What the host did, as one tree of spans.
//!
//! ```text
//! main thread   ├────────── train.py(40): step ───────────────────────────────┤
//!                 ├─ Linear_0 ─────────┤          ├─ run_backward ──────────┤
//!                   ├─ aten::matmul ─┤                 ▲
//!                        ├ Enqueue ┤                   │ waits for
//! queue thread              ▲      ├─ Dequeue ─────┤   │
//!                           └────────┤ ├ launch ┤      │
//! autograd thread                                    ├─ MmBackward0 ─┤
//! ```
//!
//! A span's parent is the span around it on its thread. The outermost span of a thread that works for another has
//! its parent there, so the [lineage](Host::lineage) of a launch leads to its operator, module and Python frames.

mod builder;
mod frames;
mod nesting;

pub use self::builder::HostBuilder;
pub use self::frames::{Frame, StackId};
use npuprof_base::LargeVec;

use crate::{Interval, Nanos, Sym, Tensors};

crate::index_type! {
    /// A place in [`Host::spans`].
    SpanId
}

crate::index_type! {
    /// A place in [`Host::kinds`], which differs from run to run.
    SpanKindId
}

/// Of two spans with the same times, the one whose category comes first is the outer one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Category {
    /// A call of an `nn.Module`, named as its instance: `Linear_0`.
    Module,
    /// A Python or built-in function, named as `model.py(12): forward`.
    Python,
    /// A `record_function` range, such as `ProfilerStep#3`.
    Annotation,
    /// An operator of the framework, such as `aten::matmul`.
    #[default]
    Operator,
    /// An operator puts a task into the framework's queue.
    Enqueue,
    /// Another thread takes that task out and launches it.
    Dequeue,
    /// A call to CANN or CUDA.
    Call,
    /// A run of Python's garbage collector.
    GarbageCollection,
}

impl Category {
    /// Tells an operator from a `record_function` range by its name, for a source that records both alike.
    pub fn of_operator(name: &str) -> Self {
        const UNSCOPED: [&str; 6] = ["empty_tensor", "malloc_workspace", "acl", "Hccl", "contiguous_", "triton_"];
        let is_autograd_node = name.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with("Backward");
        let is_operator =
            name.contains("::") || is_autograd_node || UNSCOPED.iter().any(|start| name.starts_with(start));
        if is_operator { Self::Operator } else { Self::Annotation }
    }

    /// Whether the `operators` view lists it.
    pub fn is_operator(self) -> bool {
        matches!(self, Self::Operator | Self::Annotation)
    }
}

/// What the runs of one function or operator from one place have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SpanKind {
    pub category: Category,
    pub name: Sym,
    pub thread: u32,
    /// For a call, the layer of the runtime: `acl`, `model`, `node`, `communication` or `runtime`.
    pub level: Option<Sym>,
    pub inputs: Tensors,
    /// The Python frames from which an operator was called.
    pub stack: Option<StackId>,
    /// The operator computes gradients.
    pub is_backward: bool,
    /// The operator is an attention in which a token sees only those before it. `None` if that is not recorded.
    pub is_causal: Option<bool>,
    /// The floating-point operations that the framework states for one run.
    pub flops: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct HostSpan {
    pub start: Nanos,
    pub end: Nanos,
    /// The id of a call, the sequence number of an operator, or what pairs an enqueue with its dequeue.
    pub number: Option<u32>,
    pub kind: SpanKindId,
    pub parent: Option<SpanId>,
}

impl HostSpan {
    /// One that ends before it starts gets a duration of 0. The parent is found later.
    pub fn new(kind: SpanKindId, start: Nanos, end: Nanos, number: Option<u32>) -> Self {
        Self { start, end: end.max(start), number, kind, parent: None }
    }

    #[inline]
    pub fn span(&self) -> Interval {
        Interval { start: self.start, end: self.end }
    }
}

#[derive(Default)]
pub struct Host {
    spans: LargeVec<HostSpan>,
    kinds: Vec<SpanKind>,
    stacks: Vec<Vec<Frame>>,
    /// In order of thread id.
    threads: Vec<(u32, Vec<SpanId>)>,
}

impl Host {
    /// In order of start. A parent comes before its children.
    #[inline]
    pub fn spans(&self) -> &[HostSpan] {
        &self.spans
    }

    #[inline]
    pub fn kinds(&self) -> &[SpanKind] {
        &self.kinds
    }

    #[inline]
    pub fn span(&self, id: SpanId) -> &HostSpan {
        &self.spans[id.index()]
    }

    #[inline]
    pub fn kind(&self, id: SpanId) -> &SpanKind {
        &self.kinds[self.span(id).kind.index()]
    }

    /// The innermost frame first.
    pub fn stack(&self, id: StackId) -> &[Frame] {
        &self.stacks[id.index()]
    }

    /// Each thread with its spans, which are in order of start.
    pub fn threads(&self) -> impl Iterator<Item = (u32, &[SpanId])> {
        self.threads.iter().map(|(thread, spans)| (*thread, &spans[..]))
    }

    pub fn spans_of(&self, thread: u32) -> &[SpanId] {
        let place = self.threads.binary_search_by_key(&thread, |(id, _)| *id);
        place.map_or(&[], |place| &self.threads[place].1)
    }

    /// A span, then its parent, and so on.
    #[inline]
    pub fn lineage(&self, span: SpanId) -> impl Iterator<Item = SpanId> {
        std::iter::successors(Some(span), |&id| self.span(id).parent)
    }

    /// The innermost span that a thread is in at a time, its end included.
    pub fn innermost(&self, thread: u32, time: Nanos) -> Option<SpanId> {
        let ids = self.spans_of(thread);
        let latest = *ids[..ids.partition_point(|&id| self.span(id).start <= time)].last()?;
        let mut on_thread = self.lineage(latest).take_while(|&id| self.kind(id).thread == thread);
        on_thread.find(|&id| self.span(id).end >= time)
    }

    /// When the program asked for what a span did: at the enqueue if it went through the queue, or else at its start.
    pub fn asked_at(&self, span: SpanId) -> Nanos {
        self.span(self.enqueue_of(span).unwrap_or(span)).start
    }

    /// The enqueue through which a span's work went, if it went through the framework's queue.
    #[inline]
    pub fn enqueue_of(&self, span: SpanId) -> Option<SpanId> {
        let mut below_operators = self.lineage(span).take_while(|&id| self.kind(id).category >= Category::Enqueue);
        below_operators.find(|&id| self.kind(id).category == Category::Enqueue)
    }

    /// Each call with its number.
    pub fn calls(&self) -> impl Iterator<Item = (u32, SpanId)> {
        let ids = (0..self.spans.len()).map(SpanId::new).filter(|&id| self.kind(id).category == Category::Call);
        ids.filter_map(|id| Some((self.span(id).number?, id)))
    }
}
