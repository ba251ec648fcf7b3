//! The cells of one row, as text and numbers.

use std::borrow::Cow;

use csv::ByteRecord;
use npuprof_base::{Nanos, Text, parse_decimal};

use super::grouping::{is_ambiguous, ungrouped};
use super::{Column, Header};

/// What is wrong with a row.
pub struct BadRow {
    pub cause: String,
    /// The row counts all the same, without the cell at fault.
    pub is_used: bool,
}

impl BadRow {
    pub fn unused(cause: String) -> Self {
        Self { cause, is_used: false }
    }
}

pub struct Row<'a> {
    pub(super) header: &'a Header,
    pub(super) record: &'a ByteRecord,
}

impl<'a> Row<'a> {
    /// Whether it is empty, or a sum that a user added.
    pub(super) fn is_filler(&self) -> bool {
        let first = self.record.get(0).unwrap_or_default().trim_ascii();
        self.record.as_slice().trim_ascii().is_empty()
            || ["total", "合计", "总计"].iter().any(|word| first.eq_ignore_ascii_case(word.as_bytes()))
    }

    /// `None` if there is no such column, or the cell says that it has no value.
    #[inline]
    pub fn cell(&self, column: Option<Column>) -> Option<&'a [u8]> {
        let cell = self.record.get(column?.place)?.trim_ascii();
        let is_absent = match cell.len() {
            0 => true,
            2..=4 if cell[0] | 0x20 == b'n' => {
                ["N/A", "NA", "NaN", "None", "null"].iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
            }
            _ => false,
        };
        (!is_absent).then_some(cell)
    }

    /// Without the apostrophe by which an export keeps a spreadsheet from running it.
    pub fn text(&self, column: Option<Column>) -> Option<Cow<'a, str>> {
        let cell = self.cell(column)?;
        let guarded = cell.strip_prefix(b"'").filter(|rest| str::from_utf8(rest).is_ok_and(Text::is_formula));
        Some(String::from_utf8_lossy(guarded.unwrap_or(cell)))
    }

    #[inline]
    fn number<T>(&self, column: Option<Column>, parse: impl Fn(&[u8], i32) -> Option<T>) -> Result<Option<T>, BadRow> {
        let (Some(cell), Some(column)) = (self.cell(column), column) else { return Ok(None) };
        let respelled = || {
            let is_comma = |byte| byte == b',' && self.header.has_decimal_commas;
            let unquoted = cell.iter().filter(|&&byte| byte != b'"');
            let plain: Vec<_> = unquoted.map(|&byte| if is_comma(byte) { b'.' } else { byte }).collect();
            parse(plain.trim_ascii(), column.scale)
        };
        let without_groups = || parse(ungrouped(str::from_utf8(cell).ok()?)?.as_bytes(), column.scale);
        parse(cell, column.scale)
            .or_else(respelled)
            .or_else(without_groups)
            .map(Some)
            .ok_or_else(|| self.complaint(column))
    }

    #[cold]
    pub fn complaint(&self, column: Column) -> BadRow {
        let cell = String::from_utf8_lossy(self.record.get(column.place).unwrap_or_default());
        let shown: String = cell.trim().chars().take(40).collect();
        let cause =
            if is_ambiguous(&shown) { "may have decimals or a thousands separator" } else { "is not a valid number" };
        BadRow::unused(format!("{} is {shown:?}, which {cause}", self.header.names[column.place]))
    }

    #[inline]
    pub fn nanos(&self, column: Option<Column>) -> Result<Option<Nanos>, BadRow> {
        self.number(column, parse_decimal)
    }

    /// A time without which the row is of no use.
    #[inline]
    pub fn required_nanos(&self, column: Option<Column>) -> Result<Nanos, BadRow> {
        self.nanos(column)?.ok_or_else(|| self.lack(column))
    }

    #[cold]
    pub fn lack(&self, column: Option<Column>) -> BadRow {
        BadRow::unused(format!("{} has no value", column.map_or("a column", |column| &self.header.names[column.place])))
    }

    #[inline]
    pub fn integer<T: TryFrom<i64>>(&self, column: Option<Column>) -> Result<Option<T>, BadRow> {
        self.number(column, |cell, _| parse_decimal(cell, 0)?.try_into().ok())
    }

    #[inline]
    pub fn real(&self, column: Option<Column>) -> Result<Option<f64>, BadRow> {
        self.number(column, |cell, _| str::from_utf8(cell).ok()?.parse().ok().filter(|value: &f64| value.is_finite()))
    }

    pub fn bytes(&self, column: Option<Column>) -> Result<Option<f64>, BadRow> {
        Ok(self.real(column)?.zip(column).map(|(size, column)| (size * f64::from(1 << column.scale)).round()))
    }

    /// From `4` or `NPU:4`.
    #[inline]
    pub fn device(&self, column: Option<Column>) -> Result<Option<u16>, BadRow> {
        let id = |cell: &[u8], _| {
            let digits = cell.rsplit(|&byte| byte == b':').next()?;
            let is_word = digits.iter().all(u8::is_ascii_alphabetic);
            if is_word { Some(None) } else { parse_decimal(digits, 0)?.try_into().ok().map(Some) }
        };
        self.number(column, id).map(Option::flatten)
    }
}
