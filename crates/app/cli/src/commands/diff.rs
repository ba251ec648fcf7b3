//! `npuprof diff`.

use std::path::PathBuf;

use npuprof_answers::text::{self, Format};
use npuprof_insight::{Diff, Question};

use super::options::{FilterArgs, FormatArgs, GroupArgs};
use super::ranks::LoadArgs;
use crate::{exit, terminal};

const EXAMPLES: &str = "\
Examples:
  npuprof diff ./before ./after
  npuprof diff ./main ./branch --step 2- --fail-above 5%    A gate for CI, without step 1";

/// Compare two runs: what got slower or faster, appeared or went
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The earlier run: a capture, or any folder above its ranks
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The later run
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Exit with 1 if a step of B takes longer than one of A by more than this, such as 5%
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_above: Option<f64>,
    #[command(flatten)]
    groups: GroupArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    output: FormatArgs,
    #[command(flatten)]
    load: LoadArgs,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or("give a percentage, such as 5% or 0.5%")
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (roots, GroupArgs { by, limit }) = ([args.before.as_path(), &args.after], args.groups);
    let whole = Question { by: Some(by), ..args.filter.into() };
    let trimmed = Question { trim_to_steps: true, ..whole.clone() };
    let mut runs =
        [args.load.summarize(&[roots[0].into()], &trimmed)?, args.load.summarize(&[roots[1].into()], &trimmed)?];
    let per_step = runs.iter().all(|(summary, _)| summary.has_steps());
    for (run, root) in runs.iter_mut().zip(roots) {
        // Whole runs are compared then, so one that was cut to its steps is read again.
        if !per_step && (run.0.has_steps() || run.0.check(root).is_err()) {
            *run = args.load.summarize(&[root.into()], &whole)?;
        }
        run.0.check(root)?;
    }
    let [(before, before_code), (after, after_code)] = runs;
    let mut diff = Diff::new(&before, &after, by);
    if let Some(rows) = limit.filter(|_| args.output.format() != Format::Table) {
        diff.truncate(rows);
    }
    match args.output.format() {
        Format::Table => terminal::print(text::diff::text(&diff, roots, by, limit))?,
        Format::Json => terminal::print(serde_json::to_string_pretty(&diff)?)?,
        Format::Csv => args.output.print_rows(|records| text::diff::write(&diff, records))?,
    }
    if let Some(most) = args.fail_above.filter(|&most| diff.change > most / 100.0) {
        terminal::warn(format_args!("\nfailed: {}, and --fail-above allows {most}%", text::diff::verdict(&diff)));
        return Ok(exit::FAILED);
    }
    Ok(before_code.max(after_code))
}
