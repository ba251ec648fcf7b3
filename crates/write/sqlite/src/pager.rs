//! Hands out page numbers and writes pages.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::page::{PAGE_SIZE, Page, TreeKind};

/// SQLite locks the bytes at 1 GiB, so their page holds no data.
const LOCK_PAGE: u64 = (1 << 30) / PAGE_SIZE as u64 + 1;
const MAX_PAGE: u64 = u32::MAX as u64 - 1;

pub struct Pager {
    file: File,
    /// The count of pages handed out, which leaves out the lock page.
    used: AtomicU64,
}

/// Pages that follow each other in the file, but for the lock page.
#[derive(Clone, Copy)]
pub struct Run {
    pages_before: u64,
}

impl Run {
    /// Page 1, which is set aside from the start.
    pub const FIRST: Run = Run { pages_before: 0 };

    pub fn page(self, index: usize) -> u32 {
        page_number(self.pages_before + index as u64 + 1) as u32
    }
}

fn page_number(ordinal: u64) -> u64 {
    ordinal + u64::from(ordinal >= LOCK_PAGE)
}

impl Pager {
    pub fn new(file: File) -> Self {
        Self { file, used: AtomicU64::new(1) }
    }

    pub fn last_page(&self) -> u32 {
        page_number(self.used.load(Ordering::Relaxed)) as u32
    }

    pub fn reserve(&self, count: usize) -> io::Result<Run> {
        let pages_before = self.used.fetch_add(count as u64, Ordering::Relaxed);
        if page_number(pages_before + count as u64) > MAX_PAGE {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, "the database outgrew SQLite's limit of 16 TiB"));
        }
        Ok(Run { pages_before })
    }

    pub fn write(&self, run: Run, pages: &[u8]) -> io::Result<()> {
        let below_lock = (LOCK_PAGE - 1).saturating_sub(run.pages_before) as usize;
        let (low, high) = pages.split_at(pages.len().min(below_lock * PAGE_SIZE));
        let offset = |index| u64::from(run.page(index) - 1) * PAGE_SIZE as u64;
        self.file.write_all_at(low, offset(0))?;
        self.file.write_all_at(high, offset(below_lock))
    }

    /// Writes whole pages at the end of the file.
    pub fn append(&self, pages: &[u8]) -> io::Result<Run> {
        let run = self.reserve(pages.len() / PAGE_SIZE)?;
        self.write(run, pages)?;
        Ok(run)
    }

    /// Writes and empties one page, and returns its number.
    pub fn append_page(&self, page: &mut Page, kind: TreeKind, last_child: Option<u32>) -> io::Result<u32> {
        let mut bytes = Vec::with_capacity(PAGE_SIZE);
        page.drain_into(&mut bytes, kind, last_child);
        Ok(self.append(&bytes)?.page(0))
    }
}
