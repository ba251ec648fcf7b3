//! `diff` for a terminal and as CSV.

use std::cmp::Reverse;
use std::io;
use std::path::Path;

use console::{Style, style};
use npuprof_base::units::{counted, duration, growth, signed_duration};
use npuprof_insight::diff::{Change, Side, Verdict};
use npuprof_insight::{By, Diff};
use npuprof_model::{Breakdown, Nanos};

use super::grid::{Cell, Grid, printable};
use super::{Records, findings, heading, key_cells, more};

/// Unless more rows are asked for.
const ROWS: usize = 15;
const STEPS_AND_RANKS: usize = 5;

/// `limit` is the most rows of each table.
pub fn text(diff: &Diff, roots: [&Path; 2], by: By, limit: Option<usize>) -> String {
    let side = |name, root: &Path, side: &Side| {
        let (root, ranks) = (printable(&root.to_string_lossy()), counted(side.ranks as u64, "rank"));
        format!("{name}  {}  {ranks} · {}", style(root).bold(), counted(side.steps as u64, "step"))
    };
    let mut text = format!("{}\n{}", side("A", roots[0], &diff.before), side("B", roots[1], &diff.after));
    breakdown(diff, &mut text);
    findings(&mut text, "New in B", &diff.findings);
    changes(diff, &mut text, by, limit.unwrap_or(ROWS));
    let rows = limit.unwrap_or(STEPS_AND_RANKS);
    let steps = diff.steps.iter().map(|step| (step.step.to_string(), step.before, step.after));
    most_changed(&mut text, "Step", steps.collect(), |time| time.duration_ns, rows);
    // A slow rank lengthens every rank's step, but only its own computing or idle time.
    let devices = diff.devices.iter().map(|device| (device.label.clone(), device.before, device.after));
    most_changed(&mut text, "Rank", devices.collect(), |time| time.duration_ns - time.exposed_ns, rows);
    text
}

/// How the duration changed, in a sentence.
pub fn verdict(diff: &Diff) -> String {
    let (before, after) = (diff.before.time.duration_ns, diff.after.time.duration_ns);
    let what = if diff.per_step { "a step" } else { "the run" };
    format!("{what} takes {} in B and {} in A ({})", duration(after), duration(before), growth(before, after))
}

fn breakdown(diff: &Diff, text: &mut String) {
    match diff.per_step {
        true => heading(text, "Time per step", "on the mean device"),
        false => heading(text, "Time of the whole run", "on the mean device; not both runs have steps"),
    }
    let [before, after] =
        [diff.before.time, diff.after.time].map(|time| [("Total", time.duration_ns)].into_iter().chain(time.parts()));
    let row = |((name, before), (_, after))| [Cell::text(name)].into_iter().chain(compared(before, after)).collect();
    Grid::append(text, ",A,B,Effect,Change", before.zip(after).map(row).collect());
}

fn changes(diff: &Diff, text: &mut String, by: By, rows: usize) {
    let changed: Vec<_> = diff.kernels.iter().filter(|change| change.verdict != Verdict::Unchanged).collect();
    let note = format!("{} changed, {} unchanged", changed.len(), diff.kernels.len() - changed.len());
    heading(text, &format!("Kernels and collectives by {}", by.name()), &note);
    let row = |change: &&Change| {
        let runs = |count: f64| format!("{count:.2}").trim_end_matches('0').trim_end_matches('.').to_owned();
        let (before, after) = (runs(change.before_count), runs(change.after_count));
        let mut cells = vec![
            Cell::text(<&str>::from(change.verdict)).styled(colour(change.effect_ns)),
            Cell::name(change.key.label()),
            Cell::text(change.key.core.as_deref().unwrap_or_default()),
        ];
        cells.extend(compared(change.before_ns, change.after_ns));
        cells.push(Cell::number(if before == after { after } else { format!("{before} → {after}") }));
        cells
    };
    Grid::append(text, ",Name,Core,A,B,Effect,Change,Runs", changed.iter().take(rows).map(row).collect());
    more(text, changed.len(), rows);
}

/// The kernels and collectives.
pub fn write(diff: &Diff, mut records: Records) -> io::Result<()> {
    let columns = "type,core,name,input_shapes,verdict,before_ns,after_ns,effect_ns,before_count,after_count";
    records.begin(&columns.split(',').collect::<Vec<_>>())?;
    for &Change { ref key, verdict, before_ns, after_ns, effect_ns, before_count, after_count } in &diff.kernels {
        key_cells(key).into_iter().for_each(|cell| records.cell(cell));
        records.row(&[
            <&str>::from(verdict).into(),
            before_ns.into(),
            after_ns.into(),
            effect_ns.into(),
            before_count.into(),
            after_count.into(),
        ])?;
    }
    records.finish()
}

fn colour(effect: Nanos) -> Style {
    match effect {
        1.. => Style::new().red(),
        0 => Style::new(),
        _ => Style::new().green(),
    }
}

fn compared(before: Nanos, after: Nanos) -> [Cell; 4] {
    let effect = Cell::number(signed_duration(after - before)).styled(colour(after - before));
    [Cell::number(duration(before)), Cell::number(duration(after)), effect, Cell::number(growth(before, after))]
}

/// The steps or ranks whose `measure` changed most.
fn most_changed(
    text: &mut String,
    noun: &str,
    mut all: Vec<(String, Breakdown, Breakdown)>,
    measure: fn(&Breakdown) -> Nanos,
    rows: usize,
) {
    let count = all.len();
    all.retain(|(_, before, after)| before != after);
    if count < 2 || all.is_empty() {
        return;
    }
    heading(text, &format!("{noun}s that changed most"), &format!("of {count} that both runs have"));
    all.sort_by_key(|(_, before, after)| Reverse((measure(after) - measure(before)).abs()));
    let row = |(label, before, after): (String, Breakdown, Breakdown)| {
        let parts = before.parts().into_iter().zip(after.parts());
        let parts = parts.map(|((_, before), (_, after))| Cell::number(signed_duration(after - before)));
        [Cell::number(label)].into_iter().chain(compared(before.duration_ns, after.duration_ns)).chain(parts).collect()
    };
    let header = format!("{noun},A,B,Effect,Change,Computing,Exposed,Idle");
    Grid::append(text, &header, all.into_iter().take(rows).map(row).collect());
}
