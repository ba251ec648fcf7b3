//! The record format: a header of serial types, then the values.

use crate::buffer::{Buffer, varint_len};

pub const NULL: u8 = 0;
pub const REAL: u8 = 7;
const ZERO: u8 = 8;
pub const EMPTY_TEXT: u64 = 13;

/// The serial type and the width of an integer, by the count of whole bytes that it needs beside its sign bit.
const INTEGERS: [(u8, u8); 8] = [(1, 1), (2, 2), (3, 3), (4, 4), (5, 6), (5, 6), (6, 8), (6, 8)];

/// An integer as a record has it, for a value that many rows share.
#[derive(Clone, Copy)]
pub struct EncodedInteger(pub(crate) (u8, [u8; 8], u8));

impl From<i64> for EncodedInteger {
    #[inline(always)]
    fn from(value: i64) -> Self {
        Self(integer(value))
    }
}

/// The serial type of an integer, its bytes, and how many of those count.
#[inline(always)]
pub fn integer(value: i64) -> (u8, [u8; 8], u8) {
    if let 0 | 1 = value {
        return (ZERO + value as u8, [0; 8], 0);
    }
    let (serial_type, width) = INTEGERS[((value ^ (value << 1)) as u64 | 1).ilog2() as usize / 8];
    (serial_type, value.rotate_right(8 * u32::from(width)).to_be_bytes(), width)
}

/// Takes the values of a row, one column after another.
pub trait Fields {
    /// Adds a NULL. This is also the value to give for an `INTEGER PRIMARY KEY`, which reads as the rowid.
    fn null(&mut self);
    fn int(&mut self, value: i64);
    /// Adds a float. NaN is stored as NULL, as SQLite does.
    fn real(&mut self, value: f64);
    /// Adds text in UTF-8.
    fn text(&mut self, value: impl AsRef<[u8]>);
}

/// One row or index entry under construction.
#[derive(Default)]
pub struct Record {
    types: Buffer<128>,
    values: Buffer<1024>,
}

impl Record {
    #[inline(always)]
    pub fn null(&mut self) {
        self.types.put_array([NULL]);
    }

    #[inline(always)]
    pub fn int(&mut self, value: i64) {
        let (serial_type, bytes, width) = integer(value);
        self.types.put_array([serial_type]);
        self.values.put_prefix(&bytes, width.into());
    }

    #[inline(always)]
    pub fn real(&mut self, value: f64) {
        if value.is_nan() {
            return self.null();
        }
        self.types.put_array([REAL]);
        self.values.put_array(value.to_be_bytes());
    }

    #[inline(always)]
    pub fn text(&mut self, value: &[u8]) {
        self.types.put_varint(EMPTY_TEXT + 2 * value.len() as u64);
        self.values.put(value);
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.types.len() == 0
    }

    /// The length of what [`Self::drain_into`] writes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.header_len() + self.values.len()
    }

    /// Appends the encoded record to `out` and starts a new one.
    #[inline(always)]
    pub fn drain_into<const N: usize>(&mut self, out: &mut Buffer<N>) {
        out.put_varint(self.header_len() as u64);
        self.types.drain_into::<16, N>(out);
        self.values.drain_into::<64, N>(out);
    }

    /// The header starts with its own length, which counts that number too.
    #[inline(always)]
    fn header_len(&self) -> usize {
        let types = self.types.len();
        if types < 0x7f { types + 1 } else { types + varint_len((types + varint_len(types as u64)) as u64) }
    }
}
