//! Heat maps with one row for each rank. Where there are too many, a cell has the greatest value of its neighbours.

use npuprof_insight::Top;
use npuprof_insight::summary::Worker;
use npuprof_model::{Breakdown, Nanos};
use serde::Serialize;

const MAX_ROWS: usize = 64;
const MAX_COLUMNS: usize = 64;

#[derive(Serialize)]
pub(super) struct Map {
    name: &'static str,
    rows: Vec<String>,
    columns: Vec<String>,
    /// Row by row.
    cells: Vec<Option<Nanos>>,
}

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
    fn new(name: &'static str, axes: [&[String]; 2], values: impl Iterator<Item = ((usize, usize), Nanos)>) -> Self {
        let ((per_row, rows), (per_column, columns)) = (axis(axes[0], MAX_ROWS), axis(axes[1], MAX_COLUMNS));
        let mut cells = vec![None; rows.len() * columns.len()];
        for ((row, column), value) in values {
            let cell = &mut cells[row / per_row * columns.len() + column / per_column];
            *cell = Some(value).max(*cell);
        }
        Self { name, rows, columns, cells }
    }
}

/// Who waits for whom, then each part of the time by step. One device alone has none.
pub(super) fn maps(top: &Top, workers: &[Worker]) -> Vec<Map> {
    if workers.len() < 2 {
        return Vec::new();
    }
    let ranks: Vec<_> = top.devices.iter().map(|device| device.label.clone()).collect();
    let mut steps: Vec<_> = top.steps.iter().map(|step| step.step.to_string()).collect();
    steps.extend(top.steps.is_empty().then(|| "all".into()));
    let times = || {
        workers.iter().enumerate().flat_map(|(row, worker)| {
            let column = |id| top.steps.partition_point(|step| step.step < id);
            let of_steps = worker.steps.iter().map(move |step| ((row, column(step.step)), step.time));
            of_steps.chain(top.steps.is_empty().then_some(((row, 0), worker.time)))
        })
    };
    let by_step = |(part, (name, _)): (usize, (&'static str, Nanos))| {
        Map::new(name, [&ranks, &steps], times().map(|(cell, time)| (cell, time.parts()[part].1)))
    };
    let pairs = top.waits.pairs.iter().map(|(&pair, &time)| (pair, time));
    let waits = (!top.waits.each.is_empty()).then(|| Map::new("Waiting", [&ranks, &ranks], pairs));
    waits.into_iter().chain(Breakdown::default().parts().into_iter().enumerate().map(by_step)).collect()
}
