//! `npuprof check`, and `import` or `--parse=on`, which have nothing to leave behind and so only check.

use std::fmt::Write;
use std::path::Path;

use npuprof_base::health::{Report, Severity, Status};
use npuprof_base::{Error, Progress};
use npuprof_input::{Captures, Input, InputKind};

use super::options::PathArgs;
use super::ranks;
use crate::args::{InputArgs, LoadArgs};
use crate::outcomes::warn_of_losses;
use crate::{exit, terminal};

/// Say what a profile has, what it has lost and why, and write nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  npuprof check ./PROF_0001\n  npuprof check ./run --json")]
pub struct Args {
    #[command(flatten)]
    input: PathArgs,
    #[command(flatten)]
    load: LoadArgs,
    /// Print what capture_health.json would hold; for several captures, a list of those
    #[arg(long)]
    json: bool,
}

/// Parse captures, as msprof.py does before a query. No other command needs it
#[derive(clap::Args)]
pub struct ImportArgs {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    load: LoadArgs,
    /// The captures are the ranks of one job
    #[arg(long)]
    cluster: bool,
    #[arg(long, hide = true)]
    then_query: bool,
}

/// The health of each input that could be read, in order of path, and the exit code.
fn check_all(mut inputs: Vec<Input>, load: &LoadArgs) -> (Vec<(Input, Report)>, u8) {
    inputs.sort_by(|a, b| a.path.cmp(&b.path));
    let progress = Progress::default();
    let reports = terminal::with_bar(inputs.len(), &progress, |bar| {
        let one = |input: &Input| {
            let report = input.check(|folder| check_raw(folder, &progress), &progress);
            bar.inc(1);
            report.inspect_err(|error| bar.suspend(|| terminal::warn(format_args!("error: {error}")))).ok()
        };
        load.budget().map(&inputs, Input::bytes, one)
    });
    let statuses: Vec<_> =
        reports.iter().map(|report| report.as_ref().map_or(Status::Unusable, |report| report.status)).collect();
    let read = inputs.into_iter().zip(reports).filter_map(|(input, report)| Some((input, report?)));
    (read.collect(), exit::of_statuses(&statuses, load.allow_partial))
}

fn check_raw(path: &Path, progress: &Progress) -> Result<Report, Error> {
    if npuprof_torch::is_profile(path) {
        npuprof_torch_export::check(path, progress)
    } else {
        npuprof_export::check(path, progress)
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let inputs = ranks::find(args.input.paths(), None, false)?;
    let (reports, code) = check_all(inputs, &args.load);
    if !args.json {
        reports.iter().try_for_each(|(input, report)| terminal::print_plain(describe(&input.path, report)))?;
        return Ok(code);
    }
    let mut documents = Vec::new();
    for (input, report) in &reports {
        let mut document = serde_json::to_value(report)?;
        document["capture"] = input.path.to_string_lossy().into();
        documents.push(document);
    }
    let document = if documents.len() == 1 { documents.remove(0) } else { documents.into() };
    terminal::print(serde_json::to_string_pretty(&document)?)?;
    Ok(code)
}

pub fn import(args: ImportArgs) -> anyhow::Result<u8> {
    let found = Captures::find(args.input.path())?;
    let captures = found.readable.into_iter().chain(found.lost.into_iter().map(|(path, _)| path));
    let (reports, code) = check_all(captures.map(|path| Input { path, ..Input::default() }).collect(), &args.load);
    reports.iter().for_each(|(input, report)| warn_of_losses(&input.path, report));
    if args.then_query && code != exit::FAILED {
        super::query::list(args.input.path())?;
    } else {
        reports.iter().try_for_each(|(input, report)| {
            terminal::print_plain(format_args!("{}: {}", input.path.display(), report.status))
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
