//! `npuprof torch`.

mod wrap;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use npuprof_export::compat::Compat;
use npuprof_torch_export::Analysis;

use crate::args::ViewArgs;
use crate::batch::BatchArgs;
use crate::exit;

const EXAMPLES: &str = "\
Examples:
  npuprof torch ./profiles                    Every *_ascend_pt folder under ./profiles
  npuprof torch --watch                       Each profile that a running job leaves under ASCEND_WORK_PATH
  npuprof torch ./profiles --type db -o ./out
  npuprof torch -- python train.py            npuprof does the parsing that torch_npu would do in it";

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
    /// Leave Python's function calls out of the timeline. Operators stay, and so do the tables and databases
    #[arg(long)]
    no_python: bool,
    /// Compress the timeline, as trace_view.json.gz
    #[arg(long)]
    gzip: bool,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    batch: BatchArgs,
    /// A program to run, in which and in whose children npuprof does torch_npu's parsing
    #[arg(last = true, value_name = "COMMAND", conflicts_with = "dir")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let analysis = Analysis {
        database_only: args.kind.as_ref().map(|kind| kind == "db"),
        compat: args.view.compat()?,
        cut: args.view.cut(),
        lanes: args.view.lanes()?,
        slice_bytes: args.view.slice_size,
        without_python: args.no_python,
        gzip: args.gzip,
    };
    match &args.command[..] {
        [] => args.batch.run(&analysis, &args.dir.unwrap_or_else(npuprof_torch::default_root)),
        [folder] if Path::new(folder).is_dir() => args.batch.run(&analysis, folder.as_ref()),
        [program, arguments @ ..] => Ok(wrap::run(program, arguments, &args.for_each_profile(&analysis)?)),
    }
}

impl Args {
    /// The options again as words, for the runs that a program's profiles get.
    fn for_each_profile(&self, analysis: &Analysis) -> anyhow::Result<Vec<OsString>> {
        let BatchArgs { out, load, force, watch, .. } = &self.batch;
        if out.is_some() || *watch || !analysis.cut.keeps_all() {
            return Err(exit::usage("-o, --watch, --steps, --from and --to are for a folder, and not for a command"));
        }
        let valued: [(_, Option<OsString>); 6] = [
            ("--type", self.kind.as_ref().map(Into::into)),
            ("--compat", analysis.compat.map(|Compat::Cann8| "cann8".into())),
            ("--reports", self.view.reports.as_ref().map(std::path::absolute).transpose()?.map(Into::into)),
            ("--slice-size", analysis.slice_bytes.map(|bytes| bytes.to_string().into())),
            ("--jobs", load.limits.jobs.map(|count| count.to_string().into())),
            ("--memory-limit", load.limits.memory_limit.map(|bytes| bytes.to_string().into())),
        ];
        let switches = [("--no-python", self.no_python), ("--gzip", self.gzip), ("--force", *force)];
        let valued = valued.into_iter().filter_map(|(name, value)| Some([name.into(), value?])).flatten();
        Ok(valued.chain(switches.into_iter().filter(|&(_, is_on)| is_on).map(|(name, _)| name.into())).collect())
    }
}
