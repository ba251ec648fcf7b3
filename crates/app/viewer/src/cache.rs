//! Keeps what was used last, by its size in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) trait Weighed {
    fn bytes(&self) -> usize;
}

/// By capture.
pub(crate) struct Cache<T> {
    /// Each with the time of its last use, which is 0 if nobody has asked for it.
    entries: BTreeMap<u32, (Arc<T>, u64)>,
    clock: u64,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), clock: 0 }
    }
}

impl<T: Weighed> Cache<T> {
    pub fn get(&mut self, capture: u32) -> Option<Arc<T>> {
        let (value, used) = self.entries.get_mut(&capture)?;
        self.clock += 1;
        *used = self.clock;
        Some(value.clone())
    }

    /// As `get`, but it does not count as a use.
    pub fn peek(&self, capture: u32) -> Option<Arc<T>> {
        self.entries.get(&capture).map(|(value, _)| value.clone())
    }

    pub fn insert(&mut self, capture: u32, value: Arc<T>) {
        self.entries.insert(capture, (value, 0));
    }

    pub fn bytes(&self) -> usize {
        self.entries.values().map(|(value, _)| value.bytes()).sum()
    }

    /// Drops the least recently used until the rest fit, but never the last one.
    pub fn shrink_to(&mut self, room: usize) {
        let mut held = self.bytes();
        while held > room && self.entries.len() > 1 {
            let oldest = self.entries.iter().rev().min_by_key(|(_, (_, used))| *used).map(|(&capture, _)| capture);
            let dropped = oldest.and_then(|capture| self.entries.remove(&capture));
            held = held.saturating_sub(dropped.map_or(held, |(value, _)| value.bytes()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Weighed for usize {
        fn bytes(&self) -> usize {
            *self
        }
    }

    #[test]
    fn what_nobody_asked_for_goes_first_and_the_latest_stays() {
        let mut cache = Cache::default();
        (0..4).for_each(|capture| cache.insert(capture, Arc::new(10usize)));
        cache.get(3);
        cache.get(0);
        cache.shrink_to(25);
        assert_eq!(cache.entries.keys().collect::<Vec<_>>(), [&0, &3]);
        cache.shrink_to(0);
        assert_eq!(cache.entries.keys().collect::<Vec<_>>(), [&0]);
    }
}
