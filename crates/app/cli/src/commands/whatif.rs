//! `npuprof whatif`.

use npuprof_answers::text;
use npuprof_insight::whatif::{Digests, Scale, Whom};
use npuprof_insight::{Preparation, Selection};
use npuprof_model::Needs;

use super::options::{PathArgs, ScopeArgs, StepArgs, heading, row_count};
use super::ranks;
use crate::args::LoadArgs;
use crate::terminal;

const EXAMPLES: &str = "\
WHAT is one of these, and * in a GLOB stands for any text:
  GLOB         Kernels by type         chip    All kernels
  module:GLOB  Kernels by nn.Module    host    All the host's work
  host:GLOB    One function's work     loader  The data loader
  link         The time of data on links

Examples:
  npuprof whatif ./profiles                                  The critical path, and what would gain most
  npuprof whatif ./profiles --scale 'MatMul*=0.5'            If matrix products took half the time
  npuprof whatif ./profiles --scale link=0.1 --only-rank 2   If the links of rank 2 were ten times as fast";

/// Show the critical path across ranks, and predict the step time after a change
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: PathArgs,
    /// Let some work take FACTOR times as long; may be given several times
    #[arg(long, value_name = "WHAT=FACTOR")]
    scale: Vec<Scale>,
    /// Apply the scales to this rank alone
    #[arg(long, value_name = "N", requires = "scale")]
    only_rank: Option<u32>,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    steps: StepArgs,
    /// The most rows of each table [default: a screenful]
    #[arg(short = 'n', long, value_name = "N", value_parser = row_count, conflicts_with = "json")]
    limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    load: LoadArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (paths, whom) = (args.input.paths(), args.only_rank.map_or(Whom::All, Whom::Rank));
    let scales: Vec<_> = args.scale.into_iter().map(|scale| Scale { whom: whom.clone(), ..scale }).collect();
    let selection = Selection::from(args.scope);
    let preparation = Preparation { step_at: args.steps.step_at, ..Preparation::default() };
    let inputs = ranks::find(paths, selection.ranks.as_ref(), true)?;
    let digest = |trace: &_| Digests::of(trace, &selection, inputs.len());
    let (digests, code) = args.load.reduce(&inputs, Needs::default(), &preparation, digest, Digests::merge)?;
    let answer = digests.answer(&paths[0], &scales)?;
    match args.json {
        true => terminal::print(serde_json::to_string_pretty(&answer)?)?,
        false => terminal::print(text::whatif::text(&answer, &heading(paths), args.limit))?,
    }
    Ok(code)
}
