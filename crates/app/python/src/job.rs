//! What stands behind `npuprof.open`: a job's views, its queries, and the answers of the commands.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use npuprof::session::{OpenJob, Printed, Session};
use npuprof_answers::views::VIEWS;
use npuprof_answers::{Database, SqlError};
use npuprof_base::Progress;
use npuprof_input::{Budget, Input};
use npuprof_model::Trace;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::tables::{Batches, batches_of};
use crate::{Folder, failure, interruptibly, invalid};

#[pyclass(frozen, module = "npuprof._native")]
pub struct Ranks(Arc<OpenJob>);

impl Ranks {
    /// What `work` makes of each rank that can be read, and what became of each folder.
    fn each<T: Send>(&self, progress: &Progress, work: impl Fn(&Trace) -> T + Sync) -> (Vec<T>, Vec<Folder>) {
        let one = |input: &Input| {
            let folder = Folder::blank(input.path.clone());
            match self.0.trace(input, progress) {
                Ok(trace) => (
                    Some(work(&trace)),
                    Folder { health: serde_json::to_string(&trace.health.report()).ok(), ..folder },
                ),
                Err(error) => (None, Folder { error: Some(error.to_string()), ..folder }),
            }
        };
        let (results, folders): (Vec<_>, _) =
            Budget::default().map(&self.0.inputs, Input::bytes, one).into_iter().unzip();
        (results.into_iter().flatten().collect(), folders)
    }
}

#[pymethods]
impl Ranks {
    #[new]
    fn new(py: Python, paths: Vec<PathBuf>, ranks: Option<&str>, options: Vec<String>) -> PyResult<Self> {
        let ranks = ranks.map(str::parse).transpose().map_err(|remedy| invalid("ranks", remedy))?;
        let preparation = OpenJob::preparation(&options).map_err(PyValueError::new_err)?;
        let job = interruptibly(py, |_| OpenJob::find(paths, ranks.as_ref(), preparation))?;
        job.map(|job| Self(job.into())).map_err(failure)
    }

    fn numbers(&self) -> Vec<u32> {
        self.0.inputs.iter().map(|input| input.rank).collect()
    }

    /// Several paths are given to compare them, so they need not be one job.
    fn warnings(&self) -> Vec<String> {
        let mixture = Input::mixture(&self.0.inputs).filter(|_| self.0.paths.len() == 1);
        Input::warnings(&self.0.inputs).into_iter().chain(mixture).collect()
    }

    /// One view of all ranks.
    fn read(&self, py: Python, view: &str) -> PyResult<(Batches, Vec<Folder>)> {
        let view = VIEWS.iter().find(|one| one.name == view).ok_or_else(|| invalid("view", "there is none such"))?;
        let (batches, folders) = interruptibly(py, |progress| self.each(progress, |trace| batches_of(view, trace)))?;
        let batches = batches.into_iter().collect::<Result<Vec<_>, _>>().map_err(failure)?;
        Ok((Batches::of_view(view, batches.concat()), folders))
    }

    fn sql(&self, py: Python, query: &str) -> PyResult<(Batches, Vec<Folder>)> {
        let answer = |progress: &Progress| {
            let database = Database::new(query)?;
            let (added, folders) = self.each(progress, |trace| database.add(trace));
            added.into_iter().collect::<Result<(), _>>()?;
            Ok((database.first_rows(usize::MAX, str::to_owned, || progress.is_cancelled())?, folders))
        };
        let ((columns, rows), folders) = interruptibly(py, answer)?.map_err(|error| match error {
            SqlError::Query { .. } => PyValueError::new_err(error.to_string()),
            _ => failure(error),
        })?;
        Ok((py.detach(|| Batches::of_rows(&columns, &rows)).map_err(failure)?, folders))
    }
}

/// Runs a command on open jobs. Returns its exit code, its output, its warnings and its error.
#[pyfunction]
pub fn answer(
    py: Python,
    jobs: Vec<PyRef<Ranks>>,
    line: Vec<OsString>,
) -> PyResult<(u8, String, Vec<String>, Option<String>)> {
    let jobs = jobs.iter().map(|job| job.0.clone()).collect();
    let Printed { code, stdout, warnings, error } = interruptibly(py, |progress| Session::run(jobs, &line, progress))?;
    Ok((code, stdout, warnings, error))
}
