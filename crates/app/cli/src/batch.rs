//! Works through many folders, once or under `--watch`.

use npuprof_base::health::Status;
use npuprof_base::{Error, Progress};
use npuprof_export::ExportOutcome;
use npuprof_export::batch::{ExportJob, Work};
use npuprof_input::{InputKind, RawFolders};
use std::path::{Path, PathBuf};

use crate::args::LoadArgs;
use crate::outcomes::{announce, tally};
use crate::watch::watch;
use crate::{exit, terminal};

#[derive(clap::Args, Clone, Default)]
pub struct BatchArgs {
    /// Write here, not into the capture
    #[arg(short, long, value_name = "OUT")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub load: LoadArgs,
    /// Under a parent folder, also redo what is complete and unchanged
    #[arg(long)]
    pub force: bool,
    /// Keep running until Ctrl-C, and take each new capture as soon as it is complete
    #[arg(long)]
    pub watch: bool,
}

impl BatchArgs {
    /// Works through the folders at or under `root`, and returns the exit code.
    pub fn run<W: Work>(&self, work: &W, root: &Path) -> anyhow::Result<u8> {
        let progress = terminal::interruptible();
        if self.watch {
            return watch::<W::Input>(root, &progress, |folders| {
                let jobs: Vec<_> = folders.iter().map(|path| self.job(root, path.clone())).collect();
                self.run_jobs(work, &jobs, Vec::new(), &progress);
                Ok(())
            });
        }
        let RawFolders { readable, lost } = W::Input::find(root)?;
        let jobs: Vec<_> = readable.into_iter().map(|input| self.job(root, input)).collect();
        Ok(self.run_jobs(work, &jobs, lost.into_iter().map(|(_, error)| error).collect(), &progress))
    }

    pub fn job(&self, root: &Path, input: PathBuf) -> ExportJob {
        ExportJob::new(root, input, self.out.as_deref(), self.force)
    }

    /// Works through folders that were just made, and writes into each.
    pub fn run_in_place(&self, work: &impl Work, folders: &[PathBuf], progress: &Progress) -> u8 {
        let jobs: Vec<_> = folders.iter().map(|folder| self.job(folder, folder.clone())).collect();
        self.run_jobs(work, &jobs, Vec::new(), progress)
    }

    /// Runs the jobs, tells what became of each, and returns the exit code. Each of `lost` counts as a job that failed.
    fn run_jobs<W: Work>(&self, work: &W, jobs: &[ExportJob], lost: Vec<Error>, progress: &Progress) -> u8 {
        lost.iter().for_each(|error| terminal::warn(format_args!("error: {error}")));
        let mut outcomes = terminal::with_bar(jobs.len(), progress, |bar| {
            work.run_all(&self.load.budget(), jobs, progress, |job, outcome| {
                bar.suspend(|| announce(job, outcome, jobs.len() == 1, progress));
                bar.inc(1);
            })
        });
        outcomes.extend(lost.into_iter().map(Err));
        self.conclude(&[outcomes], W::Input::NOUN, progress)
    }

    /// Sums up the outcomes of each format, and returns the exit code.
    pub fn conclude(&self, by_format: &[Vec<Result<ExportOutcome, Error>>], noun: &str, progress: &Progress) -> u8 {
        let mut errors = by_format.iter().flatten().filter_map(|outcome| outcome.as_ref().err());
        if progress.is_cancelled() && errors.next().is_some() {
            terminal::warn("interrupted; nothing half written was left");
            return exit::INTERRUPTED;
        }
        let status = |outcome: &Result<ExportOutcome, Error>| {
            outcome.as_ref().map_or(Status::Unusable, |outcome| outcome.health.status)
        };
        let mut codes = Vec::new();
        for outcomes in by_format {
            let statuses: Vec<_> = outcomes.iter().map(status).collect();
            if outcomes.len() > 1 {
                let skipped = outcomes.iter().flatten().filter(|outcome| outcome.unchanged).count();
                terminal::print(format_args!("{} {noun}s: {}", outcomes.len(), tally(&statuses, skipped))).ok();
            }
            codes.push(exit::of_statuses(&statuses, self.load.allow_partial));
        }
        if errors.any(|error| matches!(error, Error::Kept { .. })) { exit::FAILED } else { exit::of_parts(&codes) }
    }
}
