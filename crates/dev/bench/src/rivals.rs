//! The general tools with which users read a timeline. Their times include starting Python.

use std::ffi::OsString;

use anyhow::Result;

use crate::files::Files;
use crate::meter::{self, Cost};
use crate::peers::Peers;
use crate::scenario::{Case, TIMELINE, Workload};

/// A name, the module that it needs, and what it does with the file in `path`.
type Program = (&'static str, &'static str, &'static str);

const FOR_TIMELINES: [Program; 2] = [
    (
        "DuckDB's `read_json` of five columns",
        "duckdb",
        "duckdb.execute(\"SELECT pid, name, count(*), min(ts), sum(dur) FROM read_json(?, format = 'array', columns = \
         {name: 'VARCHAR', ph: 'VARCHAR', pid: 'BIGINT', ts: 'VARCHAR', dur: 'DOUBLE'}) WHERE ph = 'X' GROUP BY ALL\", \
         [path]).fetchall()",
    ),
    ("Python's `json.load`", "json", "json.load(open(path))"),
];

const FOR_GPU_TRACES: [Program; 1] = [(
    "Holistic Trace Analysis's load and temporal breakdown",
    "hta",
    "import os; from hta.trace_analysis import TraceAnalysis; \
     breakdown = TraceAnalysis(trace_dir=os.path.dirname(path)).get_temporal_breakdown(visualize=False); \
     assert breakdown['compute_time(us)'].sum() > 0",
)];

struct Rival {
    name: &'static str,
    /// `None` if it is not installed.
    command: Option<Vec<OsString>>,
    costs: Vec<Cost>,
}

pub struct Rivals {
    rivals: Vec<Rival>,
    are_slow: bool,
}

impl Rivals {
    /// There are none unless the input is a timeline.
    pub fn of(case: &Case, input: &Files, peers: &Peers) -> Self {
        let rival = |&(name, module, work): &Program| {
            let command = peers.python_with(module).map(|python| {
                let program = format!("import sys, {module}; path = sys.argv[1]; {work}");
                let words = [python.into(), "-c".into(), program.into()];
                words.into_iter().chain(input.paths().map(OsString::from)).collect()
            });
            Rival { name, command, costs: Vec::new() }
        };
        let programs: &[Program] = match (case.workload, case.exported) {
            (Workload::Gpu, _) => &FOR_GPU_TRACES,
            (_, Some(TIMELINE)) => &FOR_TIMELINES,
            _ => &[],
        };
        Self { rivals: programs.iter().map(rival).collect(), are_slow: case.workload == Workload::Gpu }
    }

    /// Runs each once more, but a slow one at most `slow_runs` times in all.
    pub fn run(&mut self, slow_runs: usize) -> Result<()> {
        for rival in self.rivals.iter_mut().filter(|rival| !self.are_slow || rival.costs.len() < slow_runs) {
            rival.costs.extend(rival.command.as_deref().map(meter::measure).transpose()?);
        }
        Ok(())
    }

    pub fn costs(&self) -> Vec<(&'static str, Option<Cost>)> {
        self.rivals.iter().map(|rival| (rival.name, Cost::median(&rival.costs))).collect()
    }
}
