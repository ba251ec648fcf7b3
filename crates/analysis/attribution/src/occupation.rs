//! What a thread of the host was busy with at each moment, in the terms in which a user would look for it.
//!
//! ```text
//! spans    ├──────────── model.py(7): forward ───────────────┤
//!              ├ torch/linear.py(1): forward ───────┤
//!                  ├─ aten::linear ───────────────┤
//!                      ├ aten::mm ┤  ├ aclrtMalloc ┤
//! answer   ├ model.py(7) ┼─ aten::linear ─┼ aclrtMalloc ┼ model.py(7) ┤
//! ```

use npuprof_base::order;
use npuprof_model::{Category, Host, Interval, Nanos, SpanId, SpanKind, SpanKindId, Step, Strings, Trace};
use serde::{Deserialize, Serialize};

use crate::is_framework_file;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occupation {
    /// A function of the user's, or a `record_function` range.
    Python,
    Operator,
    /// A call to CANN or CUDA.
    Call,
    /// A call that waits for the device.
    Synchronisation,
    Compilation,
    DataLoader,
    GarbageCollection,
}

impl Occupation {
    /// `None` for a span that only passes the work on, such as a frame of PyTorch's own.
    fn of(kind: &SpanKind, strings: &Strings) -> Option<Self> {
        let name = &strings[kind.name];
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match kind.category {
            Category::GarbageCollection => Some(Self::GarbageCollection),
            Category::Annotation | Category::Operator if name.starts_with("enumerate(DataLoader)") => {
                Some(Self::DataLoader)
            }
            Category::Annotation | Category::Operator if has(&["(dynamo_timed)"]) => Some(Self::Compilation),
            Category::Annotation => Step::number_in(name).is_none().then_some(Self::Python),
            // At level 0 the calls are hidden, and a dequeue is all that shows of the launching.
            Category::Operator | Category::Dequeue => Some(Self::Operator),
            // That call also runs what is compiled already, in microseconds. A compilation shows as a call inside it.
            Category::Call if name.starts_with("aclopCompileAndExecute") => Some(Self::Call),
            Category::Call if has(&["Compile", "nvrtc"]) => Some(Self::Compilation),
            Category::Call if has(&["Synchronize"]) || matches!(name, "aclrtMemcpy" | "cudaMemcpy") => {
                Some(Self::Synchronisation)
            }
            Category::Call => Some(Self::Call),
            Category::Python if has(&["utils/data/dataloader.py("]) => Some(Self::DataLoader),
            Category::Python if has(&["_dynamo/convert_frame.py(", "triton/compiler/"]) => Some(Self::Compilation),
            Category::Python => name
                .rsplit_once("): ")
                .and_then(|(place, _)| place.rsplit_once('('))
                .filter(|(file, _)| !is_framework_file(file))
                .map(|_| Self::Python),
            Category::Module | Category::Enqueue => None,
        }
    }

    /// Whether what runs inside this occupation is reported as itself.
    fn yields_to(self, inner: Self) -> bool {
        match self {
            Self::Python => true,
            Self::Operator => inner != Self::Operator,
            _ => inner > self,
        }
    }
}

/// For each span, the kind of span at or around it that its own time is reported under.
pub struct Occupations {
    of_kind: Vec<Option<Occupation>>,
    reported_as: Vec<Option<SpanKindId>>,
}

impl Occupations {
    pub fn of(trace: &Trace) -> Self {
        let kinds = trace.host.kinds();
        let of_kind: Vec<_> = kinds.iter().map(|kind| Occupation::of(kind, &trace.strings)).collect();
        let is_dequeue: Vec<_> = kinds.iter().map(|kind| kind.category == Category::Dequeue).collect();
        let mut reported_as = Vec::<Option<SpanKindId>>::with_capacity(trace.host.spans().len());
        for span in trace.host.spans() {
            let outer =
                span.parent.filter(|_| !is_dequeue[span.kind.index()]).and_then(|parent| reported_as[parent.index()]);
            reported_as.push(match (outer.and_then(|outer| of_kind[outer.index()]), of_kind[span.kind.index()]) {
                (Some(around), Some(own)) if !around.yields_to(own) => outer,
                (_, Some(_)) => Some(span.kind),
                (_, None) => outer,
            });
        }
        Self { of_kind, reported_as }
    }

    /// What the time of a span outside its children counts as, and the kind of span that names it.
    #[inline]
    pub fn of_span(&self, span: SpanId) -> Option<(Occupation, SpanKindId)> {
        let kind = self.reported_as[span.index()]?;
        Some((self.of_kind[kind.index()]?, kind))
    }
}

/// Cuts windows of one thread's time into the stretches of its innermost spans. It is quickest for windows in order.
pub struct ThreadCursor<'a> {
    host: &'a Host,
    pub thread: u32,
    spans: &'a [SpanId],
    next: usize,
}

impl<'a> ThreadCursor<'a> {
    pub fn new(host: &'a Host, thread: u32) -> Self {
        Self { host, thread, spans: host.spans_of(thread), next: 0 }
    }

    /// The stretches fill the window. In one with no span, the thread was in none.
    pub fn stretches(&mut self, window: Interval, mut each: impl FnMut(Option<SpanId>, Interval)) {
        let (host, mut time) = (self.host, window.start);
        self.next = order::partition_near(self.spans, self.next, |&id| host.span(id).start <= time);
        let mut open = self.spans[..self.next].last().copied();
        while time < window.end {
            while let Some(ended) = open.filter(|&id| host.span(id).end <= time) {
                open = host.span(ended).parent.filter(|&parent| host.kind(parent).thread == self.thread);
            }
            let next_start = self.spans.get(self.next).map_or(Nanos::MAX, |&id| host.span(id).start);
            let end = open.map_or(Nanos::MAX, |id| host.span(id).end).min(next_start).min(window.end);
            if end > time {
                each(open, Interval { start: time, end });
                time = end;
            }
            if next_start <= time {
                open = Some(self.spans[self.next]);
                self.next += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use npuprof_model::Category::*;

    use super::*;
    use crate::tests::trace_of;

    #[test]
    fn each_moment_is_named_by_what_a_user_would_look_for() {
        let trace = trace_of(&[
            ("model.py(7): forward", Python, 1, 10, 100, None),
            ("torch/nn/linear.py(1): forward", Python, 1, 15, 60, None),
            ("aten::linear", Operator, 1, 20, 55, None),
            ("aten::mm", Operator, 1, 25, 30, None),
            ("aclrtSynchronizeStream", Call, 1, 40, 50, None),
            ("StreamSynchronize", Call, 1, 42, 48, None),
            ("enumerate(DataLoader)#next", Annotation, 1, 70, 90, None),
            ("data.py(2): __getitem__", Python, 1, 75, 85, None),
        ]);
        let (occupations, mut times) = (Occupations::of(&trace), std::collections::BTreeMap::<_, Nanos>::new());
        ThreadCursor::new(&trace.host, 1).stretches(Interval { start: 0, end: 95 }, |span, stretch| {
            let found = span.and_then(|span| occupations.of_span(span));
            let name =
                found.map(|(occupation, kind)| (occupation, &trace.strings[trace.host.kinds()[kind.index()].name]));
            *times.entry(name).or_default() += stretch.duration();
        });
        let expected = [
            (None, 10),
            (Some((Occupation::Python, "model.py(7): forward")), 30),
            (Some((Occupation::Operator, "aten::linear")), 25),
            (Some((Occupation::Synchronisation, "aclrtSynchronizeStream")), 10),
            (Some((Occupation::DataLoader, "enumerate(DataLoader)#next")), 20),
        ];
        assert_eq!(times, expected.into());
    }
}
