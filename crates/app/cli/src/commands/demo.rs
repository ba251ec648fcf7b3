//! `npuprof demo`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use npuprof_base::{Progress, units};
use npuprof_export::Export;
use npuprof_sim::{Capture, Job, Scenario, Step, system, torch};
use npuprof_torch_export::Analysis;

use crate::args::compat_of_environment;
use crate::batch::BatchArgs;
use crate::{exit, terminal};

const EXAMPLES: &str = "\
Examples:
  npuprof demo ./demo
  npuprof demo ./large --kernels 1000000
  npuprof demo ./cluster --ranks 8
  npuprof demo ./profiles --torch
  npuprof demo ./serve --scenario serving";

/// The disk space that a kernel takes in the raw data and the outputs together, rounded down.
const BYTES_PER_KERNEL: u64 = 3000;

/// Simulate a capture and export it, with no NPU
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder that gets the capture. An earlier demo with the same seed is replaced, but a scenario needs it empty
    #[arg(value_name = "DIR")]
    dir: PathBuf,
    /// Kernels on each rank
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..=100_000_000))]
    kernels: u64,
    /// The same seed gives the same capture
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Ranks of a cluster, each with a capture of its own
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=4096))]
    ranks: u32,
    /// A PyTorch profile, which has the framework's records around the capture
    #[arg(long)]
    torch: bool,
    /// One of the small jobs of the manual's guide, each with a problem to find. It is not exported
    #[arg(long, conflicts_with_all = ["kernels", "seed", "ranks", "torch"])]
    #[arg(value_parser = PossibleValuesParser::new(Scenario::ALL.map(Scenario::name)).try_map(scenario))]
    scenario: Option<Scenario>,
}

fn scenario(name: String) -> Result<Scenario, &'static str> {
    Scenario::ALL.into_iter().find(|scenario| scenario.name() == name).ok_or("there is no such scenario")
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let Args { dir, kernels, seed, ranks, torch, scenario } = args;
    if let Some(scenario) = scenario {
        return write_scenario(scenario, &dir);
    }
    let job = Job { kernels, seed, ranks, layers: 28, in_torch_folder: torch, step_marks: !torch, ..Job::default() };
    let (compat, progress) = (compat_of_environment()?, terminal::interruptible());
    let folders = match simulate(&job, &dir, &progress) {
        Err(_) if progress.is_cancelled() => return Ok(exit::INTERRUPTED),
        simulated => simulated?,
    };
    let each = if ranks > 1 { format!(" on each of {ranks} ranks") } else { String::new() };
    let chip = job.hardware.chip().name;
    terminal::print(format_args!(
        "Simulated {kernels} kernels of a transformer{each}, as an {chip} would record them. No NPU ran them: the times \
         are made up.\n"
    ))?;
    let code = if torch {
        BatchArgs::default().run_in_place(
            &Analysis { database_only: None, compat, ..Analysis::default() },
            &folders,
            &progress,
        )
    } else {
        BatchArgs::default().run_in_place(&Export::usual(false, compat), &folders, &progress)
    };
    if code == exit::DONE {
        terminal::print(
            "\nOpen the timeline in ui.perfetto.dev or MindStudio Insight, and the tables in a spreadsheet.",
        )?;
    }
    Ok(code)
}

fn cannot_write(dir: &Path) -> String {
    format!("{}: cannot write; give a folder of your own that has room", dir.display())
}

/// A scenario's folders have common names, which could be the user's own, so `dir` must be empty.
fn write_scenario(scenario: Scenario, dir: &Path) -> anyhow::Result<u8> {
    let cannot_write = || cannot_write(dir);
    fs::create_dir_all(dir).with_context(cannot_write)?;
    let is_empty = fs::read_dir(dir).with_context(cannot_write)?.next().is_none();
    ensure!(is_empty, "{}: it is not empty\n  help: give a new folder for a scenario", dir.display());
    let hidden = tempfile::tempdir_in(dir).with_context(cannot_write)?;
    scenario.write(hidden.path()).and_then(|()| move_folders(hidden.path(), dir)).with_context(cannot_write)?;
    terminal::print(format_args!("Simulated the {} scenario. No NPU ran it: the times are made up.", scenario.name()))?;
    Ok(exit::DONE)
}

/// Writes the job out of sight, moves its folders into `dir` once they are whole, and returns them.
fn simulate(job: &Job, dir: &Path, progress: &Progress) -> anyhow::Result<Vec<PathBuf>> {
    let cannot_write = || cannot_write(dir);
    fs::create_dir_all(dir).with_context(cannot_write)?;
    ensure_room(job, dir)?;
    let hidden = tempfile::tempdir_in(dir).with_context(cannot_write)?;
    let each_step = |capture: &mut Capture, step: Step| {
        system::sample_step(capture, &step);
        capture.keep_error(progress.check());
    };
    let write = || {
        if job.in_torch_folder {
            torch::stream(job, hidden.path(), each_step)?;
        } else {
            job.stream(hidden.path(), each_step)?;
        }
        move_folders(hidden.path(), dir)
    };
    write().with_context(cannot_write)
}

fn ensure_room(job: &Job, dir: &Path) -> anyhow::Result<()> {
    let needed = job.kernels * u64::from(job.ranks) * BYTES_PER_KERNEL;
    let disk = rustix::fs::statvfs(dir).ok().filter(|disk| disk.f_blocks > 0);
    let free = disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    ensure!(
        needed <= free,
        "{}: this demo needs {} or more, but {} is free\n  help: ask for fewer --kernels or --ranks",
        dir.display(),
        units::bytes(needed as i64),
        units::bytes(free as i64)
    );
    Ok(())
}

/// The folders' names come from the seed, so only an earlier demo can have them too.
fn move_folders(from: &Path, to: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut moved = Vec::new();
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if target.exists() {
            fs::remove_dir_all(&target)?;
        }
        fs::rename(entry.path(), &target)?;
        moved.push(target);
    }
    moved.sort();
    Ok(moved)
}
