//! What the host did in a long stretch of time between two launches.

use npuprof_base::Nanos;
use npuprof_model::{Interval, SpanId};

use super::build::Builder;
use super::device::Ended;

/// A function that takes this long between two launches gets a node of its own.
pub(super) const LEAST_PIECE: Nanos = 50_000;
/// Parts of the names of operators and functions that return only when the device is through.
const WAITING: [&str; 6] =
    ["_local_scalar_dense", "aten::item", "aten::copy_", "aten::nonzero", "ynchronize", "Memcpy"];
/// How many calls deep in one of those the waiting may be.
const WAITING_DEPTH: usize = 3;

impl Builder<'_> {
    /// The device's last work, if the host spent a piece of time waiting for it. Level 0 records no calls.
    pub fn awaited_in(&self, piece: Interval, span: SpanId) -> Option<Ended> {
        let (host, is_drained) = (&self.trace.host, self.streams.done >= self.threads.launched);
        let last = self
            .streams
            .ended_by(Nanos::MAX)
            .next()
            .filter(|last| is_drained && piece.start < last.end && last.end <= piece.end)?;
        let waits = |id| WAITING.iter().any(|name| self.trace.strings[host.kind(id).name].contains(name));
        host.lineage(host.innermost(host.kind(span).thread, last.end)?).take(WAITING_DEPTH).any(waits).then_some(last)
    }

    /// Whether most of a piece lies in the device's set-up, such as the compiling of a kernel before its first launch.
    pub fn is_setup(&self, piece: Interval) -> bool {
        self.setup.time_within(piece) > piece.duration() / 2
    }

    /// The long parts of a stretch, in order: the calls that lie inside it, and the times between them. Each has the span
    /// that it was spent in, if one is recorded.
    pub fn pieces(&self, stretch: Interval, edges: [Option<SpanId>; 2]) -> Vec<(Interval, Option<SpanId>)> {
        let host = &self.trace.host;
        let mut threads: Vec<_> = edges.into_iter().flatten().map(|span| host.kind(span).thread).collect();
        threads.dedup();
        let mut inside = Vec::new();
        for ids in threads.iter().map(|&thread| host.spans_of(thread)) {
            let [first, end] =
                [stretch.start, stretch.end].map(|at| ids.partition_point(|&id| host.span(id).start < at));
            inside.extend(ids[first..end].iter().copied().filter(|&id| host.span(id).end <= stretch.end));
        }
        inside.sort();
        let (mut pieces, mut reached) = (Vec::new(), stretch.start);
        let last = Interval { start: stretch.end, ..stretch };
        for (span, id) in inside.into_iter().map(|id| (host.span(id).span(), Some(id))).chain([(last, None)]) {
            if span.start - reached >= LEAST_PIECE {
                let middle = reached + (span.start - reached) / 2;
                let around = threads.iter().filter_map(|&thread| host.innermost(thread, middle)).max();
                pieces.push((Interval { start: reached, end: span.start }, around));
            }
            if span.start >= reached && span.duration() >= LEAST_PIECE {
                pieces.push((span, id));
            }
            reached = reached.max(span.end);
        }
        pieces
    }
}
