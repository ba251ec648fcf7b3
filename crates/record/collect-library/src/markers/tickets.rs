//! Tables in which an open range leaves a value for its end, which may come on any thread.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const PLACES: usize = (1 << 14) - 1;
const FREE: u64 = 0;

/// The streams of mstx ranges.
pub static STREAMS: Tickets = Tickets::new();
/// The handles of msproftx ranges, whose own ids have only 32 bits.
pub static STAMP_RANGES: Tickets = Tickets::new();

struct Place {
    key: AtomicU64,
    value: AtomicU64,
}

/// Tickets count from 1 and have 14 bits.
pub struct Tickets([Place; PLACES]);

impl Tickets {
    const fn new() -> Self {
        Self([const { Place { key: AtomicU64::new(FREE), value: AtomicU64::new(0) } }; PLACES])
    }

    /// `key` is not 0. None if every place is taken.
    pub fn issue(&self, key: u64, value: u64) -> Option<u32> {
        let first = (key % PLACES as u64) as usize;
        let claims = |&at: &usize| self.0[at].key.compare_exchange(FREE, key, AcqRel, Relaxed).is_ok();
        let at = (first..PLACES).chain(0..first).find(claims)?;
        self.0[at].value.store(value, Release);
        Some(at as u32 + 1)
    }

    /// The key under which a ticket is held now.
    pub fn key(&self, ticket: u32) -> Option<u64> {
        Some(self.place(ticket)?.key.load(Acquire)).filter(|&key| key != FREE)
    }

    /// Frees the place and gives the value, once.
    #[inline]
    pub fn redeem(&self, ticket: u32, key: u64) -> Option<u64> {
        let place = self.place(ticket).filter(|_| key != FREE)?;
        let value = place.value.load(Acquire);
        place.key.compare_exchange(key, FREE, AcqRel, Relaxed).is_ok().then_some(value)
    }

    #[inline]
    fn place(&self, ticket: u32) -> Option<&Place> {
        self.0.get(ticket.checked_sub(1)? as usize)
    }
}
