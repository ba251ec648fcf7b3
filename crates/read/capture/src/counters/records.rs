//! Turns each scheduler's counter records into tallies of tasks.

use std::collections::BTreeMap;

use npuprof_base::{LargeVec, Nanos};
use npuprof_format::Ticks;
use npuprof_format::chip::TaskLog;
use npuprof_format::counters::{HwtsCounters, OVERFLOWED, StarsCounters, WideCounters};

use super::blocks::{Block, BlockEdges};
use super::finder::Finder;
use super::formula::CoreKind;
use super::tally::{Counts, Doubts, LargeCounts, NONE, Tally};
use super::timing::Timing;
use crate::{Device, NO_ID, Reader, Site, TaskKey};

/// The file of both kinds of core on chips with the STARS scheduler, and the file of each kind on the others.
pub(super) const SHARED_SOURCE: &str = "ffts_profile";
pub(super) const SOURCES_BY_KIND: [&str; 2] = ["aicore", "aiVectorCore"];
/// The blocks of this many kernels can be interleaved before a kernel gets a second partial sum.
const OPEN_SUMS: usize = 8;

pub(super) struct Decoder<'a> {
    pub reader: &'a Reader,
    pub site: &'a Site,
    pub device: &'a Device,
    pub timing: Timing<'a>,
    pub large: &'a LargeCounts,
}

/// The helping blocks of a mixed kernel, summed.
#[derive(Clone, Copy)]
struct Helpers {
    place: u32,
    kind: CoreKind,
    blocks: u32,
    counts: Counts,
}

/// What a chunk of records yields beside tallies: sums of helping blocks, block times and counts of skipped records.
#[derive(Default)]
struct Chunk {
    helpers: LargeVec<Helpers>,
    edges: Vec<BlockEdges>,
    /// How many tasks had begun at the last search.
    begun: usize,
    taskless: u64,
    unshown: u64,
    unknown: BTreeMap<u8, u64>,
}

impl Chunk {
    /// The task with a key that was running at the first of some times at which one was.
    #[inline]
    fn task(&mut self, finder: &Finder, key: TaskKey, times: &[Nanos]) -> Option<u32> {
        let place = times.iter().find_map(|&time| finder.running(key, time, &mut self.begun));
        self.taskless += u64::from(place.is_none());
        place
    }

    #[inline]
    fn add_helper(&mut self, place: u32, kind: CoreKind, counts: Counts) {
        match self.helpers.iter_mut().rev().take(OPEN_SUMS).find(|sum| sum.place == place) {
            Some(sum) => {
                sum.blocks += 1;
                sum.counts.add(&counts);
            }
            None => self.helpers.push(Helpers { place, kind, blocks: 1, counts }),
        }
    }

    #[inline]
    fn add_block(&mut self, place: u32, kind: CoreKind, block: Block) {
        let edges = BlockEdges { task: place, kind, earliest: block, latest: block };
        if !self.edges.iter_mut().rev().take(OPEN_SUMS).any(|open| open.absorb(&edges)) {
            self.edges.push(edges);
        }
    }
}

impl Decoder<'_> {
    pub fn decode(&self) -> (LargeVec<Tally>, Vec<BlockEdges>) {
        let (mut tallies, chunks) = match self.site.chip.task_log {
            TaskLog::Hwts => return (self.untimed(), Vec::new()),
            TaskLog::Stars64 => self.by_context(),
            TaskLog::Stars32 => self.by_kind(),
        };
        let (mut all, mut unknown) = (Chunk::default(), Vec::new());
        for chunk in chunks {
            all.helpers.extend(chunk.helpers);
            all.edges.extend(chunk.edges);
            (all.taskless, all.unshown) = (all.taskless + chunk.taskless, all.unshown + chunk.unshown);
            unknown.extend(chunk.unknown);
        }
        self.reader.skip(self.site, SHARED_SOURCE, "its task was not logged", all.taskless);
        self.reader.skip(self.site, SHARED_SOURCE, "a block that the kernel's own record covers", all.unshown);
        self.reader.unknown_records(self.site, SHARED_SOURCE, unknown);
        self.add_helpers(&mut tallies, all.helpers);
        all.edges.sort_by_key(|edges| (edges.task, edges.kind as u8));
        all.edges.dedup_by(|later, kept| kept.absorb(later));
        (tallies, all.edges)
    }

    /// A kernel has one record for its leading cores, and one for each helping block.
    fn by_context(&self) -> (LargeVec<Tally>, Vec<Chunk>) {
        let (finder, site) = (Finder::new(self.site, self.device, true, &|_| true), self.site);
        self.reader.decode(site, SHARED_SOURCE, |chunk: &mut Chunk, _, record: &StarsCounters| {
            let is_helper = match record.header.kind() {
                StarsCounters::KERNEL => false,
                StarsCounters::BLOCK if record.is_helping_block() => true,
                StarsCounters::BLOCK => {
                    chunk.unshown += 1;
                    return None;
                }
                other => {
                    *chunk.unknown.entry(other).or_default() += 1;
                    return None;
                }
            };
            let (stream, task) = record.ids.unpack(self.device.has_wide_streams, 0);
            let context = if record.is_context() { record.context.get().into() } else { NO_ID };
            let key = TaskKey { stream: stream.into(), task: task.into(), context };
            let place = chunk.task(&finder, key, &[site.clock.time(record.ticks[1])])?;
            let counts = Counts::new(record.cycles, &record.events);
            let kind = CoreKind::vector_if(site.chip.has_split_cores() && record.leads_on_vector() != is_helper);
            if is_helper {
                chunk.add_helper(place, kind, counts);
                return None;
            }
            let micros = self.timing.derived_micros(place, kind, &counts, self.timing.blocks(place)[0]);
            Some(self.tally(place, kind, &counts, micros, record.flags & OVERFLOWED != 0))
        })
    }

    /// A kernel has one record for each kind of core, with the time that it took there.
    fn by_kind(&self) -> (LargeVec<Tally>, Vec<Chunk>) {
        let (finder, clock) = (Finder::new(self.site, self.device, false, &|_| true), self.site.clock);
        let hz = clock.mhz() * 1e6;
        self.reader.decode(self.site, SHARED_SOURCE, |chunk: &mut Chunk, _, record: &WideCounters| {
            let [start, end] = record.ticks;
            let kind = CoreKind::vector_if(record.on_vector & 1 == 1);
            let key = TaskKey { stream: 0, task: record.task.get(), context: NO_ID };
            match record.header.kind() {
                WideCounters::KERNEL => {
                    let place = chunk.task(&finder, key, &[clock.time(end)])?;
                    // Trust the start only if it lies near the start of the task that the end belongs to.
                    let ticks = end.get().checked_sub(start.get()).filter(|_| self.began_with(place, start));
                    let micros = ticks.map_or(f64::NAN, |ticks| ticks as f64 / hz * 1e6);
                    let counts = Counts::new(record.cycles, &record.events);
                    return Some(self.tally(place, kind, &counts, micros, record.flags & OVERFLOWED != 0));
                }
                WideCounters::BLOCK => {
                    let block = Block { start: clock.time(start), end: clock.time(end.max(start)), core: record.core };
                    let place = chunk.task(&finder, key, &[block.start, block.end])?;
                    chunk.add_block(place, kind, block);
                }
                other => *chunk.unknown.entry(other).or_default() += 1,
            }
            None
        })
    }

    fn began_with(&self, place: u32, ticks: Ticks) -> bool {
        let task = &self.device.tasks[place as usize];
        self.site.clock.time(ticks) >= task.start - task.duration() - 20_000
    }

    /// The n-th record with a key is that of the n-th kernel with it.
    fn untimed(&self) -> LargeVec<Tally> {
        let finder = Finder::new(self.site, self.device, false, &|task| task.device_type.is_kernel());
        let mut all = LargeVec::new();
        for (kind, source) in CoreKind::BOTH.into_iter().zip(SOURCES_BY_KIND) {
            let (mut records, _) = self.reader.decode(self.site, source, |(): &mut (), _, record: &HwtsCounters| {
                let ids = (record.stream.get() & 0x7FF, u32::from(record.task.get()));
                Some((Tally::new(kind, &Counts::new(record.cycles, &record.events), self.large), ids))
            });
            let key = |&(_, (stream, task)): &(Tally, _)| TaskKey { stream, task, context: NO_ID };
            finder.match_untimed((self.site, source), &mut records, key, |(tally, _), place| {
                let Some(place) = place else { return tally.link = NONE };
                let counts = tally.counts(|index| self.large.get(index));
                let micros = self.timing.derived_micros(place, kind, &counts, self.timing.blocks(place)[0]);
                self.timing.complete(tally, place, &counts, micros, false);
            });
            let read = records.len();
            let tallies: LargeVec<_> = records.into_iter().map(|(tally, _)| tally).filter(|t| t.link != NONE).collect();
            self.reader.skip(self.site, source, "its task was not logged", (read - tallies.len()) as u64);
            if all.is_empty() { all = tallies } else { all.extend_from_slice(&tallies) }
        }
        all
    }

    #[inline]
    fn tally(&self, place: u32, kind: CoreKind, counts: &Counts, micros: f64, has_wrapped: bool) -> Tally {
        let mut tally = Tally::new(kind, counts, self.large);
        self.timing.complete(&mut tally, place, counts, micros, has_wrapped);
        tally
    }

    fn add_helpers(&self, tallies: &mut LargeVec<Tally>, mut helpers: LargeVec<Helpers>) {
        npuprof_base::order::sort_by_key(&mut helpers, |sum| sum.place);
        helpers.dedup_by(|later, kept| {
            let is_same = later.place == kept.place;
            if is_same {
                kept.blocks += later.blocks;
                kept.counts.add(&later.counts);
            }
            is_same
        });
        tallies.reserve_exact(helpers.len());
        let mut uncalled_for = 0;
        for Helpers { place, kind, blocks, counts } in helpers {
            // Where the host reported no blocks at all, the helping cores have their ratios and no time.
            let [leading, expected] = self.timing.blocks(place);
            if expected == 0 && leading > 0 {
                uncalled_for += u64::from(blocks);
                continue;
            }
            let micros = self.timing.derived_micros(place, kind, &counts, expected);
            let mut tally = self.tally(place, kind, &counts, micros, false);
            if blocks != expected && expected > 0 {
                tally.doubts = Doubts::ALL;
            }
            tallies.push(tally);
        }
        self.reader.skip(self.site, SHARED_SOURCE, "the host reported no helping blocks for its kernel", uncalled_for);
    }
}
