//! Times npuprof, and another tool beside it, and prints a Markdown table.

mod files;
mod meter;
mod report;
mod rivals;
mod run;
mod scenario;
mod view;

use std::env;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::run::Bench;
use crate::scenario::Scenario;

const EXAMPLES: &str = "Examples:
  cargo run --release -p npuprof-bench
  cargo run --release -p npuprof-bench -- text db --input PROF_000001_x --peer msprof
  cargo run --release -p npuprof-bench -- text top --baseline ./npuprof-0.1.0";

/// Times npuprof on fresh copies of simulated or given captures, with a warm page cache.
#[derive(Parser)]
#[command(after_help = EXAMPLES)]
struct Options {
    /// What to time [default: all, or with --input the exports that suit it]
    scenarios: Vec<Scenario>,
    /// Time `npuprof view` instead, on 1, 10 and 100 times the kernels
    #[arg(long, conflicts_with_all = ["scenarios", "input", "peer", "baseline"])]
    view: bool,
    /// A capture, a PyTorch profile or a parent of them, in place of the simulated input. It is only read
    #[arg(long, value_name = "DIR")]
    input: Option<PathBuf>,
    /// Another tool to time. It is given `--export=on --output=DIR` and the like, or `torch DIR --type text|db`
    #[arg(long, value_name = "CMD")]
    peer: Option<String>,
    /// The npuprof to time [default: a release build of this checkout]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Another build of npuprof, whose runs alternate with this one's
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The Python that reads a timeline with `json.load`, and with DuckDB if it has that package
    #[arg(long, value_name = "FILE", default_value = "python3")]
    python: PathBuf,
    /// The size of the simulated input
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1..1 << 32))]
    kernels: u64,
    /// Runs of npuprof and of the floor, of which the median is shown
    #[arg(long, value_name = "N", default_value = "5")]
    runs: NonZeroUsize,
    /// Runs of the peer
    #[arg(long, value_name = "N", default_value = "1")]
    peer_runs: NonZeroUsize,
    /// Where inputs and outputs are written [default: the folder for temporary files]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
}

fn main() -> Result<()> {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    if arguments.first().is_some_and(|first| first == meter::FLAG) {
        return meter::serve(&arguments[1..]);
    }
    let options = Options::parse();
    let scenarios = match &options.input {
        _ if !options.scenarios.is_empty() => options.scenarios,
        input => Scenario::suited_to(input.as_deref())?,
    };
    let parent = options.scratch.unwrap_or_else(env::temp_dir);
    let scratch = tempfile::tempdir_in(&parent).with_context(|| format!("cannot write in {}", parent.display()))?;
    let bench = Bench {
        peer: options.peer.as_deref().map(words).transpose()?,
        ours: vec![options.binary.map_or_else(build, Ok)?.into()],
        baseline: options.baseline.map(|binary| vec![binary.into()]),
        python: options.python,
        input: options.input,
        kernels: options.kernels,
        runs: options.runs,
        peer_runs: options.peer_runs,
        scratch: scratch.path(),
    };
    if options.view {
        return view::run(&bench);
    }
    // A peer can take minutes, so what was measured before a failure is still shown.
    let mut results = Vec::new();
    let outcome = scenarios.iter().try_for_each(|&scenario| bench.scenario(scenario).map(|rows| results.push(rows)));
    if !results.is_empty() {
        print!("{}", report::markdown(&bench, &results));
    }
    outcome
}

fn words(command: &str) -> Result<Vec<OsString>> {
    let words = shlex::split(command).filter(|words| !words.is_empty());
    Ok(words.context("--peer is empty or has an open quote")?.into_iter().map(Into::into).collect())
}

/// Builds the npuprof of this checkout, and returns its path.
fn build() -> Result<PathBuf> {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../app/cli/Cargo.toml");
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--release", "--bin=npuprof", "--message-format=json-render-diagnostics", "--manifest-path"]);
    let built = cargo.arg(manifest).stderr(std::process::Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(built.status.success(), "cannot build npuprof; name one with --binary");
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<serde_json::Value>();
    let executable = messages.flatten().filter_map(|message| Some(message["executable"].as_str()?.into())).last();
    executable.context("cargo built no executable")
}
