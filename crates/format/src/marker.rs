//! The records of the user's marks and ranges, in `msproftx` on the host and in `ts_track` on a device.

use crate::{I32, Ticks, U16, U32, U64, layouts};

/// The tag of a device's trace point for a mark. Before CANN 9.1 the two ends of a range have it too.
pub const MARK_TAG: u16 = 11;
/// The tag of a device's trace point for either end of a range.
pub const RANGE_TAG: u16 = 12;

layouts! {
    /// The body of `msproftx`: a marker, or one part of the message of one.
    pub struct Stamp {
        /// [`Stamp::MSPROFTX`] or [`Stamp::MSTX`].
        pub family: U16,
        /// The records of one long message count from 0, and differ in nothing else but their text.
        pub part: U16,
        pub reserved: U32,
        /// In the older interface, the magic number again and then [`Stamp::DATA_TAG`]. Readers ignore both.
        pub magic: U16,
        pub data_tag: U16,
        pub process: U32,
        pub thread: U32,
        pub category: U32,
        /// 0 a mark, 1 a push and pop, 2 a range, 3 a mark on a stream.
        pub event: U32,
        pub payload_type: I32,
        pub payload: U64,
        pub start_ticks: Ticks,
        pub end_ticks: Ticks,
        pub id: U64,
        /// The hash of the domain's name.
        pub domain: U64,
        pub message_type: I32,
        /// Ends at the first 0, which may be inside a character.
        pub message: [u8; 156],
    }
}

impl Stamp {
    /// The older interface, whose markers have a category and a payload.
    pub const MSPROFTX: u16 = 0;
    /// The newer interface, whose markers have an id and a domain.
    pub const MSTX: u16 = 1;
    pub const DATA_TAG: u16 = 120;
}

/// The text in a field of fixed size.
#[inline]
pub fn until_zero(field: &[u8]) -> &[u8] {
    std::ffi::CStr::from_bytes_until_nul(field).map_or(field, |text| text.to_bytes())
}
