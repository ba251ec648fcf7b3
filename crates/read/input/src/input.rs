//! The folders of a job, and which rank each one is.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use npuprof_base::{Error, Progress};
use npuprof_capture::Reader;
use npuprof_format::layout::{self, Capture};
use npuprof_model::{Needs, Source, Trace, TraceId};
use serde::{Deserialize, Serialize};

use crate::{InputKind, ProfilesOrCaptures};

/// A capture or a PyTorch profile that is not yet loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// Its place among all that were found.
    pub capture: u32,
    pub rank: u32,
    /// How many folders before this one have the same rank, as when a schedule profiles again and again.
    pub repeat: u32,
    pub path: PathBuf,
}

impl Input {
    /// All at or under `root`, in order of rank. Those that record no rank get the lowest free numbers.
    pub fn find(root: &Path) -> Result<Vec<Self>, Error> {
        let mut inputs = Self::number(with_ranks(ProfilesOrCaptures::find(root)?));
        inputs.sort_by_key(|input| input.rank);
        inputs.iter_mut().zip(0..).for_each(|(input, place)| input.capture = place);
        Ok(inputs)
    }

    /// The folders at or under `root`, in order of path, each with the rank that it records.
    pub fn survey(root: &Path) -> Result<Vec<(PathBuf, Option<u32>)>, Error> {
        ProfilesOrCaptures::search(root).map(with_ranks)
    }

    /// Keeps the order. Those that record no rank get the lowest free numbers.
    pub fn number(found: Vec<(PathBuf, Option<u32>)>) -> Vec<Self> {
        let taken: BTreeSet<_> = found.iter().filter_map(|&(_, rank)| rank).collect();
        let (mut free, mut seen) = ((0..).filter(|rank| !taken.contains(rank)), BTreeMap::new());
        let number = |((path, rank), capture): ((PathBuf, Option<u32>), u32)| {
            let rank = rank.or_else(|| free.next()).unwrap_or_default();
            Self { capture, rank, repeat: *seen.entry(rank).and_modify(|repeat| *repeat += 1).or_insert(0), path }
        };
        found.into_iter().zip(0..).map(number).collect()
    }

    pub fn id(&self) -> TraceId {
        let Self { capture, rank, repeat, ref path } = *self;
        TraceId { capture, rank, repeat, path: path.clone(), source: Source::Raw, job: 0 }
    }

    /// A finished trace.
    pub fn load(&self, needs: Needs, progress: &Progress) -> Result<Trace, Error> {
        let trace = npuprof_raw::load(self.id(), needs, progress)?;
        crate::compare_with_earlier(&self.path, &trace.health);
        Ok(trace)
    }

    /// The files and folders that it is read from. What is made from it stays if any of those goes.
    pub fn raw_data(&self) -> Vec<PathBuf> {
        ProfilesOrCaptures::raw_data(&self.path)
    }

    /// The size of its raw data, for a [`Budget`](crate::Budget).
    pub fn bytes(&self) -> u64 {
        ProfilesOrCaptures::bytes(&self.path)
    }
}

fn with_ranks(folders: Vec<PathBuf>) -> Vec<(PathBuf, Option<u32>)> {
    folders.iter().map(|folder| (folder.clone(), recorded_rank(folder))).collect()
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
