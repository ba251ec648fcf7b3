//! Release builds of npuprof, from this checkout or from one of its commits.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")
}

pub fn this_checkout() -> Result<PathBuf> {
    build(&checkout(), None).context("cannot build npuprof; name one with --binary")
}

/// A commit's sources and its build stay in `target/baseline`, so it is built only once.
pub fn file_or_commit(name: PathBuf) -> Result<PathBuf> {
    if name.is_file() {
        return Ok(name.canonicalize()?);
    }
    let commit = output_of(git().args(["rev-parse", "--verify", "--quiet"]).arg(format!("{}^0", name.display())));
    let commit = commit.ok().with_context(|| format!("--baseline {}: no such file or commit", name.display()))?;
    let commit = String::from_utf8(commit)?;
    let parent = env::var_os("CARGO_TARGET_DIR").map_or_else(|| checkout().join("target"), PathBuf::from);
    let sources = std::path::absolute(parent)?.join("baseline").join(commit.trim());
    if !sources.exists() {
        let archive = output_of(git().args(["archive", commit.trim()]))?;
        let unfinished = sources.with_extension("part");
        tar::Archive::new(archive.as_slice()).unpack(&unfinished)?;
        fs::rename(unfinished, &sources)?;
    }
    build(&sources, Some(&sources.join("target"))).with_context(|| format!("cannot build {}", name.display()))
}

fn git() -> Command {
    let mut git = Command::new("git");
    git.current_dir(checkout());
    git
}

fn build(sources: &Path, target: Option<&Path>) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args([
        "build",
        "--release",
        "--package=npuprof",
        "--bin=npuprof",
        "--message-format=json-render-diagnostics",
    ]);
    cargo.arg("--manifest-path").arg(sources.join("Cargo.toml"));
    let messages = output_of(cargo.envs(target.map(|target| ("CARGO_TARGET_DIR", target))))?;
    let messages = serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>();
    let executable = messages.flatten().filter_map(|message| Some(message["executable"].as_str()?.into())).last();
    executable.context("cargo built no executable")
}

fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().display().to_string();
    let done = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(done.status.success(), "{name} ended with {}", done.status);
    Ok(done.stdout)
}
