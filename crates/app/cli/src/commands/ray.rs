//! `npuprof ray`. Ray is driven from Python, so the Python package supplies the part that talks to the cluster.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, ensure};
use npuprof_base::Ids;
use npuprof_base::health::{Report, Status};
use npuprof_insight::{Question, Selection, Summary};
use npuprof_memory as memory;

use super::options::{FormatArgs, GroupArgs};
use super::top;
use crate::outcomes::{tally, warn_of_losses};
use crate::{exit, terminal};

const EXAMPLES: &str = "\
It needs the Python package on every node: pip install 'npuprof[ray]'

Examples:
  npuprof ray /data/profiles --address 10.0.0.1:6379   Whatever the nodes have under this path
  npuprof ray /nfs/profiles --shared --type db --json";

const NO_PYTHON: &str = "\
`npuprof ray` needs the Python package, and this is the standalone binary
  help: pip install 'npuprof[ray]' here and on every node, then run `python -m npuprof ray`";

/// Parse each rank on a Ray node that holds it, and say where the time went, as top does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder above the PyTorch profiles or captures, as the nodes see it
    #[arg(value_name = "DIR")]
    dir: PathBuf,
    /// A running cluster [default: $RAY_ADDRESS, or else the one that this machine is in]
    #[arg(long, value_name = "HOST:PORT")]
    address: Option<String>,
    /// Every node sees the same DIR, so only one has to search it
    #[arg(long)]
    shared: bool,
    /// text, which has the databases too, or db [default: the profiler's export_type, or else text]
    #[arg(long = "type", value_name = "TYPE", value_parser = ["text", "db"], hide_possible_values = true)]
    kind: Option<String>,
    /// Write here on each node, not into the folders
    #[arg(short, long, value_name = "OUT")]
    out: Option<PathBuf>,
    /// Memory to stay within on each node, such as 2G [default: the container's limit, or what is free]
    #[arg(long, value_name = "SIZE", value_parser = memory::parse_size)]
    memory_limit: Option<u64>,
    /// Also redo what is complete and unchanged
    #[arg(long)]
    force: bool,
    /// Exit with 0, not 3, when data was lost
    #[arg(long)]
    allow_partial: bool,
    /// Summarize only these steps, such as 3 or 1,4-9 or 2-
    #[arg(long, visible_alias = "steps", value_name = "LIST")]
    step: Option<Ids>,
    #[command(flatten)]
    groups: GroupArgs,
    #[command(flatten)]
    output: FormatArgs,
}

/// What to do with each folder under `root`.
pub struct Request {
    pub root: PathBuf,
    pub out: Option<PathBuf>,
    /// `None` leaves it to each profile.
    pub database_only: Option<bool>,
    /// The memory limit of each node.
    pub memory: Option<u64>,
    pub force: bool,
    pub question: Question,
}

/// What came back from the nodes.
pub struct Gathered {
    pub summary: Summary,
    /// Each folder's health, or why it gave no output.
    pub folders: Vec<(PathBuf, Result<Report, String>)>,
    /// How many of them were skipped.
    pub unchanged: usize,
    /// Why each node that may hold more folders could not be searched.
    pub unsearched: Vec<String>,
}

pub type Gather = fn(Request, address: Option<String>, is_shared: bool) -> Result<Gathered, String>;

/// Set by the Python package.
pub static GATHER: OnceLock<Gather> = OnceLock::new();

pub fn run(args: Args) -> anyhow::Result<u8> {
    let gather = GATHER.get().context(NO_PYTHON)?;
    let request = Request {
        root: args.dir.clone(),
        out: args.out,
        database_only: args.kind.map(|kind| kind == "db"),
        memory: args.memory_limit,
        force: args.force,
        question: top::question(
            &args.groups,
            &args.output,
            Question { selection: Selection { steps: args.step, ..Selection::default() }, ..Question::default() },
        ),
    };
    let gathered = gather(request, args.address, args.shared).map_err(anyhow::Error::msg)?;
    let code = exit::of_statuses(&announce(&gathered), args.allow_partial);
    ensure!(code != exit::FAILED, "no folder gave any output");
    top::print(&gathered.summary, std::slice::from_ref(&args.dir), &args.groups, &args.output)?;
    Ok(code)
}

/// Tells on stderr what was parsed and what was lost. A node that was not searched counts as an unusable folder.
fn announce(Gathered { folders, unchanged, unsearched, .. }: &Gathered) -> Vec<Status> {
    let status = |(path, health): &(PathBuf, Result<Report, String>)| match health {
        Ok(health) => {
            warn_of_losses(path, health);
            health.status
        }
        Err(error) => {
            terminal::warn(format_args!("error: {error}"));
            Status::Unusable
        }
    };
    let mut statuses: Vec<_> = folders.iter().map(status).collect();
    let line = format!("folders: {}", tally(&statuses, *unchanged));
    for problem in unsearched {
        terminal::warn(format_args!("warning: {problem}"));
        statuses.push(Status::Unusable);
    }
    terminal::warn(line);
    statuses
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_standalone_binary_says_how_to_get_the_python_package() {
        let error = crate::run_command(vec!["ray".into(), "profiles".into()]).unwrap_err();
        assert!(error.to_string().contains("pip install 'npuprof[ray]'"), "{error}");
    }
}
