//! The results as Markdown.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use crate::meter::Cost;
use crate::run::{Bench, Row};

const COLUMNS: [&str; 8] = ["Work", "Input", "Output", "Time", "CPU time", "Peak memory", "Floor", "Time / floor"];
const BASELINE_COLUMNS: [&str; 3] = ["Time / baseline", "CPU time / baseline", "Memory / baseline"];
const PEER_COLUMNS: [&str; 4] = ["Peer's time", "Peer's memory", "Times faster", "Times less memory"];

pub fn markdown(bench: &Bench, scenarios: &[Vec<Row>]) -> String {
    let of_peer = PEER_COLUMNS.iter().filter(|_| bench.peer.is_some());
    let of_baseline = BASELINE_COLUMNS.iter().filter(|_| bench.baseline.is_some());
    let titles: Vec<String> = COLUMNS.iter().chain(of_baseline).chain(of_peer).map(|&title| title.into()).collect();
    let width = titles.len();
    let line = |mut cells: Vec<String>| {
        cells.resize(width, String::new());
        format!("| {} |\n", cells.join(" | "))
    };
    let mut text = line(titles);
    text += &line((0..width).map(|column| if column == 0 { "---" } else { "---:" }.into()).collect());
    let mut shown = HashSet::new();
    let rows = scenarios.iter().flatten().filter(|row| shown.insert((row.title, row.input_bytes)));
    text.extend(rows.map(|row| line(cells(row, bench))));
    text.push('\n');
    text.extend(scenarios.iter().filter_map(|rows| comparison(rows)));
    text.extend(scenarios.iter().flatten().flat_map(rivalries));
    text + &method(bench)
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
    Some(format!("- {}: {share} the time of the {}.\n", row.title, base.title.to_lowercase()))
}

fn rivalries(row: &Row) -> impl Iterator<Item = String> {
    row.rivals.iter().map(|(name, cost)| match cost {
        Some(Cost { wall, cpu, peak }) => {
            let (title, ratio) = (row.title, figure(wall.div_duration_f64(row.ours.wall)));
            let [wall, cpu] = [*wall, *cpu].map(time);
            format!("- {title}: {ratio} times as fast as {name} ({wall}, {cpu} of CPU time, {}).\n", megabytes(*peak))
        }
        None => format!("- {name} was not timed: name a Python that has it with --python.\n"),
    })
}

fn method(bench: &Bench) -> String {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let peer = bench.peer.as_ref().map(|_| format!(" ({} of the peer)", bench.peer_runs)).unwrap_or_default();
    format!(
        "- Medians of {} runs{peer} on {cores} cores, each on a fresh copy in the page cache. Peak memory is resident \
         memory of all processes, with shared pages counted once. The floor is the time to copy the input \
         and the output.\n",
        bench.runs
    )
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
