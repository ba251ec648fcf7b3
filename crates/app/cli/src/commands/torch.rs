//! `npuprof torch`.

use std::path::PathBuf;

use npuprof_handover::Cutting;
use npuprof_torch_export::Analysis;

use crate::args::ViewArgs;
use crate::batch::BatchArgs;

const EXAMPLES: &str = "\
Examples:
  npuprof torch ./profiles                    Every *_ascend_pt folder under ./profiles
  npuprof torch --watch                       Each profile that a running job leaves under ASCEND_WORK_PATH
  npuprof torch ./profiles --type db -o ./out";

/// Write ASCEND_PROFILER_OUTPUT for PyTorch profiles, as torch_npu's analyse() does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A *_ascend_pt folder, or any folder above some [default: $ASCEND_WORK_PATH/profiling_data, or else .]
    #[arg(value_name = "DIR")]
    dir: Option<PathBuf>,
    /// text, which has the databases too, or db [default: the profiler's export_type]
    #[arg(long = "type", value_name = "TYPE", value_parser = ["text", "db"], hide_possible_values = true)]
    kind: Option<String>,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    batch: BatchArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let analysis = Analysis { database_only: args.kind.map(|kind| kind == "db"), compat: args.view.compat()? };
    let root = args.dir.unwrap_or_else(npuprof_torch::default_root);
    args.batch.run(&Cutting(&analysis, &args.view.cut()), &root)
}
