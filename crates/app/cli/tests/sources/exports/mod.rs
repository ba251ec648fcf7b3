//! Timelines and databases as inputs.

mod agreement;
mod known_answers;

use std::path::Path;

use serde_json::Value;

use crate::support::{command, finish};

#[track_caller]
fn rows(input: &Path, query: &str) -> Vec<Value> {
    let answer = finish(command().arg("sql").arg(input).args([query, "--json", "--allow-partial"])).exits(0).json();
    serde_json::from_value(answer).unwrap()
}
