//! A table's b-tree.

use std::io;
use std::sync::{Mutex, PoisonError};

use crate::buffer::{Buffer, MAX_VARINT_LEN};
use crate::database::{Database, Tree};
use crate::interior::Interior;
use crate::invalid;
use crate::leaves::Leaves;
use crate::page::{Page, TreeKind};
use crate::pager::Pager;

/// A table that is being filled. After any error it cannot be finished, nor can its database.
pub struct Table<'a> {
    database: &'a Database,
    name: String,
    schema_row: usize,
    /// `None` after an error.
    builder: Mutex<Option<TableBuilder<'a>>>,
}

impl<'a> Table<'a> {
    pub(crate) fn new(database: &'a Database, name: &str, schema_row: usize) -> Self {
        let builder = Mutex::new(Some(TableBuilder::new(database.pager())));
        Self { database, name: name.into(), schema_row, builder }
    }

    /// Writes the rows after those appended before, and empties `leaves` for reuse.
    pub fn append(&self, leaves: &mut Leaves) -> io::Result<()> {
        let mut slot = self.builder.lock().unwrap_or_else(PoisonError::into_inner);
        let result = slot.take().ok_or_else(|| incomplete(&self.name)).and_then(|mut builder| {
            builder.append(&self.name, leaves)?;
            *slot = Some(builder);
            Ok(())
        });
        leaves.clear();
        result
    }

    pub fn finish(self) -> io::Result<()> {
        let builder = self.builder.into_inner().unwrap_or_else(PoisonError::into_inner);
        let tree = builder.ok_or_else(|| incomplete(&self.name))?.finish()?;
        self.database.complete(self.schema_row, tree);
        Ok(())
    }
}

fn incomplete(name: &str) -> io::Error {
    invalid(format!("table {name} lost rows to an earlier error"))
}

pub struct TableBuilder<'a> {
    pager: &'a Pager,
    interior: Interior<'a>,
    /// The newest leaf and its last rowid.
    last_leaf: Option<(u32, i64)>,
    rows: u64,
}

impl<'a> TableBuilder<'a> {
    pub fn new(pager: &'a Pager) -> Self {
        Self { pager, interior: Interior::new(pager, TreeKind::Table, MAX_VARINT_LEN), last_leaf: None, rows: 0 }
    }

    pub fn append(&mut self, name: &str, leaves: &mut Leaves) -> io::Result<()> {
        if let Some(fault) = leaves.fault(self.last_leaf.map(|(_, rowid)| rowid)) {
            return Err(invalid(format!("table {name}: {fault}")));
        }
        self.rows += leaves.rows();
        let mut key = Buffer::<MAX_VARINT_LEN>::default();
        for leaf in leaves.write(self.pager)? {
            if let Some((page, last_rowid)) = self.last_leaf.replace(leaf) {
                key.put_varint(last_rowid as u64);
                self.interior.push(page, &key.take())?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<Tree> {
        let root = match self.last_leaf {
            Some((page, _)) => self.interior.finish(page)?,
            None => self.pager.append_page(&mut Page::default(), TreeKind::Table, None)?,
        };
        Ok(Tree { root, rows: self.rows })
    }
}
