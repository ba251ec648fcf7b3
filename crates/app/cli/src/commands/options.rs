//! The options of the commands that answer questions: what to read, what to select, how to group and print it.

use std::io;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use npuprof_answers::text::{Format, Records};
use npuprof_base::{Ids, Moment};
use npuprof_insight::{By, Preparation, Question, Selection};
use npuprof_model::StepPhase;

use crate::terminal;

#[derive(clap::Args)]
pub struct PathArgs {
    /// Profiles, exported files, archives, or any folders above some
    #[arg(value_name = "PATH", required_unless_present = "collection_dir")]
    paths: Vec<PathBuf>,
    /// The same as one PATH; also -dir
    #[arg(long, value_name = "DIR", conflicts_with = "paths")]
    collection_dir: Option<PathBuf>,
}

impl PathArgs {
    /// There is at least one.
    pub fn paths(&self) -> &[PathBuf] {
        if self.paths.is_empty() { self.collection_dir.as_slice() } else { &self.paths }
    }

    /// What a page is called: the name of the first folder or file.
    pub fn title(&self) -> String {
        let first = &self.paths()[0];
        first.canonicalize().as_ref().unwrap_or(first).file_name().unwrap_or_default().to_string_lossy().into()
    }
}

/// What an answer in the terminal is headed with: the first path, and how many more there are.
pub fn heading(paths: &[PathBuf]) -> String {
    let others = if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
    format!("{}{others}", paths[0].display())
}

#[derive(clap::Args)]
pub struct StepArgs {
    /// Begin a step at each kernel, operator or marker with this name, in which * stands for any text
    #[arg(long, value_name = "GLOB")]
    pub step_at: Option<String>,
}

#[derive(clap::Args)]
pub struct PreparationArgs {
    #[command(flatten)]
    steps: StepArgs,
    /// The chip's peak for FP16 and BF16 [default: from its cores and clock]
    #[arg(long, value_name = "TFLOPS", value_parser = peak)]
    peak_tflops: Option<f64>,
    /// The peak of the chip's memory, in GB/s [default: that of the chip, where it is known]
    #[arg(long, value_name = "GB_PER_S", value_parser = peak)]
    peak_bandwidth: Option<f64>,
}

fn peak(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|peak| (1e-3..1e7).contains(peak))
        .ok_or("give a number from 0.001 to 10 million, with no unit")
}

impl From<PreparationArgs> for Preparation {
    fn from(PreparationArgs { steps: StepArgs { step_at }, peak_tflops, peak_bandwidth }: PreparationArgs) -> Self {
        let scaled = |peak: Option<f64>, unit: f64| peak.map(|peak| (peak * unit).round() as u64);
        Self { step_at, peak_flops: scaled(peak_tflops, 1e12), peak_bandwidth: scaled(peak_bandwidth, 1e9) }
    }
}

/// The filters that keep whole steps of whole devices.
#[derive(clap::Args)]
pub struct ScopeArgs {
    /// Only these steps, such as 3 or 1,4-9 or 2-
    #[arg(long, visible_alias = "steps", value_name = "LIST")]
    step: Option<Ids>,
    /// Only the steps of this class
    #[arg(long, value_parser = phase_parser())]
    phase: Option<StepPhase>,
    /// Only these ranks
    #[arg(long, value_name = "LIST")]
    rank: Option<Ids>,
    /// Only these devices
    #[arg(long, value_name = "LIST")]
    device: Option<Ids>,
}

impl From<ScopeArgs> for Selection {
    fn from(ScopeArgs { step, phase, rank, device }: ScopeArgs) -> Self {
        Self { steps: step, phase, ranks: rank, devices: device, ..Self::default() }
    }
}

#[derive(clap::Args)]
pub struct FilterArgs {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Only these streams
    #[arg(long, value_name = "LIST")]
    stream: Option<Ids>,
    /// Only the marker or record_function ranges with this name, in which * stands for any text
    #[arg(long, value_name = "TEXT")]
    marker: Option<String>,
    /// Only from this time on: since the start, such as 1.5s or 200ms, or a start time from a table
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// Only up to this time
    #[arg(long, value_name = "TIME")]
    to: Option<Moment>,
    /// Only the kernels with this name or type, in which * stands for any text
    #[arg(long, value_name = "GLOB")]
    kernel: Option<String>,
    /// Leave out the first N launches of each kernel
    #[arg(long, value_name = "N")]
    skip: Option<usize>,
    /// Only the last N launches of each kernel
    #[arg(long, value_name = "N", value_parser = row_count)]
    last: Option<usize>,
    #[command(flatten)]
    preparation: PreparationArgs,
}

fn phase_parser() -> impl TypedValueParser<Value = StepPhase> {
    let phase = |name: String| StepPhase::ALL.into_iter().find(|phase| phase.name() == name).unwrap_or_default();
    PossibleValuesParser::new(StepPhase::ALL.map(StepPhase::name)).map(phase)
}

impl From<FilterArgs> for Question {
    fn from(args: FilterArgs) -> Self {
        let FilterArgs { scope, stream, marker, from, to, kernel, skip, last, preparation } = args;
        let selection = Selection { streams: stream, marker, from, to, kernel, skip, last, ..scope.into() };
        Self { selection, preparation: preparation.into(), ..Self::default() }
    }
}

#[derive(clap::Args)]
pub struct GroupArgs {
    /// How to group kernels
    #[arg(long, default_value = "type", value_parser = PossibleValuesParser::new(By::NAMES).try_map(|by| by.parse::<By>()))]
    pub by: By,
    /// The most rows of each table [default: a screenful, or all kernels with --json and --csv]
    #[arg(short = 'n', long, value_name = "N", value_parser = row_count)]
    pub limit: Option<usize>,
}

pub fn row_count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&rows| rows > 0).ok_or("give a number from 1 up")
}

#[derive(clap::Args)]
pub struct FormatArgs {
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

impl FormatArgs {
    pub fn format(&self) -> Format {
        match self {
            Self { json: true, .. } => Format::Json,
            Self { csv: true, .. } => Format::Csv,
            _ => Format::Table,
        }
    }

    /// Prints the rows that `write` gives.
    pub fn print_rows(&self, write: impl FnOnce(Records) -> io::Result<()>) -> anyhow::Result<()> {
        terminal::stream(|out| write(Records::new(self.format(), out)))
    }
}
