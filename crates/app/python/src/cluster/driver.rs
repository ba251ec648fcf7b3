//! What runs where the analysis was asked for.

use std::path::PathBuf;

use npuprof::ray::{Gathered, Request};
use npuprof_answers::text;
use npuprof_input::Input;
use npuprof_insight::diff::Sampling;
use npuprof_insight::{By, Question, Selection, Summary, Top};
use npuprof_memory as memory;
use pyo3::prelude::*;

use super::Order;
use crate::{Folder, failure, invalid};

/// Checks the arguments of `npuprof.ray.analyse`.
#[pyfunction]
pub fn order(
    root: PathBuf,
    out: Option<PathBuf>,
    database_only: Option<bool>,
    memory_limit: Option<&str>,
    force: bool,
    by: &str,
    steps: Option<&str>,
) -> PyResult<Order> {
    let memory = memory_limit.map(memory::parse_size).transpose().map_err(|remedy| invalid("memory_limit", &remedy))?;
    let steps = steps.map(str::parse).transpose().map_err(|remedy| invalid("steps", remedy))?;
    let selection = Selection { steps, ..Selection::default() };
    let question = Question { selection, by: Some(grouping(by)?), sampling: Sampling::Baseline, ..Question::default() };
    Order::new(Request { root, out, database_only, memory, force, question })
}

fn grouping(by: &str) -> PyResult<By> {
    by.parse().map_err(|remedy| invalid("by", remedy))
}

/// The number, the rank and the repeat of each folder, as a local run would number them if it found them in this order.
#[pyfunction]
pub fn number(found: Vec<(PathBuf, Option<u32>)>) -> Vec<(u32, u32, u32)> {
    let mut inputs = Input::number(found);
    inputs.sort_by_key(|input| input.rank);
    let mut numbered: Vec<_> = inputs.into_iter().zip(0..).collect();
    numbered.sort_by_key(|(input, _)| input.capture);
    numbered.into_iter().map(|(input, capture)| (capture, input.rank, input.repeat)).collect()
}

/// The summaries that have come back so far.
#[pyclass(module = "npuprof._native")]
#[derive(Default)]
pub struct Merged(Summary);

#[pymethods]
impl Merged {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn add(&mut self, py: Python, summary: &str) -> PyResult<()> {
        py.detach(|| serde_json::from_str(summary).map(|summary| self.0.merge(summary))).map_err(failure)
    }

    /// What `top --json` prints, and what `top` prints.
    fn top(&self, py: Python, root: PathBuf, by: &str) -> PyResult<(String, String)> {
        let by = grouping(by)?;
        self.0.check(&root).map_err(failure)?;
        let answer = py.detach(|| {
            let mut top = Top::new(&self.0, by);
            top.name_inputs(&[&root]);
            serde_json::to_string(&top).map(|json| (json, text::top::text(&top, &root.to_string_lossy(), None)))
        });
        answer.map_err(failure)
    }
}

/// Runs the request of `npuprof ray` through the package's Python code.
pub fn gather(request: Request, address: Option<String>, is_shared: bool) -> Result<Gathered, String> {
    Python::attach(|py| {
        let call = || {
            let arguments = (Order::new(request)?, address, is_shared);
            let (merged, folders, unsearched): (Bound<Merged>, Vec<Folder>, _) =
                py.import("npuprof.ray")?.call_method1("_gather_for_command", arguments)?.extract()?;
            let summary = std::mem::take(&mut merged.borrow_mut().0);
            let unchanged = folders.iter().filter(|folder| folder.unchanged).count();
            let health = |Folder { path, health, error, .. }| {
                let report = || serde_json::from_str(&health.unwrap_or_default()).map_err(|error| error.to_string());
                (path, error.map_or_else(report, Err))
            };
            Ok(Gathered { summary, folders: folders.into_iter().map(health).collect(), unchanged, unsearched })
        };
        call().map_err(|error: PyErr| error.value(py).to_string())
    })
}
