//! `npuprof check`, and `import` or `--parse=on`, which have nothing to leave behind and so only check.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use npuprof_base::health::{Report, Severity, Status};
use npuprof_base::{Error, Progress};
use npuprof_input::Captures;
use npuprof_input::InputKind;
use npuprof_input::ProfilesOrCaptures;

use crate::args::{BudgetArgs, InputArgs};
use crate::outcomes::warn_of_losses;
use crate::{exit, terminal};

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    budget: BudgetArgs,
    /// Exit with 0, not 3, when damage lost data
    #[arg(long)]
    allow_partial: bool,
}

/// Say what a capture has, what it has lost and why, and write nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  npuprof check ./PROF_0001\n  npuprof check ./run --json")]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// Print what capture_health.json would hold; for several captures, a list of those
    #[arg(long)]
    json: bool,
}

/// Parse captures, as msprof.py does before a query. No other command needs it
#[derive(clap::Args)]
pub struct ImportArgs {
    #[command(flatten)]
    common: Common,
    /// The captures are the ranks of one job
    #[arg(long)]
    cluster: bool,
    #[arg(long, hide = true)]
    then_query: bool,
}

impl Common {
    /// The health of each folder that could be read, and the exit code.
    fn check<K: InputKind>(&self) -> anyhow::Result<(Vec<(PathBuf, Report)>, u8)> {
        let (paths, progress) = (K::find(self.input.path())?, Progress::default());
        let reports = terminal::with_bar(paths.len(), &progress, |bar| {
            let one = |path: &PathBuf| {
                let report = check(path, &progress);
                bar.inc(1);
                report.inspect_err(|error| bar.suspend(|| terminal::warn(format_args!("error: {error}")))).ok()
            };
            self.budget.budget().map(&paths, |path| K::bytes(path), one)
        });
        let statuses: Vec<_> =
            reports.iter().map(|report| report.as_ref().map_or(Status::Unusable, |report| report.status)).collect();
        let read = paths.into_iter().zip(reports).filter_map(|(path, report)| Some((path, report?)));
        Ok((read.collect(), exit::of_statuses(&statuses, self.allow_partial)))
    }
}

fn check(path: &Path, progress: &Progress) -> Result<Report, Error> {
    if npuprof_torch::is_profile(path) {
        npuprof_torch_export::check(path, progress)
    } else {
        npuprof_export::check(path, progress)
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (reports, code) = args.common.check::<ProfilesOrCaptures>()?;
    if !args.json {
        reports.iter().try_for_each(|(path, report)| terminal::print_plain(describe(path, report)))?;
        return Ok(code);
    }
    let mut documents = Vec::new();
    for (path, report) in &reports {
        let mut document = serde_json::to_value(report)?;
        document["capture"] = path.to_string_lossy().into();
        documents.push(document);
    }
    let document = if documents.len() == 1 { documents.remove(0) } else { documents.into() };
    terminal::print(serde_json::to_string_pretty(&document)?)?;
    Ok(code)
}

pub fn import(args: ImportArgs) -> anyhow::Result<u8> {
    let (reports, code) = args.common.check::<Captures>()?;
    reports.iter().for_each(|(path, report)| warn_of_losses(path, report));
    if args.then_query && code != exit::FAILED {
        super::query::list(args.common.input.path())?;
    } else {
        reports.iter().try_for_each(|(path, report)| {
            terminal::print_plain(format_args!("{}: {}", path.display(), report.status))
        })?;
    }
    Ok(code)
}

fn describe(path: &Path, report: &Report) -> String {
    let mut text = format!("{}: {}", path.display(), report.status);
    let width = report.sources.keys().map(String::len).max().unwrap_or(0);
    for (source, count) in &report.sources {
        write!(text, "\n  {source:width$}  {:>10} records", count.records).ok();
        count.skipped.iter().for_each(|(reason, records)| text += &format!("; {records} skipped: {reason}"));
    }
    for finding in &report.findings {
        write!(text, "\n{}: {finding}", if finding.severity == Severity::Loss { "loss" } else { "note" }).ok();
    }
    report.absent.iter().for_each(|absence| text += &format!("\nno {}: {}", absence.output, absence.why));
    text
}
