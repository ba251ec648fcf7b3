//! `npuprof torch -- COMMAND`: becomes a program in which npuprof does torch_npu's parsing.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::place::put;
use crate::{exit, terminal};

const HOOK: &str = include_str!("sitecustomize.py");
/// The exit codes of a shell.
const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Returns only if the program cannot be started. So its status and its signals are this process's own.
///
/// `options` are those of `npuprof torch` for each profile.
pub fn run(program: &OsString, arguments: &[OsString], options: &[OsString]) -> u8 {
    let mut command = Command::new(program);
    match variables(options) {
        Ok(variables) => drop(command.envs(variables)),
        Err(error) => terminal::warn(format_args!("warning: torch_npu will do its own parsing: {error:#}")),
    }
    let (cause, name) = (command.args(arguments).exec(), program.display());
    if cause.kind() == ErrorKind::NotFound && arguments.is_empty() {
        terminal::warn(format_args!("error: {name}: there is no such folder or program\n  help: check the path"));
        return exit::FAILED;
    }
    terminal::warn(format_args!(
        "error: cannot run {name}: {cause}\n  help: name a program after --, as in -- python train.py"
    ));
    if cause.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_RUNNABLE }
}

fn variables(options: &[OsString]) -> anyhow::Result<[(&'static str, OsString); 3]> {
    // An empty item in the list would mean the working directory.
    let inherited = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
    let search =
        std::env::join_paths([hook_folder()?].into_iter().chain(inherited.iter().flat_map(std::env::split_paths)))?;
    Ok([
        ("PYTHONPATH", search),
        ("NPUPROF_TORCH_COMMAND", joined(&crate::own_command()?)?),
        ("NPUPROF_TORCH_OPTIONS", joined(options)?),
    ])
}

fn joined(words: &[OsString]) -> anyhow::Result<OsString> {
    Ok(OsString::from_vec(shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()))?))
}

/// It lies in the user's private cache, because the job may start Python long after this process has gone.
fn hook_folder() -> anyhow::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    HOOK.hash(&mut hasher);
    let folder = npuprof_collect_install::libraries()?.join(format!("python-{:016x}", hasher.finish()));
    let file = folder.join("sitecustomize.py");
    if fs::read_to_string(&file).ok().as_deref() != Some(HOOK) {
        put(&file, |path| fs::write(path, HOOK))?;
    }
    Ok(folder)
}
