//! The bytes of an Ascend capture. This crate reads and writes them and knows nothing of their meaning.

pub mod chip;
pub mod comm;
pub mod counters;
pub mod device;
pub mod graph;
pub mod host;
pub mod layout;
pub mod marker;
pub mod metadata;
pub mod stream;
pub mod torch;

/// The integer types of record layouts: little-endian and unaligned.
pub use zerocopy::little_endian::{F32, F64, I16, I32, I64, U16, U32, U64};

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
