//! The bytes of one large array: on the heap while it is small, and then in pages of its own or in a file.

use std::alloc::{self, Layout};
use std::os::fd::RawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::exhaustion::give_up;
use crate::spill;

/// Smaller blocks are not worth counting or spilling.
const COUNTED: usize = 64 << 10;
/// From this size on, a block has its own pages. Huge pages then save most page faults, and freeing returns its memory.
const MAPPED: usize = 1 << 20;
/// A huge page, on systems whose pages have 4 KB.
const HUGE: usize = 2 << 20;
/// What must remain for ordinary allocations, whose failure cannot be survived.
const HEADROOM: usize = 16 << 20;
/// Every block is aligned to this.
pub(crate) const ALIGN: usize = 16;

/// The bytes in counted blocks that are not in a file.
static IN_MEMORY: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    Heap,
    Pages,
    File,
}

pub(crate) struct Block {
    start: NonNull<u8>,
    bytes: usize,
    home: Home,
}

// SAFETY: a block owns its bytes, as a `Box<[u8]>` does.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

fn usable(mapping: *mut libc::c_void) -> Option<NonNull<u8>> {
    NonNull::new(mapping.cast()).filter(|_| mapping != libc::MAP_FAILED)
}

/// A new mapping that can be read and written.
pub(crate) fn map(bytes: usize, flags: libc::c_int, file: RawFd) -> Option<NonNull<u8>> {
    // SAFETY: a new mapping overlaps nothing.
    usable(unsafe { libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, file, 0) })
}

/// Whether the system would still give [`HEADROOM`] after `bytes` more.
fn has_room_for(bytes: usize) -> bool {
    let asked = bytes.saturating_add(HEADROOM);
    let probe = map(asked, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1);
    // SAFETY: nothing else knows of the mapping.
    probe.inspect(|probe| _ = unsafe { libc::munmap(probe.as_ptr().cast(), asked) }).is_some()
}

pub(crate) fn has_headroom() -> bool {
    has_room_for(0)
}

/// The length of the mapping for a block. A last huge page that is mostly used costs far less than its small pages would.
fn mapped_length(bytes: usize) -> usize {
    if bytes % HUGE < HUGE / 4 * 3 { bytes } else { bytes.saturating_add(HUGE - bytes % HUGE) }
}

/// Linux starts a mapping on a huge page only if it is a whole number of them, so it is made longer and then cut.
fn map_huge_pages(bytes: usize) -> Option<NonNull<u8>> {
    let whole = bytes.checked_next_multiple_of(HUGE)?;
    let start = map(whole, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)?;
    // SAFETY: nothing else knows of the mapping, shrinking never moves it, and the advice changes no byte.
    unsafe {
        libc::madvise(start.as_ptr().cast(), whole, libc::MADV_HUGEPAGE);
        libc::mremap(start.as_ptr().cast(), whole, mapped_length(bytes), 0);
    }
    Some(start)
}

fn heap_layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, ALIGN).expect("a block on the heap is small")
}

impl Block {
    pub const EMPTY: Self = Self {
        start: NonNull::without_provenance(std::num::NonZeroUsize::new(ALIGN).unwrap()),
        bytes: 0,
        home: Home::Heap,
    };

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    #[cfg(test)]
    pub fn home(&self) -> Home {
        self.home
    }

    /// A block in memory if the limit and the system allow it, and otherwise in a file.
    fn new(bytes: usize) -> Self {
        let block = match bytes {
            0 => Some(Self::EMPTY),
            1..COUNTED => Self::in_memory(bytes),
            _ if spill::is_due(IN_MEMORY.load(Relaxed).saturating_add(bytes)) => {
                Self::in_file(bytes).or_else(|| Self::in_memory(bytes))
            }
            _ => Self::in_memory(bytes).or_else(|| Self::in_file(bytes)),
        };
        block.unwrap_or_else(|| give_up())
    }

    fn in_memory(bytes: usize) -> Option<Self> {
        if bytes >= COUNTED && spill::may_be_refused() && !has_room_for(bytes) {
            return None;
        }
        let block = if bytes < MAPPED {
            // SAFETY: the layout is not empty.
            Self { start: NonNull::new(unsafe { alloc::alloc(heap_layout(bytes)) })?, bytes, home: Home::Heap }
        } else {
            Self { start: map_huge_pages(bytes)?, bytes, home: Home::Pages }
        };
        if bytes >= COUNTED {
            IN_MEMORY.fetch_add(bytes, Relaxed);
        }
        Some(block)
    }

    fn in_file(bytes: usize) -> Option<Self> {
        let block = Self { start: spill::map_file(bytes)?, bytes, home: Home::File };
        // `ulimit -v` counts a file's pages too.
        has_headroom().then_some(block)
    }

    /// Makes it `bytes` long and keeps its first `kept` bytes, which must fit in both lengths.
    pub fn resize(&mut self, bytes: usize, kept: usize) {
        assert!(kept <= bytes.min(self.bytes));
        if bytes == self.bytes || self.remap(bytes) {
            return;
        }
        let moved = Self::new(bytes);
        // SAFETY: the blocks are distinct, and both have `kept` bytes.
        unsafe { ptr::copy_nonoverlapping(self.start(), moved.start(), kept) };
        *self = moved;
    }

    /// Resizes a mapping without copying its bytes, if that is possible.
    fn remap(&mut self, bytes: usize) -> bool {
        let growth = bytes.saturating_sub(self.bytes);
        match self.home {
            Home::Pages if bytes >= MAPPED => {}
            // Copying costs more than the disk space that it would free.
            Home::File => return growth == 0 && bytes >= self.bytes / 2,
            _ => return false,
        }
        let is_due = || spill::is_due(IN_MEMORY.load(Relaxed).saturating_add(growth));
        if growth > 0 && (is_due() || spill::may_be_refused() && !has_room_for(growth)) {
            return false;
        }
        let (old, new) = (mapped_length(self.bytes), mapped_length(bytes));
        // SAFETY: the mapping is this block's alone, and `&mut self` means that nothing points into it.
        let moved = usable(unsafe { libc::mremap(self.start().cast(), old, new, libc::MREMAP_MAYMOVE) });
        let Some(start) = moved else { return false };
        IN_MEMORY.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        (self.start, self.bytes) = (start, bytes);
        true
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.home != Home::File && self.bytes >= COUNTED {
            IN_MEMORY.fetch_sub(self.bytes, Relaxed);
        }
        // SAFETY: each branch undoes the one that made the block, which is not used again.
        unsafe {
            match self.home {
                Home::Heap if self.bytes == 0 => {}
                Home::Heap => alloc::dealloc(self.start(), heap_layout(self.bytes)),
                Home::Pages => _ = libc::munmap(self.start().cast(), mapped_length(self.bytes)),
                Home::File => spill::unmap_file(self.start),
            }
        }
    }
}
