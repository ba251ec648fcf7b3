//! Gives each span the innermost one around it on its thread.
//!
//! Chunks of spans are nested on all cores. Then the outermost spans of each chunk find their parents among those that
//! the chunks before it left open.

use std::collections::BTreeMap;

use npuprof_base::parallel::map_parts;
use npuprof_base::{LargeVec, Nanos};

use super::{Category, HostSpan, SpanId, SpanKind};

const SPANS_PER_CHUNK: usize = 1 << 14;
/// Only so many chunks are nested at once, because their lists cannot spill to a file.
const CHUNKS_PER_WAVE: usize = 32;
/// The search for a parent passes over at most this many spans, so that damaged times cannot make it quadratic.
const MAX_SKIPPED: usize = 256;

/// The spans that tie threads together. They are noted while the spans are nested, which saves two passes.
#[derive(Default)]
pub(super) struct LooseEnds {
    /// Each with its number.
    pub enqueues: LargeVec<(u32, SpanId)>,
    /// Those that may have their parent on another thread.
    pub unlinked: LargeVec<SpanId>,
}

/// The spans of a thread that later ones may lie in, the innermost last.
#[derive(Default)]
struct OpenSpans(Vec<OpenSpan>);

struct OpenSpan {
    id: SpanId,
    end: Nanos,
    is_range: bool,
}

impl OpenSpans {
    /// A span belongs to the one in which it starts, because sources round their ends. A `record_function` range opens
    /// and closes inside calls that it outlasts, so it and its children must lie wholly inside their parents.
    #[inline]
    fn parent_of(&mut self, span: &HostSpan, is_range: bool) -> Option<SpanId> {
        while self.0.pop_if(|outer| outer.end <= span.start).is_some() {}
        let holds = |outer: &&OpenSpan| outer.end >= span.end || outer.end > span.start && !outer.is_range && !is_range;
        self.0.iter().rev().take(MAX_SKIPPED).find(holds).map(|outer| outer.id)
    }
}

/// What one chunk has of one thread.
#[derive(Default)]
struct Piece {
    ids: Vec<SpanId>,
    open: OpenSpans,
    enqueues: Vec<(u32, SpanId)>,
    /// The dequeues, and the spans that have no parent in this chunk.
    outermost: Vec<SpanId>,
}

/// Takes spans in order of start. It returns each thread with its spans, and the loose ends.
pub(super) fn nest(spans: &mut [HostSpan], kinds: &[SpanKind]) -> (Vec<(u32, Vec<SpanId>)>, LooseEnds) {
    let mut places: BTreeMap<_, _> = kinds.iter().map(|kind| (kind.thread, 0)).collect();
    places.values_mut().zip(0..).for_each(|(place, number)| *place = number);
    let kinds: Vec<(u32, Category)> = kinds.iter().map(|kind| (places[&kind.thread], kind.category)).collect();
    let mut threads: Vec<_> = places.into_keys().map(|thread| (thread, Vec::new())).collect();
    let mut left_open: Vec<_> = threads.iter().map(|_| OpenSpans::default()).collect();
    let (mut loose_ends, count) = (LooseEnds::default(), threads.len());
    // Each chunk has a piece for every thread, which must not outweigh its spans.
    let per_chunk = SPANS_PER_CHUNK.max(count);
    for (wave, spans) in spans.chunks_mut(per_chunk * CHUNKS_PER_WAVE).enumerate() {
        let first = wave * per_chunk * CHUNKS_PER_WAVE;
        let chunks = spans.chunks_mut(per_chunk).zip((first..).step_by(per_chunk));
        for pieces in map_parts(chunks, |(chunk, first)| nest_chunk(chunk, first, &kinds, count)) {
            for ((mut piece, (_, ids)), open) in pieces.into_iter().zip(&mut threads).zip(&mut left_open) {
                piece.outermost.retain(|id| {
                    if open.0.is_empty() {
                        return true;
                    }
                    let span = &mut spans[id.index() - first];
                    let category = kinds[span.kind.index()].1;
                    span.parent = span.parent.or_else(|| open.parent_of(span, category == Category::Annotation));
                    category == Category::Dequeue || span.parent.is_none()
                });
                open.0.append(&mut piece.open.0);
                ids.append(&mut piece.ids);
                loose_ends.enqueues.extend_from_slice(&piece.enqueues);
                loose_ends.unlinked.extend_from_slice(&piece.outermost);
            }
        }
    }
    threads.retain(|(_, spans)| !spans.is_empty());
    threads.iter_mut().for_each(|(_, spans)| spans.shrink_to_fit());
    (threads, loose_ends)
}

/// `first` is the place of the chunk's first span. `kinds` has the place of each kind's thread, and its category.
fn nest_chunk(spans: &mut [HostSpan], first: usize, kinds: &[(u32, Category)], threads: usize) -> Vec<Piece> {
    let mut pieces: Vec<_> = (0..threads).map(|_| Piece::default()).collect();
    for (span, id) in spans.iter_mut().zip((first..).map(SpanId::new)) {
        let (thread, category) = kinds[span.kind.index()];
        let (piece, is_range) = (&mut pieces[thread as usize], category == Category::Annotation);
        span.parent = piece.open.parent_of(span, is_range);
        piece.open.0.push(OpenSpan { id, end: span.end, is_range });
        piece.ids.push(id);
        if let (Category::Enqueue, Some(number)) = (category, span.number) {
            piece.enqueues.push((number, id));
        }
        if category == Category::Dequeue || span.parent.is_none() {
            piece.outermost.push(id);
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SpanKindId;

    #[test]
    fn parents_are_found_across_chunks_and_waves() {
        let kinds = [7, 9].map(|thread| SpanKind { category: Category::Python, thread, ..SpanKind::default() });
        let span = |thread, start, end| HostSpan::new(SpanKindId::new(thread), start, end, None);
        // The first thread has one span around rounds of 1,000 calls. The second has calls with nothing around them.
        let (mut spans, mut parents) = (vec![span(0, 0, Nanos::MAX)], vec![None]);
        while spans.len() < SPANS_PER_CHUNK * (CHUNKS_PER_WAVE + 1) {
            let (round, start) = (spans.len(), 10 * spans.len() as Nanos);
            spans.push(span(0, start, start + 10_000));
            parents.push(Some(0));
            for start in (start..).step_by(10).take(1000) {
                spans.extend([span(0, start + 1, start + 5), span(1, start + 2, start + 4)]);
                parents.extend([Some(round), None]);
            }
        }
        let (threads, loose_ends) = nest(&mut spans, &kinds);
        assert!(spans.iter().map(|span| span.parent.map(SpanId::index)).eq(parents));
        assert_eq!(threads.iter().map(|(_, ids)| ids.len()).sum::<usize>(), spans.len());
        assert_eq!((threads[1].0, threads[1].1.len() + 1), (9, loose_ends.unlinked.len()));
    }
}
