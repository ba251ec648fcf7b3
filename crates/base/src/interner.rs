//! Gives equal keys one small number, from any thread.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{PoisonError, RwLock};

use rustc_hash::FxHashMap;

/// Numbers depend on which thread came first, so no output may depend on their order.
pub struct Interner<K, V> {
    numbers: RwLock<FxHashMap<K, u32>>,
    values: boxcar::Vec<V>,
}

impl<K, V> Default for Interner<K, V> {
    fn default() -> Self {
        Self { numbers: RwLock::default(), values: boxcar::Vec::new() }
    }
}

impl<K: Hash + Eq, V> Interner<K, V> {
    /// The number of `key`. For a new key, `make` gives what to store for it, and must not use this interner.
    pub fn intern<Q>(&self, key: &Q, make: impl FnOnce() -> (K, V)) -> u32
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        if let Some(number) = self.find(key) {
            return number;
        }
        let (key, value) = make();
        let mut numbers = self.numbers.write().unwrap_or_else(PoisonError::into_inner);
        *numbers.entry(key).or_insert_with(|| self.values.push(value) as u32)
    }

    pub fn find<Q>(&self, key: &Q) -> Option<u32>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.numbers.read().unwrap_or_else(PoisonError::into_inner).get(key).copied()
    }

    #[inline]
    pub fn get(&self, number: u32) -> &V {
        &self.values[number as usize]
    }

    /// The values in order of number.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.values.iter().map(|(_, value)| value)
    }

    pub fn into_values(self) -> Vec<V> {
        self.values.into_iter().collect()
    }
}
