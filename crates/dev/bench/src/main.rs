//! Times npuprof against its targets, its peers and another build, and prints Markdown tables.

mod builds;
mod files;
mod findings;
mod kineto;
mod large;
mod meter;
mod peers;
mod report;
mod rivals;
mod run;
mod scale;
mod scenario;
mod serial;
mod targets;
mod view;

use std::env;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::meter::Load;
use crate::peers::Peers;
use crate::report::Report;
use crate::run::Bench;
use crate::scenario::{Inputs, Scenario};

const EXAMPLES: &str = "Examples:
  cargo run --release -p npuprof-bench
  cargo run --release -p npuprof-bench -- --large --python vendor/bin/python --python hta/bin/python
  cargo run --release -p npuprof-bench -- text db --input PROF_000001_x --peer msprof
  cargo run --release -p npuprof-bench -- text top --baseline HEAD~10";

/// Times npuprof on simulated or given profiles with a warm page cache, and says which targets it meets.
#[derive(Parser)]
#[command(after_help = EXAMPLES)]
struct Options {
    /// What to time [default: all but large]
    scenarios: Vec<Scenario>,
    /// Time all scenarios, and large too
    #[arg(long, conflicts_with = "scenarios")]
    large: bool,
    /// Time `npuprof view` instead, on 1, 10 and 100 times the kernels
    #[arg(long, conflicts_with_all = ["scenarios", "large", "input", "torch_input", "gpu_input", "peer", "baseline"])]
    view: bool,
    #[command(flatten)]
    inputs: Inputs,
    /// The tool to time beside the exports. It is given `--export=on --output=DIR` and the like, or
    /// `torch DIR --type text|db` [default: CANN's msprof and torch_npu, if they are installed]
    #[arg(long, value_name = "CMD")]
    peer: Option<String>,
    /// The npuprof to time [default: a release build of this checkout]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Another npuprof, or a commit to build one from. Its runs alternate with this one's
    #[arg(long, value_name = "FILE|COMMIT")]
    baseline: Option<PathBuf>,
    /// A Python in which to look for torch_npu, msprof-analyze, Holistic Trace Analysis and DuckDB. Give it once for
    /// each environment
    #[arg(long, value_name = "FILE", default_value = "python3")]
    python: Vec<PathBuf>,
    /// The size of the simulated input
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1..1 << 32))]
    kernels: u64,
    /// Runs of npuprof and of the floor, of which the median is shown. At most three of them are made for scale
    #[arg(long, value_name = "N", default_value = "5")]
    runs: NonZeroUsize,
    /// Runs of the vendor's exports and of Holistic Trace Analysis
    #[arg(long, value_name = "N", default_value = "1")]
    peer_runs: NonZeroUsize,
    /// Stop the vendor's advisor after this long, and count that as its time
    #[arg(long, value_name = "SECONDS", default_value_t = 500)]
    advisor_limit: u64,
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
    let parent = options.scratch.unwrap_or_else(env::temp_dir);
    let scratch = tempfile::tempdir_in(&parent).with_context(|| format!("cannot write in {}", parent.display()))?;
    let bench = Bench {
        inputs: options.inputs.checked()?,
        peers: Peers::new(options.peer.as_deref(), options.python)?,
        baseline: options.baseline.map(builds::file_or_commit).transpose()?,
        ours: options.binary.map_or_else(builds::this_checkout, Ok)?,
        kernels: options.kernels,
        runs: options.runs,
        peer_runs: options.peer_runs,
        advisor_limit: options.advisor_limit,
        scratch: scratch.path(),
    };
    if options.view {
        return view::run(&bench);
    }
    let (mut report, mut scenarios, load) = (Report::default(), options.scenarios, Load::now()?);
    let is_whole = scenarios.is_empty();
    if is_whole {
        scenarios.extend(Scenario::value_variants().iter().filter(|&&each| options.large || each != Scenario::Large));
    }
    // A peer can take minutes, so a failure in one scenario hides nothing that the others measure.
    let mut failures = Vec::new();
    for scenario in scenarios {
        failures.extend(scenario.run(&bench, &mut report).err().map(|failure| format!("{failure:#}")));
    }
    if is_whole && !options.large {
        report.verdicts.push(large::not_run(&bench));
    }
    print!("{}", report.markdown(&bench, Load::now()?.share_of_others_since(&load)));
    anyhow::ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
