//! The time stamp of a record.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::U64;

/// A reading of the host's or a device's tick counter. Only that folder's clock can turn it into a time.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    FromBytes,
    IntoBytes,
    KnownLayout,
    Immutable,
    Unaligned,
)]
#[repr(transparent)]
pub struct Ticks(U64);

impl Ticks {
    /// What a record has for a time that was not taken.
    pub const UNSET: Self = Self::new(0);

    #[inline]
    pub const fn new(count: u64) -> Self {
        Self(U64::new(count))
    }

    #[inline]
    pub const fn get(self) -> u64 {
        self.0.get()
    }
}

impl From<u64> for Ticks {
    #[inline]
    fn from(count: u64) -> Self {
        Self::new(count)
    }
}
