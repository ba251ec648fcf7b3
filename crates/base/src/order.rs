//! Sorting and searching records that arrive almost in order.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use crate::LargeVec;
use crate::parallel::map_parts;

const BLOCK: usize = 1 << 14;
/// Insertion is given up for a block once it has moved each item this many places on average.
const MAX_MEAN_SHIFT: usize = 16;
/// The most items that are sorted at once while memory is limited.
const LIMITED_RUN: usize = 1 << 18;

/// A stable sort. It takes linear time and no memory if each item is near its place, as in a log.
pub fn sort_by_key<T: Copy + Send + Sync, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K + Sync) {
    // The second pass straddles the seams of the first.
    let half = items.len().min(BLOCK / 2);
    let settled = settle_blocks(items, &key)
        && settle_blocks(&mut items[half..], &key)
        && (half..items.len()).step_by(BLOCK).all(|seam| key(&items[seam - 1]) <= key(&items[seam]));
    if settled {
        return;
    }
    // The library's sort takes as much ordinary memory again as the items do, which a limit may not allow.
    let run = if npuprof_memory::is_limited() { LIMITED_RUN } else { items.len() };
    sort_in_runs(items, run, &key);
}

/// Sorts runs of at most `run` items, and merges them through a buffer that can spill.
fn sort_in_runs<T: Copy + Send + Sync, K: Ord>(items: &mut [T], run: usize, key: &(impl Fn(&T) -> K + Sync)) {
    if items.len() <= run {
        return items.par_sort_by_key(key);
    }
    let middle = items.len() / 2;
    sort_in_runs(&mut items[..middle], run, key);
    sort_in_runs(&mut items[middle..], run, key);
    let (first_half, mut next, mut place) = (LargeVec::from(&items[..middle]), middle, 0);
    for item in first_half {
        while items.get(next).is_some_and(|later| key(later) < key(&item)) {
            items[place] = items[next];
            (next, place) = (next + 1, place + 1);
        }
        items[place] = item;
        place += 1;
    }
}

/// Settles blocks on all threads. Returns false, and begins no further block, once one of them takes too long.
fn settle_blocks<T: Copy + Send, K: Ord>(items: &mut [T], key: &(impl Fn(&T) -> K + Sync)) -> bool {
    let is_given_up = AtomicBool::new(false);
    map_parts(items.chunks_mut(BLOCK), |block| {
        if !is_given_up.load(Ordering::Relaxed) && !settle(block, key) {
            is_given_up.store(true, Ordering::Relaxed);
        }
    });
    !is_given_up.into_inner()
}

/// Sorts by insertion. Returns false, with equal items still in their order, if that takes too long.
fn settle<T: Copy, K: Ord>(items: &mut [T], key: &impl Fn(&T) -> K) -> bool {
    let mut budget = MAX_MEAN_SHIFT * BLOCK;
    for next in 1..items.len() {
        let (item, mut place) = (items[next], next);
        let wanted = key(&item);
        while place > 0 && key(&items[place - 1]) > wanted {
            items[place] = items[place - 1];
            place -= 1;
        }
        if place < next {
            items[place] = item;
            match budget.checked_sub(next - place) {
                Some(left) => budget = left,
                None => return false,
            }
        }
    }
    true
}

/// `partition_point` for a caller who expects the answer near `hint`.
pub fn partition_near<T>(items: &[T], hint: usize, is_before: impl Fn(&T) -> bool) -> usize {
    let (mut low, mut step) = (hint.min(items.len()), 1);
    if low > 0 && !is_before(&items[low - 1]) {
        let mut high = low - 1;
        while high >= step && !is_before(&items[high - step]) {
            high -= step;
            step *= 2;
        }
        low = high.saturating_sub(step);
        return low + items[low..high].partition_point(is_before);
    }
    while items.get(low + step - 1).is_some_and(&is_before) {
        low += step;
        step *= 2;
    }
    low + items[low..items.len().min(low + step - 1)].partition_point(is_before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_stably_however_far_items_stray() {
        for (length, stray) in [(0, 1), (1, 1), (40_000, 7), (40_000, 3_000), (70_000, 70_000)] {
            let mut items: Vec<_> = (0..length).map(|n: u64| ((n + n * n * 7919 % stray) / 3, n)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            sort_by_key(&mut items, |item| item.0);
            assert!(items == expected, "{length} items that stray by {stray}");
        }
    }

    #[test]
    fn sorts_runs_that_only_meet_at_a_seam() {
        let mut items: Vec<_> = (0..2 * BLOCK).chain(0..2 * BLOCK).collect();
        sort_by_key(&mut items, |&item| item);
        assert!(items.is_sorted());
    }

    #[test]
    fn merged_runs_are_sorted_stably() {
        let mut items: Vec<_> = (0..1000).map(|n: u64| (n * n * 7919 % 37, n)).collect();
        let mut expected = items.clone();
        expected.sort_by_key(|item| item.0);
        sort_in_runs(&mut items, 30, &|item| item.0);
        assert_eq!(items, expected);
    }

    #[test]
    fn any_hint_gives_the_partition_point() {
        let items: Vec<_> = (0..40).collect();
        for (hint, limit) in (0..44).flat_map(|hint| (0..=40).map(move |limit| (hint, limit))) {
            assert_eq!(partition_near(&items, hint, |&item| item < limit), limit);
        }
    }
}
