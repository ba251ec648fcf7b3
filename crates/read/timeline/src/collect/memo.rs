//! Remembers what was made of some texts, so that they are decoded and interned once.

use rustc_hash::FxHashMap;

/// Each thread has its own memos, so one starts afresh when its keys take this many bytes.
const MAX_BYTES: usize = 2 << 20;

pub struct Memo<V> {
    known: FxHashMap<Box<[u8]>, V>,
    bytes: usize,
    key: Vec<u8>,
}

impl<V: Copy> Memo<V> {
    pub fn new() -> Self {
        Self { known: FxHashMap::default(), bytes: 0, key: Vec::new() }
    }

    /// `texts` must be all that `make` depends on.
    #[inline]
    pub fn get<const N: usize>(&mut self, texts: [&[u8]; N], make: impl FnOnce() -> V) -> V {
        self.key.clear();
        for text in texts {
            self.key.extend_from_slice(text);
            self.key.push(0);
        }
        if let Some(&value) = self.known.get(&self.key[..]) {
            return value;
        }
        self.bytes += self.key.len();
        if self.bytes > MAX_BYTES {
            self.known.clear();
            self.bytes = self.key.len();
        }
        *self.known.entry(self.key[..].into()).or_insert(make())
    }
}
