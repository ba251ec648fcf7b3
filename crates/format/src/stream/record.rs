//! What a layout must tell, so that its records can be found in a stream.

use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned};

use crate::plausible::Test;

/// A record of fixed size.
pub trait Record: FromBytes + KnownLayout + Immutable + Unaligned + Sized {
    /// Whether every record bears a mark, such as a magic number, by which it can be found.
    const MARKED: bool = false;
    /// Whether a record of nothing but zeros can be meant. Otherwise it is a part of the file that was never written.
    const MAY_BE_BLANK: bool = false;

    /// Whether the mark is there.
    fn is_marked(&self) -> bool {
        true
    }

    /// A stricter test, for bytes at a place where no record was expected.
    fn is_convincing(&self) -> bool {
        self.is_marked()
    }

    /// The test of whether a record of a source has this layout. One that fails it is reported and left out.
    fn plausibility(_source: &str) -> Test<Self> {
        |_| true
    }
}
