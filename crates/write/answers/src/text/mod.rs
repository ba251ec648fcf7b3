//! Answers for a terminal, and as CSV or JSON rows.

pub mod diff;
mod grid;
pub mod memory;
mod records;
pub mod top;
pub mod whatif;

use std::fmt::Write;

use console::style;
use npuprof_insight::Finding;
use npuprof_insight::summary::Key;
use npuprof_sink::Value;

pub use self::grid::{printable, shortened};
pub use self::records::{Format, Records};

/// Starts a section.
fn heading(text: &mut String, title: &str, note: &str) {
    let note = if note.is_empty() { String::new() } else { format!("  {}", style(printable(note)).dim()) };
    write!(text, "\n\n{}{note}", style(title).bold().cyan()).ok();
}

/// A dim line in a section.
fn remark(text: &mut String, line: &str) {
    write!(text, "\n  {}", style(printable(line)).dim()).ok();
}

/// Each finding with its evidence. Only the first has its advice and its command; JSON and the report have all.
fn findings(text: &mut String, title: &str, findings: &[Finding]) {
    for (place, finding) in findings.iter().enumerate() {
        if place == 0 {
            heading(text, title, "");
        }
        write!(text, "\n  {} {}", style("●").yellow(), style(printable(&finding.title)).bold()).ok();
        if finding.saves_ns > 0 {
            write!(text, "  {}", style(format!("saves {}", npuprof_base::units::duration(finding.saves_ns))).green())
                .ok();
        }
        for line in &finding.evidence {
            write!(text, "\n    {}", style(printable(line)).dim()).ok();
        }
        if place == 0 {
            write!(text, "\n    → {}", finding.advice).ok();
            finding.next.iter().for_each(|next| _ = write!(text, "\n    $ {}", printable(next)));
        }
    }
}

/// The last line of a table that was cut short.
fn more(text: &mut String, all: usize, shown: usize) {
    if all > shown {
        remark(text, &format!("… and {} more; --limit shows them", all - shown));
    }
}

/// The cells of the columns `type`, `core`, `name` and `input_shapes`.
fn key_cells(key: &Key) -> [Value<'_>; 4] {
    [Some(&key.op_type), key.core.as_ref(), key.name.as_ref(), key.input_shapes.as_ref()].map(Value::from)
}
