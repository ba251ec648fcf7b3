//! Runs many folders at once, within a budget of threads and memory.

use std::num::NonZeroUsize;
use std::sync::{Condvar, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use npuprof_memory::{self as memory, Spill};

/// A thread is worth starting for about this much input.
const BYTES_PER_THREAD: u64 = 1 << 20;
const BUFFERS_PER_THREAD: u64 = 2 << 20;
/// What a folder takes beside its share of its input: buffers, and the threads' stacks.
const FIXED_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// By default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// The most folders in work at a time. By default, one for each thread.
    pub at_once: Option<NonZeroUsize>,
    /// By default, what the machine or the container has.
    pub memory: Option<u64>,
}

/// The items not yet begun, and the memory that those in work may take.
struct Queue {
    next: usize,
    reserved: u64,
}

/// Returns memory to the queue, also if the work panics.
struct Reservation<'a>(&'a Mutex<Queue>, &'a Condvar, u64);

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).reserved -= self.2;
        self.1.notify_all();
    }
}

/// Where the system starts no more threads, the caller does the work. `None` if it is in a pool already.
fn pool_of(threads: usize) -> Option<ThreadPool> {
    let alone = |_| ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
    ThreadPoolBuilder::new().num_threads(threads).build().or_else(alone).ok()
}

impl Budget {
    /// About how much memory the work on so much raw data takes.
    pub fn need(bytes: u64) -> u64 {
        FIXED_BYTES + bytes / 2
    }

    /// The results of `work` for each item, in order. `bytes` gives the size of an item's raw data.
    ///
    /// `work` runs in a thread pool of its own, so this is safe in a forked process.
    pub fn map<I: Sync, T: Send>(
        &self,
        items: &[I],
        bytes: impl Fn(&I) -> u64,
        work: impl Fn(&I) -> T + Sync,
    ) -> Vec<T> {
        let sizes: Vec<_> = items.iter().map(bytes).collect();
        let worthwhile = usize::try_from(sizes.iter().sum::<u64>() / BYTES_PER_THREAD).unwrap_or(usize::MAX);
        let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let threads = self.threads.unwrap_or_else(cores).get().min(worthwhile.max(items.len()).max(1));
        let limit = self.memory.unwrap_or_else(memory::available);
        let threads = threads.min((limit / 4 / BUFFERS_PER_THREAD).max(1) as usize);
        let pool = pool_of(threads);
        let threads = pool.as_ref().map_or(1, ThreadPool::current_num_threads);
        let work = |item| {
            memory::ensure_headroom();
            work(item)
        };
        let run = |item| pool.as_ref().map_or_else(|| work(item), |pool| pool.install(|| work(item)));
        let at_once = self.at_once.map_or(threads, |most| most.get().min(threads)).min(items.len());
        let need = |index: usize| Self::need(sizes[index]);
        // One that is too large runs alone, and spills.
        let _spill = (0..items.len()).any(|index| need(index) > limit).then(|| Spill::within(limit));
        if at_once <= 1 {
            return items.iter().map(run).collect();
        }
        let (queue, freed) = (Mutex::new(Queue { next: 0, reserved: 0 }), Condvar::new());
        let take = || {
            let is_full = |queue: &mut Queue| {
                queue.next < items.len() && queue.reserved > 0 && queue.reserved + need(queue.next) > limit
            };
            let locked = queue.lock().unwrap_or_else(PoisonError::into_inner);
            let mut waiting = freed.wait_while(locked, is_full).unwrap_or_else(PoisonError::into_inner);
            let index = Some(waiting.next).filter(|&index| index < items.len())?;
            (waiting.next, waiting.reserved) = (index + 1, waiting.reserved + need(index));
            Some((index, Reservation(&queue, &freed, need(index))))
        };
        let serve =
            || std::iter::from_fn(take).map(|(index, _reservation)| (index, run(&items[index]))).collect::<Vec<_>>();
        let mut results = std::thread::scope(|scope| {
            let others: Vec<_> =
                (1..at_once).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, serve).ok()).collect();
            let mut results = serve();
            for other in others {
                results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            results
        });
        results.sort_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;

    #[test]
    fn memory_bounds_what_runs_at_once_and_an_oversized_item_runs_alone() {
        let budget = Budget { threads: NonZeroUsize::new(8), at_once: None, memory: Some(120 << 20) };
        let (in_work, sizes) = (AtomicU64::new(0), [100, 100, 100, 900, 100, 100].map(|megabytes| megabytes << 20));
        let seen = budget.map(
            &sizes,
            |&size| size,
            |&size| {
                let total = in_work.fetch_add(size, Ordering::SeqCst) + size;
                std::thread::sleep(std::time::Duration::from_millis(5));
                in_work.fetch_sub(size, Ordering::SeqCst);
                total >> 20
            },
        );
        assert!(
            seen.iter().enumerate().all(|(index, &total)| if index == 3 { total == 900 } else { total <= 200 }),
            "{seen:?}"
        );
    }
}
