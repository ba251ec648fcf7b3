//! Divides a timeline into files of a bounded size.

use std::collections::BTreeMap;
use std::ops::Range;

use npuprof_base::Nanos;
use rayon::prelude::*;

use super::{ALL_TIME, Chunk, Encoder, Timeline};
use crate::{Event, Events};

/// A timeline is sliced only between multiples of this time, about a millisecond.
const GRAIN: Nanos = 1 << 20;

/// The events of one chunk that begin in one grain of time.
struct Share {
    bytes: u64,
    /// From the first item that has such an event to the last.
    items: Range<usize>,
}

/// The bytes that a chunk adds to every file, and its shares by grain.
type Weight = (u64, BTreeMap<Nanos, Share>);

impl Timeline<'_, '_> {
    /// Timelines in order of time, whose files have at most `most_bytes` unless one grain of time has more.
    ///
    /// Each has only the items that have events in it, so writing them all takes one pass over the events.
    pub fn slices(&self, most_bytes: u64) -> Vec<Self> {
        let weights: Vec<_> = self.chunks.par_iter().map(|chunk| self.weigh(chunk)).collect();
        let bounds = bounds(&weights, most_bytes);
        let empty = |pair: &[Nanos]| Self { chunks: Vec::new(), starts: pair[0]..pair[1], strings: self.strings };
        let mut slices: Vec<_> = bounds.windows(2).map(empty).collect();
        for (chunk, (_, shares)) in self.chunks.iter().zip(weights) {
            let &Chunk::Events { process, emit, .. } = chunk else {
                slices.iter_mut().for_each(|slice| slice.chunks.push(chunk.clone()));
                continue;
            };
            let mut by_slice = BTreeMap::<usize, Range<usize>>::new();
            for (grain, Share { items, .. }) in shares {
                let place = bounds[1..bounds.len() - 1].partition_point(|&bound| bound <= grain * GRAIN);
                let all = by_slice.entry(place).or_insert(items.clone());
                *all = all.start.min(items.start)..all.end.max(items.end);
            }
            for (place, items) in by_slice {
                slices[place].chunks.push(Chunk::Events { process, emit, items });
            }
        }
        slices
    }

    fn weigh(&self, chunk: &Chunk) -> Weight {
        let mut out = Vec::new();
        let Chunk::Events { process, emit, items } = chunk else {
            self.encode(chunk, &mut out);
            return (out.len() as u64, BTreeMap::new());
        };
        let mut scale =
            Scale { encoder: Encoder::new(&mut out, self.strings, *process), item: 0, shares: BTreeMap::new() };
        for item in items.clone() {
            scale.item = item;
            emit(item, &mut scale);
        }
        (0, scale.shares)
    }
}

/// The times at which slices begin, and the end of the last.
fn bounds(weights: &[Weight], most_bytes: u64) -> Vec<Nanos> {
    // The opening bracket and the names are in every file.
    let fixed = 1 + weights.iter().map(|(names, _)| names).sum::<u64>();
    let mut grains = BTreeMap::<Nanos, u64>::new();
    for (&grain, share) in weights.iter().flat_map(|(_, shares)| shares) {
        *grains.entry(grain).or_default() += share.bytes;
    }
    let (mut bounds, mut filled) = (vec![ALL_TIME.start], 0);
    for (grain, bytes) in grains {
        if filled > 0 && fixed + filled + bytes > most_bytes {
            bounds.push(grain * GRAIN);
            filled = 0;
        }
        filled += bytes;
    }
    bounds.push(ALL_TIME.end);
    bounds
}

/// Adds up the bytes of the events that begin in each grain of time.
struct Scale<'a> {
    encoder: Encoder<'a>,
    /// The item whose events arrive.
    item: usize,
    shares: BTreeMap<Nanos, Share>,
}

impl Events for Scale<'_> {
    fn add(&mut self, event: &Event) {
        self.encoder.add(event);
        let first = Share { bytes: 0, items: self.item..self.item };
        let share = self.shares.entry(event.time.div_euclid(GRAIN)).or_insert(first);
        share.bytes += self.encoder.out.len() as u64;
        share.items.end = self.item + 1;
        self.encoder.out.clear();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use npuprof_base::{Progress, Strings};

    use super::*;
    use crate::{Lane, Process};

    #[test]
    fn each_item_is_visited_twice_however_many_slices_there_are() {
        let (visits, strings) = (AtomicUsize::new(0), Strings::default());
        let lane = Lane::new("cann", Process::new(1, None, "CANN", 1)).events(5000, |item, events| {
            visits.fetch_add(1, Ordering::Relaxed);
            events.add(&Event::span("call", 1, item as Nanos * GRAIN, item as Nanos * GRAIN + 1));
        });
        let slices = Timeline::new(&[&lane], &strings).slices(4000);
        let file = tempfile::tempfile().unwrap();
        slices.iter().for_each(|slice| slice.write(&Progress::default(), &file).unwrap());
        assert!(slices.len() > 50, "{}", slices.len());
        assert_eq!(visits.load(Ordering::Relaxed), 2 * 5000);
    }
}
