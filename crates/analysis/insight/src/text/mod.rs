//! Answers for a terminal, and as CSV or JSON rows.

mod diff;
mod grid;
mod records;
mod top;
pub(crate) use npuprof_base::units;

use std::fmt::Write;

use console::style;

pub use self::grid::printable;
pub(crate) use self::grid::shortened;
pub use self::records::{Format, Records};
use crate::findings::Finding;

/// Starts a section.
fn heading(text: &mut String, title: &str, note: &str) {
    let note = if note.is_empty() { String::new() } else { format!("  {}", style(note).dim()) };
    write!(text, "\n\n{}{note}", style(title).bold().cyan()).ok();
}

/// Each finding with its evidence. The advice is left to the JSON and the report, except for the first.
fn findings(text: &mut String, title: &str, findings: &[Finding]) {
    for (place, finding) in findings.iter().enumerate() {
        if place == 0 {
            heading(text, title, "");
        }
        write!(text, "\n  {} {}", style("●").yellow(), style(printable(&finding.title)).bold()).ok();
        for line in &finding.evidence {
            write!(text, "\n    {}", style(printable(line)).dim()).ok();
        }
        if place == 0 {
            write!(text, "\n    → {}", finding.advice).ok();
        }
    }
}

/// The last line of a table that was cut short.
fn more(text: &mut String, all: usize, shown: usize) {
    if all > shown {
        write!(text, "\n  {}", style(format!("… and {} more; --limit shows them", all - shown)).dim()).ok();
    }
}
