//! What can be timed, and on which input.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use npuprof_format::layout::{find_captures, find_folders};
use npuprof_sim::{Job, torch};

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
    /// Ten times the kernels, always simulated
    Scale,
    /// `query` against an export, on 64 ranks
    Query,
    /// `top` against an export
    Top,
    /// `top` on a PyTorch profile's timeline, database and table of kernels, against DuckDB and Python
    Exported,
}

/// A simulated input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    Usual,
    Torch,
    Small,
    Tenfold,
    Ranks,
}

/// One row of the table.
pub struct Case {
    pub title: &'static str,
    pub workload: Workload,
    /// `DIR` at the end of a word stands for the input.
    pub arguments: &'static str,
    pub for_peer: bool,
    /// The start and the end of the name of the one exported file that is the input, in place of the raw data.
    pub exported: Option<[&'static str; 2]>,
}

pub const TIMELINE: [&str; 2] = ["trace_view", ".json"];
const EXPORT: &str = "--export=on --output=DIR";

impl Scenario {
    pub fn suited_to(input: Option<&Path>) -> Result<Vec<Self>> {
        let Some(input) = input else { return Ok(Self::value_variants().into()) };
        let mut scenarios = Vec::new();
        if !find_captures(input)?.is_empty() {
            scenarios.extend([Self::Text, Self::Db]);
        }
        if !find_folders(input, &|folder| folder.join("FRAMEWORK").is_dir())?.is_empty() {
            scenarios.extend([Self::TorchText, Self::TorchDb]);
        }
        ensure!(!scenarios.is_empty(), "{} holds no capture and no PyTorch profile", input.display());
        Ok(scenarios)
    }

    /// Where there are two cases, the point is how the second compares with the first.
    pub fn cases(self) -> Vec<Case> {
        let both = |title, workload, arguments| Case { title, workload, arguments, for_peer: true, exported: None };
        let ours = |title, workload, arguments| Case { title, workload, arguments, for_peer: false, exported: None };
        let export = ours("Text export", Workload::Usual, EXPORT);
        match self {
            Self::Text => vec![Case { for_peer: true, ..export }],
            Self::Db => vec![both("Database only", Workload::Usual, "--export=on --type=db --output=DIR")],
            Self::TorchText => vec![both("PyTorch text", Workload::Torch, "torch DIR --type text")],
            Self::TorchDb => vec![both("PyTorch database", Workload::Torch, "torch DIR --type db")],
            Self::Small => vec![both("Small capture", Workload::Small, EXPORT)],
            Self::Scale => vec![export, ours("Ten times the kernels", Workload::Tenfold, EXPORT)],
            Self::Query => {
                vec![
                    ours("Export of all ranks", Workload::Ranks, EXPORT),
                    ours("`query`", Workload::Ranks, "query DIR"),
                ]
            }
            Self::Top => vec![export, ours("`top`", Workload::Usual, "top DIR")],
            Self::Exported => {
                let top = |title, name| Case { exported: Some(name), ..ours(title, Workload::Torch, "top DIR") };
                vec![
                    ours("`top` on a raw PyTorch profile", Workload::Torch, "top DIR"),
                    top("`top` on its timeline", TIMELINE),
                    top("`top` on its database", ["ascend_pytorch_profiler", ".db"]),
                    top("`top` on its table of kernels", ["kernel_details", ".csv"]),
                ]
            }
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
            Self::Tenfold => Job { kernels: 10 * kernels, ..usual },
            Self::Ranks => Job { kernels: kernels.div_ceil(10), ranks: 64, ..usual },
        };
        if self == Self::Torch { torch::write(&job, folder) } else { job.stream(folder, |_, _| {}) }?;
        Ok(())
    }
}
