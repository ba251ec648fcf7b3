//! Raw counts, and the compact form in which a kernel's are kept.

use std::sync::{Mutex, PoisonError};

use npuprof_format::U64;

use super::formula::CoreKind;
use super::meter::{Meter, Reading, SLOTS};

pub(super) const NONE: u32 = u32::MAX;
/// An event can count several times in a cycle, but not this often.
const MOST_PER_CYCLE: f64 = 256.0;

/// The counts of events by slot, and then the cycles.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts([u64; SLOTS + 1]);

impl Counts {
    #[inline]
    pub fn new<const N: usize>(cycles: U64, events: &[U64; N]) -> Self {
        let mut counts = [0; SLOTS + 1];
        counts.iter_mut().zip(events).for_each(|(count, event)| *count = event.get());
        counts[SLOTS] = cycles.get();
        Self(counts)
    }

    #[inline]
    pub fn cycles(&self) -> f64 {
        self.0[SLOTS] as f64
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum = sum.saturating_add(count));
    }

    /// Marks the counts that cannot be true if the cores ran for at most `most_cycles`.
    #[inline]
    pub fn doubts(&self, most_cycles: f64) -> Doubts {
        let (most_cycles, most_events) = (most_cycles as u64, (most_cycles * MOST_PER_CYCLE) as u64);
        let events = (0..SLOTS).map(|slot| u16::from(self.0[slot] > most_events) << slot).sum::<u16>();
        Doubts(events).with_cycles(self.0[SLOTS] > most_cycles)
    }

    /// A reading of cores that worked for `micros`, which was either measured or derived from the cycles.
    #[inline]
    pub fn reading<'a>(&self, meter: &'a Meter, doubts: Doubts, micros: f64, is_measured: bool) -> Reading<'a> {
        let trusted = |slot: usize| if doubts.0 >> slot & 1 == 0 { self.0[slot] as f64 } else { f64::NAN };
        let (cycles, mut counts) = (trusted(SLOTS), std::array::from_fn(trusted));
        counts[SLOTS] = f64::NAN;
        // Dividing a derived time by the same cycles undoes their error, so the pipes keep their times.
        let micros_per_cycle = micros / if is_measured && cycles.is_nan() { cycles } else { self.cycles().max(1.0) };
        let micros = if is_measured || !cycles.is_nan() { micros } else { f64::NAN };
        Reading { meter, micros, cycles, micros_per_cycle, counts }
    }
}

/// One bit for each of the [`Counts`] that is impossible.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Doubts(u16);

impl Doubts {
    pub const ALL: Self = Self(u16::MAX);

    pub fn with_cycles(self, are_impossible: bool) -> Self {
        Self(self.0 | u16::from(are_impossible) << SLOTS)
    }
}

/// What one kind of core counted for one task.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub micros: f64,
    /// The task's place, until it is filed. Then the place of the tally of the other kind of core, or [`NONE`].
    pub link: u32,
    /// If `is_large`, the first is a place among the [`LargeCounts`].
    counts: [u32; SLOTS + 1],
    is_large: bool,
    on_vector: bool,
    pub doubts: Doubts,
}

/// Counts that need more than 32 bits, as those of a kernel that runs for a tenth of a second do.
#[derive(Default)]
pub(super) struct LargeCounts(Mutex<Vec<Counts>>);

impl LargeCounts {
    pub fn into_vec(self) -> Vec<Counts> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, place: usize) -> Counts {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)[place]
    }

    fn push(&self, counts: Counts) -> u32 {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.push(counts);
        all.len() as u32 - 1
    }
}

impl Tally {
    #[inline]
    pub fn new(kind: CoreKind, counts: &Counts, large: &LargeCounts) -> Self {
        let is_large = counts.0.iter().fold(0, |bits, count| bits | count) > u64::from(u32::MAX);
        let mut small = counts.0.map(|count| count as u32);
        if is_large {
            small[0] = large.push(*counts);
        }
        Self { counts: small, is_large, on_vector: kind == CoreKind::Vector, ..Self::default() }
    }

    #[inline]
    pub fn kind(&self) -> CoreKind {
        CoreKind::vector_if(self.on_vector)
    }

    #[inline(always)]
    pub fn reading<'a>(&self, meter: &'a Meter, large: &[Counts], is_measured: bool) -> Reading<'a> {
        if self.is_large || self.doubts != Doubts::default() {
            return self.unusual_reading(meter, large, is_measured);
        }
        let mut counts = self.counts.map(f64::from);
        let cycles = std::mem::replace(&mut counts[SLOTS], f64::NAN);
        Reading { meter, micros: self.micros, cycles, micros_per_cycle: self.micros / cycles.max(1.0), counts }
    }

    #[cold]
    fn unusual_reading<'a>(&self, meter: &'a Meter, large: &[Counts], is_measured: bool) -> Reading<'a> {
        self.counts(|place| large[place]).reading(meter, self.doubts, self.micros, is_measured)
    }

    #[inline]
    pub fn counts(&self, large: impl Fn(usize) -> Counts) -> Counts {
        if self.is_large { large(self.counts[0] as usize) } else { Counts(self.counts.map(u64::from)) }
    }
}
