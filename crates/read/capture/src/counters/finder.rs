//! Finds the task that a record speaks of. Its key is not enough: ids wrap, and graphs run their tasks again.

use std::sync::OnceLock;

use npuprof_base::{LargeVec, Nanos, order};
use rustc_hash::FxHashMap;

use crate::{Device, Site, Task, TaskKey};

const MOST_BUCKETS: usize = 1 << 16;
/// A record may be stamped this long after its task ended.
const SLACK: Nanos = 2_000;
/// The most tasks with other keys that a search skips in a bucket, so that any input is searched quickly.
const MOST_STRANGERS: usize = 4096;
/// A record is nearly always of one of this many tasks that began last.
const RECENT: usize = 16;

pub(super) struct Finder<'a> {
    device: &'a Device,
    /// Which of stream, task and context id this chip's counter records carry.
    mask: TaskKey,
    is_wanted: &'a (dyn Fn(&Task) -> bool + Sync),
    /// They are filled only if a search needs them.
    buckets: OnceLock<Buckets>,
}

struct Buckets {
    /// Places of tasks, by bucket and then by start.
    places: LargeVec<u32>,
    /// Where each bucket begins in `places`.
    bounds: Vec<u32>,
}

/// Consecutive ids get consecutive buckets, so that a log is looked up in the order of memory.
/// `count` is a power of two.
#[inline]
fn bucket(key: TaskKey, count: usize) -> usize {
    let mixed = key.task.wrapping_add(key.stream.wrapping_mul(4099)).wrapping_add(key.context.wrapping_mul(257));
    mixed as usize & (count - 1)
}

impl<'a> Finder<'a> {
    /// Without `by_context`, a sub-task answers to the key of its whole.
    pub fn new(
        site: &Site,
        device: &'a Device,
        by_context: bool,
        is_wanted: &'a (dyn Fn(&Task) -> bool + Sync),
    ) -> Self {
        let all_if = |is_kept| if is_kept { u32::MAX } else { 0 };
        let mask = TaskKey { stream: all_if(site.chip.task_ids_wrap()), task: u32::MAX, context: all_if(by_context) };
        Self { device, mask, is_wanted, buckets: OnceLock::new() }
    }

    fn fill_buckets(&self) -> Buckets {
        let tasks = &self.device.tasks;
        let count = (4 * tasks.len()).next_power_of_two().min(MOST_BUCKETS);
        let buckets = (0..tasks.len() as u32).filter(|&place| (self.is_wanted)(&tasks[place as usize]));
        let buckets = buckets.map(|place| (bucket(self.key_at(place), count), place));
        let mut bounds = vec![0u32; count + 1];
        buckets.clone().for_each(|(bucket, _)| bounds[bucket] += 1);
        (0..count).for_each(|bucket| bounds[bucket + 1] += bounds[bucket]);
        let mut places = LargeVec::filled(0, bounds[count] as usize);
        for (bucket, place) in buckets.rev() {
            bounds[bucket] -= 1;
            places[bounds[bucket] as usize] = place;
        }
        Buckets { places, bounds }
    }

    #[inline]
    fn masked(&self, TaskKey { stream, task, context }: TaskKey) -> TaskKey {
        TaskKey { stream: stream & self.mask.stream, task, context: context & self.mask.context }
    }

    #[inline]
    fn key_at(&self, place: u32) -> TaskKey {
        self.masked(self.device.launch(&self.device.tasks[place as usize]).key)
    }

    #[inline]
    fn candidates(&self, key: TaskKey) -> &[u32] {
        let Buckets { places, bounds } = self.buckets.get_or_init(|| self.fill_buckets());
        let bucket = bucket(key, bounds.len() - 1);
        &places[bounds[bucket] as usize..bounds[bucket + 1] as usize]
    }

    /// The place of the task with this key that was running at `time`. `begun` speeds up the next search.
    #[inline]
    pub fn running(&self, key: TaskKey, time: Nanos, begun: &mut usize) -> Option<u32> {
        let (key, tasks) = (self.masked(key), &self.device.tasks[..]);
        *begun = order::partition_near(tasks, *begun, |task| task.start <= time);
        let fits = |&place: &u32| self.key_at(place) == key && (self.is_wanted)(&tasks[place as usize]);
        let recent = (begun.saturating_sub(RECENT) as u32..*begun as u32).rfind(fits);
        let latest = recent.or_else(|| self.latest_in_bucket(key, *begun as u32))?;
        (time <= tasks[latest as usize].end + SLACK).then_some(latest)
    }

    /// The last task with this key among the first `begun`.
    fn latest_in_bucket(&self, key: TaskKey, begun: u32) -> Option<u32> {
        let candidates = self.candidates(key);
        let earlier = &candidates[..candidates.partition_point(|&place| place < begun)];
        earlier.iter().copied().rev().take(MOST_STRANGERS).find(|&place| self.key_at(place) == key)
    }

    /// For records that have no time: gives each key's tasks in turn, from the first or from the last.
    fn in_turn(&self, from_last: bool) -> impl FnMut(TaskKey) -> Option<u32> {
        let mut passed = FxHashMap::<TaskKey, u32>::default();
        move |key| {
            let key = self.masked(key);
            let (candidates, passed) = (self.candidates(key), passed.entry(key).or_default());
            while let Some(left) = candidates.len().checked_sub(*passed as usize + 1) {
                let place = candidates[if from_last { left } else { *passed as usize }];
                *passed += 1;
                if self.key_at(place) == key {
                    return Some(place);
                }
            }
            None
        }
    }

    /// Gives each record, in the order of its file, the place of its task.
    pub fn match_untimed<T>(
        &self,
        (site, source): (&Site, &str),
        records: &mut [T],
        key: impl Fn(&T) -> TaskKey,
        mut assign: impl FnMut(&mut T, Option<u32>),
    ) {
        // Where the storage limit took the oldest slices, only the ends of the two files correspond.
        let logs = [source, "hwts", "stars_soc"].into_iter().flat_map(|source| site.folder.source(source));
        let from_last = logs.filter_map(|stream| stream.slices.first()).any(|slice| slice.number > 0);
        let mut next = self.in_turn(from_last);
        let visit = |record: &mut T| {
            let place = next(key(record));
            assign(record, place);
        };
        if from_last { records.iter_mut().rev().for_each(visit) } else { records.iter_mut().for_each(visit) }
    }
}
