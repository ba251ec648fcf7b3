//! `top`, `diff`, `sql` and `report`.

mod bad_input;
mod comparing;
mod faults;
mod known_answers;
mod places;
mod planted;
mod selection;
mod steps;
mod totals;
mod whatif;

use std::fs;
use std::path::Path;
use std::process::Command;

use npuprof_sim::{Job, Rank};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Ran, command, finish, npuprof, reference};

/// Four steps of 53 kernels.
fn job(ranks: u32) -> Job {
    Job { kernels: 212, ranks, ..Job::default() }
}

fn simulate(job: &Job) -> (TempDir, Vec<Rank>) {
    let dir = tempfile::tempdir().unwrap();
    let ranks = job.write(dir.path()).unwrap();
    (dir, ranks)
}

/// The folder that one of the reference simulators writes.
fn play(simulator: &str, options: &str) -> TempDir {
    let (dir, script) = (tempfile::tempdir().unwrap(), reference(&format!("simulators/{simulator}")));
    finish(Command::new("python3").args([&script, dir.path()]).args(options.split_whitespace())).exits(0);
    dir
}

#[track_caller]
fn top(dir: &Path, options: &str) -> Value {
    npuprof(&format!("top DIR --json {options}"), dir).exits(0).json()
}

fn diff(before: &Path, after: &Path, options: &str) -> Ran {
    finish(command().arg("diff").args([before, after]).args(options.split_whitespace()))
}

fn sql(dir: &Path, query: &str, options: &str) -> Ran {
    finish(command().arg("sql").arg(dir).arg(query).args(options.split_whitespace()))
}

#[track_caller]
fn rows(dir: &Path, query: &str) -> Vec<Value> {
    list(&sql(dir, query, "--json").exits(0).json()).to_vec()
}

/// The page, and the data in it.
#[track_caller]
fn report(dir: &Path, code: i32) -> (String, Value) {
    npuprof("report DIR", dir).exits(code);
    let page = fs::read_to_string(dir.join("npuprof_report.html")).unwrap();
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
    let data = serde_json::from_str(data).unwrap();
    (page, data)
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("no list: {value}"))
}

#[track_caller]
fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or_else(|| panic!("no integer: {value}"))
}

fn finding<'a>(answer: &'a Value, code: &str) -> Option<&'a Value> {
    list(&answer["findings"]).iter().find(|finding| finding["code"] == code)
}
