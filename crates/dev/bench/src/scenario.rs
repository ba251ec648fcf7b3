//! What can be timed, and on which input.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use npuprof_format::layout::{find_captures, find_folders};
use npuprof_sim::{Job, torch};

use crate::peers::Vendor;
use crate::report::Report;
use crate::run::Bench;
use crate::targets::Target;
use crate::{findings, kineto, large, scale, serial};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    /// Tables, timeline and database
    Text,
    /// The database alone
    Db,
    /// A PyTorch profile to text
    TorchText,
    /// A PyTorch profile to a database
    TorchDb,
    /// A capture of 200 kernels, where starting up is what counts
    Small,
    /// `query` against an export, on 64 ranks
    Query,
    /// `top` against an export
    Top,
    /// `top` on a PyTorch profile's timeline, database and table of kernels, against DuckDB and Python
    Exported,
    /// `top` on a GPU trace, against Holistic Trace Analysis
    Gpu,
    /// The share of a single capture's CPU time that only one thread can do. It needs an idle machine
    Serial,
    /// `top` on a raw PyTorch profile, against torch_npu's analysis and msprof-analyze's advisor
    Findings,
    /// Every command on ten times the kernels, steps, ranks and Python calls, always simulated
    Scale,
    /// A hundred times the kernels within 2G of memory, always simulated. It needs 25 GB of disk
    Large,
}

/// Profiles to use in place of the simulated ones. They are only read.
#[derive(clap::Args)]
pub struct Inputs {
    /// A capture or a parent of some, in place of the simulated one. It is only read
    #[arg(long, value_name = "DIR")]
    input: Option<PathBuf>,
    /// A PyTorch profile or a parent of some [default: --input, if it is one]
    #[arg(long, value_name = "DIR")]
    torch_input: Option<PathBuf>,
    /// A folder with one Kineto trace
    #[arg(long, value_name = "DIR")]
    gpu_input: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    Usual,
    Torch,
    Small,
    Ranks,
    Gpu,
}

/// One row of the main table.
pub struct Case {
    pub title: &'static str,
    pub workload: Workload,
    /// `DIR` at the end of a word stands for the input.
    pub arguments: &'static str,
    pub vendor: Option<Vendor>,
    /// The start and the end of the name of the one exported file that is the input, in place of the raw data.
    pub exported: Option<[&'static str; 2]>,
    pub target: Option<Target>,
}

pub const TIMELINE: [&str; 2] = ["trace_view", ".json"];
const EXPORT: &str = "--export=on --output=DIR";

pub const TEXT: Case = Case::new("Text export", Workload::Usual, EXPORT);
pub const DB: Case = Case::new("Database only", Workload::Usual, "--export=on --type=db --output=DIR");
pub const TORCH_TEXT: Case = Case::new("PyTorch text", Workload::Torch, "torch DIR --type text");
pub const TORCH_DB: Case = Case::new("PyTorch database", Workload::Torch, "torch DIR --type db");
pub const TOP: Case = Case::new("`top`", Workload::Usual, "top DIR");
pub const TOP_TORCH: Case = Case::new("`top` on a raw PyTorch profile", Workload::Torch, "top DIR");

impl Case {
    const fn new(title: &'static str, workload: Workload, arguments: &'static str) -> Self {
        Self { title, workload, arguments, vendor: None, exported: None, target: None }
    }
}

impl Scenario {
    pub fn run(self, bench: &Bench, report: &mut Report) -> Result<()> {
        let msprof = |case| Case { vendor: Some(Vendor::Msprof), ..case };
        let floor = |times, megabytes| Some(Target::Floor { times, megabytes });
        let torch_npu = |case| Case { vendor: Some(Vendor::TorchNpu), target: floor(2.0, 60), ..case };
        let top = |title, name| Case { title, exported: Some(name), ..TOP_TORCH };
        let cases = match self {
            Self::Serial => return serial::run(bench, report),
            Self::Findings => return findings::run(bench, report),
            Self::Scale => return scale::run(bench, report),
            Self::Large => return large::run(bench, report),
            Self::Text => vec![Case { target: floor(1.5, 70), ..msprof(TEXT) }],
            Self::Db => vec![msprof(DB)],
            Self::TorchText => vec![torch_npu(TORCH_TEXT)],
            Self::TorchDb => vec![torch_npu(TORCH_DB)],
            Self::Small => vec![msprof(Case::new("Small capture", Workload::Small, EXPORT))],
            Self::Query => vec![
                Case::new("Export of all ranks", Workload::Ranks, EXPORT),
                Case::new("`query`", Workload::Ranks, "query DIR"),
            ],
            Self::Top => vec![TEXT, TOP],
            Self::Exported => vec![
                TOP_TORCH,
                top("`top` on its timeline", TIMELINE),
                top("`top` on its database", ["ascend_pytorch_profiler", ".db"]),
                top("`top` on its table of kernels", ["kernel_details", ".csv"]),
            ],
            Self::Gpu => {
                let target = Some(Target::Rival { times: 30.0, megabytes: 100 });
                vec![Case { target, ..Case::new("`top` on a GPU trace", Workload::Gpu, "top DIR") }]
            }
        };
        let rows = cases.iter().map(|case| bench.case(case)).collect::<Result<_>>()?;
        report.add(&cases, rows);
        Ok(())
    }
}

pub fn torch_profiles(root: &Path) -> Result<Vec<PathBuf>> {
    Ok(find_folders(root, &|folder| folder.join("FRAMEWORK").is_dir())?)
}

impl Inputs {
    pub fn checked(mut self) -> Result<Self> {
        if let Some(path) = &self.torch_input {
            ensure!(!torch_profiles(path)?.is_empty(), "{} holds no PyTorch profile", path.display());
        }
        if let Some(path) = &self.input {
            ensure!(!find_captures(path)?.is_empty(), "{} holds no capture; try --torch-input", path.display());
            if self.torch_input.is_none() && !torch_profiles(path)?.is_empty() {
                self.torch_input = Some(path.clone());
            }
        }
        Ok(self)
    }

    pub fn of(&self, workload: Workload) -> Option<&Path> {
        match workload {
            Workload::Usual => self.input.as_deref(),
            Workload::Torch => self.torch_input.as_deref(),
            Workload::Gpu => self.gpu_input.as_deref(),
            Workload::Small | Workload::Ranks => None,
        }
    }
}

impl Workload {
    pub fn write(self, kernels: u64, folder: &Path) -> Result<()> {
        let usual = Job { kernels, layers: 28, ..Job::default() };
        let job = match self {
            Self::Usual => usual,
            Self::Torch => Job { l2_cache: false, markers: false, step_marks: false, ..usual },
            Self::Small => Job::default(),
            Self::Ranks => Job { kernels: kernels.div_ceil(10), ranks: 64, ..usual },
            Self::Gpu => return Ok(kineto::write(kernels * 2 / 5, folder)?),
        };
        if self == Self::Torch { torch::write(&job, folder) } else { job.stream(folder, |_, _| {}) }?;
        Ok(())
    }
}
