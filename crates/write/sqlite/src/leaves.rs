//! Packs rows into leaf pages before their place in the file is known.

use std::io;

use crate::buffer::{MAX_VARINT_LEN, short_varint};
use crate::page::{Cells, LINK_LEN, PAGE_SIZE, POINTER_LEN, Page, TreeKind};
use crate::pager::{Pager, Run};
use crate::record::{Fields, Record};
use crate::short_row::{self, ShortRow};

/// The longest record that stays whole in a leaf.
const MAX_LOCAL: usize = PAGE_SIZE - 35;
/// The least that a leaf keeps of a longer record.
const MIN_LOCAL: usize = (PAGE_SIZE - 12) * 32 / 255 - 23;
const OVERFLOW_CAPACITY: usize = PAGE_SIZE - LINK_LEN;
/// SQLite's default limit; it refuses to read a longer value.
const MAX_RECORD_LEN: usize = 1_000_000_000;
/// A pointer, a record's length and a rowid at their longest. Assuming it is faster than measuring them.
const MAX_CELL_OVERHEAD: usize = POINTER_LEN + 5 + MAX_VARINT_LEN;

/// A chunk of rows. Give each column's value in order, then call [`Self::end_row`].
#[derive(Default)]
pub struct Leaves {
    record: Record,
    open: Page,
    closed: Vec<u8>,
    /// The last rowid of each closed page.
    last_rowids: Vec<i64>,
    overflow: Overflow,
    rows: u64,
    /// Meaningful once there is a row.
    first_rowid: i64,
    last_rowid: i64,
    fault: Option<String>,
}

/// The tails of long records. Until they are written, a link holds the index of its target among these pages.
#[derive(Default)]
struct Overflow {
    pages: Vec<u8>,
    /// Where the links are in these pages, in the closed leaves, and in the open leaf's cells.
    chain_links: Vec<usize>,
    closed_links: Vec<usize>,
    open_links: Vec<usize>,
}

impl Leaves {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds up to `count` rows with consecutive rowids quickly, while they are short and fit on the open page. `fill`
    /// gets a row's place among them, and gives a value for each column.
    ///
    /// It returns how many rows were added. Give the values of the next one again, and call [`Self::end_row`].
    #[inline(always)]
    pub fn add_short_rows(
        &mut self,
        first_rowid: i64,
        count: usize,
        columns: usize,
        mut fill: impl FnMut(usize, &mut ShortRow),
    ) -> usize {
        if self.rows == 0 || first_rowid <= self.last_rowid {
            return 0;
        }
        let mut added = 0;
        self.open.add_cells(
            #[inline(always)]
            |cell: &mut [u8; 8 + short_row::ROOM], room| {
                let rowid = (added < count).then_some(first_rowid as u64 + added as u64)?;
                let (rowid_bytes, rowid_len) = short_varint(rowid)?;
                cell[1..5].copy_from_slice(&rowid_bytes);
                let mut row = ShortRow::new(cell[1 + rowid_len..].first_chunk_mut()?, columns)?;
                fill(added, &mut row);
                let len = row.finish().filter(|&len| MAX_CELL_OVERHEAD + usize::from(len) <= room)?;
                cell[0] = len;
                added += 1;
                Some(1 + rowid_len + usize::from(len))
            },
        );
        if added > 0 {
            (self.last_rowid, self.rows) = (first_rowid + added as i64 - 1, self.rows + added as u64);
        }
        added
    }

    /// Ends the row; columns without a value read as NULL. Rowids may have gaps, but they must ascend through the
    /// whole table, or [`Table::append`](crate::Table::append) fails.
    #[inline]
    pub fn end_row(&mut self, rowid: i64) {
        if self.record.is_empty() {
            self.record.null();
        }
        let len = self.record.len();
        if len <= MAX_LOCAL {
            self.start_cell(rowid, len, len);
            self.record.drain_into(self.open.cells());
        } else {
            self.end_long_row(rowid, len);
        }
    }

    /// Writes what precedes the record in a cell, on a page that has room for `stored` bytes more.
    #[inline(always)]
    fn start_cell(&mut self, rowid: i64, record_len: usize, stored: usize) {
        if MAX_CELL_OVERHEAD + stored > self.open.room() {
            self.close_page();
        }
        if self.rows == 0 {
            self.first_rowid = rowid;
        } else if rowid <= self.last_rowid {
            self.refuse(out_of_order(rowid, self.last_rowid));
        }
        self.last_rowid = rowid;
        self.rows += 1;
        let cell = self.open.start_cell();
        cell.put_varint(record_len as u64);
        cell.put_varint(rowid as u64);
    }

    #[cold]
    fn end_long_row(&mut self, rowid: i64, len: usize) {
        if len > MAX_RECORD_LEN {
            self.refuse(format!("row {rowid} has {len} bytes; SQLite reads {MAX_RECORD_LEN}"));
            self.record = Record::default();
            return;
        }
        let mut record = Cells::default();
        self.record.drain_into(&mut record);
        let record = record.take();
        let to_fill_pages = MIN_LOCAL + (len - MIN_LOCAL) % OVERFLOW_CAPACITY;
        let (local, tail) = record.split_at(if to_fill_pages <= MAX_LOCAL { to_fill_pages } else { MIN_LOCAL });
        self.start_cell(rowid, len, local.len() + LINK_LEN);
        let cells = self.open.cells();
        cells.put(local);
        self.overflow.open_links.push(cells.len());
        cells.put_array(self.overflow.add(tail).to_be_bytes());
    }

    #[cold]
    fn refuse(&mut self, fault: String) {
        self.fault.get_or_insert(fault);
    }

    #[inline(never)]
    fn close_page(&mut self) {
        if self.open.is_empty() {
            return;
        }
        let cells_len = self.open.cells().len();
        self.open.drain_into(&mut self.closed, TreeKind::Table, None);
        let cells_start = self.closed.len() - cells_len;
        self.overflow.closed_links.extend(self.overflow.open_links.drain(..).map(|link| cells_start + link));
        self.last_rowids.push(self.last_rowid);
    }

    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }

    /// Says why these rows cannot follow the given rowid.
    pub(crate) fn fault(&self, previous: Option<i64>) -> Option<String> {
        match previous {
            _ if !self.record.is_empty() => Some("the last row was not ended".into()),
            Some(previous) if self.rows > 0 && self.first_rowid <= previous => {
                Some(out_of_order(self.first_rowid, previous))
            }
            _ => self.fault.clone(),
        }
    }

    /// Writes the pages, and returns the number and the last rowid of each leaf.
    pub(crate) fn write(&mut self, pager: &Pager) -> io::Result<impl Iterator<Item = (u32, i64)>> {
        self.close_page();
        let overflow = &mut self.overflow;
        let tails = pager.reserve(overflow.pages.len() / PAGE_SIZE)?;
        resolve_links(&mut overflow.pages, &overflow.chain_links, tails);
        resolve_links(&mut self.closed, &overflow.closed_links, tails);
        pager.write(tails, &overflow.pages)?;
        let leaves = pager.append(&self.closed)?;
        Ok(self.last_rowids.iter().enumerate().map(move |(index, &rowid)| (leaves.page(index), rowid)))
    }

    /// Forgets the rows and keeps the large buffers.
    pub(crate) fn clear(&mut self) {
        let mut closed = std::mem::take(&mut self.closed);
        closed.clear();
        *self = Self { closed, ..Self::default() };
    }
}

impl Fields for Leaves {
    #[inline]
    fn null(&mut self) {
        self.record.null();
    }

    #[inline]
    fn int(&mut self, value: i64) {
        self.record.int(value);
    }

    #[inline]
    fn real(&mut self, value: f64) {
        self.record.real(value);
    }

    #[inline]
    fn text(&mut self, value: impl AsRef<[u8]>) {
        self.record.text(value.as_ref());
    }
}

impl Overflow {
    /// Adds a chain of pages and returns the index of its first.
    fn add(&mut self, tail: &[u8]) -> u32 {
        let first = (self.pages.len() / PAGE_SIZE) as u32;
        let mut pieces = tail.chunks(OVERFLOW_CAPACITY).zip(first + 1..).peekable();
        while let Some((piece, next)) = pieces.next() {
            let start = self.pages.len();
            let continues = pieces.peek().is_some();
            self.chain_links.extend(continues.then_some(start));
            self.pages.extend_from_slice(&if continues { next } else { 0 }.to_be_bytes());
            self.pages.extend_from_slice(piece);
            self.pages.resize(start + PAGE_SIZE, 0);
        }
        first
    }
}

fn resolve_links(pages: &mut [u8], links: &[usize], targets: Run) {
    for &at in links {
        let link = pages[at..].first_chunk_mut().expect("a link was written here");
        *link = targets.page(u32::from_be_bytes(*link) as usize).to_be_bytes();
    }
}

#[cold]
fn out_of_order(rowid: i64, previous: i64) -> String {
    format!("rowid {rowid} follows {previous}, but rowids must ascend")
}
