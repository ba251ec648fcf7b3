//! `npuprof._native`. The package's Python code checks arguments and gives results their types.

mod cluster;
mod job;
mod tables;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use npuprof_base::{Error, Progress};
use npuprof_export::ExportOutcome;
use npuprof_export::batch::{ExportJob, Work};
use npuprof_export::compat::Compat;
use npuprof_input::{Budget, InputKind, Profiles};
use npuprof_memory as memory;
use npuprof_torch_export::Analysis;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// How long Python's signal handlers may have to wait.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

pyo3::create_exception!(npuprof, AnalyseError, PyRuntimeError, "No profile gave any output.");

fn failure(error: impl ToString) -> PyErr {
    AnalyseError::new_err(error.to_string())
}

fn out_of_memory(refusal: memory::OutOfMemory) -> PyErr {
    PyMemoryError::new_err(refusal.to_string())
}

fn invalid(name: &str, remedy: &str) -> PyErr {
    PyValueError::new_err(format!("invalid {name}: {remedy}"))
}

/// What became of one folder.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct Folder {
    path: PathBuf,
    /// Paths below this folder.
    root: PathBuf,
    outputs: Vec<String>,
    /// As JSON.
    health: Option<String>,
    unchanged: bool,
    error: Option<String>,
}

impl Folder {
    fn blank(path: PathBuf) -> Self {
        Self { root: path.clone(), path, outputs: Vec::new(), health: None, unchanged: false, error: None }
    }

    fn new((job, outcome): (ExportJob, Result<ExportOutcome, Error>)) -> Self {
        let folder = Self { root: job.output, ..Self::blank(job.input) };
        match outcome {
            Ok(ExportOutcome { outputs, health, unchanged, .. }) => {
                let outputs = outputs.into_iter().map(|output| output.file).collect();
                Self { outputs, health: serde_json::to_string(&health).ok(), unchanged, ..folder }
            }
            Err(error) => Self { error: Some(error.to_string()), ..folder },
        }
    }
}

/// Runs `work` on another thread, without the GIL. If a signal handler raises, the work is cancelled and awaited.
///
/// If the system refuses it memory, this raises `MemoryError`.
fn interruptibly<T: Send>(py: Python, work: impl FnOnce(&Progress) -> T + Send) -> PyResult<T> {
    let (progress, caller) = (Progress::default(), std::thread::current());
    let result = std::sync::Mutex::new(None);
    // The new thread needs room for its stack.
    memory::catch_exhaustion(memory::ensure_headroom).map_err(out_of_memory)?;
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new().spawn_scoped(scope, || {
            let value = memory::catch_exhaustion(|| work(&progress));
            result.lock().map(|mut result| *result = Some(value)).ok();
            caller.unpark();
        })?;
        let mut signals = Ok(());
        while signals.is_ok() && !worker.is_finished() && result.lock().is_ok_and(|result| result.is_none()) {
            py.detach(|| std::thread::park_timeout(SIGNAL_INTERVAL));
            signals = py.check_signals();
        }
        progress.cancel_flag().store(signals.is_err(), Ordering::Relaxed);
        py.detach(|| worker.join().ok());
        signals
    })?;
    let outcome = result.into_inner().ok().flatten();
    let outcome = outcome.ok_or_else(|| AnalyseError::new_err("npuprof has a bug; please report it"))?;
    outcome.map_err(out_of_memory)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Request {
    root: PathBuf,
    out: Option<PathBuf>,
    /// `None` leaves it to each profile.
    database_only: Option<bool>,
    threads: NonZeroUsize,
    at_once: NonZeroUsize,
    memory_limit: Option<String>,
    force: bool,
}

#[pyfunction]
fn analyse(py: Python, request: Request) -> PyResult<Vec<Folder>> {
    let memory = request.memory_limit.as_deref().map(memory::parse_size).transpose();
    let memory = memory.map_err(|remedy| invalid("memory_limit", &remedy))?;
    let compat = Compat::from_environment().map_err(PyValueError::new_err)?;
    let (work, root) =
        (Analysis { database_only: request.database_only, compat, ..Analysis::default() }, &request.root);
    let budget = Budget { threads: Some(request.threads), at_once: Some(request.at_once), memory };
    let folders = interruptibly(py, |progress| {
        let job = |input| ExportJob::new(root, input, request.out.as_deref(), request.force);
        let found = Profiles::find(root)?;
        let jobs: Vec<_> = found.readable.into_iter().map(job).collect();
        let outcomes = work.run_all(&budget, &jobs, progress, |_, _| {});
        let lost = found.lost.into_iter().map(|(path, error)| (job(path), Err(error)));
        Ok(jobs.into_iter().zip(outcomes).chain(lost).map(Folder::new).collect())
    })?;
    folders.map_err(|error: Error| failure(error))
}

/// The cores that this process may use, also in a container.
#[pyfunction]
fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// Runs a command line and returns its exit code. `program` is the words that start the same command again.
#[pyfunction]
fn run(py: Python, program: Vec<OsString>, args: Vec<OsString>) -> u8 {
    npuprof::PROGRAM.get_or_init(|| program);
    npuprof::ray::GATHER.get_or_init(|| cluster::driver::gather);
    py.detach(|| npuprof::run(args))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::cluster::driver::{Merged, number, order};
    #[pymodule_export]
    use super::cluster::node::{parse, survey};
    #[pymodule_export]
    use super::job::{Ranks, answer};
    #[pymodule_export]
    use super::tables::Batches;
    #[pymodule_export]
    use super::{AnalyseError, analyse, cores, run};

    #[pymodule_export]
    const CAVEATS: [&str; 3] = npuprof_input::Input::CAVEATS;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
