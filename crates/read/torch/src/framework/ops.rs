//! Operators, and which runs inside which.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

use npuprof_base::units::agreeing;
use npuprof_base::{Interner, LargeVec, Nanos, Sym, order};
use npuprof_capture::Code;
use npuprof_format::torch::{Block, Fields, OpRange, field};
use npuprof_model::Step;
use rustc_hash::FxHashMap;

use super::FrameworkFiles;

const REVERSED: Code = Code::note("negative-operator-duration", "they are given a duration of 0; a clock stepped back");

/// What stands between the items of a list in every output.
pub const SEPARATOR: &str = ";\r\n";

npuprof_model::index_type! {
    /// An operator's place in [`Ops::all`].
    OpId
}

#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub start: Nanos,
    pub end: Nanos,
    /// Autograd's number, or -1.
    pub sequence: i64,
    /// The operator around it. A thread's outermost operator has the one that waits for it on another thread.
    pub parent: Option<OpId>,
    pub kind: u32,
}

/// The fields that all runs of one operator from one call site have in common. A field that was not recorded is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct OpKind {
    pub name: Sym,
    pub thread: u32,
    /// 0 unless it is a backward operator.
    pub forward_thread: u64,
    pub input_types: Option<Sym>,
    pub input_shapes: Option<Sym>,
    pub stack: Option<Sym>,
    pub modules: Option<Sym>,
    pub flops: Option<Sym>,
    /// The number of the step that this is, if it is one.
    pub step: Option<u64>,
}

/// An [`OpKind`] as it is in the file.
#[derive(Default, PartialEq, Eq, Hash)]
struct RawKind<'a> {
    threads: [u64; 2],
    name: &'a [u8],
    input_types: Option<&'a [u8]>,
    input_shapes: Option<&'a [u8]>,
    stack: Option<&'a [u8]>,
    modules: Option<&'a [u8]>,
    flops: Option<&'a [u8]>,
}

impl<'a> RawKind<'a> {
    fn new(head: &OpRange, fields: Fields<'a>) -> Self {
        let mut raw = Self { threads: [head.thread.get(), head.forward_thread.get()], ..Self::default() };
        for (kind, text) in fields {
            match kind {
                field::NAME => raw.name = text,
                field::INPUT_TYPES => raw.input_types = Some(text),
                field::INPUT_SHAPES => raw.input_shapes = Some(text),
                field::STACK => raw.stack = Some(text),
                field::MODULES => raw.modules = Some(text),
                field::FLOPS => raw.flops = Some(text),
                _ => {}
            }
        }
        raw
    }

    fn step(&self) -> Option<u64> {
        Step::number_in(str::from_utf8(self.name).ok()?)
    }

    fn describe(&self, source: &FrameworkFiles) -> OpKind {
        let list = |text| source.reader.strings.intern(&String::from_utf8_lossy(text).replace(';', SEPARATOR));
        OpKind {
            name: source.text(self.name),
            thread: self.threads[0] as u32,
            forward_thread: self.threads[1],
            input_types: self.input_types.map(list),
            input_shapes: self.input_shapes.map(list),
            stack: self.stack.map(list),
            modules: self.modules.map(|text| source.text(text)),
            flops: self.flops.map(|text| source.text(text)),
            step: self.step(),
        }
    }
}

#[derive(Default)]
pub struct Ops {
    /// In order of start, so a parent comes before its children.
    pub all: LargeVec<Op>,
    /// The distinct kinds. Their order differs from run to run.
    pub kinds: Vec<OpKind>,
    /// The operators of each thread, in order.
    pub threads: FxHashMap<u32, Vec<OpId>>,
}

impl Ops {
    pub(super) fn read(source: &FrameworkFiles) -> Self {
        let (kinds, reversed) = (Interner::<OpKind, OpKind>::default(), AtomicUsize::new(0));
        let mut all = source.decode(|block: &Block<OpRange>, ops| {
            let mut known = FxHashMap::default();
            for (head, fields) in block.records() {
                let raw = RawKind::new(&head, fields);
                let (start, end) = (source.time(head.start), source.time(head.end));
                let kind = *known.entry(raw).or_insert_with_key(|raw| {
                    let kind = raw.describe(source);
                    kinds.intern(&kind, || (kind, kind))
                });
                if end < start {
                    reversed.fetch_add(1, Ordering::Relaxed);
                }
                ops.push(Op { start, end: end.max(start), sequence: head.sequence.get(), parent: None, kind });
            }
        });
        if let count @ 1.. = reversed.into_inner() {
            let cause = agreeing(count, "operator ends before it begins", "operators end before they begin");
            source.reader.health.find(&REVERSED, &source.path::<OpRange>(), cause);
        }
        order::sort_by_key(&mut all, |op| (op.start, Reverse(op.end)));
        Self::new(all, kinds.into_values())
    }

    /// From operators in order of start.
    pub(super) fn new(all: LargeVec<Op>, kinds: Vec<OpKind>) -> Self {
        let mut ops = Self { all, kinds, threads: FxHashMap::default() };
        ops.nest();
        ops
    }

    /// Gives each operator its parent, and each thread its list.
    fn nest(&mut self) {
        let mut latest: Option<OpId> = None;
        let mut threads = FxHashMap::<u32, Vec<OpId>>::default();
        for index in 0..self.all.len() {
            let (op, kind) = (self.all[index], *self.kind(&self.all[index]));
            let siblings = threads.entry(kind.thread).or_default();
            let own = self.open_at(siblings.last().copied(), kind.thread, op.start + 1);
            let waiting = || self.lineage(latest).find(|&other| self.op(other).end >= op.end);
            self.all[index].parent = own.or_else(|| if kind.step.is_none() { waiting() } else { None });
            latest = Some(OpId::new(index));
            siblings.extend(latest);
        }
        self.threads = threads;
    }

    /// The innermost of `last` and the operators around it on its thread that has not ended before `time`.
    fn open_at(&self, last: Option<OpId>, thread: u32, time: Nanos) -> Option<OpId> {
        let mut on_thread = self.lineage(last).take_while(|&id| self.kind(self.op(id)).thread == thread);
        on_thread.find(|&id| self.op(id).end >= time)
    }

    /// An operator, then those around it.
    pub fn lineage(&self, op: Option<OpId>) -> impl Iterator<Item = OpId> {
        std::iter::successors(op, |&id| self.op(id).parent)
    }

    /// The innermost operator that a thread is in at a time. `begun` speeds up the next search.
    pub(crate) fn innermost(&self, thread: u32, time: Nanos, begun: &mut usize) -> Option<OpId> {
        let ids = self.threads.get(&thread)?;
        *begun = order::partition_near(ids, *begun, |&id| self.op(id).start <= time);
        self.open_at(ids[..*begun].last().copied(), thread, time)
    }

    #[inline]
    pub fn op(&self, id: OpId) -> &Op {
        &self.all[id.index()]
    }

    #[inline]
    pub fn kind(&self, op: &Op) -> &OpKind {
        &self.kinds[op.kind as usize]
    }

    /// Each forward operator with its backward one, in order of sequence number.
    ///
    /// Nested operators share a number. Of each direction, the one with the greatest `rank` is taken.
    pub fn autograd_pairs(&self, rank: impl Fn(&Op) -> Nanos + Sync) -> Vec<[OpId; 2]> {
        let mut numbered: Vec<_> = (0..self.all.len()).map(OpId::new).filter(|&id| self.op(id).sequence >= 0).collect();
        order::sort_by_key(&mut numbered, |&id| self.op(id).sequence);
        let pair = |group: &[OpId]| {
            let best = |is_backward: bool| {
                let theirs = group.iter().filter(|&&id| (self.kind(self.op(id)).forward_thread != 0) == is_backward);
                theirs.copied().max_by_key(|&id| rank(self.op(id)))
            };
            Some([best(false)?, best(true)?])
        };
        numbered.chunk_by(|&a, &b| self.op(a).sequence == self.op(b).sequence).filter_map(pair).collect()
    }
}
