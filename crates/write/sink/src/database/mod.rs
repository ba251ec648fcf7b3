//! Tables as one SQLite database.

mod encoder;
mod string_ids;

use std::fs::File;
use std::io;

use npuprof_base::{LargeVec, Progress, Strings, order};
use npuprof_sqlite::Database;
use rayon::prelude::*;

use self::encoder::{Chunk, Encoder, IndexEntry};
use self::string_ids::StringIds;
use crate::Table;
use crate::chunks::in_order;

/// Writes the tables, and `STRING_IDS` with the strings that they refer to. No string may be interned meanwhile.
pub fn write(tables: &[Table], strings: &Strings, progress: &Progress, file: File) -> io::Result<()> {
    let (database, ids) = (Database::new(file), StringIds::new(strings));
    // One table after another gives the same page numbers at any thread count.
    let written: Vec<_> = tables.par_iter().filter(|table| table.is_written()).collect();
    for table in written {
        write_table(&database, table, &ids, progress)?;
    }
    write_table(&database, &ids.table(), &ids, progress)?;
    database.finish()
}

fn write_table(database: &Database, table: &Table, ids: &StringIds, progress: &Progress) -> io::Result<()> {
    let columns: Vec<_> =
        table.columns.iter().map(|column| format!("{} {}", quoted(&column.name), column.kind.sql())).collect();
    let tree = database.table(&table.name, &format!("CREATE TABLE {} ({})", table.name, columns.join(", ")));
    // A chunk cannot know how many rows precede it, so it gets room for the most that it may have.
    let mut next_rowid = 1;
    let number = |(part, items): (_, std::ops::Range<usize>)| {
        let part: &crate::Part<_> = part;
        let first_rowid = next_rowid;
        next_rowid += (items.len() * part.most_per_item) as i64;
        (part, items, first_rowid)
    };
    let chunks: Vec<_> = table.chunks().into_iter().map(number).collect();
    let mut entries: Vec<_> = table.indexes.iter().map(|_| LargeVec::with_capacity(next_rowid as usize)).collect();
    in_order(
        &chunks,
        progress,
        |(part, items, first_rowid), chunk: &mut Chunk| {
            let mut encoder = Encoder::new(chunk, table, ids, *first_rowid);
            items.clone().for_each(|item| (part.emit)(item, &mut encoder));
        },
        |chunk| {
            entries.iter_mut().zip(&mut chunk.entries).for_each(|(all, new)| all.extend(new.drain(..)));
            tree.append(&mut chunk.leaves)
        },
        |_, ()| Ok(()),
    )?;
    tree.finish()?;
    table
        .indexes
        .iter()
        .zip(entries)
        .try_for_each(|((name, key), entries)| write_index(database, table, name, key, entries))
}

fn write_index(
    database: &Database,
    table: &Table,
    name: &str,
    key: &[usize],
    mut entries: LargeVec<IndexEntry>,
) -> io::Result<()> {
    order::sort_by_key(&mut entries, |&entry| entry);
    let columns: Vec<_> = key.iter().map(|&column| quoted(&table.columns[column].name)).collect();
    let sql = format!("CREATE INDEX {name} ON {} ({})", table.name, columns.join(","));
    match key.len() {
        1 => database.index(name, &table.name, &sql, entries.into_iter().map(|([first, _], rowid)| ([first], rowid))),
        _ => database.index(name, &table.name, &sql, entries),
    }
}

fn quoted(column: &str) -> String {
    format!("\"{}\"", column.replace('"', "\"\""))
}
