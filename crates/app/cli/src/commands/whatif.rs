//! `npuprof whatif`.

use npuprof_answers::text;
use npuprof_base::Ids;
use npuprof_insight::whatif::{Digests, Scale, Whom};
use npuprof_insight::{Preparation, Selection};
use npuprof_model::{Needs, StepPhase};

use super::options::{PathArgs, phase_parser, row_count};
use super::ranks::{LoadArgs, find};
use super::top::title;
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
    /// Only these steps, such as 3 or 1,4-9 or 2-
    #[arg(long, visible_alias = "steps", value_name = "LIST")]
    step: Option<Ids>,
    /// Only the steps of this class
    #[arg(long, value_parser = phase_parser())]
    phase: Option<StepPhase>,
    /// Read only these ranks
    #[arg(long, value_name = "LIST")]
    rank: Option<Ids>,
    /// Only these devices
    #[arg(long, value_name = "LIST")]
    device: Option<Ids>,
    /// Begin a step at each kernel, operator or marker with this name, in which * stands for any text
    #[arg(long, value_name = "GLOB")]
    step_at: Option<String>,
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
    let selection = Selection {
        steps: args.step,
        phase: args.phase,
        ranks: args.rank,
        devices: args.device,
        ..Selection::default()
    };
    let preparation = Preparation { step_at: args.step_at, ..Preparation::default() };
    let inputs = find(paths, selection.ranks.as_ref(), true)?;
    let digest = |trace: &_| Digests::of(trace, &selection, inputs.len());
    let (digests, code) = args.load.reduce(&inputs, Needs::default(), &preparation, digest, Digests::merge)?;
    let answer = digests.answer(&paths[0], &scales)?;
    match args.json {
        true => terminal::print(serde_json::to_string_pretty(&answer)?)?,
        false => terminal::print(text::whatif::text(&answer, &title(paths), args.limit))?,
    }
    Ok(code)
}
