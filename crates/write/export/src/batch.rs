//! The export of many folders.

use std::path::{Path, PathBuf};

use npuprof_base::Progress;
use npuprof_base::intervals::Interval;
use npuprof_base::{Error, OutOfMemory};
use npuprof_input::{Budget, InputKind};

use crate::ExportOutcome;

/// One folder to export.
#[derive(Clone, Debug)]
pub struct ExportJob {
    pub input: PathBuf,
    pub output: PathBuf,
    /// An earlier export that is complete and unchanged may stand.
    pub may_skip: bool,
    /// The part of the timeline to write, if not all.
    pub window: Option<Interval>,
}

/// The export of one kind of folder.
pub trait Work: Sync {
    type Input: InputKind;

    fn run(&self, job: &ExportJob, progress: &Progress) -> Result<ExportOutcome, Error>;

    /// The size of the raw data that a job has in memory at a time.
    fn bytes(job: &ExportJob) -> u64 {
        Self::Input::bytes(&job.input)
    }

    /// Runs the jobs. `done` hears of each as it ends. One that fails does not stop the others.
    fn run_all(
        &self,
        budget: &Budget,
        jobs: &[ExportJob],
        progress: &Progress,
        done: impl Fn(&ExportJob, &Result<ExportOutcome, Error>) + Sync,
    ) -> Vec<Result<ExportOutcome, Error>> {
        let run = |job: &ExportJob| {
            if progress.is_cancelled() {
                return Err(Error::Interrupted);
            }
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.run(job, progress)));
            let outcome = outcome.unwrap_or_else(|payload| {
                // Want of memory is the whole process's, so it ends all jobs.
                if payload.is::<OutOfMemory>() {
                    std::panic::resume_unwind(payload);
                }
                Err(Error::input(&job.input, "npuprof has a bug", "please report it, with the capture"))
            });
            done(job, &outcome);
            outcome
        };
        budget.map(jobs, Self::bytes, run)
    }
}

impl ExportJob {
    /// The job for a folder found under `root`. Below `out` it has the place that it has below `root`.
    pub fn new(root: &Path, input: PathBuf, out: Option<&Path>, force: bool) -> Self {
        let below = input.strip_prefix(root).unwrap_or(Path::new(""));
        let output = out.map_or_else(|| input.clone(), |out| out.join(below).components().collect());
        Self { output, may_skip: !force && input != root, window: None, input }
    }
}
