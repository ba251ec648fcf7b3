//! Builds the pages above a b-tree's leaves, from left to right.
//!
//! The input is `leaf, key, leaf, key, …, leaf`. Each `(child, key)` becomes a cell, until the page is full: then the
//! child becomes the page's last, and the key moves up a level. A page needs at least one cell, so a full page is
//! written only once its successor has one, and it keeps room to take the waiting pair if none comes.

use std::io;

use crate::page::{LINK_LEN, POINTER_LEN, Page, TreeKind};
use crate::pager::Pager;

pub struct Interior<'a> {
    pager: &'a Pager,
    kind: TreeKind,
    max_key_len: usize,
    /// The open page of each level, from the one above the leaves to the root.
    levels: Vec<Level>,
}

#[derive(Default)]
struct Level {
    page: Page,
    waiting: Option<(u32, Vec<u8>)>,
}

impl Level {
    fn add(&mut self, child: u32, key: &[u8]) {
        let cell = self.page.start_cell();
        cell.put_array(child.to_be_bytes());
        cell.put(key);
    }
}

impl<'a> Interior<'a> {
    pub fn new(pager: &'a Pager, kind: TreeKind, max_key_len: usize) -> Self {
        Self { pager, kind, max_key_len, levels: Vec::new() }
    }

    /// Adds a leaf that is not the last, with the encoded key that parts it from the next.
    pub fn push(&mut self, leaf: u32, key: &[u8]) -> io::Result<()> {
        self.push_at(0, leaf, key)
    }

    fn push_at(&mut self, height: usize, child: u32, key: &[u8]) -> io::Result<()> {
        if height == self.levels.len() {
            self.levels.push(Level::default());
        }
        let level = &mut self.levels[height];
        if let Some((last_child, last_key)) = level.waiting.take() {
            let full = self.pager.append_page(&mut level.page, self.kind, Some(last_child))?;
            level.add(child, key);
            return self.push_at(height + 1, full, &last_key);
        }
        if level.page.room() >= LINK_LEN + 2 * (POINTER_LEN + LINK_LEN + self.max_key_len) {
            level.add(child, key);
        } else {
            level.waiting = Some((child, key.to_vec()));
        }
        Ok(())
    }

    /// Writes the open pages and returns the root.
    pub fn finish(self, last_leaf: u32) -> io::Result<u32> {
        self.levels.into_iter().try_fold(last_leaf, |last_child, mut level| {
            if let Some((child, key)) = level.waiting.take() {
                level.add(child, &key);
            }
            self.pager.append_page(&mut level.page, self.kind, Some(last_child))
        })
    }
}
