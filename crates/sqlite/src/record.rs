//! The record format: a header of serial types, then the values.

const NULL: u8 = 0;
const REAL: u8 = 7;
const ZERO: u8 = 8;
const EMPTY_TEXT: u64 = 13;

/// The serial type and the width of an integer, by the count of whole bytes below its sign bit.
const INTEGERS: [(u8, u8); 8] = [(1, 1), (2, 2), (3, 3), (4, 4), (5, 6), (5, 6), (6, 8), (6, 8)];

pub const MAX_VARINT_LEN: usize = 9;

/// One row or index entry under construction.
#[derive(Default)]
pub struct Record {
    types: Vec<u8>,
    values: Vec<u8>,
}

impl Record {
    #[inline]
    pub fn null(&mut self) {
        self.types.push(NULL);
    }

    #[inline]
    pub fn int(&mut self, value: i64) {
        let magnitude = (value ^ (value >> 63)) as u64;
        let (serial_type, width) = INTEGERS[((magnitude << 1) | 1).ilog2() as usize / 8];
        let (serial_type, stored) = if value as u64 <= 1 { (ZERO + value as u8, 0) } else { (serial_type, width) };
        self.types.push(serial_type);
        // Storing all eight bytes and dropping the excess is much faster than a copy of varying length.
        let end = self.values.len() + usize::from(stored);
        self.values.extend_from_slice(&(value << (64 - 8 * width)).to_be_bytes());
        self.values.truncate(end);
    }

    #[inline]
    pub fn real(&mut self, value: f64) {
        if value.is_nan() {
            return self.null();
        }
        self.types.push(REAL);
        self.values.extend_from_slice(&value.to_be_bytes());
    }

    #[inline]
    pub fn text(&mut self, value: &str) {
        put_varint(&mut self.types, EMPTY_TEXT + 2 * value.len() as u64);
        self.values.extend_from_slice(value.as_bytes());
    }

    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    /// The length of what [`Self::drain_into`] writes.
    #[inline]
    pub fn len(&self) -> usize {
        self.header_len() + self.values.len()
    }

    /// Appends the encoded record to `out` and starts a new one.
    #[inline]
    pub fn drain_into(&mut self, out: &mut Vec<u8>) {
        put_varint(out, self.header_len() as u64);
        out.append(&mut self.types);
        out.append(&mut self.values);
    }

    /// The header starts with its own length, which counts that number too.
    #[inline]
    fn header_len(&self) -> usize {
        let types = self.types.len();
        if types < 0x7f { types + 1 } else { types + varint_len((types + varint_len(types as u64)) as u64) }
    }
}

#[inline]
pub fn varint_len(value: u64) -> usize {
    ((value | 1).ilog2() as usize / 7 + 1).min(MAX_VARINT_LEN)
}

/// Appends big-endian groups of seven bits. A ninth byte holds eight.
#[inline]
pub fn put_varint(out: &mut Vec<u8>, value: u64) {
    let continued = |shift: usize| (value >> shift) as u8 | 0x80;
    let last = value as u8 & 0x7f;
    match value {
        0..0x80 => out.push(last),
        0x80..0x4000 => out.extend_from_slice(&[continued(7), last]),
        0x4000..0x20_0000 => out.extend_from_slice(&[continued(14), continued(7), last]),
        0x20_0000..0x100_0000_0000_0000 => {
            out.extend((1..varint_len(value)).rev().map(|group| continued(7 * group)));
            out.push(last);
        }
        _ => {
            out.extend((0..8).rev().map(|group| continued(7 * group + 8)));
            out.push(value as u8);
        }
    }
}
