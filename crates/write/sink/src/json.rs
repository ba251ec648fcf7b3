//! Values as JSON, and tables as JSON arrays with one object per row.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use npuprof_base::{Progress, Strings, Text};

use crate::{Rows, Table, Value, number, write_in_order};

pub fn write(table: &Table, strings: &Strings, progress: &Progress, file: &File) -> io::Result<()> {
    let key = |name: &str| {
        let mut key = Vec::new();
        string(&mut key, name, false);
        key.push(b':');
        key
    };
    let keys: Vec<_> = table.columns.iter().map(|column| key(&column.name)).collect();
    write_array(file, &table.chunks(), progress, |(part, items), out| {
        let mut encoder = Encoder { out, strings, keys: &keys, column: 0 };
        items.clone().for_each(|item| (part.emit)(item, &mut encoder));
    })
}

/// Writes an array whose elements `format` gives, each followed by a comma.
pub(crate) fn write_array<C: Sync>(
    file: &File,
    chunks: &[C],
    progress: &Progress,
    format: impl Fn(&C, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    file.write_all_at(b"[", 0)?;
    let end = write_in_order(file, 1, chunks, progress, format)?;
    // In place of the last comma. Some readers cut off the last byte to append to a trace, so no line break follows.
    file.write_all_at(b"]", (end - 1).max(1))
}

struct Encoder<'a> {
    out: &'a mut Vec<u8>,
    strings: &'a Strings,
    keys: &'a [Vec<u8>],
    column: usize,
}

impl Rows for Encoder<'_> {
    fn cells(&mut self, cells: &[Value]) {
        for (cell, key) in cells.iter().zip(self.keys.iter().skip(self.column)) {
            self.out.push(if self.column == 0 { b'{' } else { b',' });
            self.out.extend_from_slice(key);
            value(self.out, cell, self.strings);
            self.column += 1;
        }
    }

    fn end_row(&mut self) {
        self.out.extend_from_slice(if self.column == 0 { b"{}," } else { b"}," });
        self.column = 0;
    }
}

/// Appends one value.
pub fn value(out: &mut Vec<u8>, value: &Value, strings: &Strings) {
    inline_value(out, value, strings);
}

/// A call for each value would cost as much as most values do.
#[inline(always)]
pub(crate) fn inline_value(out: &mut Vec<u8>, value: &Value, strings: &Strings) {
    match *value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Int(value) => number::integer(out, value),
        Value::Uint(value) => number::integer(out, value),
        Value::Real(value) | Value::Rounded(value, _) if !value.is_finite() => out.extend_from_slice(b"null"),
        Value::Real(value) => number::real(out, value),
        Value::Rounded(value, decimals) => number::rounded(out, value, decimals),
        Value::Micros(nanos) => number::micros(out, nanos),
        Value::Stamp(nanos) => {
            out.push(b'"');
            number::micros(out, nanos);
            out.push(b'"');
        }
        Value::Sym(sym) => {
            let text = strings.text(sym);
            string(out, text.as_str(), text.plain_in_json);
        }
        Value::Text(text) => string(out, text, Text::is_plain_in_json(text)),
        Value::Word(word) => string(out, word, true),
        Value::Numbered(word, suffix) => {
            out.push(b'"');
            out.extend_from_slice(word.as_bytes());
            number::integer(out, suffix);
            out.push(b'"');
        }
    }
}

#[inline(always)]
fn string(out: &mut Vec<u8>, text: &str, plain: bool) {
    if plain {
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    } else {
        escaped(out, text);
    }
}

#[inline(never)]
fn escaped(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a string can be written to memory");
}
