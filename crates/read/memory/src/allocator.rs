//! The model is a few very large arrays. They get pages of their own, or the spill file's while a limit is in force.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::exhaustion::noted;
use crate::spill::ARENA;

/// Smaller blocks are not worth counting or spilling.
const COUNTED: usize = 64 << 10;
/// From this size on, a block is mapped. Huge pages then save most page faults, and freeing it returns its memory.
const MAPPED: usize = 1 << 20;
/// Every mapping is aligned at least to this.
const MIN_PAGE: usize = 4096;

/// The bytes in counted blocks that are not spilled.
static IN_MEMORY: AtomicUsize = AtomicUsize::new(0);

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn is_counted(size: usize, align: usize) -> bool {
    size >= COUNTED && align <= MIN_PAGE
}

fn usable(mapping: *mut libc::c_void) -> *mut u8 {
    if mapping == libc::MAP_FAILED { ptr::null_mut() } else { mapping.cast() }
}

/// A counted block, filled with zeros if it is mapped or spilled.
fn allocate(layout: Layout) -> *mut u8 {
    let size = layout.size();
    if let Some(spilled) = ARENA.allocate(size, IN_MEMORY.load(Relaxed)) {
        return spilled;
    }
    // SAFETY: a counted layout is not empty. A new anonymous mapping overlaps nothing, and the advice changes no byte.
    let block = unsafe {
        if size < MAPPED {
            System.alloc(layout)
        } else {
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let mapping = libc::mmap(ptr::null_mut(), size, access, kind, -1, 0);
            libc::madvise(mapping, size, libc::MADV_HUGEPAGE);
            usable(mapping)
        }
    };
    IN_MEMORY.fetch_add(if block.is_null() { 0 } else { size }, Relaxed);
    block
}

// SAFETY: a block's layout and address tell which of the three sources it came from, and it goes back to that one.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let counts = is_counted(layout.size(), layout.align());
        // SAFETY: the caller's duties are the same.
        noted(if counts { allocate(layout) } else { unsafe { System.alloc(layout) } })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's duties are the same, and a block that is not null has the layout's size.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() && (layout.size() < MAPPED || layout.align() > MIN_PAGE) {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let size = layout.size();
        // SAFETY: the caller gives up a block of this layout, and each branch undoes the one that allocated it.
        unsafe {
            if !is_counted(size, layout.align()) {
                System.dealloc(block, layout);
            } else if ARENA.holds(block) {
                ARENA.free(block, size);
            } else {
                IN_MEMORY.fetch_sub(size, Relaxed);
                if size < MAPPED { System.dealloc(block, layout) } else { _ = libc::munmap(block.cast(), size) }
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let (size, align) = (layout.size(), layout.align());
        let stays_mapped = size.min(new_size) >= MAPPED && align <= MIN_PAGE && !ARENA.holds(block);
        // SAFETY: the caller owns `block` with `layout`, and vouches that `new_size` makes a layout with its alignment.
        unsafe {
            if !is_counted(size.max(new_size), align) {
                return noted(System.realloc(block, layout, new_size));
            }
            if stays_mapped && (new_size <= size || !ARENA.is_due(new_size - size, IN_MEMORY.load(Relaxed))) {
                let moved = usable(libc::mremap(block.cast(), size, new_size, libc::MREMAP_MAYMOVE));
                IN_MEMORY.fetch_add(if moved.is_null() { 0 } else { new_size.wrapping_sub(size) }, Relaxed);
                return noted(moved);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, align));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, size.min(new_size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
