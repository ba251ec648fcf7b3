//! CANN's calls and PyTorch's records become the spans of one tree.

use npuprof_base::{LargeVec, Strings, Sym};
use npuprof_capture::Profile;
use npuprof_capture::host::LEVELS;
use npuprof_model::{Category, HostBuilder, HostSpan, SpanKind, SpanKindId, Tensors, Trace};
use npuprof_torch::framework::{Framework, OpKind};
use rustc_hash::FxHashMap;

/// In no particular order.
pub(crate) fn spans(builder: &HostBuilder, profile: &Profile, framework: Option<&Framework>) -> LargeVec<HostSpan> {
    let of_framework = framework.map_or(0, |Framework { ops, queue, python, collections, .. }| {
        ops.all.len() + queue.enqueues.len() + queue.dequeues.len() + python.len() + collections.len()
    });
    let spans = LargeVec::with_capacity(profile.host.calls.len() + of_framework);
    let mut list = SpanList { builder, strings: &profile.strings, spans };
    list.add_calls(profile);
    if let Some(framework) = framework {
        list.add_operators(framework);
        list.add_queue(framework);
        list.add_python(framework);
    }
    list.spans
}

/// Turns the number of each launch's call into its span.
pub(crate) fn link_launches(trace: &mut Trace) {
    let mut span_of_call = LargeVec::new();
    for (number, span) in trace.host.calls() {
        span_of_call.resize(span_of_call.len().max(number as usize + 1), None);
        span_of_call[number as usize] = Some(span);
    }
    for device in &mut trace.devices {
        let kernels = device.kernels.iter_mut().map(|kernel| &mut kernel.launched);
        let tasks = device.tasks.iter_mut().map(|task| &mut task.launched);
        for launched in kernels.chain(tasks).chain(device.collectives.iter_mut().map(|one| &mut one.launched)) {
            launched.cause = launched.call.and_then(|call| *span_of_call.get(call as usize)?);
        }
    }
}

struct SpanList<'a> {
    builder: &'a HostBuilder,
    strings: &'a Strings,
    spans: LargeVec<HostSpan>,
}

impl SpanList<'_> {
    fn plain_kind(&self, category: Category, name: Sym, thread: u32) -> SpanKindId {
        self.builder.kind(&SpanKind { category, name, thread, ..SpanKind::default() })
    }

    fn add_calls(&mut self, profile: &Profile) {
        // For each kind of call, the thread that made the latest and the id that it got there.
        let mut latest = vec![None; profile.host.kinds.len()];
        let mut known = FxHashMap::default();
        for (id, call) in profile.host.shown_calls() {
            let slot = &mut latest[call.kind_index()];
            slot.take_if(|(thread, _)| *thread != call.thread);
            let (_, kind) = *slot.get_or_insert_with(|| {
                let (name, level) = (profile.host.kind(call).name, profile.host.kind(call).level);
                let kind = known.entry((name, level, call.thread)).or_insert_with(|| {
                    let named = LEVELS.iter().find(|known| known.0 == level);
                    let level = Some(self.strings.intern(&named.map_or(level.to_string(), |known| known.1.into())));
                    let (category, thread) = (Category::Call, call.thread);
                    self.builder.kind(&SpanKind { category, name, thread, level, ..SpanKind::default() })
                });
                (call.thread, *kind)
            });
            self.spans.push(HostSpan::new(kind, call.start, call.end, Some(id.index() as u32)));
        }
    }

    fn add_operators(&mut self, framework: &Framework) {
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
        let ops = framework.ops.all.iter();
        self.spans.extend(
            ops.map(|op| HostSpan::new(kinds[op.kind as usize], op.start, op.end, op.sequence.try_into().ok())),
        );
    }

    fn add_queue(&mut self, framework: &Framework) {
        let queue = &framework.queue;
        for (category, list) in [(Category::Enqueue, &queue.enqueues), (Category::Dequeue, &queue.dequeues)] {
            let mut known = FxHashMap::default();
            for one in list {
                let new = || self.plain_kind(category, one.name, one.thread);
                let kind = *known.entry((one.name, one.thread)).or_insert_with(new);
                self.spans.push(HostSpan::new(kind, one.start, one.end, Some(one.correlation as u32)));
            }
        }
    }

    fn add_python(&mut self, framework: &Framework) {
        let mut known = FxHashMap::default();
        for call in &framework.python {
            let kind = *known.entry((call.name, call.thread)).or_insert_with(|| {
                match self.strings[call.name].strip_prefix("nn.Module: ") {
                    Some(module) => self.plain_kind(Category::Module, self.strings.intern(module), call.thread),
                    None => self.plain_kind(Category::Python, call.name, call.thread),
                }
            });
            self.spans.push(HostSpan::new(kind, call.start, call.end, None));
        }
        if !framework.collections.is_empty() {
            // The records name no thread. The main one has the id of the process.
            let name = self.strings.intern("garbage collection");
            let kind = self.plain_kind(Category::GarbageCollection, name, framework.process);
            self.spans.extend(framework.collections.iter().map(|run| HostSpan::new(kind, run.start, run.end, None)));
        }
    }
}
