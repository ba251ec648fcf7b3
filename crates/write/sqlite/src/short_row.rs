//! A row that is encoded straight into its page.
//!
//! Nearly all rows are short. Every length in such a row takes one byte, so each byte's place is known at once.

use crate::record::{EMPTY_TEXT, EncodedInteger, Fields, NULL, REAL};

/// The greatest number that a varint holds in one byte.
const ONE_BYTE: u8 = 0x7f;
/// The bytes that a row may write to. No place that a `u8` can name needs a bounds check in them.
pub const ROOM: usize = 256 + 8;

/// The record of a row. See [`Leaves::add_short_rows`](crate::Leaves::add_short_rows).
pub struct ShortRow<'a> {
    bytes: &'a mut [u8; ROOM],
    /// Where the next serial type goes, and where the next value does.
    next_type: u8,
    end: u8,
}

impl<'a> ShortRow<'a> {
    #[inline(always)]
    pub(crate) fn new(bytes: &'a mut [u8; ROOM], columns: usize) -> Option<Self> {
        let header = u8::try_from(columns + 1).ok().filter(|header| (2..=ONE_BYTE).contains(header))?;
        bytes[0] = header;
        Some(Self { bytes, next_type: 1, end: header })
    }

    #[inline(always)]
    fn put(&mut self, serial_type: u8, bytes: [u8; 8], width: u8) {
        self.bytes[usize::from(self.next_type)] = serial_type;
        self.bytes[usize::from(self.end)..][..8].copy_from_slice(&bytes);
        (self.next_type, self.end) = (self.next_type.wrapping_add(1), self.end.saturating_add(width));
    }

    #[inline(always)]
    pub fn encoded(&mut self, EncodedInteger((serial_type, bytes, width)): EncodedInteger) {
        self.put(serial_type, bytes, width);
    }

    /// Its length, if it has a value for each column and stayed short.
    #[inline(always)]
    pub(crate) fn finish(self) -> Option<u8> {
        (self.next_type == self.bytes[0] && self.end <= ONE_BYTE).then_some(self.end)
    }
}

impl Fields for ShortRow<'_> {
    #[inline(always)]
    fn null(&mut self) {
        self.put(NULL, [0; 8], 0);
    }

    #[inline(always)]
    fn int(&mut self, value: i64) {
        self.encoded(value.into());
    }

    #[inline(always)]
    fn real(&mut self, value: f64) {
        if value.is_nan() { self.null() } else { self.put(REAL, value.to_be_bytes(), 8) }
    }

    #[inline(always)]
    fn text(&mut self, value: impl AsRef<[u8]>) {
        let (text, start) = (value.as_ref(), usize::from(self.end));
        let serial_type = EMPTY_TEXT + 2 * text.len() as u64;
        if serial_type > ONE_BYTE.into() || self.end > ONE_BYTE {
            self.end = u8::MAX;
            return;
        }
        self.put(serial_type as u8, [0; 8], text.len() as u8);
        self.bytes[start..start + text.len()].copy_from_slice(text);
    }
}
