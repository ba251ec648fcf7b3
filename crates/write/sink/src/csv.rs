//! Tables as CSV files.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use npuprof_base::{Progress, Strings, Text};

use crate::chunks::in_order;
use crate::{Rows, Table, Value, number};

/// Writes a table into as many files of `rows_per_file` rows as it needs. `create` opens the file of each number.
pub fn write(
    table: &Table,
    strings: &Strings,
    rows_per_file: usize,
    progress: &Progress,
    mut create: impl FnMut(usize) -> io::Result<File> + Send,
) -> io::Result<()> {
    let mut header = Chunk::default();
    let names: Vec<_> = table.columns.iter().map(|column| Value::Text(&column.name)).collect();
    Encoder { chunk: &mut header, strings }.row(&names);
    let mut begin = |number| {
        let file = create(number)?;
        file.write_all_at(&header.bytes, 0)?;
        io::Result::Ok(Slice { file: Arc::new(file), number, rows: 0, bytes: header.bytes.len() as u64 })
    };
    let mut slice = begin(0)?;
    in_order(
        &table.chunks(),
        progress,
        |(part, items), chunk: &mut Chunk| {
            chunk.bytes.clear();
            chunk.row_ends.clear();
            let mut encoder = Encoder { chunk, strings };
            items.clone().for_each(|item| (part.emit)(item, &mut encoder));
        },
        |chunk| {
            let (mut writes, mut start, mut row_ends) = (Vec::new(), 0, chunk.row_ends.as_slice());
            while !row_ends.is_empty() {
                if slice.rows == rows_per_file {
                    slice = begin(slice.number + 1)?;
                }
                let (taken, rest) = row_ends.split_at(row_ends.len().min(rows_per_file - slice.rows));
                let end = taken[taken.len() - 1];
                writes.push((slice.file.clone(), slice.bytes, start..end));
                slice.rows += taken.len();
                slice.bytes += (end - start) as u64;
                (start, row_ends) = (end, rest);
            }
            progress.add_written(chunk.bytes.len());
            Ok(writes)
        },
        |chunk, writes: Vec<(Arc<File>, u64, Range<usize>)>| {
            writes.into_iter().try_for_each(|(file, at, range)| file.write_all_at(&chunk.bytes[range], at))
        },
    )
}

/// The file that is being filled.
struct Slice {
    file: Arc<File>,
    number: usize,
    rows: usize,
    bytes: u64,
}

#[derive(Default)]
struct Chunk {
    bytes: Vec<u8>,
    row_ends: Vec<usize>,
}

struct Encoder<'a> {
    chunk: &'a mut Chunk,
    strings: &'a Strings,
}

impl Rows for Encoder<'_> {
    fn cells(&mut self, cells: &[Value]) {
        fields(&mut self.chunk.bytes, cells, self.strings);
    }

    fn end_row(&mut self) {
        self.chunk.bytes.pop_if(|byte| *byte == b',');
        self.chunk.bytes.push(b'\n');
        self.chunk.row_ends.push(self.chunk.bytes.len());
    }
}

/// Appends fields, each with a comma after it.
#[inline(never)]
fn fields(out: &mut Vec<u8>, cells: &[Value], strings: &Strings) {
    for cell in cells {
        inline_value(out, cell, strings);
        out.push(b',');
    }
}

/// Appends one field.
pub fn value(out: &mut Vec<u8>, value: &Value, strings: &Strings) {
    inline_value(out, value, strings);
}

/// A call for each cell would cost as much as most cells do.
#[inline(always)]
fn inline_value(out: &mut Vec<u8>, value: &Value, strings: &Strings) {
    match *value {
        Value::Null => {}
        Value::Int(value) => number::integer(out, value),
        Value::Uint(value) => number::integer(out, value),
        Value::Real(value) | Value::Rounded(value, _) if !value.is_finite() => out.extend_from_slice(b"N/A"),
        Value::Real(value) => number::real(out, value),
        Value::Rounded(value, decimals) => number::rounded(out, value, decimals),
        Value::Micros(nanos) => number::micros(out, nanos),
        Value::Stamp(nanos) => {
            number::micros(out, nanos);
            out.push(b'\t');
        }
        Value::Sym(sym) => {
            let text = strings.text(sym);
            field(out, text.as_str(), text.plain_in_csv);
        }
        Value::Text(text) => field(out, text, Text::is_plain_in_csv(text)),
        Value::Word(word) => out.extend_from_slice(word.as_bytes()),
        Value::Numbered(word, suffix) => {
            out.extend_from_slice(word.as_bytes());
            number::integer(out, suffix);
        }
    }
}

#[inline(always)]
fn field(out: &mut Vec<u8>, text: &str, plain: bool) {
    if plain { out.extend_from_slice(text.as_bytes()) } else { quoted(out, text) }
}

/// An apostrophe keeps a spreadsheet from running text as a formula.
#[inline(never)]
fn quoted(out: &mut Vec<u8>, text: &str) {
    out.extend_from_slice(if Text::is_formula(text) { b"\"'" } else { b"\"" });
    for piece in text.as_bytes().split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(piece);
        if piece.ends_with(b"\"") {
            out.push(b'"');
        }
    }
    out.push(b'"');
}
