//! `npuprof bundle`.

use std::env;
use std::ffi::OsString;

use anyhow::Context;
pub use npuprof_bundle::BundleArgs as Args;

pub fn run(args: Args) -> anyhow::Result<u8> {
    npuprof_bundle::run(args, &own_command()?)
}

/// The words that start npuprof again. From the Python package, they are an interpreter and a script or module.
fn own_command() -> anyhow::Result<Vec<OsString>> {
    let words: Vec<_> = env::args_os().take_while(|word| word != "bundle").collect();
    if words.len() > 1 {
        return Ok(words);
    }
    Ok(vec![env::current_exe().context("cannot find npuprof's own executable")?.into()])
}
