//! What the commands that work through many folders share: their options, their report and `--watch`.

use std::collections::HashSet;
use std::fmt::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::HumanBytes;
use npuprof_base::Progress;
use npuprof_core::health::{Report, Status};
use npuprof_export::batch::{Budget, Job, Work};
use npuprof_export::compat::Compat;
use npuprof_export::{Error, Outcome, memory};
use npuprof_format::layout::find_folders;
use npuprof_handover::{Cut, Moment};
use npuprof_insight::Ids;

use crate::{exit, terminal};

const WATCH_INTERVAL: Duration = Duration::from_millis(500);
const MAX_THREADS: usize = 4096;
/// The health file has the rest.
const MAX_LOSSES_SHOWN: usize = 5;

/// The folder to read, in any spelling.
#[derive(clap::Args, Clone, Default)]
pub struct InputArgs {
    /// A capture, or any folder above some
    #[arg(value_name = "DIR", required_unless_present = "collection_dir")]
    pub dir: Option<PathBuf>,
    /// The same as DIR; also -dir
    #[arg(long, value_name = "DIR", conflicts_with = "dir")]
    pub collection_dir: Option<PathBuf>,
}

impl InputArgs {
    pub fn path(&self) -> &Path {
        self.dir.as_deref().or(self.collection_dir.as_deref()).unwrap_or(Path::new("."))
    }
}

#[derive(clap::Args, Clone, Default)]
pub struct BudgetArgs {
    /// Threads to use [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = thread_count)]
    pub jobs: Option<NonZeroUsize>,
    /// Memory to stay within, such as 2G [default: the container's limit, or what is free]
    #[arg(long, value_name = "SIZE", value_parser = memory::parse_size)]
    pub memory_limit: Option<u64>,
}

fn thread_count(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MAX_THREADS);
    count.ok_or_else(|| format!("give a number from 1 to {MAX_THREADS}"))
}

impl BudgetArgs {
    pub fn budget(&self) -> Budget {
        Budget { threads: self.jobs, at_once: None, memory: self.memory_limit }
    }
}

#[derive(clap::Args, Clone, Default)]
pub struct BatchArgs {
    /// Write here, not into the capture
    #[arg(short, long, value_name = "OUT")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub budget: BudgetArgs,
    /// Use the column names of an earlier release: cann8
    #[arg(long, value_name = "RELEASE", env = "NPUPROF_COMPAT")]
    pub compat: Option<Compat>,
    /// Exit with 0, not 3, when damage lost data
    #[arg(long)]
    pub allow_partial: bool,
    /// Under a parent folder, also redo what is complete and unchanged
    #[arg(long)]
    pub force: bool,
    /// Keep running until Ctrl-C, and take each new capture as soon as it is complete
    #[arg(long)]
    pub watch: bool,
    /// Keep only these steps of the timeline, such as 3 or 2-5
    #[arg(long, value_name = "LIST")]
    pub steps: Option<Ids>,
    /// Keep the timeline from this time on: since the start, such as 1.5s or 200ms, or a start time from a table
    #[arg(long, value_name = "TIME")]
    pub from: Option<Moment>,
    /// Keep the timeline up to this time
    #[arg(long, value_name = "TIME")]
    pub to: Option<Moment>,
}

impl BatchArgs {
    pub fn cut(&self) -> Cut {
        Cut { steps: self.steps.clone(), from: self.from, to: self.to }
    }

    /// Works through the folders at or under `root`, and returns the exit code.
    pub fn run(&self, work: &impl Work, root: &Path) -> anyhow::Result<u8> {
        let progress = terminal::interruptible();
        if self.watch {
            return self.watch(work, root, &progress);
        }
        let jobs: Vec<_> = work.find(root)?.into_iter().map(|input| self.job(root, input)).collect();
        Ok(self.run_jobs(work, &jobs, &progress))
    }

    fn job(&self, root: &Path, input: PathBuf) -> Job {
        Job::new(root, input, self.out.as_deref(), self.force)
    }

    /// Runs the jobs, tells what became of each, and returns the exit code.
    pub fn run_jobs<W: Work>(&self, work: &W, jobs: &[Job], progress: &Progress) -> u8 {
        let outcomes = terminal::with_bar(jobs.len(), progress, |bar| {
            self.budget.budget().run(work, jobs, progress, |job, outcome| {
                if outcome.is_ok() || !progress.is_cancelled() {
                    bar.suspend(|| announce(job, outcome, jobs.len() == 1));
                }
                bar.inc(1);
            })
        });
        if progress.is_cancelled() && outcomes.iter().any(Result::is_err) {
            terminal::warn("interrupted; nothing half written was left");
            return exit::INTERRUPTED;
        }
        let status = |outcome: &Result<Outcome, Error>| {
            outcome.as_ref().map_or(Status::Unusable, |outcome| outcome.health.status)
        };
        let statuses: Vec<_> = outcomes.iter().map(status).collect();
        if jobs.len() > 1 {
            let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count();
            let [complete, partial, failed] = [Status::Complete, Status::Partial, Status::Unusable].map(count);
            let skipped = outcomes.iter().flatten().filter(|outcome| outcome.unchanged).count();
            let (all, noun) = (jobs.len(), W::NOUN);
            let line = format!(
                "{all} {noun}s: {complete} complete ({skipped} skipped as unchanged), {partial} partial, {failed} failed"
            );
            terminal::print(line).ok();
        }
        exit::of_statuses(&statuses, self.allow_partial)
    }

    fn watch<W: Work>(&self, work: &W, root: &Path, progress: &Progress) -> anyhow::Result<u8> {
        terminal::warn(format_args!("watching {} for {}s; Ctrl-C stops", root.display(), W::NOUN));
        let (mut taken, mut settling) = (HashSet::new(), HashSet::new());
        while !progress.is_cancelled() {
            let found = find_folders(root, &|path| taken.contains(path) || work.is_input(path))?;
            taken.retain(|path: &PathBuf| found.binary_search(path).is_ok());
            let finished = found.into_iter().filter(|path| !taken.contains(path) && work.is_finished(path));
            // A folder that is being copied may get its last file first, so its size must hold still too.
            let sized: HashSet<_> = finished.map(|path| (work.bytes(&path), path)).collect();
            let mut jobs: Vec<_> =
                sized.intersection(&settling).map(|(_, path)| self.job(root, path.clone())).collect();
            settling = sized;
            if jobs.is_empty() {
                std::thread::sleep(WATCH_INTERVAL);
                continue;
            }
            jobs.sort_by(|a, b| a.input.cmp(&b.input));
            self.run_jobs(work, &jobs, progress);
            taken.extend(jobs.into_iter().map(|job| job.input));
        }
        Ok(exit::DONE)
    }
}

/// Warns of what a folder has lost.
pub fn warn_of_losses(input: &Path, health: &Report) {
    for loss in health.losses().take(MAX_LOSSES_SHOWN) {
        terminal::warn(format_args!("warning: {}/{loss}", input.display()));
    }
    if let more @ 1.. = health.losses().count().saturating_sub(MAX_LOSSES_SHOWN) {
        terminal::warn(format_args!("warning: {more} more; `npuprof check` lists them"));
    }
    if health.status == Status::Unusable {
        let remedy = "its data/ folders are empty or damaged; collect it again, or copy all of it";
        terminal::warn(format_args!("error: {}: it has no usable record\n  help: {remedy}", input.display()));
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn announce(job: &Job, outcome: &Result<Outcome, Error>, in_full: bool) {
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(error) => return terminal::warn(format_args!("error: {error}")),
    };
    let Outcome { root, outputs, health, health_file, unchanged } = outcome;
    let mut text = format!("{}: {}", root.display(), health.status);
    if *unchanged {
        text += ", skipped as unchanged (--force redoes it)";
    } else {
        warn_of_losses(&job.input, health);
        write!(
            text,
            ", {}, {}",
            counted(outputs.len(), "file"),
            HumanBytes(outputs.iter().map(|output| output.bytes).sum())
        )
        .ok();
    }
    if in_full && !unchanged {
        outputs
            .iter()
            .for_each(|output| text += &format!("\n  {:>10}  {}", HumanBytes(output.bytes).to_string(), output.file));
        write!(text, "\n  {:>10}  {health_file}", counted(health.findings.len(), "finding")).ok();
        health.absent.iter().for_each(|absence| text += &format!("\n  no {}: {}", absence.output, absence.why));
    }
    // The outputs are the result here, so it is no failure if nobody reads about them.
    terminal::print(text).ok();
}
