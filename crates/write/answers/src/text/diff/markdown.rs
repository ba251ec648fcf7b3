//! `diff` as a comment on a pull request.

use std::fmt::Write;
use std::path::Path;

use npuprof_base::units::signed_duration;
use npuprof_insight::Diff;

use super::tables::{self, Field, Table};
use super::{caveat, verdict};
use crate::text::{printable, shortened};

/// `limit` is the most rows of each table.
pub fn markdown(diff: &Diff, roots: [&Path; 2], limit: Option<usize>) -> String {
    let outcome = diff.gate.map_or("", |gate| if gate.failed { "Failed: " } else { "Passed: " });
    let mut verdict = verdict(diff);
    if outcome.is_empty() {
        verdict[..1].make_ascii_uppercase();
    }
    let [before, after] = roots.map(|root| code(&root.to_string_lossy()));
    let mut text = format!("### {outcome}{verdict}\n\nA is {before} and B is {after}. {}", diff.compared);
    caveat(diff).iter().for_each(|caveat| _ = write!(text, " {caveat}"));
    append(&mut text, &tables::totals(diff));
    for (place, finding) in diff.findings.iter().enumerate() {
        let heading = if place == 0 { "\n\n**New in B**\n" } else { "" };
        write!(text, "{heading}\n- {}", code(&finding.title)).ok();
    }
    tables::details(diff, limit).iter().for_each(|table| append(&mut text, table));
    text
}

/// In a code span, text from a profile can neither format, link, nor mention anyone.
fn code(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("`{}`", printable(text).replace('`', "'")) }
}

fn append(text: &mut String, table: &Table) {
    let note = if table.note.is_empty() { String::new() } else { format!(" ({})", table.note) };
    write!(text, "\n\n**{}**{note}", table.title).ok();
    let cell = |field: &Field| match field {
        Field::Word(word) => (*word).into(),
        Field::Name(name) => code(&shortened(name, 96)).replace('|', "\\|"),
        Field::Number(number) => printable(number),
        Field::Effect(effect) => signed_duration(*effect),
    };
    let Some(first) = table.rows.first() else { return };
    let rows: Vec<Vec<String>> = table.rows.iter().map(|row| row.iter().map(cell).collect()).collect();
    let header = table.header.split(',').map(String::from).collect();
    let rule = |field: &Field| if matches!(field, Field::Word(_) | Field::Name(_)) { "---" } else { "---:" }.to_owned();
    let columns: Vec<_> = (0..first.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    text.push('\n');
    for row in [header, first.iter().map(rule).collect()].iter().chain(&rows) {
        let cells: Vec<_> = columns.iter().map(|&column| row[column].as_str()).collect();
        write!(text, "\n| {} |", cells.join(" | ")).ok();
    }
    if table.length > rows.len() {
        write!(text, "\n\n… and {} more.", table.length - rows.len()).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_cell() {
        let row = vec![Field::Name("a|b `@all`\n<img>".into()), Field::Name(String::new()), Field::Effect(1500)];
        let table = Table {
            title: "T".into(),
            note: String::new(),
            header: "Name,Core,Effect".into(),
            rows: vec![row],
            length: 1,
        };
        let mut text = String::new();
        append(&mut text, &table);
        assert_eq!(text, "\n\n**T**\n\n| Name | Effect |\n| --- | ---: |\n| `a\\|b '@all'\\n<img>` | +1.50 µs |");
    }
}
