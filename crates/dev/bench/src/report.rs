//! The results as Markdown.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use crate::run::{Bench, Row};

const COLUMNS: [&str; 8] = ["Work", "Input", "Output", "Time", "CPU time", "Peak memory", "Floor", "Time / floor"];
const PEER_COLUMNS: [&str; 4] = ["Peer's time", "Peer's memory", "Times faster", "Times less memory"];

pub fn markdown(bench: &Bench, scenarios: &[Vec<Row>]) -> String {
    let width = COLUMNS.len() + bench.peer.as_ref().map_or(0, |_| PEER_COLUMNS.len());
    let line = |mut cells: Vec<String>| {
        cells.resize(width, String::new());
        format!("| {} |\n", cells.join(" | "))
    };
    let mut text = line(COLUMNS.iter().chain(&PEER_COLUMNS).map(|&title| title.into()).collect());
    text += &line((0..width).map(|column| if column == 0 { "---" } else { "---:" }.into()).collect());
    let mut shown = HashSet::new();
    let rows = scenarios.iter().flatten().filter(|row| shown.insert((row.title, row.input_bytes)));
    text.extend(rows.map(|row| line(cells(row))));
    text.push('\n');
    text.extend(scenarios.iter().filter_map(|rows| comparison(rows)));
    text + &method(bench)
}

fn cells(row: &Row) -> Vec<String> {
    let (ours, wall) = (row.ours, row.ours.wall);
    let mut cells = vec![row.title.into(), megabytes(row.input_bytes), megabytes(row.output_bytes)];
    cells.extend([time(wall), time(ours.cpu), megabytes(ours.peak)]);
    cells.extend(row.floor.map(|floor| [time(floor), figure(wall.div_duration_f64(floor))]).unwrap_or_default());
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
fn figure(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}

fn time(time: Duration) -> String {
    let seconds = time.as_secs_f64();
    if seconds < 1.0 { format!("{} ms", figure(seconds * 1e3)) } else { format!("{} s", figure(seconds)) }
}

fn megabytes(bytes: u64) -> String {
    format!("{} MB", figure(bytes as f64 / 1e6))
}
