//! `npuprof diff`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use npuprof_answers::text::{self, Format};
use npuprof_base::{Error, Ids};
use npuprof_insight::diff::{Run, Sampling};
use npuprof_insight::{By, Diff, Question};

use super::options::{FilterArgs, FormatArgs, GroupArgs};
use crate::args::LoadArgs;
use crate::{exit, terminal};

/// How much of a file is read to tell a saved answer from a profile.
const BEGINNING: u64 = 4096;

const EXAMPLES: &str = "\
Examples:
  npuprof diff ./before ./after
  npuprof diff baseline.json ./branch --fail-above 3% --markdown   A gate for CI, against a saved `top --json`
  npuprof diff gpu.pt.trace.json.gz ./npu --by module              A port, module by module
  npuprof diff ./job --rank 0:2                                    Two ranks of one job";

/// Compare two runs, like with like: what got slower or faster, and whether that is beyond the noise
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("rank", |list| list.long("ranks").hide(true)))]
pub struct Args {
    /// The earlier run: a profile, any folder above its ranks, or the saved output of `top --json`
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The later run [default with --rank A:B: the same]
    #[arg(value_name = "B", required_unless_present = "sides")]
    after: Option<PathBuf>,
    /// Exit with 1 if B is slower than A by more than this, such as 3%, and by more than the noise
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_above: Option<f64>,
    /// Only these ranks, or those before the colon for A and those after it for B
    #[arg(long = "rank", value_name = "LIST[:LIST]", value_parser = ranks_of_sides, conflicts_with = "rank")]
    sides: Option<[Ids; 2]>,
    #[command(flatten)]
    groups: GroupArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    output: FormatArgs,
    /// Print Markdown, as for a pull request
    #[arg(long, conflicts_with_all = ["json", "csv"])]
    markdown: bool,
    #[command(flatten)]
    load: LoadArgs,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or("give a percentage, such as 5% or 0.5%")
}

fn ranks_of_sides(text: &str) -> Result<[Ids; 2], &'static str> {
    let (before, after) = text.split_once(':').unwrap_or((text, text));
    Ok([before.parse()?, after.parse()?])
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (roots, GroupArgs { by, limit }) = ([&*args.before, args.after.as_ref().unwrap_or(&args.before)], args.groups);
    let is_one_side = args.after.is_none() && args.sides.as_ref().is_none_or(|[before, after]| before == after);
    let misuse = [
        (is_one_side, "give a second run, or two ranks of this one as --rank A:B"),
        (by == By::Capture, "diff compares two runs; `npuprof top --by capture` compares many"),
    ];
    if let Some((_, message)) = misuse.into_iter().find(|&(is_misused, _)| is_misused) {
        return Err(exit::usage(message));
    }
    let question = Question { by: Some(by), sampling: Sampling::All, ..args.filter.into() };
    let read = |side: usize| {
        let mut question = question.clone();
        question.selection.ranks = args.sides.as_ref().map(|sides| sides[side].clone()).or(question.selection.ranks);
        if let Some(run) = saved(roots[side], args.sides.as_ref().is_some_and(|[before, after]| before != after))? {
            return anyhow::Ok((run, 0));
        }
        let (summary, code) = args.load.summarize(&[roots[side].into()], &question)?;
        if !summary.is_of_host_alone() {
            summary.check(roots[side])?;
        }
        Ok((Run::of(&summary, by), code))
    };
    let [(before, before_code), (after, after_code)] = [read(0)?, read(1)?];
    let compared = Diff::new([&before, &after], by, &question.selection);
    let mut diff = compared.map_err(|refusal| Error::input(roots[refusal.side], refusal.cause, refusal.remedy))?;
    let gate = args.fail_above.map(|most| (most, diff.judge(most / 100.0)));
    match args.output.format() {
        Format::Table if args.markdown => terminal::print(text::diff::markdown(&diff, roots, limit))?,
        Format::Table => terminal::print(text::diff::text(&diff, roots, limit))?,
        format => {
            diff.truncate(limit.unwrap_or(usize::MAX));
            match format {
                Format::Json => terminal::print(serde_json::to_string_pretty(&diff)?)?,
                _ => args.output.print_rows(|records| text::diff::write(&diff, records))?,
            }
            if let Some(caveat) = text::diff::caveat(&diff).filter(|_| gate.is_some()) {
                terminal::warn(format_args!("warning: {caveat}"));
            }
        }
    }
    if let Some((most, _)) = gate.filter(|(_, gate)| gate.failed) {
        terminal::warn(format_args!("\nfailed: {}, and --fail-above allows {most}%", text::diff::verdict(&diff)));
        return Ok(exit::FAILED);
    }
    Ok(before_code.max(after_code))
}

/// The run in a saved `top --json`, or `None` if the path is anything else.
fn saved(path: &Path, picks_rank: bool) -> Result<Option<Run>, Error> {
    let (mut beginning, unreadable) = (Vec::new(), |cause: io::Error| Error::Read { path: path.into(), cause });
    if path.is_file() {
        File::open(path).and_then(|file| file.take(BEGINNING).read_to_end(&mut beginning)).map_err(unreadable)?;
    }
    if !Run::is_saved(&String::from_utf8_lossy(&beginning)) {
        return Ok(None);
    }
    let run = Run::saved(&fs::read_to_string(path).map_err(unreadable)?).map_err(|cause| {
        Error::input(
            path,
            format!("it is no whole answer of `top --json`: {cause}"),
            "save it again with `npuprof top DIR --json`",
        )
    })?;
    if picks_rank && run.ranks() > 1 {
        return Err(Error::input(
            path,
            "its ranks were summed when it was saved",
            "save one with `npuprof top DIR --rank N --json`",
        ));
    }
    Ok(Some(run))
}
