//! The SQL box: the first rows of a query, each with its place on the timeline if it names one.

use std::time::{Duration, Instant};

use npuprof_answers::Database;
use npuprof_answers::text::shortened;
use npuprof_model::Nanos;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Job;
use crate::api::Refusal;

const MAX_ROWS: usize = 1000;
const MAX_LETTERS: usize = 1000;
const MAX_TIME: Duration = Duration::from_secs(60);
/// JavaScript's numbers lose digits above this.
const MAX_EXACT: u64 = 1 << 53;

#[derive(Deserialize)]
pub(crate) struct Question {
    query: String,
}

pub(crate) fn answer(job: &Job, Question { query }: Question) -> Result<Value, Refusal> {
    let (check, database) = (job.answers.queries.begin(), Database::new(&query)?);
    for input in &job.inputs {
        check()?;
        if let Ok(loaded) = job.in_passing(input.capture) {
            database.add(&loaded.trace)?;
        }
    }
    let began = Instant::now();
    let must_stop = || check().is_err() || job.progress.is_cancelled() || began.elapsed() > MAX_TIME;
    let result = database.first_rows(MAX_ROWS + 1, |text| shortened(text, MAX_LETTERS), must_stop);
    if result.is_err() && began.elapsed() > MAX_TIME {
        return Err("The query was stopped after a minute. `npuprof sql` has no such limit.".into());
    }
    let (columns, rows) = result?;
    let row = |cells: &Vec<Value>| json!({ "place": place_of(job, &columns, cells), "cells": cells.iter().map(exact).collect::<Value>() });
    Ok(
        json!({ "rows": rows.iter().take(MAX_ROWS).map(row).collect::<Value>(), "is_cut": rows.len() > MAX_ROWS, "columns": columns }),
    )
}

fn exact(cell: &Value) -> Value {
    if cell.as_i64().is_some_and(|number| number.unsigned_abs() > MAX_EXACT) {
        cell.to_string().into()
    } else {
        cell.clone()
    }
}

/// From `start_ns`, with `end_ns` or `duration_ns`, and with `capture` or `rank` if the job has several.
fn place_of(job: &Job, columns: &[String], cells: &[Value]) -> Option<Value> {
    let number = |name: &str| cells[columns.iter().position(|column| column == name)?].as_i64();
    let is_named = |input: &&npuprof_input::Input| match (number("capture"), number("rank")) {
        (Some(capture), _) => capture == i64::from(input.capture),
        (None, Some(rank)) => rank == i64::from(input.rank),
        (None, None) => true,
    };
    let mut named = job.inputs.iter().filter(is_named);
    let (input, start) = (named.next().filter(|_| named.next().is_none())?, number("start_ns")?);
    let end = number("end_ns").or_else(|| start.checked_add(number("duration_ns")?)).unwrap_or(start).max(start);
    let relative = |time: Nanos| time.saturating_sub(job.origin());
    Some(json!({ "capture": input.capture, "from": relative(start), "to": relative(end), "name": "Row" }))
}
