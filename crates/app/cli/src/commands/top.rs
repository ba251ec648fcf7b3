//! `npuprof top`.

use std::path::Path;

use npuprof_insight::text::Format;
use npuprof_insight::{Question, Selection, Summary, Top};

use super::ranks::{FilterArgs, FormatArgs, GroupArgs, LoadArgs};
use crate::args::InputArgs;
use crate::terminal;

/// Each takes a search through the host's calls.
const MAX_GAPS: usize = 1000;

const EXAMPLES: &str = "\
Examples:
  npuprof top ./profiles                       Every rank under ./profiles
  npuprof top ./profiles --by shape --step 2-  By input shape, without step 1
  npuprof top ./PROF_0001 --marker 'decode*' --json";

/// Say where the time went: the heaviest kernels, the longest idle gaps, and who waits for whom
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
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
    let root = args.input.path();
    let (summary, code) = args.load.summarize(root, &question(&args.groups, args.filter.into()))?;
    print(&summary, root, &args.groups, &args.output)?;
    Ok(code)
}

pub fn question(groups: &GroupArgs, selection: Selection) -> Question {
    let usual = Question::default();
    Question { selection, by: Some(groups.by), gaps: groups.limit.unwrap_or(0).clamp(usual.gaps, MAX_GAPS), ..usual }
}

pub fn print(summary: &Summary, root: &Path, groups: &GroupArgs, output: &FormatArgs) -> anyhow::Result<()> {
    summary.check(root)?;
    let mut top = Top::new(summary, groups.by);
    if let Some(rows) = groups.limit.filter(|_| output.format() != Format::Table) {
        top.truncate(rows);
    }
    match output.format() {
        Format::Table => terminal::print(top.text(root, groups.by, groups.limit)),
        Format::Json => terminal::print(serde_json::to_string_pretty(&top)?),
        Format::Csv => output.print_rows(|records| top.write(records)),
    }
}
