//! The line that names a table's columns, and the way in which the table was saved.

use csv::{ByteRecord, ReaderBuilder};
use npuprof_exported::file::without_mark;

use super::grouping::last_mark;
use super::{Row, without_padding};
use crate::TableKind;

/// A title or notes of at most this many lines may stand above the header.
const MAX_LINES_ABOVE: usize = 20;

#[derive(Clone, Copy)]
pub struct Column {
    pub place: usize,
    /// The power of ten that gives nanoseconds for a time, or the power of two that gives bytes for a size.
    pub scale: i32,
}

pub struct Header {
    pub kind: TableKind,
    /// As they are written.
    pub names: Vec<String>,
    /// The names without letter case, spaces and punctuation.
    keys: Vec<String>,
    separator: u8,
    /// A space follows each separator.
    pub(super) is_padded: bool,
    pub(super) has_decimal_commas: bool,
    /// The offset and the line number at which the rows begin.
    pub(super) body: (usize, u64),
}

fn key_of(name: &str) -> String {
    let plain = name.chars().map(|letter| if matches!(letter, 'µ' | 'μ') { 'u' } else { letter.to_ascii_lowercase() });
    plain.filter(char::is_ascii_alphanumeric).collect()
}

impl Header {
    /// `None` if the text does not begin with one of the known tables.
    pub fn find(head: &[u8]) -> Option<Self> {
        let mut end = head.len() - without_mark(head).len();
        for line in head[end..].split_inclusive(|byte| b"\r\n".contains(byte)).take(2 * MAX_LINES_ABOVE) {
            end += line.len();
            // UTF-16 has a zero beside each letter, and its names would match.
            if line.contains(&0) {
                return None;
            }
            let line = String::from_utf8_lossy(line);
            let separator = [',', ';', '\t'].into_iter().max_by_key(|&mark| line.matches(mark).count())?;
            let names: Vec<_> = line.split(separator).map(|name| name.trim().trim_matches('"').trim().into()).collect();
            let mut header = Self {
                kind: TableKind::Kernels,
                keys: names.iter().map(|name: &String| key_of(name)).collect(),
                names,
                separator: separator as u8,
                is_padded: line.split(separator).skip(1).all(|name| name.starts_with(' ')),
                has_decimal_commas: false,
                body: (end, 1 + memchr::memchr_iter(b'\n', &head[..end]).count() as u64),
            };
            if let Some(kind) = header.classify() {
                header.kind = kind;
                header.has_decimal_commas = header.shows_decimal_commas(&head[end..]);
                return Some(header);
            }
        }
        None
    }

    fn classify(&self) -> Option<TableKind> {
        let has = |keys: &[&str]| self.column(keys).is_some();
        let has_time = |stems: &[&str]| self.time(stems).is_some();
        let has_durations = has(&["name", "opname"]) && has_time(&["duration", "taskduration"]);
        let has_starts = crate::kernels::start_column(self).is_some();
        // The step times that msprof-analyze gathers from all ranks have a column `Index`.
        let kinds = [
            (TableKind::Allocations, has_time(&["allocationtime"]) && self.size(&["size"]).is_some()),
            (TableKind::OpInfo, has_durations && !has_starts && has(&["pid", "ratedfreq", "currentfreq"])),
            (TableKind::Kernels, has_durations && (has_starts || has(&["acceleratorcore", "tasktype"]))),
            (TableKind::OpBlocks, has(&["blockid"]) && has(&["subblockid"])),
            (
                TableKind::StepTimes,
                has(&["computing"]) && has(&["communicationnotoverlapped"]) && has(&["free"]) && !has(&["index"]),
            ),
            (
                TableKind::Iterations,
                has(&["iterationid"]) && has_time(&["iterationend"]) && has_time(&["iterationtime"]),
            ),
            (
                TableKind::MemoryUse,
                has(&["component", "event"])
                    && has_time(&["timestamp"])
                    && self.size(&["totalallocated", "memory"]).is_some(),
            ),
        ];
        kinds.into_iter().find(|&(_, fits)| fits).map(|(kind, _)| kind)
    }

    /// Whether some column of measurements has a comma as the last mark in its numbers, and never a point.
    fn shows_decimal_commas(&self, rows: &[u8]) -> bool {
        if self.separator == b',' {
            return false;
        }
        let records: Vec<_> = self.reader(rows).into_byte_records().flatten().collect();
        let is_measured =
            |&place: &usize| !self.keys[place].ends_with("shapes") && !self.keys[place].ends_with("cycles");
        (0..self.keys.len()).filter(is_measured).any(|place| {
            let cells = || records.iter().filter_map(|record| record.get(place));
            let is_number = |cell: &[u8]| cell.trim_ascii().iter().all(|byte| b"0123456789,.E+-".contains(byte));
            cells().any(|cell| last_mark(cell) == Some(b',') && is_number(cell))
                && cells().all(|cell| last_mark(cell) != Some(b'.'))
        })
    }

    /// The column that has the first of these names, which are in lower case and have only letters and digits.
    pub fn column(&self, keys: &[&str]) -> Option<Column> {
        self.with_unit(keys, &[("", 0)])
    }

    /// The same for a time, whose name ends in its unit.
    pub fn time(&self, stems: &[&str]) -> Option<Column> {
        self.with_unit(stems, &[("us", 3), ("ns", 0), ("ms", 6)])
    }

    pub fn size(&self, stems: &[&str]) -> Option<Column> {
        self.with_unit(stems, &[("kb", 10), ("mb", 20), ("b", 0)])
    }

    pub fn with_unit(&self, stems: &[&str], units: &[(&str, i32)]) -> Option<Column> {
        let mut names = stems.iter().flat_map(|stem| units.iter().map(move |unit| (stem, unit)));
        names.find_map(|(stem, &(unit, scale))| {
            let place = self.keys.iter().position(|key| key.strip_prefix(stem) == Some(unit))?;
            Some(Column { place, scale })
        })
    }

    /// How many cells a whole row has.
    pub(super) fn width(&self) -> usize {
        self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    }

    pub(super) fn reader<'a>(&self, rows: &'a [u8]) -> csv::Reader<&'a [u8]> {
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(self.separator).from_reader(rows)
    }

    pub(super) fn unpadded(&self, rows: &[u8]) -> Option<Vec<u8>> {
        self.is_padded.then(|| without_padding(rows, self.separator))
    }

    pub fn with_first_row<T>(&self, head: &[u8], look: impl FnOnce(&Row) -> T) -> Option<T> {
        let rows = &head[self.body.0..];
        let unpadded = self.unpadded(rows);
        let mut records = self.reader(unpadded.as_deref().unwrap_or(rows)).into_byte_records().flatten();
        let record: ByteRecord = records.find(|record| !Row { header: self, record }.is_filler())?;
        Some(look(&Row { header: self, record: &record }))
    }
}
