//! What runs on a node that holds folders.

use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::slice;

use npuprof_base::{Error, Progress};
use npuprof_export::Export;
use npuprof_export::batch::{ExportJob, Work};
use npuprof_export::compat::Compat;
use npuprof_format::layout::{self, Capture};
use npuprof_format::metadata::Metadata;
use npuprof_input::{Budget, Input};
use npuprof_insight::{Question, Summary};
use npuprof_memory as memory;
use npuprof_model::Needs;
use npuprof_torch::is_profile;
use npuprof_torch_export::Analysis;
use pyo3::prelude::*;

use super::Order;
use crate::{Folder, failure, interruptibly};

/// A folder's path, the rank that it records, and when it began. Nodes that agree in all three hold the same folder.
type Found = (PathBuf, Option<u32>, Option<u64>);

/// The folders that this node has at or under `root`, which it need not have at all.
#[pyfunction]
pub fn survey(py: Python, root: PathBuf) -> PyResult<Vec<Found>> {
    let describe = |(path, rank): (PathBuf, _)| {
        let began = began(&path);
        (path, rank, began)
    };
    match interruptibly(py, |_| Input::survey(&root).map(|found| found.into_iter().map(describe).collect()))? {
        Err(Error::Read { cause, .. }) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        found => found.map_err(failure),
    }
}

fn began(folder: &Path) -> Option<u64> {
    let capture = Capture::open(layout::find_captures(folder).ok()?.first()?).ok()?;
    capture.folders().find_map(|site| Some(Metadata::read(site).start.ok()?.epoch_micros))
}

/// Writes one folder's outputs and returns its summary as JSON, with a share of a node that has `slots` such tasks.
#[pyfunction]
pub fn parse(
    py: Python,
    order: Order,
    folder: (PathBuf, u32, u32, u32),
    slots: NonZeroUsize,
    threads: NonZeroUsize,
) -> PyResult<(Folder, Option<String>)> {
    let (path, capture, rank, repeat) = folder;
    let (input, compat) = (Input { capture, rank, repeat, path, ..Input::default() }, order.compat()?);
    let question: Question = serde_json::from_str(&order.question).map_err(failure)?;
    let memory = order.memory.unwrap_or_else(memory::available) / slots.get() as u64;
    let budget = Budget { threads: Some(threads), at_once: None, memory: Some(memory) };
    interruptibly(py, |progress| {
        let folder = export(&order, compat, &input.path, &budget, progress);
        match summarize(&input, &question, &budget, progress) {
            Ok(summary) => (folder, Some(summary)),
            Err(error) => (Folder { error: folder.error.or(Some(error)), ..folder }, None),
        }
    })
}

/// What `npuprof torch` writes for a PyTorch profile, or `npuprof export` for a bare capture.
fn export(order: &Order, compat: Option<Compat>, path: &Path, budget: &Budget, progress: &Progress) -> Folder {
    let job = ExportJob::new(&order.root, path.into(), order.out.as_deref(), order.force);
    let mut outcomes = if is_profile(path) {
        let work = Analysis { database_only: order.database_only, compat, ..Analysis::default() };
        work.run_all(budget, slice::from_ref(&job), progress, |_, _| {})
    } else {
        let work = Export::usual(order.database_only == Some(true), compat);
        work.run_all(budget, slice::from_ref(&job), progress, |_, _| {})
    };
    Folder::new((job, outcomes.remove(0)))
}

fn summarize(input: &Input, question: &Question, budget: &Budget, progress: &Progress) -> Result<String, String> {
    let summary = |input: &Input| {
        let mut trace = input.load(Needs::default(), progress).map_err(|error| error.to_string())?;
        question.preparation.apply(&mut trace).map_err(|error| error.to_string())?;
        serde_json::to_string(&Summary::of(&trace, question)).map_err(|error| error.to_string())
    };
    budget.map(slice::from_ref(input), Input::bytes, summary).remove(0)
}
