//! Heat maps with one row for each rank. Where there are too many, a cell has the greatest value of its neighbours.

use npuprof_insight::Top;
use npuprof_insight::summary::Worker;
use npuprof_model::{Breakdown, Nanos};
use serde::Serialize;

use crate::places::Places;

const MAX_ROWS: usize = 64;
const MAX_COLUMNS: usize = 64;

#[derive(Serialize)]
pub(crate) struct Map {
    name: &'static str,
    rows: Vec<String>,
    columns: Vec<String>,
    /// Row by row.
    cells: Vec<Option<Nanos>>,
    /// For each cell, the capture that its value is from, and the start and end of the step if it has one.
    places: Vec<Vec<i64>>,
}

/// A row, a column and a value.
type Entry = (usize, usize, Nanos);

/// How many neighbours share a row or column, and the labels of those.
fn axis(labels: &[String], most: usize) -> (usize, Vec<String>) {
    let run = labels.len().div_ceil(most).max(1);
    let label = |run: &[String]| match run {
        [first, .., last] => format!("{first}–{last}"),
        _ => run.concat(),
    };
    (run, labels.chunks(run).map(label).collect())
}

impl Map {
    fn new(
        name: &'static str,
        axes: [&[String]; 2],
        entries: impl Iterator<Item = Entry>,
        place: impl Fn(usize, usize) -> Vec<i64>,
    ) -> Self {
        let ((per_row, rows), (per_column, columns)) = (axis(axes[0], MAX_ROWS), axis(axes[1], MAX_COLUMNS));
        let mut greatest = vec![None; rows.len() * columns.len()];
        for (row, column, value) in entries {
            let cell = &mut greatest[row / per_row * columns.len() + column / per_column];
            *cell = Some((value, row, column)).max(*cell);
        }
        let cells = greatest.iter().map(|cell| cell.map(|(value, ..)| value)).collect();
        let places =
            greatest.iter().map(|cell| cell.map_or_else(Vec::new, |(_, row, column)| place(row, column))).collect();
        Self { name, rows, columns, cells, places }
    }
}

/// Who waits for whom, then each part of the time by step. One device alone has none.
pub(crate) fn maps(top: &Top, workers: &[Worker], places: &Places, origin: Nanos) -> Vec<Map> {
    if workers.len() < 2 {
        return Vec::new();
    }
    let ranks: Vec<_> = top.devices.iter().map(|device| device.label.clone()).collect();
    let mut steps: Vec<_> = top.steps.iter().map(|step| step.step.to_string()).collect();
    steps.extend(top.steps.is_empty().then(|| "all".into()));
    let times = || {
        workers.iter().enumerate().flat_map(|(row, worker)| {
            let column = |id| top.steps.partition_point(|step| step.step < id);
            let of_steps = worker.steps.iter().map(move |step| (row, column(step.step), step.time));
            of_steps.chain(top.steps.is_empty().then_some((row, 0, worker.time)))
        })
    };
    let step_place = |row: usize, column: usize| {
        let Worker { capture, device, .. } = workers[row];
        let step = top.steps.get(column).and_then(|step| places.step_on(step.step, capture, device));
        let edges =
            step.into_iter().flat_map(|step| [step.start_ns - origin, step.start_ns + step.duration_ns - origin]);
        [capture.into()].into_iter().chain(edges).collect()
    };
    let by_step = |(part, (name, _)): (usize, (&'static str, Nanos))| {
        Map::new(
            name,
            [&ranks, &steps],
            times().map(|(row, column, time)| (row, column, time.parts()[part].1)),
            step_place,
        )
    };
    let wait_place = |row: usize, _| {
        let capture = workers[row].capture;
        let longest = places.collective_on(capture, origin);
        [capture.into()]
            .into_iter()
            .chain(longest.into_iter().flat_map(|place| place.from.into_iter().chain(place.to)))
            .collect()
    };
    let pairs = top.waits.pairs.iter().map(|(&(waiter, awaited), &time)| (waiter, awaited, time));
    let waits = (!top.waits.each.is_empty()).then(|| Map::new("Waiting", [&ranks, &ranks], pairs, wait_place));
    waits.into_iter().chain(Breakdown::default().parts().into_iter().enumerate().map(by_step)).collect()
}
