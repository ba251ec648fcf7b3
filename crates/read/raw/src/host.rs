//! CANN's calls and PyTorch's records become the spans of one tree.

use npuprof_base::{LargeVec, Strings, Sym};
use npuprof_capture::host::LEVELS;
use npuprof_capture::{Call, Profile};
use npuprof_model::{Category, Device, HostBuilder, HostSpan, SpanKind, SpanKindId, Tensors, Trace};
use npuprof_torch::framework::{Framework, Op, OpKind};
use rustc_hash::FxHashMap;

/// Turns the number of each launch's call into its span.
pub(crate) fn link_launches(trace: &mut Trace, calls: usize) {
    let mut span_of_call = LargeVec::filled(None, calls);
    for (number, span) in trace.host.calls() {
        span_of_call[number as usize] = Some(span);
    }
    for launched in trace.devices.iter_mut().flat_map(Device::launches_mut) {
        launched.cause = launched.call.and_then(|call| *span_of_call.get(call as usize)?);
    }
}

pub(crate) fn count_spans(Framework { ops, queue, python, collections, .. }: &Framework) -> usize {
    ops.all.len() + queue.enqueues.len() + queue.dequeues.len() + python.len() + collections.len()
}

/// More lists than this are left to the sort, because merging them one by one would take quadratic time.
const MAX_MERGES: usize = 32;

/// It keeps the spans nearly in order of start, so that sorting them takes linear time and no second array.
pub(crate) struct SpanList<'a> {
    builder: &'a HostBuilder,
    strings: &'a Strings,
    spans: LargeVec<HostSpan>,
    merges: usize,
}

impl<'a> SpanList<'a> {
    pub fn new(builder: &'a HostBuilder, profile: &'a Profile, of_framework: usize) -> Self {
        let spans = LargeVec::with_capacity(profile.host.calls.len() + of_framework);
        Self { builder, strings: &profile.strings, spans, merges: 0 }
    }

    pub fn into_spans(self) -> LargeVec<HostSpan> {
        self.spans
    }

    /// Merges in `count` spans that come in falling order of start. It fills the list from its end, so it needs no room.
    fn merge(&mut self, count: usize, latest_first: impl Iterator<Item = HostSpan>) {
        let (mut kept, mut free) = (self.spans.len(), self.spans.len() + count);
        let floor = if self.merges < MAX_MERGES { 0 } else { kept };
        self.merges += 1;
        self.spans.resize(free, HostSpan::new(SpanKindId::new(0), 0, 0, None));
        let spans = &mut self.spans[..];
        for span in latest_first {
            while kept > floor && spans[kept - 1].start > span.start {
                (kept, free) = (kept - 1, free - 1);
                spans[free] = spans[kept];
            }
            free -= 1;
            spans[free] = span;
        }
    }

    pub fn add_calls(&mut self, profile: &Profile) {
        let (builder, strings, host) = (self.builder, self.strings, &profile.host);
        // For each kind of call, the thread that made the last one seen and the id that it got there.
        let (mut latest, mut known) = (vec![None; host.kinds.len()], FxHashMap::default());
        let shown = || (0..host.calls.len()).rev().filter_map(|index| Some((index, host.shown(index)?)));
        let span_of = |(index, call): (usize, &Call)| {
            let slot = &mut latest[call.kind_index()];
            slot.take_if(|(thread, _)| *thread != call.thread);
            let (_, kind) = *slot.get_or_insert_with(|| {
                let (name, level) = (host.kind(call).name, host.kind(call).level);
                let kind = known.entry((name, level, call.thread)).or_insert_with(|| {
                    let named = LEVELS.iter().find(|known| known.0 == level);
                    let level = Some(strings.intern(&named.map_or(level.to_string(), |known| known.1.into())));
                    let (category, thread) = (Category::Call, call.thread);
                    builder.kind(&SpanKind { category, name, thread, level, ..SpanKind::default() })
                });
                (call.thread, *kind)
            });
            HostSpan::new(kind, call.start, call.end, Some(index as u32))
        };
        self.merge(shown().count(), shown().map(span_of));
    }

    pub fn add_operators(&mut self, framework: &Framework) {
        let (builder, strings, mut stacks) = (self.builder, self.strings, FxHashMap::default());
        let text = |list: Option<Sym>| list.map_or("", |list| &strings[list]);
        let kind_of = |kind: &OpKind| {
            let stack = *stacks.entry(kind.stack).or_insert_with(|| builder.stack(strings, text(kind.stack)));
            builder.kind(&SpanKind {
                category: Category::of_operator(&strings[kind.name]),
                name: kind.name,
                thread: kind.thread,
                inputs: Tensors::parse(strings, text(kind.input_shapes), text(kind.input_types), ""),
                stack,
                is_backward: kind.forward_thread != 0,
                flops: text(kind.flops).parse().ok().filter(|&flops| flops > 0),
                ..SpanKind::default()
            })
        };
        let kinds: Vec<_> = framework.ops.kinds.iter().map(kind_of).collect();
        let span_of = |op: &Op| HostSpan::new(kinds[op.kind as usize], op.start, op.end, op.sequence.try_into().ok());
        self.merge(framework.ops.all.len(), framework.ops.all.iter().rev().map(span_of));
    }

    pub fn add_queue(&mut self, framework: &Framework) {
        let (builder, queue) = (self.builder, &framework.queue);
        let dequeues = queue.dequeues.chunk_by(|a, b| a.thread == b.thread).map(|list| (Category::Dequeue, list));
        for (category, list) in [(Category::Enqueue, &queue.enqueues[..])].into_iter().chain(dequeues) {
            let mut known = FxHashMap::default();
            let spans = list.iter().rev().map(|one| {
                let kind = known
                    .entry((one.name, one.thread))
                    .or_insert_with(|| plain_kind(builder, category, one.name, one.thread));
                HostSpan::new(*kind, one.start, one.end, Some(one.correlation as u32))
            });
            self.merge(list.len(), spans);
        }
    }

    pub fn add_python(&mut self, framework: &Framework) {
        let (builder, strings) = (self.builder, self.strings);
        for calls in framework.python.chunk_by(|a, b| a.thread == b.thread) {
            let mut known = FxHashMap::default();
            let spans = calls.iter().rev().map(|call| {
                let kind =
                    known.entry(call.name).or_insert_with(|| match strings[call.name].strip_prefix("nn.Module: ") {
                        Some(module) => plain_kind(builder, Category::Module, strings.intern(module), call.thread),
                        None => plain_kind(builder, Category::Python, call.name, call.thread),
                    });
                HostSpan::new(*kind, call.start, call.end, None)
            });
            self.merge(calls.len(), spans);
        }
        if !framework.collections.is_empty() {
            // The records name no thread. The main one has the id of the process.
            let kind = plain_kind(
                builder,
                Category::GarbageCollection,
                strings.intern("garbage collection"),
                framework.process,
            );
            let spans = framework.collections.iter().rev().map(|run| HostSpan::new(kind, run.start, run.end, None));
            self.merge(framework.collections.len(), spans);
        }
    }
}

fn plain_kind(builder: &HostBuilder, category: Category, name: Sym, thread: u32) -> SpanKindId {
    builder.kind(&SpanKind { category, name, thread, ..SpanKind::default() })
}
