//! `npuprof memory`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use npuprof_allocations::Memory;
use npuprof_answers::text::{self, Format};
use npuprof_insight::{By, Question};
use npuprof_model::Needs;

use super::options::{FilterArgs, FormatArgs, PathArgs, heading, row_count};
use super::ranks;
use crate::args::LoadArgs;
use crate::{exit, terminal};

const EXAMPLES: &str = "\
Examples:
  npuprof memory ./profiles
  npuprof memory ./profiles --by line --rank 2 --step 3";

/// Say what holds device memory at its peak, what is reserved but unused, and what grows from step to step
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("stream", |option| option.hide(true)), mut_arg("kernel", |option| option.hide(true)))]
#[command(mut_arg("peak_tflops", |option| option.hide(true)), mut_arg("peak_bandwidth", |option| option.hide(true)))]
pub struct Args {
    #[command(flatten)]
    input: PathArgs,
    /// How to group the blocks
    #[arg(long, default_value = "operator", value_parser = PossibleValuesParser::new(["operator", "module", "line"]).try_map(|by| by.parse::<By>()))]
    by: By,
    /// The most rows of each table [default: a screenful, or all with --json and --csv]
    #[arg(short = 'n', long, value_name = "N", value_parser = row_count)]
    limit: Option<usize>,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    output: FormatArgs,
    #[command(flatten)]
    load: LoadArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (paths, Question { selection, preparation, .. }) = (args.input.paths(), args.filter.into());
    if selection.streams.is_some() || selection.kernel.is_some() {
        return Err(exit::usage(
            "memory belongs to no stream or kernel; select it by --rank, --step, --marker or time",
        ));
    }
    let inputs = ranks::find(paths, selection.ranks.as_ref(), true)?;
    let needs = Needs { memory: true, ..Needs::default() };
    let (mut memory, code) = args.load.reduce(
        &inputs,
        needs,
        &preparation,
        |trace| Memory::of(trace, &selection, args.by),
        Memory::merge,
    )?;
    memory.check(&paths[0])?;
    if let Some(rows) = args.limit.filter(|_| args.output.format() != Format::Table) {
        memory.truncate(rows);
    }
    match args.output.format() {
        Format::Table => terminal::print(text::memory::text(&memory, &heading(paths), args.limit))?,
        Format::Json => terminal::print(serde_json::to_string_pretty(&memory)?)?,
        Format::Csv => args.output.print_rows(|records| text::memory::write(&memory, records))?,
    }
    Ok(code)
}
