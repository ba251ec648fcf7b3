//! Copies the rows of a view into SQLite.

use npuprof_sink::{Rows, Strings, Table, Value};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Statement};

/// The rows get the rowids from `rowid + 1` on.
pub fn insert(connection: &Connection, table: &Table, strings: &Strings, rowid: i64) -> rusqlite::Result<()> {
    let names: String = table.columns.iter().map(|column| format!(", {}", column.name)).collect();
    let sql = format!("INSERT INTO {} (rowid{names}) VALUES (?{})", table.name, ", ?".repeat(table.columns.len()));
    let mut inserter = Inserter { statement: connection.prepare(&sql)?, strings, rowid, bound: 0, error: None };
    for part in &table.parts {
        for item in 0..part.items {
            (part.emit)(item, &mut inserter);
            inserter.error.take().map_or(Ok(()), Err)?;
        }
    }
    Ok(())
}

struct Inserter<'a> {
    statement: Statement<'a>,
    strings: &'a Strings,
    rowid: i64,
    /// The cells of the open row so far.
    bound: usize,
    error: Option<rusqlite::Error>,
}

impl Rows for Inserter<'_> {
    fn cells(&mut self, cells: &[Value]) {
        for cell in cells {
            let value = match *cell {
                Value::Int(number) => ValueRef::Integer(number),
                Value::Real(number) => ValueRef::Real(number),
                Value::Sym(sym) => self.strings[sym].into(),
                Value::Text(text) | Value::Word(text) => text.into(),
                _ => ValueRef::Null,
            };
            self.bound += 1;
            if let Err(error) = self.statement.raw_bind_parameter(1 + self.bound, ToSqlOutput::Borrowed(value)) {
                self.error = Some(error);
            }
        }
    }

    fn end_row(&mut self) {
        (self.rowid, self.bound) = (self.rowid + 1, 0);
        if let Err(error) = self.statement.raw_bind_parameter(1, self.rowid).and_then(|()| self.statement.raw_execute())
        {
            self.error = Some(error);
        }
    }
}
