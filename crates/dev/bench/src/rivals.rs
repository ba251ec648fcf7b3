//! The general tools with which users read a timeline. Their times include starting Python.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use crate::files::Files;
use crate::meter::{self, Cost};
use crate::scenario::{Case, TIMELINE};

/// Each one's name, the module that it needs, and what it does with the file in `path`.
const PROGRAMS: [(&str, &str, &str); 2] = [
    (
        "DuckDB's `read_json` of five columns",
        "duckdb",
        "duckdb.execute(\"SELECT pid, name, count(*), min(ts), sum(dur) FROM read_json(?, format = 'array', columns = \
         {name: 'VARCHAR', ph: 'VARCHAR', pid: 'BIGINT', ts: 'VARCHAR', dur: 'DOUBLE'}) WHERE ph = 'X' GROUP BY ALL\", \
         [path]).fetchall()",
    ),
    ("Python's `json.load`", "json", "json.load(open(path))"),
];

struct Rival {
    name: &'static str,
    /// `None` if it is not installed.
    command: Option<Vec<OsString>>,
    costs: Vec<Cost>,
}

pub struct Rivals(Vec<Rival>);

impl Rivals {
    /// There are none unless the input is a timeline.
    pub fn of(case: &Case, input: &Files, python: &Path) -> Self {
        let command = |program: String| {
            let words = [python.into(), "-c".into(), program.into()];
            words.into_iter().chain(input.paths().map(OsString::from)).collect::<Vec<_>>()
        };
        let rival = |(name, module, work): (&'static str, &str, &str)| {
            let is_installed = meter::measure(&command(format!("import {module}"))).is_ok();
            let program = format!("import sys, {module}; path = sys.argv[1]; {work}");
            Rival { name, command: is_installed.then(|| command(program)), costs: Vec::new() }
        };
        Self(PROGRAMS.into_iter().filter(|_| case.exported == Some(TIMELINE)).map(rival).collect())
    }

    /// Runs each once.
    pub fn run(&mut self) -> Result<()> {
        for Rival { command, costs, .. } in &mut self.0 {
            costs.extend(command.as_deref().map(meter::measure).transpose()?);
        }
        Ok(())
    }

    pub fn costs(&self) -> Vec<(&'static str, Option<Cost>)> {
        self.0.iter().map(|rival| (rival.name, Cost::median(&rival.costs))).collect()
    }
}
