//! The layout of a b-tree page: a header, cell pointers, free space, and the cells at the end.

use crate::buffer::Buffer;

pub const PAGE_SIZE: usize = 4096;
/// The length of a cell's entry in the pointer array.
pub const POINTER_LEN: usize = 2;
/// The length of a stored page number.
pub const LINK_LEN: usize = 4;
const LEAF_HEADER_LEN: usize = 8;

/// Larger than a page by the most that a write puts past its end.
pub type Cells = Buffer<{ PAGE_SIZE + 320 }>;

#[derive(Clone, Copy)]
pub enum TreeKind {
    Table,
    Index,
}

impl TreeKind {
    fn flags(self, is_leaf: bool) -> u8 {
        match (self, is_leaf) {
            (TreeKind::Index, false) => 2,
            (TreeKind::Table, false) => 5,
            (TreeKind::Index, true) => 10,
            (TreeKind::Table, true) => 13,
        }
    }
}

/// The cells of a page that is being filled.
#[derive(Default)]
pub struct Page {
    cells: Cells,
    starts: Vec<u16>,
}

impl Page {
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// The bytes left for cells and their pointers. An interior page has [`LINK_LEN`] fewer.
    #[inline]
    pub fn room(&self) -> usize {
        PAGE_SIZE - LEAF_HEADER_LEN - POINTER_LEN * self.starts.len() - self.cells.len()
    }

    /// Starts a cell, which the caller appends to the returned buffer.
    #[inline]
    pub fn start_cell(&mut self) -> &mut Cells {
        self.starts.push(self.cells.len() as u16);
        &mut self.cells
    }

    /// Adds cells until `write` gives no length. It gets `M` bytes to write to, and the page's room.
    #[inline(always)]
    pub fn add_cells<const M: usize>(&mut self, mut write: impl FnMut(&mut [u8; M], usize) -> Option<usize>) {
        let (mut room, first, mut added) = (self.room(), self.cells.len(), 0);
        let spare = self.cells.spare();
        while let Some(len) = spare.get_mut(added..).and_then(|rest| write(rest.first_chunk_mut()?, room)) {
            self.starts.push((first + added) as u16);
            (added, room) = (added + len, room - len - POINTER_LEN);
        }
        self.cells.keep_spare(added);
    }

    /// The cells so far; appending extends the newest.
    #[inline]
    pub fn cells(&mut self) -> &mut Cells {
        &mut self.cells
    }

    /// Completes the last page of `out` and starts an empty one. A page without a last child is a leaf.
    pub fn drain_into(&mut self, out: &mut Vec<u8>, kind: TreeKind, last_child: Option<u32>) {
        let page_start = out.len() - out.len() % PAGE_SIZE;
        let content = (PAGE_SIZE - self.cells.len()) as u16;
        out.extend_from_slice(&[kind.flags(last_child.is_none()), 0, 0]);
        out.extend_from_slice(&(self.starts.len() as u16).to_be_bytes());
        out.extend_from_slice(&content.to_be_bytes());
        out.push(0);
        if let Some(child) = last_child {
            out.extend_from_slice(&child.to_be_bytes());
        }
        let pointers = out.len();
        out.resize(page_start + usize::from(content), 0);
        for (pointer, start) in out[pointers..].as_chunks_mut().0.iter_mut().zip(&self.starts) {
            *pointer = (content + start).to_be_bytes();
        }
        self.cells.drain_to_vec(out);
        self.starts.clear();
    }
}
