//! `npuprof op`, for someone who expects CANN's `msprof op`.

use std::ffi::OsString;

use crate::exit;

const WHAT: &str = "\
`msprof op` is CANN's profiler for a single kernel, and npuprof does not replace it
  help: run CANN's `msprof op`, then read its results with `npuprof top OPPROF_*`. To profile a program called op, write ./op";

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    ignored: Vec<OsString>,
}

pub fn run(_: Args) -> anyhow::Result<u8> {
    Err(exit::usage(WHAT))
}
