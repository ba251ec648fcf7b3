//! The one reader of a pool's rings.

use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use super::producer::entry_size;
use super::{ENTRY_HEADER, EntryKind, Fault, Pool, RINGS};

/// The longest that a record waits in its ring.
const ROUND: Duration = Duration::from_millis(50);
/// Space goes back to a waiting producer in steps of this size.
const RELEASE_STEP: u64 = 128 << 10;

pub struct Entry<'a> {
    pub kind: EntryKind,
    pub process: u32,
    pub thread: u32,
    pub payload: &'a [u8],
}

#[derive(Clone, Copy, Default)]
struct Reading {
    owner: u64,
    until: u64,
}

/// Reads in rounds. Another process may have scribbled on a shared pool, so it trusts no length.
pub struct Consumer {
    pool: Pool,
    rings: Vec<Reading>,
    wakes_seen: u32,
}

impl Consumer {
    pub fn new(pool: Pool) -> Self {
        Self { pool, rings: Vec::new(), wakes_seen: 0 }
    }

    /// Sleeps until the next round is due, or someone has called [`Pool::wake_consumer`] since the last began.
    pub fn wait(&self) {
        self.pool.sleep_unless_woken_since(self.wakes_seen, ROUND);
    }

    /// Fixes which entries [`Self::read`] gives: those that are complete now.
    pub fn begin_round(&mut self) {
        let header = self.pool.header();
        self.wakes_seen = header.wake.load(Acquire);
        header.heartbeat.0.fetch_add(1, Relaxed);
        self.rings.resize((header.rings_in_use.load(Acquire) as usize).min(RINGS), Reading::default());
        for (reading, ring) in self.rings.iter_mut().zip(&header.rings) {
            reading.until = ring.head.0.load(Acquire);
        }
    }

    pub fn read(&mut self, mut each: impl FnMut(Entry<'_>)) {
        let header = self.pool.header();
        for (index, (reading, ring)) in self.rings.iter_mut().zip(&header.rings).enumerate() {
            let (data, capacity) = self.pool.data(index);
            let mut tail = ring.tail.0.load(Relaxed);
            while tail != reading.until {
                let (offset, waiting) = (tail as usize % capacity, reading.until.wrapping_sub(tail));
                // SAFETY: the bytes are inside the ring, and producers leave them alone until the tail has passed.
                let bytes =
                    unsafe { slice::from_raw_parts(data.add(offset), (capacity - offset).min(waiting as usize)) };
                let mut used = 0;
                while (used as u64) < RELEASE_STEP
                    && let Some((kind, payload)) = bytes.get(used..).and_then(split_entry)
                {
                    used += entry_size(payload.len());
                    match kind {
                        EntryKind::PADDING => {}
                        EntryKind::OWNER => reading.owner = payload.try_into().map_or(0, u64::from_ne_bytes),
                        _ => each(Entry {
                            kind,
                            process: (reading.owner >> 32) as u32,
                            thread: reading.owner as u32,
                            payload,
                        }),
                    }
                }
                if used == 0 || used > bytes.len() || waiting > capacity as u64 {
                    self.pool.count(Fault::Dropped);
                    tail = reading.until;
                } else {
                    tail = tail.wrapping_add(used as u64);
                }
                ring.tail.0.store(tail, Release);
                header.heartbeat.0.fetch_add(1, Relaxed);
            }
        }
    }
}

#[inline]
fn split_entry(bytes: &[u8]) -> Option<(EntryKind, &[u8])> {
    let (&[a, b, c, d, e, f, g, h], rest) = bytes.split_first_chunk::<ENTRY_HEADER>()?;
    Some((EntryKind(u32::from_ne_bytes([e, f, g, h])), rest.get(..u32::from_ne_bytes([a, b, c, d]) as usize)?))
}
