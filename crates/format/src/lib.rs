//! The bytes of an Ascend capture. This crate reads and writes them and knows nothing of their meaning.

#![cfg_attr(not(feature = "files"), allow(dead_code))]

pub mod chip;
pub mod comm;
pub mod counters;
pub mod device;
pub mod graph;
pub mod host;
#[cfg(feature = "files")]
pub mod layout;
pub mod marker;
#[cfg(feature = "files")]
pub mod metadata;
pub mod plausible;
pub mod stream;
mod ticks;
pub mod torch;

/// The integer types of record layouts: little-endian and unaligned.
pub use zerocopy::little_endian::{F32, F64, I16, I32, I64, U16, U32, U64};

pub use self::ticks::Ticks;

/// The start of a record's body, as the layout that its type has.
#[inline]
pub fn body_as<B, const ROOM: usize>(body: &[u8; ROOM]) -> &B
where
    B: zerocopy::FromBytes + zerocopy::KnownLayout + zerocopy::Immutable + zerocopy::Unaligned,
{
    const { assert!(size_of::<B>() <= ROOM) };
    B::ref_from_prefix(body).unwrap_or_else(|_| unreachable!("the size is asserted above")).0
}

/// Makes records of layouts that bear a magic number: `marked!(First, Second: |record| record.magic.get() == MAGIC)`.
///
/// After a `;` may follow what else a record of the right layout satisfies.
#[macro_export]
macro_rules! marked {
    ($($layout:ty),+: |$record:ident| $is_marked:expr) => {
        $crate::marked!($($layout),+: |$record| $is_marked; { _ = $record; true });
    };
    ($($layout:ty),+: |$record:ident| $is_marked:expr; $is_plausible:expr) => {$(
        impl $crate::stream::Record for $layout {
            const MARKED: bool = true;

            fn is_marked(&self) -> bool {
                let $record = self;
                $is_marked
            }

            fn plausibility(_source: &str) -> $crate::plausible::Test<Self> {
                |$record| $is_plausible
            }
        }
    )+};
}

/// Declares on-disk structs: plain data with no padding, which can be cast to and from bytes.
#[macro_export]
macro_rules! layouts {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug)]
        #[derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::KnownLayout, zerocopy::Immutable)]
        #[derive(zerocopy::Unaligned)]
        #[repr(C)]
        $item
    )*};
}
