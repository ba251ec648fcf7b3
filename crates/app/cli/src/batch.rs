//! Works through many folders, once or under `--watch`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use npuprof_base::Error;
use npuprof_base::Progress;
use npuprof_base::health::Status;
use npuprof_export::batch::{ExportJob, Work};
use npuprof_export::{ExportOutcome, fingerprint};
use npuprof_format::layout::find_folders;
use npuprof_input::InputKind;

use crate::args::BudgetArgs;
use crate::outcomes::{announce, tally};
use crate::{exit, terminal};

const WATCH_INTERVAL: Duration = Duration::from_millis(500);
/// With thousands of folders a look takes long. The pause after it is at least this many times as long.
const PAUSE_PER_LOOK: u32 = 20;

#[derive(clap::Args, Clone, Default)]
pub struct BatchArgs {
    /// Write here, not into the capture
    #[arg(short, long, value_name = "OUT")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub budget: BudgetArgs,
    /// Exit with 0, not 3, when damage lost data
    #[arg(long)]
    pub allow_partial: bool,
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
            return self.watch::<W::Input>(root, &progress, |folders| {
                self.run_jobs(
                    work,
                    &Vec::from_iter(folders.iter().map(|path| self.job(root, path.clone()))),
                    &progress,
                );
                Ok(())
            });
        }
        let jobs: Vec<_> = W::Input::find(root)?.into_iter().map(|input| self.job(root, input)).collect();
        Ok(self.run_jobs(work, &jobs, &progress))
    }

    pub fn job(&self, root: &Path, input: PathBuf) -> ExportJob {
        ExportJob::new(root, input, self.out.as_deref(), self.force)
    }

    /// Works through folders that were just made, and writes into each.
    pub fn run_in_place(&self, work: &impl Work, folders: &[PathBuf], progress: &Progress) -> u8 {
        let jobs: Vec<_> = folders.iter().map(|folder| self.job(folder, folder.clone())).collect();
        self.run_jobs(work, &jobs, progress)
    }

    /// Runs the jobs, tells what became of each, and returns the exit code.
    fn run_jobs<W: Work>(&self, work: &W, jobs: &[ExportJob], progress: &Progress) -> u8 {
        let outcomes = terminal::with_bar(jobs.len(), progress, |bar| {
            work.run_all(&self.budget.budget(), jobs, progress, |job, outcome| {
                bar.suspend(|| announce(job, outcome, jobs.len() == 1, progress));
                bar.inc(1);
            })
        });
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
            codes.push(exit::of_statuses(&statuses, self.allow_partial));
        }
        if errors.any(|error| matches!(error, Error::Kept { .. })) { exit::FAILED } else { exit::of_parts(&codes) }
    }

    /// Until Ctrl-C, hands `take` the folders that have become complete or have changed since.
    pub fn watch<K: InputKind>(
        &self,
        root: &Path,
        progress: &Progress,
        take: impl Fn(&[PathBuf]) -> anyhow::Result<()>,
    ) -> anyhow::Result<u8> {
        terminal::warn(format_args!("watching {} for {}s; Ctrl-C stops", root.display(), K::NOUN));
        // Both hold the state of each folder's raw files: when it was taken, and at the last look.
        let (mut taken, mut settling) = (HashMap::<PathBuf, String>::new(), HashMap::new());
        while !progress.is_cancelled() {
            let began = Instant::now();
            let found = find_folders(root, &|path| taken.contains_key(path) || K::is_one(path))?;
            taken.retain(|path, _| found.binary_search(path).is_ok());
            // A folder that is being copied may get its last file first, so it must hold still too. If that was only
            // a pause, it changes again and is taken again.
            let states = found.into_iter().map(|path| (fingerprint(K::raw_data(&path), &()), path));
            let changed = states.filter(|(state, path)| taken.get(path) != Some(state) && K::is_finished(path));
            let changed: HashMap<_, _> = changed.map(|(state, path)| (path, state)).collect();
            let mut still: Vec<_> = changed.iter().filter(|&(path, state)| settling.get(path) == Some(state)).collect();
            still.sort();
            let pause = WATCH_INTERVAL.max(began.elapsed() * PAUSE_PER_LOOK);
            if still.is_empty() {
                pause_unless_cancelled(pause, progress);
            } else {
                take(&Vec::from_iter(still.iter().map(|&(path, _)| path.clone())))?;
                taken.extend(still.into_iter().map(|(path, state)| (path.clone(), state.clone())));
            }
            settling = changed;
        }
        Ok(exit::DONE)
    }
}

fn pause_unless_cancelled(pause: Duration, progress: &Progress) {
    let until = Instant::now() + pause;
    while !progress.is_cancelled() && Instant::now() < until {
        std::thread::sleep(WATCH_INTERVAL / 5);
    }
}
