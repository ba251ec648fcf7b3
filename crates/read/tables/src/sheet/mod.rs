//! Streams the rows of a CSV file through all threads, in pieces that end between rows.

mod grouping;
mod header;
mod row;

use std::io::{self, Read};

use csv::ByteRecord;
use npuprof_base::Health;
use rayon::prelude::*;

pub use self::header::{Column, Header};
pub use self::row::{BadRow, Row};
use crate::{BAD_ROW, NO_ROWS, Table};

const PIECE_BYTES: usize = if cfg!(test) { 1 << 10 } else { 1 << 19 };
const MAX_ROW_BYTES: usize = 4 << 20;
/// More bad rows in one piece are only counted.
const MAX_COMPLAINTS: u64 = 10;

pub struct Sheet<'a> {
    pub header: Header,
    table: &'a Table,
    health: &'a Health,
    stream: Box<dyn Read + 'a>,
    /// What was read and is in no piece yet.
    pending: Vec<u8>,
    offset: u64,
    line: u64,
    has_ended: bool,
}

struct Piece {
    text: Vec<u8>,
    offset: u64,
    line: u64,
}

impl<'a> Sheet<'a> {
    pub fn new(
        table: &'a Table,
        health: &'a Health,
        header: Header,
        mut head: Vec<u8>,
        stream: Box<dyn Read + 'a>,
    ) -> Self {
        let (offset, line) = header.body;
        let pending = head.split_off(offset);
        Self { header, table, health, stream, pending, offset: offset as u64, line, has_ended: false }
    }

    /// Has `parse` add the rows of each piece to a `P`, and hands those to `merge` in order.
    pub fn fold<P: Default + Send>(
        mut self,
        parse: impl Fn(&mut P, &Row) -> Result<(), BadRow> + Sync,
        mut merge: impl FnMut(P),
    ) {
        let (mut rows, mut bad) = (0, 0);
        while !self.has_ended {
            let pieces: Vec<_> =
                std::iter::from_fn(|| self.next_piece()).take(2 * rayon::current_num_threads()).collect();
            let (header, table, health) = (&self.header, self.table, self.health);
            let parsed: Vec<_> = pieces.par_iter().map(|piece| piece.parse(header, table, health, &parse)).collect();
            for (part, its_rows, its_bad) in parsed {
                (rows, bad) = (rows + its_rows, bad + its_bad);
                merge(part);
            }
        }
        if rows == 0 {
            self.health.find(&NO_ROWS, &self.table.path, "it has column names and no rows");
        }
        self.table.count(self.health, self.offset, rows, bad);
    }

    /// What `parse` makes of each row that it does not pass over.
    pub fn collect<T: Send>(self, parse: impl Fn(&Row) -> Result<Option<T>, BadRow> + Sync) -> Vec<T> {
        let mut all = Vec::new();
        self.fold(|part: &mut Vec<T>, row| parse(row).map(|item| part.extend(item)), |part| all.extend(part));
        all
    }

    fn next_piece(&mut self) -> Option<Piece> {
        if self.has_ended {
            return None;
        }
        let end = self.fill().unwrap_or_else(|cause| {
            self.table.unreadable(self.health, cause);
            self.has_ended = true;
            end_of_rows(&self.pending).unwrap_or(0)
        });
        let rest = self.pending.split_off(end);
        let piece = Piece { text: std::mem::replace(&mut self.pending, rest), offset: self.offset, line: self.line };
        self.offset += end as u64;
        self.line += memchr::memchr_iter(b'\n', &piece.text).count() as u64;
        Some(piece)
    }

    /// Reads on until a row is whole, and returns where the last whole one ends.
    fn fill(&mut self) -> io::Result<usize> {
        loop {
            self.pending.reserve(PIECE_BYTES);
            if (&mut self.stream).take(PIECE_BYTES as u64).read_to_end(&mut self.pending)? < PIECE_BYTES {
                self.has_ended = true;
                return Ok(self.pending.len());
            }
            if let Some(end) = end_of_rows(&self.pending) {
                return Ok(end);
            }
            if self.pending.len() > MAX_ROW_BYTES {
                // A stray quotation mark makes all later line ends look quoted.
                let too_long = || io::Error::other(format!("line {} is longer than 4 MiB", self.line));
                return memchr::memrchr2(b'\n', b'\r', &self.pending).map(|last| last + 1).ok_or_else(too_long);
            }
        }
    }
}

/// The place after the last line end that is outside quotation marks.
fn end_of_rows(text: &[u8]) -> Option<usize> {
    let quotes_in = |text| memchr::memchr_iter(b'"', text).count();
    let (mut end, mut quotes) = (text.len(), quotes_in(text));
    while let Some(line_end) = memchr::memrchr2(b'\n', b'\r', &text[..end]) {
        quotes -= quotes_in(&text[line_end..end]);
        if quotes % 2 == 0 {
            return Some(line_end + 1);
        }
        end = line_end;
    }
    None
}

/// Drops the spaces after separators, because a cell is only quoted if the quotation mark comes first.
fn without_padding(text: &[u8], separator: u8) -> Vec<u8> {
    let (mut is_quoted, mut follows_separator) = (false, false);
    let is_kept = |&byte: &u8| {
        if follows_separator && byte == b' ' {
            return false;
        }
        is_quoted ^= byte == b'"';
        follows_separator = byte == separator && !is_quoted;
        true
    };
    text.iter().copied().filter(is_kept).collect()
}

impl Piece {
    /// Also returns the number of rows, and of those that were left out.
    fn parse<P: Default>(
        &self,
        header: &Header,
        table: &Table,
        health: &Health,
        parse: impl Fn(&mut P, &Row) -> Result<(), BadRow>,
    ) -> (P, u64, u64) {
        let unpadded = header.unpadded(&self.text);
        let text = unpadded.as_deref().unwrap_or(&self.text);
        let (mut reader, mut record, width) = (header.reader(text), ByteRecord::new(), header.width());
        let (mut part, mut rows, mut bad, mut left_out) = (P::default(), 0, 0, 0);
        while reader.read_byte_record(&mut record).unwrap_or(false) {
            let row = Row { header, record: &record };
            if row.is_filler() {
                continue;
            }
            rows += 1;
            let is_unended =
                || reader.position().byte() == text.len() as u64 && !matches!(text.last(), Some(b'\n' | b'\r'));
            let has_excess = || record.iter().skip(header.names.len()).any(|cell| !cell.trim_ascii().is_empty());
            let outcome = match record.len() {
                cells if cells < width && is_unended() => Err(BadRow::unused("the file ends within this row".into())),
                cells if cells > header.names.len() && has_excess() => {
                    Err(BadRow::unused(format!("it has {cells} cells under {width} column names")))
                }
                _ => parse(&mut part, &row),
            };
            if let Err(BadRow { cause, is_used }) = outcome {
                bad += 1;
                left_out += u64::from(!is_used);
                if let Some(position) = record.position().filter(|_| bad <= MAX_COMPLAINTS) {
                    // The reader counts the line ends before a row as part of it.
                    let before = position.byte() as usize;
                    let start = before + text[before..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
                    let line = self.line + memchr::memchr_iter(b'\n', &text[..start]).count() as u64;
                    health.find_at(&BAD_ROW, &table.path, self.offset + start as u64, format!("line {line}: {cause}"));
                }
            }
        }
        (part, rows, left_out)
    }
}
