//! What lets a [`LargeVec`] stand where a `Vec` would.

use std::fmt;
use std::ops::Range;

use super::LargeVec;

impl<T: Copy> Default for LargeVec<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Clone for LargeVec<T> {
    fn clone(&self) -> Self {
        self[..].into()
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for LargeVec<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self[..].fmt(out)
    }
}

impl<T: Copy + PartialEq, Other: AsRef<[T]>> PartialEq<Other> for LargeVec<T> {
    fn eq(&self, other: &Other) -> bool {
        self[..] == *other.as_ref()
    }
}

impl<T: Copy + Eq> Eq for LargeVec<T> {}

impl<T: Copy> AsRef<[T]> for LargeVec<T> {
    #[inline]
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Copy> From<&[T]> for LargeVec<T> {
    fn from(items: &[T]) -> Self {
        let mut copy = Self::with_capacity(items.len());
        copy.extend_from_slice(items);
        copy
    }
}

impl<T: Copy> From<Vec<T>> for LargeVec<T> {
    fn from(items: Vec<T>) -> Self {
        items[..].into()
    }
}

impl<T: Copy> FromIterator<T> for LargeVec<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut all = Self::new();
        all.extend(items);
        all
    }
}

pub struct IntoIter<T: Copy> {
    items: LargeVec<T>,
    places: Range<usize>,
}

impl<T: Copy> Iterator for IntoIter<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.places.next().map(|place| self.items[place])
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.places.size_hint()
    }
}

impl<T: Copy> IntoIterator for LargeVec<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    fn into_iter(self) -> IntoIter<T> {
        IntoIter { places: 0..self.len(), items: self }
    }
}

impl<'a, T: Copy> IntoIterator for &'a LargeVec<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T: Copy> IntoIterator for &'a mut LargeVec<T> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catch_exhaustion;

    #[test]
    fn it_changes_as_a_vec_does_at_every_size() {
        for len in [0, 1, 5, 20_000, 300_000] {
            let (mut large, mut plain) = (LargeVec::from_iter(0..len), Vec::from_iter(0u32..len));
            large.resize_in_parallel(len as usize + 9, 7);
            plain.resize(len as usize + 9, 7);
            let taken: Vec<_> = plain.extract_if(.., |item| *item % 3 == 0).collect();
            assert!(large.take_where(|item| item % 3 == 0) == taken);
            large.dedup_by(|item, kept| *item / 4 == *kept / 4);
            plain.dedup_by(|item, kept| *item / 4 == *kept / 4);
            large.shrink_to_fit();
            large.extend_from_slice(&taken);
            plain.extend_from_slice(&taken);
            assert!(large.pop() == plain.pop() && large == plain, "{len} items");
        }
    }

    #[test]
    fn a_refusal_can_be_caught_on_another_thread_and_leaves_the_array_whole() {
        let mut items = LargeVec::filled(1u64, 3);
        assert!(catch_exhaustion(|| rayon::join(|| (), || items.reserve(1 << 59))).is_err());
        assert_eq!(items, [1, 1, 1]);
    }
}
