//! The results as Markdown.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use crate::meter::Cost;
use crate::run::{Bench, Row};
use crate::scenario::Case;
use crate::targets::Verdict;

const COLUMNS: [&str; 8] = ["Work", "Input", "Output", "Time", "CPU time", "Peak memory", "Floor", "Time / floor"];
const BASELINE_COLUMNS: [&str; 3] = ["Time / baseline", "CPU time / baseline", "Memory / baseline"];
const PEER_COLUMNS: [&str; 4] = ["Peer's time", "Peer's memory", "Times faster", "Times less memory"];

#[derive(Default)]
pub struct Report {
    /// Of the main table, and the lines below it.
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
    /// Further tables with their text.
    pub sections: Vec<String>,
    pub verdicts: Vec<Verdict>,
}

impl Report {
    /// Where a scenario has two cases, the point is how the second compares with the first.
    pub fn add(&mut self, cases: &[Case], rows: Vec<Row>) {
        self.notes.extend(comparison(&rows));
        for (case, row) in cases.iter().zip(&rows) {
            let missing = case.vendor.filter(|_| row.peer.is_none());
            self.notes.extend(missing.map(|vendor| format!("No peer was timed where it needs {}.", vendor.needs())));
            self.notes.extend(rivalries(row));
            self.verdicts.extend(case.target.map(|target| target.judge(row)));
        }
        self.rows.extend(rows);
    }

    /// `load` is the share of the machine that other work took meanwhile.
    pub fn markdown(&self, bench: &Bench, load: f64) -> String {
        let of_peer = PEER_COLUMNS.iter().filter(|_| self.rows.iter().any(|row| row.peer.is_some()));
        let of_baseline = BASELINE_COLUMNS.iter().filter(|_| bench.baseline.is_some());
        let titles: Vec<_> = COLUMNS.iter().chain(of_baseline).chain(of_peer).collect();
        let (mut shown, mut noted) = (HashSet::new(), HashSet::new());
        let rows = self.rows.iter().filter(|row| shown.insert(row.title)).map(|row| cells(row, bench));
        let notes = self.notes.iter().filter(|&note| noted.insert(note)).map(|note| format!("- {note}\n"));
        let mut parts = vec![table(&titles, rows), notes.collect()];
        parts.extend(self.sections.iter().cloned());
        parts.extend([table(&Verdict::COLUMNS, self.verdicts.iter().map(Verdict::cells)), method(bench, load)]);
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }
}

/// Nothing if there are no rows.
pub fn table(titles: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |mut cells: Vec<String>| {
        cells.resize(titles.len(), String::new());
        format!("| {} |\n", cells.join(" | "))
    };
    let body: String = rows.into_iter().map(line).collect();
    if body.is_empty() {
        return body;
    }
    let rule = (0..titles.len()).map(|column| if column == 0 { "---" } else { "---:" }.into());
    line(titles.iter().map(|title| title.as_ref().into()).collect()) + &line(rule.collect()) + &body
}

fn cells(row: &Row, bench: &Bench) -> Vec<String> {
    let (ours, wall) = (row.ours, row.ours.wall);
    let mut cells = vec![row.title.into(), megabytes(row.input_bytes), megabytes(row.output_bytes)];
    cells.extend([time(wall), time(ours.cpu), megabytes(ours.peak)]);
    cells.extend(row.floor.map(|floor| [time(floor), figure(wall.div_duration_f64(floor))]).unwrap_or_default());
    if bench.baseline.is_some() {
        let ratios = |other: Cost| {
            [
                wall.div_duration_f64(other.wall),
                ours.cpu.div_duration_f64(other.cpu),
                ours.peak as f64 / other.peak as f64,
            ]
        };
        cells.extend(row.baseline.map(|other| ratios(other).map(figure)).unwrap_or_default());
    }
    if let Some(peer) = row.peer {
        cells.extend([time(peer.wall), megabytes(peer.peak)]);
        cells.extend([peer.wall.div_duration_f64(wall), peer.peak as f64 / ours.peak as f64].map(figure));
    }
    cells
}

fn comparison(rows: &[Row]) -> Option<String> {
    let [base, row] = rows else { return None };
    let ratio = row.ours.wall.div_duration_f64(base.ours.wall);
    let share =
        if ratio < 1.0 { format!("1/{} of", figure(ratio.recip())) } else { format!("{} times", figure(ratio)) };
    Some(format!("{}: {share} the time of the {}.", row.title, base.title.to_lowercase()))
}

fn rivalries(row: &Row) -> impl Iterator<Item = String> {
    row.rivals.iter().map(|(name, cost)| match cost {
        Some(cost) => {
            let ratio = figure(cost.wall.div_duration_f64(row.ours.wall));
            format!("{}: {ratio} times as fast as {name}, which took {}.", row.title, summary(*cost))
        }
        None => format!("{name} was not timed: give a --python that has it."),
    })
}

fn method(bench: &Bench, load: f64) -> String {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    format!(
        "Unless a table says otherwise, figures are medians of {} runs ({} of a slow peer) on {cores} cores, with the \
         input in the page cache. Peak memory is resident memory of all processes, with shared pages counted once. The \
         floor is the time to copy the input and the output. Other work took {:.0}% of the machine meanwhile.\n",
        bench.runs,
        bench.peer_runs,
        100.0 * load
    )
}

pub fn summary(cost: Cost) -> String {
    format!("{} ({} of CPU time, {})", time(cost.wall), time(cost.cpu), megabytes(cost.peak))
}

/// About three significant digits.
pub fn figure(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}

pub fn time(time: Duration) -> String {
    let seconds = time.as_secs_f64();
    if seconds < 1.0 { format!("{} ms", figure(seconds * 1e3)) } else { format!("{} s", figure(seconds)) }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{} MB", figure(bytes as f64 / 1e6))
}
