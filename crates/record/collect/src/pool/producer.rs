//! An application thread's end of its ring.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;
use std::time::Duration;

use super::{ENTRY_HEADER, EntryKind, Fault, MAX_PAYLOAD, Pool, RINGS, Ring, State};
use crate::threads;

const SHARED_RING: usize = 0;
const IDS_AT_A_TIME: u64 = 1024;
const NAP: Duration = Duration::from_millis(1);
/// How often a thread with a full ring naps for a consumer that shows no sign of life. Naps are counted rather than
/// timed, because the clock runs on while both are suspended.
const PATIENCE: u32 = 5000;

/// Belongs in a thread-local, and is always used with the same pool. It needs no destructor.
pub struct Producer {
    ring: Cell<Option<(usize, &'static Ring)>>,
    /// Where the next entry goes, and how many bytes may go there before the slow path must look at the ring again.
    cursor: Cell<*mut u8>,
    room: Cell<usize>,
    next_id: Cell<u64>,
    ids_left: Cell<u64>,
    /// Set during a push, to turn away a signal handler that records on the same thread.
    busy: Cell<bool>,
}

impl Default for Producer {
    fn default() -> Self {
        Self::new()
    }
}

impl Producer {
    pub const fn new() -> Self {
        Self {
            ring: Cell::new(None),
            cursor: Cell::new(ptr::null_mut()),
            room: Cell::new(0),
            next_id: Cell::new(0),
            ids_left: Cell::new(0),
            busy: Cell::new(false),
        }
    }

    /// Forgets the ring and the ids, which in the child of a `fork` are still the parent's.
    pub fn reset(&self) {
        self.ring.set(None);
        self.room.set(0);
        self.ids_left.set(0);
    }

    /// An id that no other thread or process of the pool gets.
    #[inline]
    pub fn new_id(&self, pool: Pool) -> u64 {
        if self.ids_left.get() == 0 {
            self.next_id.set(pool.header().next_id.fetch_add(IDS_AT_A_TIME, Relaxed));
            self.ids_left.set(IDS_AT_A_TIME);
        }
        self.ids_left.set(self.ids_left.get() - 1);
        self.next_id.replace(self.next_id.get().wrapping_add(1))
    }

    /// Appends `fields` and at most [`MAX_PAYLOAD`] of `bytes`. Waits while the ring is full; false means dropped.
    #[inline]
    pub fn push<const N: usize>(&self, pool: Pool, kind: EntryKind, fields: [u64; N], bytes: &[u8]) -> bool {
        if self.busy.replace(true) {
            pool.count(Fault::Dropped);
            return false;
        }
        compiler_fence(SeqCst);
        let bytes = &bytes[..bytes.len().min(MAX_PAYLOAD)];
        let pushed = self.try_append(kind, &fields, bytes) || self.push_slowly(pool, kind, &fields, bytes);
        compiler_fence(SeqCst);
        self.busy.set(false);
        pushed
    }

    #[inline(always)]
    fn try_append(&self, kind: EntryKind, fields: &[u64], bytes: &[u8]) -> bool {
        let length = size_of_val(fields) + bytes.len();
        let size = entry_size(length);
        let (Some((_, ring)), Some(room)) = (self.ring.get(), self.room.get().checked_sub(size)) else { return false };
        // SAFETY: `room` bytes from the aligned cursor lie inside the ring, and the consumer is done with them.
        unsafe {
            let entry = self.cursor.get();
            entry.cast::<[u32; 2]>().write([length as u32, kind.0]);
            let payload = entry.add(ENTRY_HEADER).cast::<u64>();
            ptr::copy_nonoverlapping(fields.as_ptr(), payload, fields.len());
            ptr::copy_nonoverlapping(bytes.as_ptr(), payload.add(fields.len()).cast(), bytes.len());
            self.cursor.set(entry.add(size));
        }
        self.room.set(room);
        ring.head.0.store(ring.head.0.load(Relaxed).wrapping_add(size as u64), Release);
        true
    }

    #[cold]
    fn push_slowly(&self, pool: Pool, kind: EntryKind, fields: &[u64], bytes: &[u8]) -> bool {
        let is_new = self.ring.get().is_none();
        let (index, ring) = self.ring.get().unwrap_or_else(|| claim(pool));
        self.ring.set(Some((index, ring)));
        if index == SHARED_RING {
            take(ring, libc::pthread_mutex_lock);
        }
        let owner = (is_new || index == SHARED_RING)
            .then(|| [u64::from(std::process::id()) << 32 | u64::from(threads::current_id())]);
        let needed = entry_size(8) + entry_size(size_of_val(fields) + bytes.len());
        let pushed = self.make_room(pool, index, needed)
            && owner.is_none_or(|owner| self.try_append(EntryKind::OWNER, &owner, &[]))
            && self.try_append(kind, fields, bytes);
        if index == SHARED_RING {
            self.room.set(0);
            // SAFETY: this thread locked the mutex above.
            unsafe { libc::pthread_mutex_unlock(ring.owner.get()) };
        } else if is_new && !pushed {
            // The ring doesn't name this thread yet, so give it back.
            self.ring.set(None);
            // SAFETY: this thread locked the mutex in `claim`.
            unsafe { libc::pthread_mutex_unlock(ring.owner.get()) };
        }
        if !pushed {
            pool.count(Fault::Dropped);
        }
        pushed
    }

    /// Points the cursor at `needed` or more contiguous free bytes.
    fn make_room(&self, pool: Pool, index: usize, needed: usize) -> bool {
        let ring = &pool.header().rings[index];
        let (data, capacity) = pool.data(index);
        let mut head = ring.head.0.load(Relaxed);
        let mut offset = head as usize % capacity / 8 * 8;
        let padding = if capacity - offset < needed { capacity - offset } else { 0 };
        let free = |head: u64| capacity.saturating_sub(head.wrapping_sub(ring.tail.0.load(Acquire)) as usize);
        self.room.set(0);
        if free(head) < capacity / 4 * 3 {
            pool.wake_consumer();
        }
        if !wait_for(pool, || free(head) >= padding + needed) {
            return false;
        }
        if padding > 0 {
            // SAFETY: the aligned offset is inside the ring, and the bytes from there to its end are free.
            unsafe {
                data.add(offset).cast::<[u32; 2]>().write([(padding - ENTRY_HEADER) as u32, EntryKind::PADDING.0])
            };
            (head, offset) = (head.wrapping_add(padding as u64), 0);
            ring.head.0.store(head, Release);
        }
        self.cursor.set(data.wrapping_add(offset));
        // Coming back here every so often is what wakes the consumer before the ring is full.
        self.room.set(free(head).min(capacity - offset).min(needed.max(capacity / 8)));
        true
    }
}

#[inline]
pub(super) fn entry_size(length: usize) -> usize {
    ENTRY_HEADER + length.next_multiple_of(8)
}

fn take(ring: &Ring, lock: unsafe extern "C" fn(*mut libc::pthread_mutex_t) -> libc::c_int) -> bool {
    // SAFETY: the mutex was initialised with the pool. A dead owner leaves its ring consistent, because the head
    // moves only behind whole entries.
    unsafe {
        match lock(ring.owner.get()) {
            libc::EOWNERDEAD => libc::pthread_mutex_consistent(ring.owner.get()) == 0,
            code => code == 0,
        }
    }
}

fn claim(pool: Pool) -> (usize, &'static Ring) {
    let header = pool.header();
    let free = (1..RINGS).find(|&index| take(&header.rings[index], libc::pthread_mutex_trylock));
    let index = free.unwrap_or(SHARED_RING);
    header.rings_in_use.fetch_max(index as u32 + 1, SeqCst);
    (index, &header.rings[index])
}

fn wait_for(pool: Pool, has_room: impl Fn() -> bool) -> bool {
    let header = pool.header();
    let (mut last_beat, mut naps) = (0, 0);
    while !has_room() {
        let beat = header.heartbeat.0.load(Relaxed);
        if pool.is(State::Closed) || header.given_up_at.load(Relaxed) == beat {
            return false;
        }
        (last_beat, naps) = (beat, if beat == last_beat { naps + 1 } else { 0 });
        if naps >= PATIENCE {
            header.given_up_at.store(beat, Relaxed);
        }
        std::thread::sleep(NAP);
    }
    true
}
