//! Per-thread rings that carry records from application threads to one consumer.
//!
//! A pool is one mapping, private to a process or shared with the launcher. A thread claims a ring by taking its
//! robust mutex and never releases it: the kernel does, when the thread exits, calls `exec` or is killed. The next
//! thread to claim the ring carries on behind whatever is still in it, so no record depends on clean-up code.
//! Threads beyond the last ring take turns on ring 0.

mod consumer;
mod kind;
mod mapping;
mod producer;

use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::time::Duration;

pub use consumer::{Consumer, Entry};
pub use kind::EntryKind;
pub use producer::Producer;

use crate::clock;

/// Changes with the layout of a pool or of its entries.
const MAGIC: u64 = u64::from_le_bytes(*b"npuprof1");
const RINGS: usize = 1024;
/// The first threads to record get large rings. A page costs memory only once it is used.
const LARGE_RINGS: usize = 17;
const LARGE_RING: usize = 4 << 20;
const SMALL_RING: usize = 256 << 10;
const DATA_START: usize = size_of::<Header>().next_multiple_of(1 << 16);
const SIZE: usize = DATA_START + LARGE_RINGS * LARGE_RING + (RINGS - LARGE_RINGS) * SMALL_RING;
/// An entry is its length and kind, four bytes each, then its payload padded to eight.
const ENTRY_HEADER: usize = 8;
/// The most text or record bytes in one entry.
pub const MAX_PAYLOAD: usize = 1 << 16;

/// Something that an application thread could not record as asked.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    NullArgument,
    UnknownHandle,
    TooLong,
    TooMany,
    Unbalanced,
    DeviceRefused,
    /// The consumer stopped responding, or a signal handler interrupted another record.
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Closed,
    Paused,
    Recording,
}

#[repr(C, align(128))]
struct Position(AtomicU64);

#[repr(C)]
struct Ring {
    head: Position,
    tail: Position,
    owner: UnsafeCell<libc::pthread_mutex_t>,
}

#[repr(C)]
struct Header {
    magic: AtomicU64,
    token: AtomicU64,
    state: AtomicU32,
    counts_ticks: AtomicBool,
    /// Advances while the consumer works.
    heartbeat: Position,
    /// The heartbeat at which a producer gave up waiting.
    given_up_at: AtomicU64,
    /// The futex on which the consumer sleeps.
    wake: AtomicU32,
    rings_in_use: AtomicU32,
    next_id: AtomicU64,
    faults: [AtomicU64; Fault::Dropped as usize + 1],
    rings: [Ring; RINGS],
}

/// A mapping that lasts until the process ends.
#[derive(Clone, Copy)]
pub struct Pool(ptr::NonNull<Header>);

// SAFETY: the header is atomics and process-shared mutexes; a ring's bytes change hands through its head and tail.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

/// A place for a pool that any thread can read without a lock.
#[derive(Default)]
pub struct PoolSlot(AtomicPtr<Header>);

impl PoolSlot {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<Pool> {
        ptr::NonNull::new(self.0.load(Acquire)).map(Pool)
    }

    pub fn set(&self, pool: Option<Pool>) {
        self.0.store(pool.map_or(ptr::null_mut(), |pool| pool.0.as_ptr()), Release);
    }
}

impl Pool {
    #[inline]
    fn header(self) -> &'static Header {
        // SAFETY: the mapping is never removed, and all zeros is a valid header.
        unsafe { self.0.as_ref() }
    }

    /// Where a ring's bytes start, and their number, a power of two.
    fn data(self, ring: usize) -> (*mut u8, usize) {
        let offset = DATA_START + ring.min(LARGE_RINGS) * LARGE_RING + ring.saturating_sub(LARGE_RINGS) * SMALL_RING;
        (self.0.as_ptr().cast::<u8>().wrapping_add(offset), if ring < LARGE_RINGS { LARGE_RING } else { SMALL_RING })
    }

    #[inline]
    pub fn is(self, state: State) -> bool {
        self.header().state.load(Relaxed) == state as u32
    }

    pub fn set_state(self, state: State) {
        self.header().state.store(state as u32, Release);
    }

    /// Chooses between CPU ticks and nanoseconds for [`Self::now`].
    pub fn set_counts_ticks(self, ticks: bool) {
        self.header().counts_ticks.store(ticks, Relaxed);
    }

    #[inline]
    pub fn now(self) -> u64 {
        if self.header().counts_ticks.load(Relaxed) { clock::cpu_ticks() } else { clock::monotonic_ns() }
    }

    /// Makes marker ids start at `first` or above.
    pub fn skip_ids_below(self, first: u64) {
        self.header().next_id.fetch_max(first, Relaxed);
    }

    #[cold]
    pub fn count(self, fault: Fault) {
        self.header().faults[fault as usize].fetch_add(1, Relaxed);
    }

    /// How often the fault happened since this was last asked.
    pub fn take_count(self, fault: Fault) -> u64 {
        self.header().faults[fault as usize].swap(0, Relaxed)
    }

    pub fn clear_counts(self) {
        self.header().faults.iter().for_each(|count| count.store(0, Relaxed));
    }

    pub fn wake_consumer(self) {
        let wake = &self.header().wake;
        wake.fetch_add(1, Release);
        // SAFETY: the futex word is mapped and aligned.
        unsafe { libc::syscall(libc::SYS_futex, wake.as_ptr(), libc::FUTEX_WAKE, 1) };
    }

    fn sleep_unless_woken_since(self, seen: u32, longest: Duration) {
        let timeout = libc::timespec { tv_sec: longest.as_secs() as _, tv_nsec: longest.subsec_nanos().into() };
        // SAFETY: the futex word is mapped and aligned, and the timeout outlives the call.
        unsafe { libc::syscall(libc::SYS_futex, self.header().wake.as_ptr(), libc::FUTEX_WAIT, seen, &timeout) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_of_every_size_arrive_whole_and_in_order_across_the_ring_end() {
        let pool = Pool::private().unwrap();
        pool.set_state(State::Recording);
        let size = |n: u64| (n * 7919 % (MAX_PAYLOAD as u64 + 1)) as usize;
        let producer = std::thread::spawn(move || {
            let producer = Producer::new();
            (0..600).all(|n| producer.push(pool, EntryKind::MARK, [n], &vec![n as u8; size(n)]))
        });
        let (mut consumer, mut next) = (Consumer::new(pool), 0u64);
        while next < 600 {
            consumer.wait();
            consumer.begin_round();
            consumer.read(|entry| {
                assert_eq!(entry.payload, [&next.to_ne_bytes()[..], &vec![next as u8; size(next)]].concat());
                next += 1;
            });
        }
        assert!(producer.join().unwrap());
    }

    #[test]
    fn a_ring_is_reused_after_its_thread_ends_and_keeps_that_thread_s_entries() {
        let pool = Pool::private().unwrap();
        pool.set_state(State::Recording);
        let record = move || Producer::new().push(pool, EntryKind::MARK, [], b"x").then(crate::threads::current_id);
        let threads: Vec<_> = (0..3).map(|_| std::thread::spawn(record).join().unwrap().unwrap()).collect();
        let (mut consumer, mut seen) = (Consumer::new(pool), Vec::new());
        consumer.begin_round();
        consumer.read(|entry| seen.push(entry.thread));
        assert_eq!((seen, pool.header().rings_in_use.load(Relaxed)), (threads, 2));
    }

    #[test]
    fn a_stale_address_is_refused() {
        let (_, address) = Pool::shared().unwrap();
        assert!(Pool::attach(&address).is_ok());
        assert!(Pool::attach(&format!("{}:1", address.split_once(':').unwrap().0)).is_err());
    }
}
