//! `npuprof shim`: a prefix laid out like CANN's, whose `msprof` and `msprof.py` run this program.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::place::put;
use crate::{exit, terminal};

const LINK: &str = "bin/msprof";
const LAUNCHER: &str = "tools/profiler/bin/msprof";
const SCRIPT: &str = "tools/profiler/profiler_tool/analysis/msprof/msprof.py";
const INFO_SCRIPT: &str = "tools/profiler/profiler_tool/analysis/interface/get_msprof_info.py";
/// A file with this line may be replaced.
const SIGNATURE: &str = "# Written by `npuprof shim`.";

/// `msprof op` is another profiler. The next `msprof` in the path that is no shim gets it.
const PASS_ON: &str = r#"if [ "$1" = op ]; then
    IFS=:
    set -f
    for folder in $PATH; do
        next=${folder:-.}/msprof
        if [ -f "$next" ] && [ -x "$next" ] && ! grep -qsF 'Written by `npuprof shim`' "$next"; then
            exec "$next" "$@"
        fi
    done
fi
"#;

const LAUNCHER_BODY: &str = r#"# torch_npu gives up on any exit code but 0.
export NPUPROF_ALLOW_PARTIAL=1
[ "$first" = --export=on ] || exec "$@"
"$@" || exit
# torch_npu looks for the outputs every 0.1 s, and drops its remaining work if the export ends before it saw them.
sleep 1
"#;

const SCRIPT_BODY: &str = r#"import os
import sys

here = os.path.dirname(os.path.realpath(__file__))
msprof = os.path.normpath(os.path.join(here, "../../../bin/msprof"))
os.execv(msprof, [msprof] + sys.argv[1:])
"#;

/// Write a prefix whose msprof is npuprof, for an unmodified torch_npu or MindSpore
#[derive(clap::Args)]
#[command(after_help = "Example:\n  npuprof shim ~/npuprof-shim\n  PATH=~/npuprof-shim/bin:$PATH python train.py")]
pub struct Args {
    /// The prefix. Nothing changes until its bin/ comes first in PATH
    #[arg(value_name = "DIR")]
    dir: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let prefix = resolve(&args.dir).with_context(|| format!("{}: cannot resolve this path", args.dir.display()))?;
    // torch_npu finds the prefix by cutting the real path of msprof at the first "tools".
    for unfit in ["tools", ":"] {
        if prefix.to_string_lossy().contains(unfit) {
            let cause = format!("torch_npu cannot find a prefix whose path has {unfit:?} in it");
            return Err(exit::usage(format!("{}: {cause}\n  help: choose another folder", prefix.display())));
        }
    }
    for path in [LAUNCHER, SCRIPT, INFO_SCRIPT, LINK].map(|name| prefix.join(name)) {
        let is_ours =
            || fs::read(&path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).lines().nth(1) == Some(SIGNATURE));
        let help = "give a new folder, not CANN's own";
        ensure!(!path.exists() || is_ours(), "{}: it exists and is no shim\n  help: {help}", path.display());
    }
    let launcher = launcher()?;
    put(&prefix.join(LAUNCHER), |path| executable(path, &launcher))?;
    for (name, body) in [(SCRIPT, SCRIPT_BODY), (INFO_SCRIPT, include_str!("get_msprof_info.py"))] {
        let script = format!("#!/usr/bin/env python3\n{SIGNATURE}\n{body}");
        put(&prefix.join(name), |path| executable(path, script.as_bytes()))?;
    }
    put(&prefix.join(LINK), |path| symlink(Path::new("..").join(LAUNCHER), path))?;
    let bin = String::from_utf8_lossy(&quoted(prefix.join("bin").as_os_str())?).into_owned();
    terminal::print(format_args!("# After sourcing CANN's set_env.sh:\nexport PATH={bin}:\"$PATH\""))?;
    Ok(exit::DONE)
}

/// The real path that a folder has, or will have once it is made.
fn resolve(folder: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    folder.canonicalize().or_else(|cause| match (folder.parent(), folder.file_name()) {
        (Some(parent), Some(name)) => Ok(resolve(parent)?.join(name)),
        _ => Err(cause),
    })
}

fn quoted(word: &std::ffi::OsStr) -> anyhow::Result<Vec<u8>> {
    Ok(shlex::bytes::try_quote(word.as_bytes())?.into_owned())
}

fn launcher() -> anyhow::Result<Vec<u8>> {
    let words = crate::own_command()?.iter().map(|word| quoted(word)).collect::<anyhow::Result<Vec<_>>>()?;
    let head = format!("#!/bin/sh\n{SIGNATURE}\n{PASS_ON}first=$1\nset -- ");
    Ok([head.as_bytes(), &words.join(&b' '), b" \"$@\"\n", LAUNCHER_BODY.as_bytes()].concat())
}

fn executable(path: &Path, contents: &[u8]) -> io::Result<()> {
    fs::write(path, contents)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}
