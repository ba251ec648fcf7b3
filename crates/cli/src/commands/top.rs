//! `npuprof top`.

use npuprof_insight::text::Format;
use npuprof_insight::{Question, Top};

use super::ranks::{FilterArgs, FormatArgs, GroupArgs, LoadArgs};
use crate::batch::InputArgs;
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
    let (root, GroupArgs { by, limit }, usual) = (args.input.path(), args.groups, Question::default());
    let gaps = limit.unwrap_or(0).clamp(usual.gaps, MAX_GAPS);
    let (summary, code) =
        args.load.summarize(root, &Question { selection: args.filter.into(), by: Some(by), gaps, ..usual })?;
    summary.check(root)?;
    let mut top = Top::new(&summary, by);
    if let Some(rows) = limit.filter(|_| args.output.format() != Format::Table) {
        top.truncate(rows);
    }
    match args.output.format() {
        Format::Table => terminal::print(top.text(root, by, limit))?,
        Format::Json => terminal::print(serde_json::to_string_pretty(&top)?)?,
        Format::Csv => args.output.print_rows(|records| top.write(records))?,
    }
    Ok(code)
}
