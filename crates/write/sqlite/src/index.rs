//! An index's b-tree. Each entry is stored once: the one that parts two leaves lives in the page above them.

use std::io;

use crate::database::Tree;
use crate::interior::Interior;
use crate::invalid;
use crate::page::{Cells, POINTER_LEN, Page, TreeKind};
use crate::pager::Pager;
use crate::record::Record;

/// Keeps an entry far below the 1,002 bytes from which it would need overflow pages.
const MAX_COLUMNS: usize = 32;
const LEAVES_PER_WRITE: usize = 64;

pub fn write<const COLUMNS: usize>(
    pager: &Pager,
    name: &str,
    entries: impl Iterator<Item = ([i64; COLUMNS], i64)>,
) -> io::Result<Tree> {
    const { assert!(COLUMNS >= 1 && COLUMNS <= MAX_COLUMNS) };
    // The record's length and its header's, then a type and a value for each column and for the rowid.
    let max_cell_len = 2 + 1 + (COLUMNS + 1) * (1 + 8);
    let mut interior = Interior::new(pager, TreeKind::Index, max_cell_len);
    let (mut record, mut leaf, mut batch) = (Record::default(), Page::default(), Batch::default());
    let mut rows = 0;
    let mut entries = entries.peekable();
    while let Some(entry) = entries.next() {
        let next = entries.peek();
        if let Some(next) = next.filter(|&next| *next <= entry) {
            return Err(invalid(format!("index {name}: entry {next:?} follows {entry:?}, but entries must ascend")));
        }
        let (key, rowid) = entry;
        key.into_iter().chain([rowid]).for_each(|value| record.int(value));
        rows += 1;
        // The last entry parts nothing, so a leaf keeps room for it.
        if next.is_none() || leaf.room() >= 2 * (POINTER_LEN + max_cell_len) {
            put_cell(&mut record, leaf.start_cell());
            continue;
        }
        leaf.drain_into(&mut batch.leaves, TreeKind::Index, None);
        let mut parting = Cells::default();
        put_cell(&mut record, &mut parting);
        batch.keys.push(parting.take());
        if batch.keys.len() == LEAVES_PER_WRITE {
            batch.write(pager, &mut interior)?;
        }
    }
    batch.write(pager, &mut interior)?;
    let root = interior.finish(pager.append_page(&mut leaf, TreeKind::Index, None)?)?;
    Ok(Tree { root, rows })
}

#[inline]
fn put_cell(record: &mut Record, out: &mut Cells) {
    out.put_varint(record.len() as u64);
    record.drain_into(out);
}

/// Full leaves that are not yet written, and the entry after each.
#[derive(Default)]
struct Batch {
    leaves: Vec<u8>,
    keys: Vec<Vec<u8>>,
}

impl Batch {
    fn write(&mut self, pager: &Pager, interior: &mut Interior) -> io::Result<()> {
        let run = pager.append(&self.leaves)?;
        self.leaves.clear();
        self.keys.drain(..).enumerate().try_for_each(|(index, key)| interior.push(run.page(index), &key))
    }
}
