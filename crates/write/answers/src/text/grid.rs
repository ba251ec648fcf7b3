//! A table in aligned columns.

use std::fmt::{self, Write};

use console::{Style, measure_text_width};

/// A longer cell is printed whole and pushes the rest of its own row aside, so that it does not pad every other row.
const MAX_WIDTH: usize = 100;

/// Text from a capture must not move the cursor or change the terminal's state.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { safe.extend(letter.escape_default()) } else { safe.push(letter) }
    }
    safe
}

/// Names differ at both ends, so a long one loses its middle.
pub fn shortened(text: &str, most: usize) -> String {
    let (letters, head) = (text.chars().count(), most / 2);
    if letters <= most {
        return text.into();
    }
    text.chars().take(head).chain(['…']).chain(text.chars().skip(letters - (most - head - 1))).collect()
}

#[derive(Default)]
pub(super) struct Cell {
    text: String,
    is_number: bool,
    style: Option<Style>,
}

impl Cell {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self { text: printable(text.as_ref()), ..Self::default() }
    }

    /// A name from a capture, which may be very long.
    pub fn name(text: impl AsRef<str>) -> Self {
        Self::text(shortened(text.as_ref(), 64))
    }

    /// A name in a column of lesser interest.
    pub fn short_name(text: &str) -> Self {
        Self::text(shortened(text, 40))
    }

    pub fn number(text: String) -> Self {
        Self { text, is_number: true, style: None }
    }

    /// As long as `share` of `width` letters.
    pub fn bar(share: f64, width: usize) -> Self {
        let eighths = (share.clamp(0.0, 1.0) * 8.0 * width as f64).round() as usize;
        Self::text("█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8])
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style: Some(style), ..self }
    }
}

/// Each line follows a line break. A column that has numbers is aligned to the right.
#[derive(Default)]
pub(super) struct Grid {
    pub indent: usize,
    pub header: Vec<Cell>,
    pub rows: Vec<Vec<Cell>>,
}

impl Grid {
    /// A section's table. `header` has commas between the names, and columns that are empty in all rows are left out.
    pub fn append(text: &mut String, header: &str, rows: Vec<Vec<Cell>>) {
        Self::append_under(text, &header.split(',').filter(|_| !header.is_empty()).collect::<Vec<_>>(), rows);
    }

    /// The same, for names that may have commas.
    pub fn append_under(text: &mut String, header: &[impl AsRef<str>], mut rows: Vec<Vec<Cell>>) {
        let mut header: Vec<_> = header.iter().map(|name| Cell::text(name).styled(Style::new().dim())).collect();
        for column in (0..header.len()).rev() {
            if rows.iter().all(|row| row[column].text.is_empty()) {
                rows.iter_mut().chain([&mut header]).for_each(|row| drop(row.remove(column)));
            }
        }
        write!(text, "{}", Self { indent: 2, header, rows }).ok();
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let lines = || [&self.header].into_iter().filter(|header| !header.is_empty()).chain(&self.rows);
        let mut columns = vec![(0usize, false); lines().map(Vec::len).max().unwrap_or(0)];
        for line in lines() {
            for (cell, (width, is_right)) in line.iter().zip(&mut columns) {
                let own = Some(measure_text_width(&cell.text)).filter(|&own| own <= MAX_WIDTH);
                (*width, *is_right) = (own.unwrap_or(0).max(*width), *is_right || cell.is_number);
            }
        }
        for cells in lines() {
            let (mut line, mut spaces) = (String::new(), self.indent);
            for (cell, &(width, is_right)) in cells.iter().zip(&columns) {
                let padding = width.saturating_sub(measure_text_width(&cell.text));
                line += &" ".repeat(spaces + if is_right { padding } else { 0 });
                match &cell.style {
                    Some(style) if !cell.text.is_empty() => write!(line, "{}", style.apply_to(&cell.text))?,
                    _ => line += &cell.text,
                }
                spaces = 2 + if is_right { 0 } else { padding };
            }
            write!(out, "\n{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_long_cell_pads_no_other_row() {
        let rows = ["a", &"x".repeat(5000), "bb"].map(|name| vec![Cell::text(name), Cell::number("1".into())]);
        let text = Grid { rows: rows.into(), ..Grid::default() }.to_string();
        assert_eq!(text.lines().map(str::len).collect::<Vec<_>>(), [0, 5, 5003, 5]);
    }

    #[test]
    fn columns_align_by_width_on_screen_and_control_codes_are_spelled_out() {
        let row = |name: &str, number: &str| vec![Cell::text(name), Cell::text(""), Cell::number(number.into())];
        let mut text = String::new();
        console::set_colors_enabled(false);
        Grid::append(&mut text, "Name,Empty,N", vec![row("矩阵", "1"), row("a\x1b\n", "20")]);
        assert_eq!(text, "\n  Name        N\n  矩阵        1\n  a\\u{1b}\\n  20");
        assert_eq!([shortened("abcdefghij", 6), shortened("ab", 6)], ["abc…ij", "ab"]);
    }
}
