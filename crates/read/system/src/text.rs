//! Sources of text, read line by line.

use std::str::FromStr;

use npuprof_base::units::agreeing;
use npuprof_capture::Code;
use npuprof_format::stream::Stream;

use crate::site_reader::SiteReader;

const UNKNOWN_LINE: Code = Code::note("unknown-line", "all other lines were used; a newer npuprof may know these");

/// Lines of one kind of fault: where the first begins, their number and their bytes.
#[derive(Default)]
struct Faults {
    offset: u64,
    lines: u64,
    bytes: u64,
}

impl Faults {
    fn add(&mut self, offset: u64, line: &[u8]) {
        self.offset = if self.lines == 0 { offset } else { self.offset };
        self.lines += 1;
        self.bytes += line.len() as u64;
    }
}

impl SiteReader<'_> {
    /// Gives each line of a source to `parse`, which returns `None` for one that it does not understand.
    pub fn lines(self, source: &str, mut parse: impl FnMut(&str) -> Option<()>) {
        self.site.folder.source(source).for_each(|stream| self.stream_lines(stream, &mut parse));
    }

    /// What `parse` makes of each row of a table of numbers. Headings and empty lines are passed over.
    pub fn rows<T>(self, source: &str, mut parse: impl FnMut(&[&str]) -> Option<T>) -> Vec<T> {
        let mut rows = Vec::new();
        self.lines(source, |line| {
            if !line.trim().is_empty() && !line.starts_with("time") {
                rows.push(parse(&line.split_ascii_whitespace().collect::<Vec<_>>())?);
            }
            Some(())
        });
        rows
    }

    pub fn stream_lines(self, stream: &Stream, mut parse: impl FnMut(&str) -> Option<()>) {
        let (mut offset, mut count, mut cut) = (0, 0, 0);
        let (mut unknown, mut damaged) = (Faults::default(), Faults::default());
        let runs = self.reader.stream_bytes(self.site, stream);
        let is_closed =
            runs.len() == 1 && stream.slices.last().is_some_and(|last| last.declared_bytes == Some(last.bytes));
        for line in runs.iter().flat_map(|run| run.split_inclusive(|&byte| byte == b'\n')) {
            let text = String::from_utf8_lossy(line);
            let is_binary = || text.chars().any(|c| c == '\u{fffd}' || c.is_control() && !c.is_whitespace());
            if !line.ends_with(b"\n") && !is_closed && !is_binary() {
                // Its last number may lack digits.
                cut += 1;
            } else if parse(text.trim_end_matches(['\r', '\n']).trim_start_matches('\u{feff}')).is_none() {
                if is_binary() { &mut damaged } else { &mut unknown }.add(offset, line);
            }
            (offset, count) = (offset + line.len() as u64, count + 1);
        }
        let Self { reader, site } = self;
        reader.count(site, &stream.source, count);
        reader.skip(site, &stream.source, "unfinished line", cut);
        reader.skip(site, &stream.source, "not understood", unknown.lines + damaged.lines);
        reader.garbage(site, &stream.source, damaged.offset, damaged.bytes);
        if unknown.lines > 0 {
            let cause = format!("{} not in a known form", agreeing(unknown.lines, "line is", "lines are"));
            reader.health.find_at(&UNKNOWN_LINE, &site.path_of(&stream.source), unknown.offset, cause);
        }
    }
}

/// The first `N` fields as numbers.
pub fn numbers<'a, T: FromStr + Default + Copy, const N: usize>(
    fields: impl IntoIterator<Item = &'a str>,
) -> Option<[T; N]> {
    let (mut numbers, mut fields) = ([T::default(); N], fields.into_iter());
    for number in &mut numbers {
        *number = fields.next()?.parse().ok()?;
    }
    Some(numbers)
}

/// A measured amount: finite and not negative.
pub fn amount(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0)
}

/// A decimal such as `12.5` in units of `10^-decimals`, without the rounding of a float.
pub fn fixed_point(text: &str, decimals: u32) -> Option<u64> {
    let (whole, fraction) = text.split_once('.')?;
    let mut digits = fraction.chars().chain(std::iter::repeat('0')).take(decimals as usize);
    digits.try_fold(whole.parse().ok()?, |value: u64, digit| {
        value.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_keep_every_digit() {
        assert_eq!(fixed_point("1787012769.743273", 9), Some(1_787_012_769_743_273_000));
        assert_eq!(fixed_point("0.0129", 3), Some(12));
        assert_eq!(["?", "1.x", "-1.0", "99999999999999.0"].map(|text| fixed_point(text, 9)), [None; 4]);
    }
}
