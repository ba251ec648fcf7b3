//! The options that several commands have.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use npuprof_base::{Ids, Moment};
use npuprof_export::compat::Compat;
use npuprof_export::{Cut, LaneSwitches};
use npuprof_input::Budget;
use npuprof_memory as memory;

use crate::exit;

const MAX_THREADS: usize = 4096;

/// The folder to read, as an argument or as the vendor's option.
#[derive(clap::Args, Clone, Default)]
pub struct InputArgs {
    /// A capture, or any folder above some
    #[arg(value_name = "DIR", required_unless_present = "collection_dir")]
    pub dir: Option<PathBuf>,
    /// The same as DIR; also -dir
    #[arg(long, value_name = "DIR", conflicts_with = "dir")]
    pub collection_dir: Option<PathBuf>,
}

impl InputArgs {
    pub fn path(&self) -> &Path {
        self.dir.as_deref().or(self.collection_dir.as_deref()).unwrap_or(Path::new("."))
    }
}

#[derive(clap::Args, Clone, Default)]
pub struct BudgetArgs {
    /// Threads to use [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = thread_count)]
    pub jobs: Option<NonZeroUsize>,
    /// Memory to stay within, such as 2G [default: the container's limit, or what is free]
    #[arg(long, value_name = "SIZE", value_parser = memory::parse_size)]
    pub memory_limit: Option<u64>,
}

fn thread_count(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MAX_THREADS);
    count.ok_or_else(|| format!("give a number from 1 to {MAX_THREADS}"))
}

impl BudgetArgs {
    pub fn budget(&self) -> Budget {
        Budget { threads: self.jobs, at_once: None, memory: self.memory_limit }
    }
}

/// How to load profiles that may be large or damaged.
#[derive(clap::Args, Clone, Default)]
pub struct LoadArgs {
    #[command(flatten)]
    pub limits: BudgetArgs,
    /// Exit with 0, not 3, when damage lost data
    #[arg(long)]
    pub allow_partial: bool,
}

impl LoadArgs {
    pub fn budget(&self) -> Budget {
        self.limits.budget()
    }
}

/// What the outputs show of a capture, and under which names.
#[derive(clap::Args)]
pub struct ViewArgs {
    /// Use the column names of an earlier release: cann8 [default: $NPUPROF_COMPAT]
    #[arg(long, value_name = "RELEASE")]
    compat: Option<Compat>,
    /// A JSON file that selects the timeline's lanes
    #[arg(long, value_name = "FILE")]
    pub reports: Option<PathBuf>,
    /// Split a timeline that is larger than this, such as 500M, into files in order of time
    #[arg(long, value_name = "SIZE", value_parser = slice_size)]
    pub slice_size: Option<u64>,
    /// Keep only these steps of the timeline, such as 3 or 2-5
    #[arg(long, value_name = "LIST")]
    steps: Option<Ids>,
    /// Keep the timeline from this time on: since the start, such as 1.5s or 200ms, or a start time from a table
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// Keep the timeline up to this time
    #[arg(long, value_name = "TIME")]
    to: Option<Moment>,
}

/// Each slice repeats the names of all lanes, so tiny ones would hold little else.
fn slice_size(text: &str) -> Result<u64, String> {
    memory::parse_size(text).and_then(|bytes| if bytes >= 1 << 20 { Ok(bytes) } else { Err("give at least 1M".into()) })
}

impl ViewArgs {
    pub fn lanes(&self) -> anyhow::Result<Option<LaneSwitches>> {
        self.reports.as_deref().map(LaneSwitches::read).transpose().map_err(exit::usage)
    }

    pub fn compat(&self) -> anyhow::Result<Option<Compat>> {
        if self.compat.is_some() { Ok(self.compat) } else { compat_of_environment() }
    }

    pub fn cut(&self) -> Cut {
        Cut { steps: self.steps.clone(), from: self.from, to: self.to }
    }
}

pub fn compat_of_environment() -> anyhow::Result<Option<Compat>> {
    Compat::from_environment().map_err(exit::usage)
}

#[derive(clap::Args)]
pub struct ClearArgs {
    /// Remove the sqlite/ folders that the vendor's parser left, if the capture is complete
    #[arg(long, value_name = "on|off", value_parser = ["on", "off"], hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    clear: Option<String>,
}

impl ClearArgs {
    pub fn is_on(&self) -> bool {
        self.clear.as_deref() == Some("on")
    }
}
