//! Rows as SQLite stores them: each value converted as its column's type asks.

use npuprof_base::Sym;
use npuprof_sqlite::{EncodedInteger, Fields, Leaves};

use super::string_ids::StringIds;
use crate::{ColumnType, Rows, Table, Value, csv, number};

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
    /// The place of the `INTEGER PRIMARY KEY`.
    key: Option<usize>,
    column: usize,
    converter: Converter<'a>,
    /// The names of the last measures, and the id of each.
    measured: (Vec<Sym>, Vec<EncodedInteger>),
}

struct Converter<'a> {
    ids: &'a StringIds<'a>,
    /// That of the open row, which its key replaces.
    rowid: i64,
    /// The last integer of each column, for the indexes.
    integers: Vec<i64>,
    /// A number that goes into a column of text.
    printed: Vec<u8>,
}

impl<'a> Encoder<'a> {
    pub fn new(chunk: &'a mut Chunk, table: &'a Table, ids: &'a StringIds, first_rowid: i64) -> Self {
        chunk.entries.resize_with(table.indexes.len(), Vec::new);
        let converter =
            Converter { ids, rowid: first_rowid, integers: vec![0; table.columns.len()], printed: Vec::new() };
        Self {
            key: table.columns.iter().position(|column| column.kind == ColumnType::Key),
            chunk,
            table,
            column: 0,
            converter,
            measured: Default::default(),
        }
    }

    /// Whether it could add the whole row by the quick way.
    #[inline(always)]
    fn try_short_row(&mut self, cells: &[Value]) -> bool {
        let rowid = match self.key.map(|key| cells.get(key)) {
            None => self.converter.rowid,
            Some(Some(&Value::Int(key))) => key,
            Some(Some(&Value::Uint(key @ ..0x8000_0000_0000_0000))) => key as i64,
            Some(_) => return false,
        };
        let added = self.chunk.leaves.add_short_rows(
            rowid,
            1,
            cells.len(),
            #[inline(always)]
            |_, row| {
                for (place, (cell, column)) in cells.iter().zip(&self.table.columns).enumerate() {
                    self.converter.add(row, cell, place, column.kind);
                }
            },
        );
        added == 1
    }

    #[inline(always)]
    fn index_and_advance(&mut self) {
        let Converter { rowid, integers, .. } = &mut self.converter;
        for ((_, key), entries) in self.table.indexes.iter().zip(&mut self.chunk.entries) {
            let value = |place: usize| key.get(place).map_or(0, |&column| integers[column]);
            entries.push(([value(0), value(1)], *rowid));
        }
        (self.column, *rowid) = (0, rowid.wrapping_add(1));
    }
}

impl Converter<'_> {
    /// Adds the cell of the column at `place`.
    #[inline(always)]
    fn add(&mut self, out: &mut impl Fields, cell: &Value, place: usize, kind: ColumnType) {
        match (*cell, kind) {
            (Value::Null, _) => out.null(),
            (Value::Text(text) | Value::Word(text), _) => out.text(text),
            (Value::Sym(sym), ColumnType::Text) => out.text(&self.ids.strings[sym]),
            (Value::Numbered(..), _) | (_, ColumnType::Text) => out.text(self.print(cell)),
            (Value::Sym(sym), _) => self.integer(out, self.ids.refer_to(sym), place, kind),
            (Value::Int(value), _) => self.integer(out, value, place, kind),
            (Value::Uint(value), _) => match i64::try_from(value) {
                Ok(value) => self.integer(out, value, place, kind),
                Err(_) => out.real(value as f64),
            },
            (Value::Real(value), _) => self.real(out, value, place, kind),
            (Value::Rounded(value, decimals), _) => self.real(out, number::round(value, decimals), place, kind),
            (Value::Micros(nanos) | Value::Stamp(nanos), _) => self.real(out, nanos as f64 / 1000.0, place, kind),
        }
    }

    #[inline(never)]
    fn print(&mut self, cell: &Value) -> &[u8] {
        self.printed.clear();
        csv::value(&mut self.printed, cell, self.ids.strings);
        self.printed.trim_ascii_end()
    }

    #[inline(always)]
    fn integer(&mut self, out: &mut impl Fields, value: i64, place: usize, kind: ColumnType) {
        self.integers[place] = value;
        if kind == ColumnType::Key {
            self.rowid = value;
            out.null();
        } else {
            out.int(value);
        }
    }

    #[inline(always)]
    fn real(&mut self, out: &mut impl Fields, value: f64, place: usize, kind: ColumnType) {
        match as_integer(value) {
            Some(value) => self.integer(out, value, place, kind),
            None => finite(out, value),
        }
    }
}

/// SQLite stores a whole number as an integer, in a column of any numeric type.
#[inline(always)]
fn as_integer(value: f64) -> Option<i64> {
    const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
    (value.abs() < EXACT_INTEGERS && value as i64 as f64 == value).then_some(value as i64)
}

#[inline(always)]
fn finite(out: &mut impl Fields, value: f64) {
    if value.is_finite() { out.real(value) } else { out.null() }
}

impl Rows for Encoder<'_> {
    #[inline(never)]
    fn cells(&mut self, cells: &[Value]) {
        for (cell, column) in cells.iter().zip(&self.table.columns[self.column..]) {
            self.converter.add(&mut self.chunk.leaves, cell, self.column, column.kind);
            self.column += 1;
        }
    }

    #[inline(never)]
    fn end_row(&mut self) {
        self.chunk.leaves.end_row(self.converter.rowid);
        self.index_and_advance();
    }

    fn row(&mut self, cells: &[Value]) {
        if self.column == 0 && self.try_short_row(cells) {
            return self.index_and_advance();
        }
        self.cells(cells);
        self.end_row();
    }

    fn measures(&mut self, id: u64, names: &[Sym], values: &[f64]) {
        if self.measured.0 != names {
            self.measured =
                (names.into(), names.iter().map(|&name| self.converter.ids.refer_to(name).into()).collect());
        }
        let plain_id = i64::try_from(id).ok().filter(|_| self.table.indexes.is_empty()).map(EncodedInteger::from);
        let (count, mut done) = (names.len().min(values.len()), 0);
        while done < count {
            if let Some(id) = plain_id {
                let (name_ids, values) = (&self.measured.1[done..count], &values[done..count]);
                let added = self.chunk.leaves.add_short_rows(
                    self.converter.rowid,
                    values.len(),
                    3,
                    #[inline(always)]
                    |place, row| {
                        row.encoded(id);
                        row.encoded(name_ids[place]);
                        match if values[place] == 0.0 { Some(0) } else { as_integer(values[place]) } {
                            Some(value) => row.int(value),
                            None => finite(row, values[place]),
                        }
                    },
                );
                (done, self.converter.rowid) = (done + added, self.converter.rowid + added as i64);
            }
            if done < count {
                self.cells(&[id.into(), names[done].into(), values[done].into()]);
                self.end_row();
                done += 1;
            }
        }
    }
}
