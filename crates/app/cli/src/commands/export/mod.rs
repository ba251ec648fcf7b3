//! `npuprof export`, also spelled `--export=on`.

mod formats;
mod joint;
mod parquet;

use std::path::PathBuf;

use clap::ValueEnum;
use npuprof_capture::graph::Selection;
use npuprof_export::Export;

use self::formats::Formats;
use crate::args::{ClearArgs, ViewArgs};
use crate::batch::BatchArgs;
use crate::exit;

const EXAMPLES: &str = "\
Examples:
  npuprof export ./PROF_0001                    Tables, timeline and database
  npuprof export ./run -o ./out --format csv    Only the tables of every capture under ./run
  npuprof export ./run --format perfetto --steps 3-4
  npuprof export ./trace_view.json --format folded,parquet
  npuprof export timeline -dir ./PROF_0001 --model-id 1 --iteration-id 2
  npuprof --export=on --output=./PROF_0001 --type=db";

/// Write the tables, timeline and database of captures
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "npuprof export [timeline|summary|db] <DIR> [OPTIONS]")]
pub struct Args {
    /// A capture, or any folder above some. Before it, timeline, summary or db writes only that
    #[arg(value_name = "DIR", num_args = 0..=2)]
    words: Vec<PathBuf>,
    /// The same as DIR; also -dir
    #[arg(long, value_name = "DIR")]
    collection_dir: Option<PathBuf>,
    /// What to write, with commas between [default: csv,timeline,db]
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with_all = ["kind", "summary_format"])]
    format: Vec<Format>,
    /// text(which will also export the database) or db
    #[arg(long = "type", value_name = "TYPE", value_parser = ["text", "db"], hide_possible_values = true)]
    kind: Option<String>,
    /// The format of the tables [default: csv]
    #[arg(long, value_name = "FORMAT", value_parser = ["csv", "json"])]
    summary_format: Option<String>,
    /// Export iterations of this graph; `npuprof query` lists them
    #[arg(long, value_name = "ID")]
    model_id: Option<u32>,
    /// The first iteration to export
    #[arg(long, value_name = "ID")]
    iteration_id: Option<u32>,
    /// The number of iterations to export [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    iteration_count: Option<u32>,
    #[command(flatten)]
    clear: ClearArgs,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    batch: BatchArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// The tables
    Csv,
    /// The tables as JSON, and the timeline
    Json,
    /// The timeline, as trace events in JSON
    Timeline,
    /// The SQLite database
    Db,
    /// One native Perfetto trace with all ranks, in perfetto/
    Perfetto,
    /// The tables and the views of `npuprof sql`, in parquet/
    Parquet,
    /// Stacks of device time for flame graph tools, in folded/
    Folded,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let words: Vec<_> = args.words.iter().chain(&args.collection_dir).collect();
    let (part, root) = match words[..] {
        [root] => (None, root),
        [part, root] => (Some(part.to_str().unwrap_or_default()), root),
        [] => return Err(exit::usage("give the folder to export: `npuprof export DIR` or `--export=on --output=DIR`")),
        _ => return Err(exit::usage("give one folder; a folder above several captures exports them all")),
    };
    let has = |format| args.format.contains(&format);
    let is_text = args.kind.as_deref() != Some("db");
    let as_json = has(Format::Json) || args.summary_format.as_deref() == Some("json");
    let (csv, json, timeline, database) = match part {
        Some("summary") => (has(Format::Csv) || !as_json, as_json, false, false),
        Some("timeline") => (false, false, true, false),
        Some("db") => (false, false, false, true),
        Some(other) => return Err(exit::usage(format!("{other:?} is not timeline, summary or db; give one folder"))),
        None if args.format.is_empty() => (is_text && !as_json, is_text && as_json, is_text, true),
        None => (has(Format::Csv), as_json, has(Format::Timeline) || as_json, has(Format::Db)),
    };
    let selects = args.model_id.or(args.iteration_id).or(args.iteration_count).is_some();
    let selection =
        Selection { model: args.model_id, first: args.iteration_id, count: args.iteration_count.unwrap_or(1) };
    let export = Export {
        csv,
        json,
        timeline,
        database,
        lanes: args.view.lanes()?,
        slice_bytes: args.view.slice_size,
        cut: args.view.cut(),
        iterations: selects.then_some(selection),
        compat: args.view.compat()?,
        clear: args.clear.is_on(),
    };
    let formats =
        Formats { export, parquet: has(Format::Parquet), perfetto: has(Format::Perfetto), folded: has(Format::Folded) };
    if args.batch.watch && (formats.perfetto || formats.folded) {
        return Err(exit::usage("--watch cannot write perfetto or folded, which are one file for all ranks"));
    }
    if selects && (formats.parquet || formats.perfetto || formats.folded) {
        return Err(exit::usage(
            "--model-id and --iteration-id are for the vendor's formats; cut a trace with --steps",
        ));
    }
    formats.run(&args.batch, root)
}
