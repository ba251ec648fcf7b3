//! An array that may have millions of items.

mod traits;

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::slice;

use rayon::prelude::*;

pub use self::traits::IntoIter;
use crate::block::{ALIGN, Block};
use crate::exhaustion::give_up;

/// A `Vec` of plain values that uses huge pages when it is large, and a file while a [`Spill`](crate::Spill) is in force.
///
/// If it can get neither, the work unwinds to [`catch_exhaustion`](crate::catch_exhaustion).
pub struct LargeVec<T: Copy> {
    block: Block,
    /// The block has room for `capacity` items, of which the first `len` are initialised.
    len: usize,
    capacity: usize,
    items: PhantomData<T>,
}

impl<T: Copy> LargeVec<T> {
    pub const fn new() -> Self {
        const { assert!(align_of::<T>() <= ALIGN) };
        Self { block: Block::EMPTY, len: 0, capacity: 0, items: PhantomData }
    }

    pub fn with_capacity(capacity: usize) -> Self {
        let mut items = Self::new();
        items.set_capacity(capacity);
        items
    }

    /// `len` copies of a value.
    pub fn filled(value: T, len: usize) -> Self {
        let mut items = Self::with_capacity(len);
        items.resize(len, value);
        items
    }

    #[inline]
    fn start(&self) -> *mut T {
        self.block.start().cast()
    }

    #[cfg(test)]
    pub(crate) fn home(&self) -> crate::block::Home {
        self.block.home()
    }

    fn set_capacity(&mut self, capacity: usize) {
        let bytes = capacity.checked_mul(size_of::<T>()).unwrap_or_else(|| give_up());
        self.block.resize(bytes, self.len * size_of::<T>());
        self.capacity = capacity;
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) {
        if more > self.capacity - self.len {
            self.grow(more);
        }
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        self.set_capacity(self.len.saturating_add(more).max(2 * self.capacity).max(4));
    }

    pub fn reserve_exact(&mut self, more: usize) {
        self.set_capacity(self.len.saturating_add(more).max(self.capacity));
    }

    pub fn shrink_to_fit(&mut self) {
        self.set_capacity(self.len);
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.reserve(1);
        // SAFETY: there is room for it.
        unsafe { self.start().add(self.len).write(item) };
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<T> {
        let last = self.last().copied()?;
        self.len -= 1;
        Some(last)
    }

    pub fn extend_from_slice(&mut self, items: &[T]) {
        self.reserve(items.len());
        // SAFETY: there is room for them, and `&mut self` means that they lie elsewhere.
        unsafe { self.start().add(self.len).copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        self.len += items.len();
    }

    pub fn resize(&mut self, len: usize, value: T) {
        self.reserve(len.saturating_sub(self.len));
        let start = self.start();
        // SAFETY: there is room for `len` items.
        (self.len..len).for_each(|index| unsafe { start.add(index).write(value) });
        self.len = len;
    }

    /// As [`Self::resize`], on all threads. Most of its time goes to faulting in new pages.
    pub fn resize_in_parallel(&mut self, len: usize, value: T)
    where
        T: Send + Sync,
    {
        /// A huge page.
        const BYTES_PER_TASK: usize = 2 << 20;
        let more = len.saturating_sub(self.len);
        self.reserve(more);
        // SAFETY: there is room for them, and they are not taken for initialised.
        let spare = unsafe { slice::from_raw_parts_mut(self.start().add(self.len).cast::<MaybeUninit<T>>(), more) };
        spare
            .par_chunks_mut(BYTES_PER_TASK.div_ceil(size_of::<T>().max(1)))
            .for_each(|part| part.fill(MaybeUninit::new(value)));
        self.len = len;
    }

    /// Replaces each item by one of the same size, on all threads and with no second array.
    pub fn map_in_place<U: Copy>(self, convert: impl Fn(T) -> U + Sync) -> LargeVec<U>
    where
        T: Send,
    {
        const { assert!(size_of::<U>() == size_of::<T>() && align_of::<U>() <= ALIGN) };
        // SAFETY: there are `len` items. As `MaybeUninit`, each slot may hold the bytes of either type.
        let slots = unsafe { slice::from_raw_parts_mut(self.start().cast::<MaybeUninit<T>>(), self.len) };
        slots.par_iter_mut().with_min_len(4096).for_each(|slot| {
            // SAFETY: the slot still holds a `T`. It has the size of a `U`, so it is aligned for one as the block is.
            unsafe { slot.as_mut_ptr().cast::<U>().write(convert(slot.assume_init_read())) };
        });
        LargeVec { block: self.block, len: self.len, capacity: self.capacity, items: PhantomData }
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Removes the items from `first` on, and returns them.
    pub fn split_off(&mut self, first: usize) -> Self {
        let rest = self[first..].into();
        self.len = first;
        rest
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn retain(&mut self, mut is_kept: impl FnMut(&T) -> bool) {
        let (items, mut kept) = (&mut self[..], 0);
        for index in 0..items.len() {
            if is_kept(&items[index]) {
                items[kept] = items[index];
                kept += 1;
            }
        }
        self.len = kept;
    }

    /// Removes the items for which `is_taken` holds, and returns them. Both parts keep their order.
    pub fn take_where(&mut self, mut is_taken: impl FnMut(&T) -> bool) -> Self {
        let mut taken = Self::new();
        self.retain(|item| {
            let is_taken = is_taken(item);
            if is_taken {
                taken.push(*item);
            }
            !is_taken
        });
        taken
    }

    /// Removes each item for which `is_same(item, the kept item before it)` holds.
    pub fn dedup_by(&mut self, mut is_same: impl FnMut(&mut T, &mut T) -> bool) {
        let (items, mut kept) = (&mut self[..], 0);
        for index in 0..items.len() {
            let mut item = items[index];
            if kept == 0 || !is_same(&mut item, &mut items[kept - 1]) {
                items[kept] = item;
                kept += 1;
            }
        }
        self.len = kept;
    }
}

impl<T: Copy> Deref for LargeVec<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the block is aligned, and its first `len` items are initialised.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }
}

impl<T: Copy> DerefMut for LargeVec<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the block is this array's alone.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl<T: Copy> Extend<T> for LargeVec<T> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        let items = items.into_iter();
        self.reserve(items.size_hint().0);
        items.for_each(|item| self.push(item));
    }
}
