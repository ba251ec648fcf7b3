//! Rows as SQLite stores them: each value converted as its column's type asks.

use npuprof_sqlite::Leaves;

use super::string_ids::StringIds;
use crate::{ColumnType, Rows, Table, Value, number};

/// The values of one or two columns, and the row.
pub type IndexEntry = ([i64; 2], i64);

#[derive(Default)]
pub struct Chunk {
    pub leaves: Leaves,
    /// For each index of the table.
    pub entries: Vec<Vec<IndexEntry>>,
}

pub struct Encoder<'a> {
    chunk: &'a mut Chunk,
    table: &'a Table<'a>,
    ids: &'a StringIds<'a>,
    column: usize,
    rowid: i64,
    /// The last integer of each column, for the indexes.
    integers: Vec<i64>,
}

impl<'a> Encoder<'a> {
    pub fn new(chunk: &'a mut Chunk, table: &'a Table, ids: &'a StringIds, first_rowid: i64) -> Self {
        chunk.entries.resize_with(table.indexes.len(), Vec::new);
        let integers = vec![0; table.columns.len()];
        Self { chunk, table, ids, column: 0, rowid: first_rowid, integers }
    }

    #[inline(always)]
    fn integer(&mut self, value: i64, kind: ColumnType) {
        self.integers[self.column] = value;
        if kind == ColumnType::Key {
            self.rowid = value;
            self.chunk.leaves.null();
        } else {
            self.chunk.leaves.int(value);
        }
    }

    #[inline(always)]
    fn real(&mut self, value: f64, kind: ColumnType) {
        const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
        if value.abs() < EXACT_INTEGERS && value as i64 as f64 == value {
            self.integer(value as i64, kind);
        } else if value.is_finite() {
            self.chunk.leaves.real(value);
        } else {
            self.chunk.leaves.null();
        }
    }
}

impl Rows for Encoder<'_> {
    #[inline(always)]
    fn cells(&mut self, cells: &[Value]) {
        for (cell, column) in cells.iter().zip(&self.table.columns[self.column..]) {
            match (*cell, column.kind) {
                (Value::Null, _) => self.chunk.leaves.null(),
                (Value::Text(text) | Value::Word(text), _) => self.chunk.leaves.text(text),
                (Value::Numbered(..), _) | (_, ColumnType::Text) => {
                    self.chunk.leaves.text(&cell.text(self.ids.strings))
                }
                (Value::Sym(sym), kind) => self.integer(self.ids.refer_to(sym), kind),
                (Value::Int(value), kind) => self.integer(value, kind),
                (Value::Uint(value), kind) => match i64::try_from(value) {
                    Ok(value) => self.integer(value, kind),
                    Err(_) => self.chunk.leaves.real(value as f64),
                },
                (Value::Real(value), kind) => self.real(value, kind),
                (Value::Rounded(value, decimals), kind) => self.real(number::round(value, decimals), kind),
                (Value::Micros(nanos) | Value::Stamp(nanos), kind) => self.real(nanos as f64 / 1000.0, kind),
            }
            self.column += 1;
        }
    }

    #[inline(always)]
    fn end_row(&mut self) {
        for ((_, key), entries) in self.table.indexes.iter().zip(&mut self.chunk.entries) {
            let value = |place: usize| key.get(place).map_or(0, |&column| self.integers[column]);
            entries.push(([value(0), value(1)], self.rowid));
        }
        self.chunk.leaves.end_row(self.rowid);
        (self.column, self.rowid) = (0, self.rowid.wrapping_add(1));
    }
}
