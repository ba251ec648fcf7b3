//! `npuprof top`.

use std::path::PathBuf;

use npuprof_answers::text::{self, Format};
use npuprof_insight::diff::Sampling;
use npuprof_insight::{Question, Summary, Top};

use super::options::{FilterArgs, FormatArgs, GroupArgs, PathArgs, heading};
use crate::args::LoadArgs;
use crate::terminal;

/// The most idle gaps to list. Explaining one takes a search through the host's calls.
const MAX_GAPS: usize = 1000;

const EXAMPLES: &str = "\
Examples:
  npuprof top ./profiles                       Every rank under ./profiles
  npuprof top ./profiles --by shape --step 2-  By input shape, without step 1
  npuprof top ./profiles --by module           The tree of nn.Modules
  npuprof top ./sweep --by capture --skip 5    Variants side by side, without their warm-up
  npuprof top ./PROF_0001 --marker 'decode*' --json";

/// Say where the time went: in which kernels, modules and lines, why the device was idle, and who waits for whom
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: PathArgs,
    #[command(flatten)]
    groups: GroupArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    output: FormatArgs,
    #[command(flatten)]
    load: LoadArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let paths = args.input.paths();
    let (summary, code) = args.load.summarize(paths, &question(&args.groups, &args.output, args.filter.into()))?;
    print(&summary, paths, &args.groups, &args.output)?;
    Ok(code)
}

pub fn question(groups: &GroupArgs, output: &FormatArgs, usual: Question) -> Question {
    let sampling = if output.format() == Format::Json { Sampling::Baseline } else { Sampling::None };
    Question { by: Some(groups.by), gaps: groups.limit.unwrap_or(0).clamp(usual.gaps, MAX_GAPS), sampling, ..usual }
}

pub fn print(summary: &Summary, paths: &[PathBuf], groups: &GroupArgs, output: &FormatArgs) -> anyhow::Result<()> {
    summary.check(&paths[0])?;
    let mut top = Top::new(summary, groups.by);
    top.name_inputs(&paths.iter().map(PathBuf::as_path).collect::<Vec<_>>());
    if let Some(rows) = groups.limit.filter(|_| output.format() != Format::Table) {
        top.truncate(rows);
    }
    match output.format() {
        Format::Table => terminal::print(text::top::text(&top, &heading(paths), groups.limit)),
        Format::Json => terminal::print(serde_json::to_string_pretty(&top)?),
        Format::Csv => output.print_rows(|records| text::top::write(&top, records)),
    }
}
