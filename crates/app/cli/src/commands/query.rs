//! `npuprof query`, also spelled `--query=on`.

use std::path::{Path, PathBuf};

use npuprof_base::Progress;
use npuprof_input::Budget;
use npuprof_query::{DataType, Listing, QueryJob, Question, Which};

use crate::args::{InputArgs, LoadArgs};
use crate::{exit, terminal};

const EXAMPLES: &str = "\
Examples:
  npuprof query ./PROF_0001                     The models and iterations that can be exported
  npuprof query ./run --data-type slow-links    Slow ranks and links in the first iteration
  npuprof query -dir ./run --data-type 1 --id 3 --model-id 1";

/// List the models and iterations of captures, or analyse a cluster
#[derive(clap::Args)]
#[command(after_help = format!("{}\n\n{EXAMPLES}", data_types()))]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Print the list as JSON
    #[arg(long, conflicts_with = "data_type")]
    json: bool,
    /// Answer a question, by number or name, in a JSON file under DIR/query
    #[arg(long, value_name = "TYPE")]
    data_type: Option<DataType>,
    /// The rank in a cluster, else the device; -1 for all [default: all]
    #[arg(long, value_name = "ID", allow_negative_numbers = true, requires = "data_type")]
    id: Option<Which>,
    /// The model [default: 1, or else the one with the most iterations]
    #[arg(long, value_name = "ID", allow_negative_numbers = true, requires = "data_type")]
    model_id: Option<Which>,
    /// The iteration; -1 for all [default: 1, but all for one rank with types 1 and 5]
    #[arg(long, value_name = "ID", allow_negative_numbers = true, requires = "data_type")]
    iteration_id: Option<Which>,
    /// Write under OUT/query, not under DIR/query
    #[arg(short, long, value_name = "OUT", requires = "data_type")]
    out: Option<PathBuf>,
    #[command(flatten)]
    load: LoadArgs,
}

fn data_types() -> String {
    let line = |(number, (_, name, tells)): (usize, &(_, &str, &str))| format!("\n  {number:>2}  {name:18}{tells}");
    DataType::ALL.iter().enumerate().map(line).fold("Data types:".into(), |text, line| text + &line)
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (root, progress) = (args.input.path(), terminal::interruptible());
    let job = QueryJob::open(root, args.load.budget(), &progress);
    let answer = |job: &QueryJob, data_type| {
        let rank = args.id.unwrap_or(Which::All);
        let question = Question { data_type, rank, model: args.model_id, iteration: args.iteration_id };
        terminal::with_bar(1, &progress, |_| question.answer(job, args.out.as_deref().unwrap_or(root)))
    };
    let outcome = job.and_then(|job| {
        let text = match args.data_type {
            Some(data_type) => answer(&job, data_type).map(|data| status_line(0, "", &data)),
            None if args.json => Ok(format!("{:#}", Listing::of(&job).json())),
            None => Ok(Listing::of(&job).to_string()),
        };
        let warnings = job.warnings();
        warnings.iter().for_each(|warning| terminal::warn(format_args!("warning: {}", warning.text)));
        Ok((text?, warnings.iter().any(|warning| warning.is_loss)))
    });
    match outcome {
        Ok((text, has_lost)) => {
            terminal::print(text)?;
            Ok(exit::of_loss(has_lost, args.load.allow_partial))
        }
        Err(_) if progress.is_cancelled() => Ok(exit::INTERRUPTED),
        Err(error) => {
            if args.data_type.is_some() {
                terminal::print(status_line(1, &error.to_string(), ""))?;
            }
            Err(error.into())
        }
    }
}

/// What MindStudio reads of a query, spaced as the vendor's.
fn status_line(status: u8, info: &str, data: &str) -> String {
    let [info, data] = [info, data].map(serde_json::Value::from);
    format!("{{\"status\": {status}, \"info\": {info}, \"data\": {data}}}")
}

/// Prints the plain query's table for a folder whose losses have been told. `--parse=on` ends with it.
pub fn list(root: &Path) -> anyhow::Result<()> {
    terminal::print(Listing::of(&QueryJob::open(root, Budget::default(), &Progress::default())?))
}
