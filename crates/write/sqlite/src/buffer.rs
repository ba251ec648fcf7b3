//! A byte buffer for many tiny writes.
//!
//! A copy of varying length is a call to `memcpy`, which costs more than encoding a value. So short writes copy a
//! fixed count of bytes into an inline array and keep only those that count.

/// Holds `spilled`, then the first `used` bytes of `recent`. It is fast while it has fewer than `N` bytes.
pub struct Buffer<const N: usize> {
    spilled: Vec<u8>,
    recent: [u8; N],
    used: usize,
}

impl<const N: usize> Default for Buffer<N> {
    fn default() -> Self {
        Self { spilled: Vec::new(), recent: [0; N], used: 0 }
    }
}

impl<const N: usize> Buffer<N> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.spilled.len() + self.used
    }

    /// Appends the first `count` of `bytes`.
    #[inline(always)]
    pub fn put_prefix<const M: usize>(&mut self, bytes: &[u8; M], count: usize) {
        if self.used > N - M {
            self.spill(&[]);
            // Stated here, it spares the copy below its bounds check.
            self.used = 0;
        }
        let used = self.used;
        self.recent[used..used + M].copy_from_slice(bytes);
        self.used = used + count;
    }

    #[inline(always)]
    pub fn put_array<const M: usize>(&mut self, bytes: [u8; M]) {
        self.put_prefix(&bytes, M);
    }

    #[inline]
    pub fn put(&mut self, bytes: &[u8]) {
        match self.recent.get_mut(self.used..self.used + bytes.len()) {
            Some(space) => {
                space.copy_from_slice(bytes);
                self.used += bytes.len();
            }
            None => self.spill(bytes),
        }
    }

    /// The bytes after the end. What is written there counts only after [`Self::keep_spare`].
    #[inline(always)]
    pub fn spare(&mut self) -> &mut [u8] {
        &mut self.recent[self.used..]
    }

    #[inline(always)]
    pub fn keep_spare(&mut self, count: usize) {
        self.used += count;
    }

    /// Appends big-endian groups of seven bits. A ninth byte holds eight.
    #[inline(always)]
    pub fn put_varint(&mut self, value: u64) {
        match short_varint(value) {
            Some((bytes, len)) => self.put_prefix(&bytes, len),
            None => self.put_long_varint(value),
        }
    }

    fn put_long_varint(&mut self, value: u64) {
        let len = varint_len(value);
        let last_bits = if len == MAX_VARINT_LEN { 8 } else { 7 };
        for group in (0..len - 1).rev() {
            self.put_array([(value >> (last_bits + 7 * group)) as u8 | 0x80]);
        }
        self.put_array([(value % (1 << last_bits)) as u8]);
    }

    /// Moves the bytes to the end of `out`, fastest if there are at most `USUAL`.
    #[inline(always)]
    pub fn drain_into<const USUAL: usize, const M: usize>(&mut self, out: &mut Buffer<M>) {
        match self.recent.first_chunk::<USUAL>() {
            Some(bytes) if self.used <= USUAL && self.spilled.is_empty() => out.put_prefix(bytes, self.used),
            _ => self.drain_long(out),
        }
        self.used = 0;
    }

    #[inline(never)]
    fn drain_long<const M: usize>(&mut self, out: &mut Buffer<M>) {
        if !self.spilled.is_empty() {
            out.put(&self.spilled);
            self.spilled.clear();
        }
        out.put(&self.recent[..self.used]);
    }

    /// Empties the buffer and returns what it held.
    pub fn take(&mut self) -> Vec<u8> {
        self.spill(&[]);
        std::mem::take(&mut self.spilled)
    }

    /// Moves the bytes to the end of `out`.
    pub fn drain_to_vec(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.spilled);
        out.extend_from_slice(&self.recent[..std::mem::take(&mut self.used)]);
    }

    #[cold]
    #[inline(never)]
    fn spill(&mut self, more: &[u8]) {
        self.spilled.extend_from_slice(&self.recent[..std::mem::take(&mut self.used)]);
        self.spilled.extend_from_slice(more);
    }
}

pub const MAX_VARINT_LEN: usize = 9;

/// The bytes of a varint that takes at most four, and how many it takes.
#[inline(always)]
pub fn short_varint(value: u64) -> Option<([u8; 4], usize)> {
    let continued = |shift: usize| (value >> shift) as u8 | 0x80;
    let last = value as u8 & 0x7f;
    match value {
        0..0x80 => Some(([last, 0, 0, 0], 1)),
        0x80..0x4000 => Some(([continued(7), last, 0, 0], 2)),
        0x4000..0x20_0000 => Some(([continued(14), continued(7), last, 0], 3)),
        0x20_0000..0x1000_0000 => Some(([continued(21), continued(14), continued(7), last], 4)),
        _ => None,
    }
}

#[inline(always)]
pub fn varint_len(value: u64) -> usize {
    ((value | 1).ilog2() as usize / 7 + 1).min(MAX_VARINT_LEN)
}
