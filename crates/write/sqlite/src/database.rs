//! The file as a whole: its schema table and its header.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::leaves::Leaves;
use crate::page::{PAGE_SIZE, Page, TreeKind};
use crate::pager::{Pager, Run};
use crate::record::Fields;
use crate::table::{Table, TableBuilder};
use crate::{index, invalid};

/// A database that is being written. The file has no header, so SQLite rejects it, until [`Self::finish`] succeeds.
pub struct Database {
    pager: Pager,
    schema: Mutex<Vec<SchemaRow>>,
}

struct SchemaRow {
    kind: TreeKind,
    name: String,
    table: String,
    sql: String,
    tree: Option<Tree>,
}

/// A b-tree that is completely written.
#[derive(Clone, Copy)]
pub struct Tree {
    pub root: u32,
    pub rows: u64,
}

impl Database {
    /// Takes an empty file that is open for writing, and not in append mode.
    pub fn new(file: File) -> Self {
        Self { pager: Pager::new(file), schema: Mutex::default() }
    }

    /// Starts a table. Several may be filled at once.
    pub fn table(&self, name: &str, create_sql: &str) -> Table<'_> {
        Table::new(self, name, self.declare(TreeKind::Table, name, name, create_sql))
    }

    /// Writes an ascending index over integer columns of a table that was started before.
    ///
    /// `entries` has `(column values, rowid)` for each row of the table, sorted as tuples.
    pub fn index<const COLUMNS: usize>(
        &self,
        name: &str,
        table: &str,
        create_sql: &str,
        entries: impl IntoIterator<Item = ([i64; COLUMNS], i64)>,
    ) -> io::Result<()> {
        let schema_row = self.declare(TreeKind::Index, name, table, create_sql);
        self.complete(schema_row, index::write(&self.pager, name, entries.into_iter())?);
        Ok(())
    }

    /// Writes the schema and the header. Fails if a table or an index is incomplete. Does not sync the file.
    pub fn finish(self) -> io::Result<()> {
        let mut leaves = pack_schema(&self.schema())?;
        let mut root = None;
        if leaves.rows() > 0 {
            let mut schema = TableBuilder::new(&self.pager);
            schema.append("sqlite_schema", &mut leaves)?;
            root = Some(schema.finish()?.root);
        }
        // The header leaves page 1 too small for a full page. So that page alone may have no cell and one child.
        let mut first_page = header(self.pager.last_page());
        Page::default().drain_into(&mut first_page, TreeKind::Table, root);
        self.pager.write(Run::FIRST, &first_page)
    }

    pub(crate) fn pager(&self) -> &Pager {
        &self.pager
    }

    pub(crate) fn complete(&self, schema_row: usize, tree: Tree) {
        self.schema()[schema_row].tree = Some(tree);
    }

    fn declare(&self, kind: TreeKind, name: &str, table: &str, sql: &str) -> usize {
        let mut schema = self.schema();
        schema.push(SchemaRow { kind, name: name.into(), table: table.into(), sql: sql.into(), tree: None });
        schema.len() - 1
    }

    fn schema(&self) -> MutexGuard<'_, Vec<SchemaRow>> {
        self.schema.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn pack_schema(schema: &[SchemaRow]) -> io::Result<Leaves> {
    let mut names = HashSet::new();
    let mut leaves = Leaves::new();
    for (position, SchemaRow { kind, name, table, sql, tree }) in schema.iter().enumerate() {
        let noun = match kind {
            TreeKind::Table => "table",
            TreeKind::Index => "index",
        };
        let tree = tree.ok_or_else(|| invalid(format!("{noun} {name} was not finished")))?;
        if !names.insert(name.to_ascii_lowercase()) {
            return Err(invalid(format!("the name {name} is used twice")));
        }
        if let TreeKind::Index = kind {
            check_coverage(name, tree.rows, table, &schema[..position])?;
        }
        leaves.text(noun);
        leaves.text(name);
        leaves.text(table);
        leaves.int(tree.root.into());
        leaves.text(sql);
        leaves.end_row(position as i64 + 1);
    }
    Ok(leaves)
}

fn check_coverage(index: &str, entries: u64, table: &str, earlier: &[SchemaRow]) -> io::Result<()> {
    let found = earlier.iter().find(|row| matches!(row.kind, TreeKind::Table) && row.name.eq_ignore_ascii_case(table));
    match found.and_then(|row| row.tree) {
        Some(Tree { rows, .. }) if rows == entries => Ok(()),
        Some(Tree { rows, .. }) => Err(invalid(format!("index {index} has {entries} entries for {rows} rows"))),
        None => Err(invalid(format!("index {index} was started before its table {table}"))),
    }
}

fn header(page_count: u32) -> Vec<u8> {
    const CHANGE_COUNTER: u32 = 1;
    let mut header = vec![0; 100];
    header[..16].copy_from_slice(b"SQLite format 3\0");
    header[16..18].copy_from_slice(&(PAGE_SIZE as u16).to_be_bytes());
    // A rollback journal for writers and readers, no reserved bytes, and the three fixed payload fractions.
    header[18..24].copy_from_slice(&[1, 1, 0, 64, 32, 32]);
    for (offset, value) in [
        (24, CHANGE_COUNTER),
        (28, page_count),
        (40, 1),              // schema cookie
        (44, 4),              // schema format, the first in which 0 and 1 take no bytes
        (56, 1),              // UTF-8
        (92, CHANGE_COUNTER), // the page count holds as of this change
        (96, 3_007_000),      // the first SQLite version that stores the page count
    ] {
        header[offset..offset + 4].copy_from_slice(&value.to_be_bytes());
    }
    header
}
