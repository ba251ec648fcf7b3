//! The record format: a header of serial types, then the values.

use crate::buffer::{Buffer, varint_len};

const NULL: u8 = 0;
const REAL: u8 = 7;
const ZERO: u8 = 8;
const EMPTY_TEXT: u64 = 13;

/// The serial type and the width of an integer, by the count of whole bytes that it needs beside its sign bit.
const INTEGERS: [(u8, u8); 8] = [(1, 1), (2, 2), (3, 3), (4, 4), (5, 6), (5, 6), (6, 8), (6, 8)];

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
        if let 0 | 1 = value {
            return self.types.put_array([ZERO + value as u8]);
        }
        let (serial_type, width) = INTEGERS[((value ^ (value << 1)) as u64 | 1).ilog2() as usize / 8];
        self.types.put_array([serial_type]);
        self.values.put_prefix(&value.rotate_right(8 * u32::from(width)).to_be_bytes(), width.into());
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
    pub fn text(&mut self, value: &str) {
        self.types.put_varint(EMPTY_TEXT + 2 * value.len() as u64);
        self.values.put(value.as_bytes());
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
