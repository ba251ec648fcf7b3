//! Rows that are written as they come, or for a terminal once all are there.

use std::collections::HashSet;
use std::io::{self, Write};

use npuprof_sink::{Strings, Value, csv, json};

use super::grid::{Cell, Grid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Table,
    /// A list with one object for each row.
    Json,
    Csv,
}

pub struct Records<'a> {
    format: Format,
    out: &'a mut dyn Write,
    /// Cells have no symbols, but the encoders need this.
    strings: Strings,
    keys: Vec<String>,
    /// The open row, and how many cells it has.
    line: Vec<u8>,
    cells: usize,
    has_rows: bool,
    grid: Grid,
}

impl<'a> Records<'a> {
    pub fn new(format: Format, out: &'a mut dyn Write) -> Self {
        let (strings, keys, line, grid) = Default::default();
        Self { format, out, strings, keys, line, cells: 0, has_rows: false, grid }
    }

    pub(crate) fn begin(&mut self, columns: &[&str]) -> io::Result<()> {
        match self.format {
            Format::Table => {
                let name = |name| Cell::text(name).styled(console::Style::new().bold());
                self.grid.header = columns.iter().map(name).collect();
            }
            Format::Json => self.keys = unique(columns),
            Format::Csv => self.row(&columns.iter().map(|&name| name.into()).collect::<Vec<_>>())?,
        }
        Ok(())
    }

    pub(crate) fn cell(&mut self, cell: Value) {
        if self.cells > 0 && self.format != Format::Table {
            self.line.push(b',');
        }
        match self.format {
            Format::Csv => csv::value(&mut self.line, &cell, &self.strings),
            Format::Json => {
                json::value(&mut self.line, &Value::Text(&self.keys[self.cells]), &self.strings);
                self.line.push(b':');
                json::value(&mut self.line, &cell, &self.strings);
            }
            Format::Table => {
                self.grid.rows.extend((self.cells == 0).then(Vec::new));
                self.grid.rows.last_mut().into_iter().for_each(|row| row.push(shown(cell)));
            }
        }
        self.cells += 1;
    }

    pub(crate) fn end_row(&mut self) -> io::Result<()> {
        let (before, after) = match self.format {
            Format::Table => ("", ""),
            Format::Json => (if self.has_rows { ",\n  {" } else { "[\n  {" }, "}"),
            // Readers skip a blank line.
            Format::Csv => ("", if self.line.is_empty() { "\"\"\n" } else { "\n" }),
        };
        [before.as_bytes(), &self.line, after.as_bytes()]
            .into_iter()
            .try_for_each(|bytes| self.out.write_all(bytes))?;
        self.line.clear();
        (self.cells, self.has_rows) = (0, true);
        Ok(())
    }

    pub(crate) fn row(&mut self, cells: &[Value]) -> io::Result<()> {
        cells.iter().for_each(|&cell| self.cell(cell));
        self.end_row()
    }

    pub(crate) fn finish(self) -> io::Result<()> {
        match self.format {
            Format::Table => writeln!(self.out, "{}", self.grid.to_string().trim_start_matches('\n'))?,
            Format::Json => writeln!(self.out, "{}", if self.has_rows { "\n]" } else { "[]" })?,
            Format::Csv => {}
        }
        self.out.flush()
    }
}

fn shown(cell: Value) -> Cell {
    match cell {
        Value::Int(number) => Cell::number(number.to_string()),
        Value::Real(number) if number.abs() >= 0.1 || number == 0.0 => Cell::number(format!("{number:.3}")),
        Value::Real(number) if number.abs() >= 1e-4 => Cell::number(format!("{number:.6}")),
        Value::Real(number) => Cell::number(format!("{number:.2e}")),
        Value::Text(text) => Cell::text(text),
        _ => Cell::default(),
    }
}

/// An object cannot have a key twice, so a repeated name gets a number.
fn unique(names: &[&str]) -> Vec<String> {
    let mut taken = HashSet::new();
    let free = |name: &&str| {
        let mut candidates = [name.to_string()].into_iter().chain((2..).map(|number| format!("{name}_{number}")));
        candidates.find(|candidate| taken.insert(candidate.clone())).unwrap_or_default()
    };
    names.iter().map(free).collect()
}
