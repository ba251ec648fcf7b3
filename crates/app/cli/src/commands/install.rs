//! `npuprof install`.

use std::path::PathBuf;

use anyhow::anyhow;

use crate::{exit, manual, terminal};

/// Install the C headers, the libraries, the man pages and the shell completions
#[derive(clap::Args)]
pub struct Args {
    /// The folder that gets include/, lib/ and share/, such as ~/.local
    prefix: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let prefix = std::path::absolute(&args.prefix)?;
    let libraries = npuprof_collect_install::install(&prefix)
        .map_err(|error| anyhow!("cannot install {error}\n  help: choose another prefix, one that you may write to"))?;
    manual::install(&prefix)?;
    let (prefix, libraries) = (prefix.display(), libraries.display());
    terminal::print(format_args!(
        "Installed the headers, libraries and manual under {prefix}. To use them:\n  \
         with pkg-config  PKG_CONFIG_PATH={prefix}/lib/pkgconfig pkg-config --cflags --libs npuprof\n  \
         with CMake       -DCMAKE_PREFIX_PATH={prefix}, and find_package(npuprof)\n  \
         at run time      LD_LIBRARY_PATH={libraries}, which puts them in place of CANN's"
    ))?;
    Ok(exit::DONE)
}
