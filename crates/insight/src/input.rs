//! The folders of a job, and which rank each one is.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use npuprof_base::Progress;
use npuprof_core::Reader;
use npuprof_export::batch::Work;
use npuprof_export::{Error, Export};
use npuprof_format::layout::{self, Capture};
use npuprof_torch::{Analysis, is_profile};
use serde::{Deserialize, Serialize};

/// A capture or a PyTorch profile that is not yet loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    pub rank: u32,
    /// How many folders before this one have the same rank, as when a schedule profiles again and again.
    pub repeat: u32,
    pub path: PathBuf,
}

impl Input {
    /// All at or under `root`, in order of rank. Those that record no rank get the lowest free numbers.
    pub fn find(root: &Path) -> Result<Vec<Self>, Error> {
        let found = Self::survey(root)?;
        if found.is_empty() {
            let remedy = "give a PROF_* or *_ascend_pt folder, or any folder above some";
            return Err(Error::input(root, "there is no capture or PyTorch profile at or under it", remedy));
        }
        let mut inputs = Self::number(found);
        inputs.sort_by_key(|input| input.rank);
        Ok(inputs)
    }

    /// The folders at or under `root`, in order of path, each with the rank that it records.
    pub fn survey(root: &Path) -> Result<Vec<(PathBuf, Option<u32>)>, layout::ReadError> {
        let paths = layout::find_folders(root, &|path| is_profile(path) || layout::is_capture(path))?;
        let recorded: Vec<_> = paths.iter().map(|path| recorded_rank(path)).collect();
        Ok(paths.into_iter().zip(recorded).collect())
    }

    /// Keeps the order. Those that record no rank get the lowest free numbers.
    pub fn number(found: Vec<(PathBuf, Option<u32>)>) -> Vec<Self> {
        let taken: BTreeSet<_> = found.iter().filter_map(|&(_, rank)| rank).collect();
        let (mut free, mut seen) = ((0..).filter(|rank| !taken.contains(rank)), BTreeMap::new());
        let number = |(path, rank): (PathBuf, Option<u32>)| {
            let rank = rank.or_else(|| free.next()).unwrap_or_default();
            Self { rank, repeat: *seen.entry(rank).and_modify(|repeat| *repeat += 1).or_insert(0), path }
        };
        found.into_iter().map(number).collect()
    }

    /// The size of its raw data, for a [`Budget`](npuprof_export::batch::Budget).
    pub fn bytes(&self) -> u64 {
        if is_profile(&self.path) { Analysis::default().bytes(&self.path) } else { Export::default().bytes(&self.path) }
    }
}

/// From the name of `profiler_info_RANK.json`, or else from a capture's metadata.
fn recorded_rank(folder: &Path) -> Option<u32> {
    let in_name = |entry: fs::DirEntry| {
        entry.file_name().to_str()?.strip_prefix("profiler_info_")?.strip_suffix(".json")?.parse().ok()
    };
    let in_capture = |path: &PathBuf| {
        let reader = Reader::open(Capture::open(path).ok()?, path, &Progress::default());
        reader.session.sites().find_map(|site| site.rank())
    };
    let named = fs::read_dir(folder).ok()?.flatten().filter_map(in_name).min();
    named.or_else(|| layout::find_captures(folder).ok()?.iter().find_map(in_capture))
}
