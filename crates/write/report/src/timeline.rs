//! A timeline of bounded size. Neighbours that are too short to keep apart become one block.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_answers::text::shortened;
use npuprof_base::Nanos;
use npuprof_base::statistics::{share, total};
use npuprof_insight::summary::Worker;
use npuprof_insight::{Scope, Top};
use rustc_hash::FxHashMap;
use serde::Serialize;

/// For all devices together. A block takes under 30 bytes of the file.
const MAX_BLOCKS: usize = 90_000;
const LEAST_BLOCKS_PER_DEVICE: usize = 1000;
const MAX_STEP_BLOCKS: usize = 1000;
const MAX_DEVICES: usize = 32;
/// With more devices than this, each has one lane for all its streams.
const MAX_DEVICES_WITH_STREAMS: usize = 8;
const MAX_STREAMS: usize = 6;
const MAX_NAMES: usize = 2000;
const MAX_LETTERS: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Block<Name> {
    start: Nanos,
    end: Nanos,
    count: u32,
    busy: Nanos,
    /// Of the longest in it.
    name: Name,
    longest: Nanos,
}

impl<Name: Copy> Block<Name> {
    fn new(start: Nanos, end: Nanos, name: Name) -> Self {
        Self { start, end, count: 1, busy: end - start, name, longest: end - start }
    }

    fn named<Other>(&self, name: Other) -> Block<Other> {
        Block { start: self.start, end: self.end, count: self.count, busy: self.busy, name, longest: self.longest }
    }

    /// Takes in the next block, if both together last no longer than `resolution`.
    fn absorb(&mut self, next: &Self, resolution: Nanos) -> bool {
        let end = self.end.max(next.end);
        // One that lies inside another would not be seen.
        let fits = end - self.start <= resolution || end == self.end;
        if fits {
            let Self { name, longest, .. } = if next.longest > self.longest { *next } else { *self };
            let (count, busy) = (self.count + next.count, self.busy.saturating_add(next.busy));
            *self = Self { start: self.start, end, count, busy, name, longest };
        }
        fits
    }
}

/// Merges blocks at ever coarser resolutions, until at most `most` are left or one in each lane.
fn coarsen<Name: Copy>(lanes: &mut [(String, Vec<Block<Name>>)], most: usize) {
    let mut resolution: Nanos = 1000;
    while lanes.iter().map(|(_, blocks)| blocks.len()).sum::<usize>() > most.max(lanes.len()) {
        lanes.iter_mut().for_each(|(_, blocks)| blocks.dedup_by(|next, kept| kept.absorb(next, resolution)));
        resolution = resolution.saturating_add(resolution / 2);
    }
}

/// The lanes of one device.
pub(super) struct Track {
    /// The rank, its repeat and the device.
    owner: (u32, u32, u16),
    steps: Vec<Block<u64>>,
    /// A name is a place in `names`.
    lanes: Vec<(String, Vec<Block<usize>>)>,
    names: Vec<String>,
}

impl Track {
    /// One of `devices` devices.
    pub fn of<'a>(scope: &Scope<'a>, devices: usize) -> Option<Self> {
        let mut lanes = kernel_lanes(scope, if devices > MAX_DEVICES_WITH_STREAMS { 1 } else { MAX_STREAMS });
        let mut collectives: Vec<_> = scope
            .collectives()
            .map(|one| Block::new(one.span.start, one.span.end, one.type_name(&scope.trace.strings)))
            .collect();
        collectives.sort_by_key(|block| block.start);
        lanes.extend((!collectives.is_empty()).then(|| ("collectives".into(), collectives)));
        coarsen(&mut lanes, (MAX_BLOCKS / devices).max(LEAST_BLOCKS_PER_DEVICE));

        let steps = scope.steps.iter().map(|step| Block::new(step.window.start, step.window.end, step.id));
        let mut steps = [(String::new(), steps.collect())];
        coarsen(&mut steps, MAX_STEP_BLOCKS);
        let [(_, mut steps)] = steps;
        steps.shrink_to_fit();

        let (mut names, mut places) = (Vec::new(), FxHashMap::default());
        let mut place = |block: &Block<&'a str>| {
            block.named(*places.entry(block.name).or_insert_with(|| {
                names.push(shortened(block.name, MAX_LETTERS));
                names.len() - 1
            }))
        };
        let lanes: Vec<_> =
            lanes.into_iter().map(|(name, blocks)| (name, blocks.iter().map(&mut place).collect())).collect();
        (!lanes.is_empty()).then_some(Self {
            owner: (scope.trace.id.rank, scope.trace.id.repeat, scope.device.id),
            steps,
            lanes,
            names,
        })
    }
}

/// At most `most` lanes. The last has all streams that the busiest ones leave no room for.
fn kernel_lanes<'a>(scope: &Scope<'a>, most: usize) -> Vec<(String, Vec<Block<&'a str>>)> {
    let mut streams = BTreeMap::<u32, Vec<_>>::new();
    for (_, kernel) in scope.kernels() {
        let name = scope.trace.op(kernel).type_name(&scope.trace.strings);
        streams.entry(kernel.stream).or_default().push(Block::new(kernel.span.start, kernel.span.end, name));
    }
    let (mut streams, mut rest): (Vec<_>, Vec<_>) = (streams.into_iter().collect(), Vec::new());
    if streams.len() > most {
        streams.sort_by_cached_key(|(_, blocks)| Reverse(total(blocks.iter().map(|block| block.busy))));
        rest.extend(streams.drain(most - 1..).flat_map(|(_, blocks)| blocks));
        rest.sort_by_key(|block| block.start);
        streams.sort_by_key(|&(stream, _)| stream);
    }
    let rest = (!rest.is_empty()).then(|| (if most > 1 { "other streams" } else { "kernels" }.into(), rest));
    streams.into_iter().map(|(stream, blocks)| (format!("stream {stream}"), blocks)).chain(rest).collect()
}

#[derive(Default, Serialize)]
struct Timeline<'a> {
    /// The first stands for those that found no room.
    names: Vec<&'a str>,
    steps: Vec<i64>,
    lanes: Vec<Lane<'a>>,
    devices_left_out: usize,
}

#[derive(Serialize)]
struct Lane<'a> {
    rank: &'a str,
    name: &'a str,
    blocks: Vec<i64>,
}

/// Five numbers for each block: its start after the start before it, its duration, name, count, and percent busy.
fn flattened<Name>(blocks: &[Block<Name>], mut earlier: Nanos, mut name: impl FnMut(&Name) -> i64) -> Vec<i64> {
    let numbers = |block: &Block<Name>| {
        let (after, duration) = (block.start - std::mem::replace(&mut earlier, block.start), block.end - block.start);
        let busy = (100.0 * share(block.busy, duration)).round().min(100.0);
        [after, duration, name(&block.name), block.count.into(), busy as i64]
    };
    blocks.iter().flat_map(numbers).collect()
}

/// Of too many devices, those that keep the others waiting are shown.
pub(super) fn json(tracks: Vec<Track>, top: &Top, workers: &[Worker]) -> String {
    let place =
        |track: &Track| workers.binary_search_by_key(&track.owner, |one| (one.rank, one.repeat, one.device)).ok();
    let mut shown: Vec<_> = tracks.iter().filter_map(|track| Some((place(track)?, track))).collect();
    shown.sort_by_key(|&(place, _)| (Reverse(top.devices[place].kept_waiting_ns), place));
    let mut blocks = 0;
    shown.retain(|(_, track)| {
        blocks += track.lanes.iter().map(|(_, blocks)| blocks.len()).sum::<usize>();
        blocks <= MAX_BLOCKS
    });
    shown.truncate(MAX_DEVICES);
    shown.sort_by_key(|&(place, _)| place);

    let mut timeline =
        Timeline { names: vec!["other"], devices_left_out: workers.len() - shown.len(), ..Timeline::default() };
    if let Some((_, first)) = shown.first() {
        timeline.steps = flattened(&first.steps, top.start_ns, |&id| id as i64);
    }
    let mut numbers = FxHashMap::<&str, i64>::default();
    for (place, track) in shown {
        for (name, blocks) in &track.lanes {
            let number = |&name: &usize| {
                let name = track.names[name].as_str();
                if timeline.names.len() < MAX_NAMES && !numbers.contains_key(name) {
                    numbers.insert(name, timeline.names.len() as i64);
                    timeline.names.push(name);
                }
                numbers.get(name).copied().unwrap_or(0)
            };
            let blocks = flattened(blocks, top.start_ns, number);
            timeline.lanes.push(Lane { rank: &top.devices[place].label, name, blocks });
        }
    }
    serde_json::to_string(&timeline).expect("lists of texts and numbers are valid JSON")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_kernels_fit_and_a_long_gap_stays_open() {
        let start = |index: Nanos| index * 10_000 + if index < 500_000 { 0 } else { 50_000_000 };
        let blocks = (0..1_000_000).map(|index| Block::new(start(index), start(index) + 7000, ()));
        let mut lanes = [(String::new(), blocks.collect())];
        coarsen(&mut lanes, MAX_BLOCKS);
        let [(_, blocks)] = lanes;
        assert!((MAX_BLOCKS / 3..=MAX_BLOCKS).contains(&blocks.len()), "{}", blocks.len());
        assert_eq!(blocks.iter().map(|block| block.count).sum::<u32>(), 1_000_000);
        assert_eq!(blocks.iter().map(|block| block.busy).sum::<Nanos>(), 7_000_000_000);
        assert_eq!(blocks.windows(2).map(|pair| pair[1].start - pair[0].end).max(), Some(50_003_000));
    }
}
