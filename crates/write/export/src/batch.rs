//! The export of many folders.

use std::path::{Path, PathBuf};

use npuprof_base::{Error, OutOfMemory, Progress};
use npuprof_input::{Budget, InputKind};

use crate::ExportOutcome;

/// One folder to export.
#[derive(Clone, Debug)]
pub struct ExportJob {
    pub input: PathBuf,
    pub output: PathBuf,
    /// An earlier export that is complete and unchanged may stand.
    pub may_skip: bool,
}

/// The export of one kind of folder.
pub trait Work: Sync {
    type Input: InputKind;

    fn run(&self, job: &ExportJob, progress: &Progress) -> Result<ExportOutcome, Error>;

    /// Runs the jobs. `done` hears of each as it ends. One that fails does not stop the others.
    fn run_all(
        &self,
        budget: &Budget,
        jobs: &[ExportJob],
        progress: &Progress,
        done: impl Fn(&ExportJob, &Result<ExportOutcome, Error>) + Sync,
    ) -> Vec<Result<ExportOutcome, Error>> {
        let run = |job: &ExportJob| {
            let outcome = job.attempt(progress, || self.run(job, progress));
            done(job, &outcome);
            outcome
        };
        budget.map(jobs, |job| Self::Input::bytes(&job.input), run)
    }
}

impl ExportJob {
    /// The job for an input found under `root`. Below `out` it has the place that it has below `root`.
    pub fn new(root: &Path, input: PathBuf, out: Option<&Path>, force: bool) -> Self {
        let below = input.strip_prefix(root).unwrap_or(Path::new(""));
        let output = out.map_or_else(|| folder_of(&input), |out| out.join(below).components().collect());
        Self { output, may_skip: !force && input != root, input }
    }

    /// Does some work of this job, unless the run is cancelled. A panic becomes its error.
    pub fn attempt<T>(&self, progress: &Progress, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        progress.check().map_err(|_| Error::Interrupted)?;
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
            // Want of memory is the whole process's, so it ends all jobs.
            if payload.is::<OutOfMemory>() {
                std::panic::resume_unwind(payload);
            }
            Err(Error::input(&self.input, "npuprof has a bug", "please report it, with the capture"))
        })
    }
}

/// The folder for an input's outputs. A file or an archive `NAME` gets `NAME.npuprof` beside it.
fn folder_of(input: &Path) -> PathBuf {
    let Some(file) = input.ancestors().find(|path| path.is_file()) else { return input.into() };
    file.with_added_extension("npuprof").join(input.strip_prefix(file).unwrap_or(input)).components().collect()
}
