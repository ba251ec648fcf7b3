//! Makes the tree from spans in any order.

use std::cmp::Reverse;

use npuprof_base::{Interner, LargeVec, order};
use rayon::prelude::*;

use super::nesting::{LooseEnds, nest};
use super::{Category, Frame, Host, HostSpan, SpanId, SpanKind, SpanKindId, StackId};
use crate::{Nanos, Strings};

/// Any thread may add kinds and stacks. Each call takes a lock, so an importer remembers the ids that it got.
#[derive(Default)]
pub struct HostBuilder {
    kinds: Interner<SpanKind, SpanKind>,
    stacks: Interner<Vec<Frame>, Vec<Frame>>,
}

impl HostBuilder {
    pub fn kind(&self, kind: &SpanKind) -> SpanKindId {
        SpanKindId::new(self.kinds.intern(kind, || (kind.clone(), kind.clone())) as usize)
    }

    /// From frames with `;` between them, the innermost first. `None` if there is no frame.
    pub fn stack(&self, strings: &Strings, text: &str) -> Option<StackId> {
        let frames: Vec<_> = text.split(';').filter_map(|frame| Frame::parse(strings, frame)).collect();
        let number = (!frames.is_empty()).then(|| self.stacks.intern(&frames, || (frames.clone(), frames.clone())))?;
        Some(StackId::new(number as usize))
    }

    /// Spans that agree in their times and category keep their order.
    pub fn build(self, spans: impl Into<LargeVec<HostSpan>>) -> Host {
        let mut spans = spans.into();
        let kinds = self.kinds.into_values();
        let categories: Vec<_> = kinds.iter().map(|kind| kind.category).collect();
        order::sort_by_key(&mut spans, |span| (span.start, Reverse(span.end), categories[span.kind.index()]));
        spans.shrink_to_fit();
        let (threads, loose_ends) = nest(&mut spans, &kinds);
        let mut host = Host { spans, kinds, stacks: self.stacks.into_values(), threads };
        find_unscoped_operators(&mut host);
        link_threads(&mut host, loose_ends);
        host
    }
}

/// Some operators, such as `Conv2D` or a custom autograd function, have names that pass for `record_function` ranges.
/// They give themselves away by a sequence number, or by putting tasks into the queue.
fn find_unscoped_operators(host: &mut Host) {
    if !host.kinds.iter().any(|kind| kind.category == Category::Annotation) {
        return;
    }
    for span in &host.spans {
        let is_enqueue = host.kinds[span.kind.index()].category == Category::Enqueue;
        let suspect = if is_enqueue { span.parent.map(|parent| &host.spans[parent.index()]) } else { Some(span) };
        let Some(suspect) = suspect else { continue };
        // A range around a whole model also holds enqueues, of operators that PyTorch does not record.
        let is_in_operator = || {
            suspect
                .parent
                .is_some_and(|id| host.kinds[host.spans[id.index()].kind.index()].category == Category::Operator)
        };
        let is_proof = if is_enqueue {
            suspect.end - suspect.start < LONGEST_LAUNCH || is_in_operator()
        } else {
            span.number.is_some()
        };
        let kind = &mut host.kinds[suspect.kind.index()];
        if is_proof && kind.category == Category::Annotation {
            kind.category = Category::Operator;
        }
    }
}

/// An operator that only queues its tasks takes less than this.
const LONGEST_LAUNCH: Nanos = 100_000;

/// Gives the outermost spans of the threads that work for others their parents there.
fn link_threads(host: &mut Host, LooseEnds { mut enqueues, unlinked }: LooseEnds) {
    order::sort_by_key(&mut enqueues, |&enqueue| enqueue);
    let threads_with = |is_wanted: fn(&SpanKind) -> bool| {
        let mut threads: Vec<_> = host.kinds.iter().filter(|kind| is_wanted(kind)).map(|kind| kind.thread).collect();
        threads.sort_unstable();
        threads.dedup();
        threads
    };
    let consumers = threads_with(|kind| kind.category == Category::Dequeue);
    let autograd = threads_with(|kind| kind.is_backward);
    let framework = threads_with(|kind| kind.category.is_operator());
    let callers = framework.iter().filter(|thread| !autograd.contains(thread));
    let main = callers.max_by_key(|&&thread| host.spans_of(thread).len()).copied();
    let parent_of = |passed: &mut usize, id: SpanId| {
        let (span, thread) = (host.span(id), host.kind(id).thread);
        if host.kind(id).category == Category::Dequeue {
            let number = span.number?;
            *passed = order::partition_near(&enqueues, *passed, |enqueue| enqueue.0 <= number);
            return enqueues[..*passed].last().filter(|enqueue| enqueue.0 == number).map(|enqueue| enqueue.1);
        }
        if autograd.binary_search(&thread).is_ok() {
            let waiting = host.innermost(main?, span.start)?;
            return host.lineage(waiting).find(|&outer| host.span(outer).end >= span.end);
        }
        // A thread that the framework does not know is one of CANN's own, which a dequeue is waiting for.
        let is_foreign = framework.binary_search(&thread).is_err() && consumers.binary_search(&thread).is_err();
        let open = consumers.iter().filter(|_| is_foreign).filter_map(|&consumer| host.innermost(consumer, span.start));
        open.flat_map(|inner| host.lineage(inner)).find(|&outer| host.kind(outer).category == Category::Dequeue)
    };
    let ids = unlinked.par_iter().copied().with_min_len(4096);
    let links: Vec<_> = ids.map_init(|| 0, |passed, id| parent_of(passed, id).filter(|&parent| parent < id)).collect();
    for (id, parent) in unlinked.into_iter().zip(links).filter(|(_, parent)| parent.is_some()) {
        host.spans[id.index()].parent = parent;
    }
}

#[cfg(test)]
mod tests {
    use super::Category::*;
    use super::*;

    /// The names in the lineage of the span called `inner`.
    fn lineage(spans: &[(&str, Category, u32, i64, i64)], inner: &str) -> Vec<String> {
        let (strings, builder) = (Strings::default(), HostBuilder::default());
        let span = |&(name, category, thread, start, end): &(&str, _, _, _, _)| {
            let is_backward = name.contains("Backward");
            let kind = SpanKind { category, name: strings.intern(name), thread, is_backward, ..SpanKind::default() };
            HostSpan::new(builder.kind(&kind), start, end, Some(7))
        };
        let spans: Vec<_> = spans.iter().map(span).collect();
        let host = builder.build(spans);
        let name = |id| strings[host.kind(id).name].to_owned();
        host.lineage((0..host.spans().len()).map(SpanId::new).find(|&id| name(id) == inner).unwrap())
            .map(name)
            .collect()
    }

    #[test]
    fn a_launch_leads_through_the_queue_and_the_autograd_thread_to_the_program() {
        let spans = [
            ("launch", Call, 3, 62, 71),
            ("Dequeue", Dequeue, 3, 60, 70),
            ("Enqueue", Enqueue, 2, 22, 24),
            ("MmBackward0", Operator, 2, 20, 30),
            ("run_backward", Python, 1, 10, 40),
            ("train", Annotation, 1, 0, 100),
        ];
        assert_eq!(lineage(&spans, "launch"), ["launch", "Dequeue", "Enqueue", "MmBackward0", "run_backward", "train"]);
    }

    #[test]
    fn a_range_does_not_belong_to_the_call_that_opened_it() {
        let spans = [
            ("main", Python, 1, 0, 100),
            ("__enter__", Python, 1, 10, 20),
            ("range", Annotation, 1, 15, 85),
            ("aten::add", Operator, 1, 30, 40),
            ("__exit__", Python, 1, 80, 90),
        ];
        assert_eq!(lineage(&spans, "aten::add"), ["aten::add", "range", "main"]);
        assert_eq!(lineage(&spans, "__exit__"), ["__exit__", "main"]);
    }
}
