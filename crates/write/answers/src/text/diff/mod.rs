//! `diff` for a terminal, as Markdown and as CSV.

mod markdown;
mod tables;

use std::fmt::Write;
use std::io;
use std::path::Path;

use console::{Style, style};
use npuprof_base::units::{counted, duration, growth, signed_duration};
use npuprof_insight::diff::{ASSUMED_NOISE, Side, StatedFinding};
use npuprof_insight::{Diff, Finding};

pub use self::markdown::markdown;
use self::tables::{Field, Table};
use super::grid::{Cell, Grid, printable};
use super::{Records, findings, heading, key_cells, more};

/// `limit` is the most rows of each table.
pub fn text(diff: &Diff, roots: [&Path; 2], limit: Option<usize>) -> String {
    let names_ranks = roots[0] == roots[1] || diff.before.rank.zip(diff.after.rank).is_some_and(|(a, b)| a != b);
    let side = |name, root: &Path, side: &Side| {
        let (root, ranks) = (printable(&root.to_string_lossy()), counted(side.ranks as u64, "rank"));
        let ranks = side.rank.filter(|_| names_ranks).map_or(ranks, |rank| format!("rank {rank}"));
        let steps = if side.steps > 0 { format!(" · {}", counted(side.steps as u64, "step")) } else { String::new() };
        format!("{name}  {}  {ranks}{steps}", style(root).bold())
    };
    let (before, after) = (side("A", roots[0], &diff.before), side("B", roots[1], &diff.after));
    let mut text = format!("{before}\n{after}\n{}", diff.compared);
    caveat(diff).iter().for_each(|caveat| _ = write!(text, "\n{}", style(caveat).yellow()));
    append(&mut text, tables::totals(diff));
    let shown = |stated: &StatedFinding| {
        let (title, evidence, advice) = (stated.title.clone(), stated.evidence.clone(), printable(&stated.advice));
        Finding { title, evidence, advice, ..Finding::default() }
    };
    findings(&mut text, "New in B", &diff.findings.iter().map(shown).collect::<Vec<_>>());
    tables::details(diff, limit).into_iter().for_each(|table| append(&mut text, table));
    text
}

/// How the duration changed, as part of a sentence.
pub fn verdict(diff: &Diff) -> String {
    let (before, after) = (diff.before.time.duration_ns, diff.after.time.duration_ns);
    let what = if diff.per_step { "a step takes" } else { "A's launches take" };
    let noise = diff.noise.map(|noise| format!(" ±{:.1}%", 100.0 * noise)).unwrap_or_default();
    format!("{what} {} in B and {} in A ({}{noise})", duration(after), duration(before), growth(before, after))
}

/// What keeps the change from being trusted, or a change beyond the threshold from failing the gate.
pub fn caveat(diff: &Diff) -> Option<String> {
    let samples = if diff.per_step { "steps" } else { "launches" };
    let is_excused = diff.gate.is_some_and(|gate| !gate.failed && diff.change > gate.threshold);
    match diff.noise {
        None => {
            let gate = diff.gate.map(|_| format!(" The gate takes it to be {}%.", 100.0 * ASSUMED_NOISE));
            Some(format!(
                "There are too few samples to estimate the noise; profile three {samples} or more.{}",
                gate.unwrap_or_default()
            ))
        }
        Some(_) if is_excused => Some(format!(
            "The change is above the threshold but within the noise. There are too few samples to tell; profile more {samples}."
        )),
        Some(_) => None,
    }
}

fn append(text: &mut String, table: Table) {
    let cell = |field| match field {
        Field::Word(word) => Cell::text(word),
        Field::Name(name) => Cell::name(name),
        Field::Number(number) => Cell::number(number),
        Field::Effect(0) => Cell::number(signed_duration(0)),
        Field::Effect(effect) => Cell::number(signed_duration(effect)).styled(if effect > 0 {
            Style::new().red()
        } else {
            Style::new().green()
        }),
    };
    heading(text, &table.title, &table.note);
    let shown = table.rows.len();
    Grid::append(text, &table.header, table.rows.into_iter().map(|row| row.into_iter().map(cell).collect()).collect());
    more(text, table.length, shown);
}

/// The groups that `--by` chose.
pub fn write(diff: &Diff, mut records: Records) -> io::Result<()> {
    let columns = "type,core,name,input_shapes,verdict,before_ns,after_ns,effect_ns,before_count,after_count";
    records.begin(&columns.split(',').collect::<Vec<_>>())?;
    for change in &diff.kernels {
        key_cells(&change.key).into_iter().for_each(|cell| records.cell(cell));
        records.row(&[
            <&str>::from(change.verdict).into(),
            change.before_ns.into(),
            change.after_ns.into(),
            change.effect_ns.into(),
            change.before_count.into(),
            change.after_count.into(),
        ])?;
    }
    records.finish()
}
