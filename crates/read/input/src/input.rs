//! The profiles that a command was given, each with its rank.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use npuprof_base::health::{Report, Status};
use npuprof_base::{Error, Ids, Progress, ranges};
use npuprof_model::{Needs, Trace, TraceId};
use npuprof_raw::Raw;
use serde::{Deserialize, Serialize};

use crate::discovery::{Discovery, Role};
use crate::run::{Holdings, Run};
use crate::sources::{Loader, exports_with_kernels, has_lost_framework};
use crate::{InputKind, ProfilesOrCaptures, exports, jobs};

/// The profile of one rank, from any source, that is not yet loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// Its place among all that were found.
    pub capture: u32,
    pub rank: u32,
    /// How many folders before this one have the same rank, as when a schedule profiles again and again.
    pub repeat: u32,
    /// As in [`TraceId::job`].
    #[serde(default)]
    pub job: u32,
    /// Its folder or file. One in an archive is named as if the archive were a folder.
    pub path: PathBuf,
    #[serde(skip)]
    pub contents: Contents,
}

/// What the search found out about an input. By default nothing is known, and its path is searched when it is loaded.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub(crate) run: Option<Arc<Run>>,
    /// About all that was searched.
    pub(crate) warnings: Arc<[String]>,
}

/// It follows from the input's path, so it does not tell inputs apart.
impl PartialEq for Contents {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Contents {}

impl Input {
    /// All in a folder, file or archive, in order of rank. Those that record no rank get the lowest free numbers.
    ///
    /// A folder that should hold a profile and cannot be read is among them, and fails when it is loaded.
    pub fn find(root: &Path) -> Result<Vec<Self>, Error> {
        Self::find_all(&[root.into()])
    }

    /// As [`Self::find`], for several paths.
    pub fn find_all(paths: &[PathBuf]) -> Result<Vec<Self>, Error> {
        let Discovery { mut runs, warnings } = Discovery::of(paths)?;
        // The ranks of the others do not depend on whether a folder can be read.
        let taken: BTreeSet<_> = runs.iter().filter(|run| run.failure().is_none()).map(|run| run.rank).collect();
        runs.iter_mut().filter(|run| run.failure().is_some() && taken.contains(&None)).for_each(|run| run.rank = None);
        runs.sort_by_key(|run| run.failure().is_some());
        let (jobs, warnings) = (jobs::number_jobs(&runs), Arc::<[String]>::from(warnings));
        let mut inputs = Self::number(runs.iter().map(|run| (run.shown.clone(), run.rank)).collect());
        for ((input, run), job) in inputs.iter_mut().zip(runs).zip(jobs) {
            (input.job, input.contents) = (job, Contents { run: Some(run.into()), warnings: warnings.clone() });
        }
        inputs.sort_by_key(|input| input.rank);
        inputs.iter_mut().zip(0..).for_each(|(input, place)| input.capture = place);
        Ok(inputs)
    }

    /// The same, but only of these ranks. It is an error if there are none.
    pub fn find_ranks(paths: &[PathBuf], ranks: Option<&Ids>) -> Result<Vec<Self>, Error> {
        Self::of_ranks(Self::find_all(paths)?, paths, ranks)
    }

    /// Selects among the inputs that were found under `paths`.
    pub fn of_ranks(mut inputs: Vec<Self>, paths: &[PathBuf], ranks: Option<&Ids>) -> Result<Vec<Self>, Error> {
        let remedy = format!("it has these ranks: {}", ranges(inputs.iter().map(|input| input.rank)));
        inputs.retain(|input| ranks.is_none_or(|ranks| ranks.contains(input.rank.into())));
        match paths.first() {
            Some(path) if inputs.is_empty() => Err(Error::input(path, "it has none of the selected ranks", remedy)),
            _ => Ok(inputs),
        }
    }

    /// The folders of raw data at or under `root`, in order of path, each with the rank that it records.
    pub fn survey(root: &Path) -> Result<Vec<(PathBuf, Option<u32>)>, Error> {
        Ok(ProfilesOrCaptures::search(root)?.iter().map(|folder| (folder.clone(), Run::of_raw(folder).rank)).collect())
    }

    /// Keeps the order. Those that record no rank get the lowest free numbers.
    pub fn number(found: Vec<(PathBuf, Option<u32>)>) -> Vec<Self> {
        let taken: BTreeSet<_> = found.iter().filter_map(|&(_, rank)| rank).collect();
        let (mut free, mut seen) = ((0..).filter(|rank| !taken.contains(rank)), BTreeMap::new());
        let number = |((path, rank), capture): ((PathBuf, Option<u32>), u32)| {
            let rank = rank.or_else(|| free.next()).unwrap_or_default();
            let repeat = *seen.entry(rank).and_modify(|repeat| *repeat += 1).or_insert(0);
            Self { capture, rank, repeat, path, ..Self::default() }
        };
        found.into_iter().zip(0..).map(number).collect()
    }

    fn run(&self) -> Result<Arc<Run>, Error> {
        let search = || Ok(Discovery::of(std::slice::from_ref(&self.path))?.runs.swap_remove(0).into());
        self.contents.run.clone().map_or_else(search, Ok)
    }

    /// Its source is the richest that it has. The loaded trace has the one that was read.
    pub fn id(&self) -> TraceId {
        let Self { capture, rank, repeat, job, .. } = *self;
        let source = self.contents.run.as_ref().map(|run| run.source()).unwrap_or_default();
        TraceId { capture, rank, repeat, job, path: self.path.clone(), source }
    }

    /// A finished trace.
    pub fn load(&self, needs: Needs, progress: &Progress) -> Result<Trace, Error> {
        self.load_with(None, needs, progress)
    }

    /// The same for a caller that may have read [its raw data](Self::raw_folder) already.
    pub fn load_with(&self, raw: Option<&Raw>, needs: Needs, progress: &Progress) -> Result<Trace, Error> {
        let run = self.run()?;
        let folder = if run.path.is_dir() { &run.path } else { run.path.parent().unwrap_or(&run.path) };
        let loader = Loader { folder, id: self.id(), raw, needs, progress };
        let loaded = match &run.holdings {
            Holdings::Raw => loader.load_raw(),
            Holdings::Exports(files) => loader.load_exports(files),
            Holdings::Nothing(cause, remedy) => Err(Error::input(&self.path, cause, remedy)),
        };
        loaded.map_err(|error| run.archive.iter().fold(error, |error, archive| archive.shown_in(error)))
    }

    /// Its health. That of raw data comes from `check_raw`, and its exports only count if none of it is usable.
    pub fn check(
        &self,
        check_raw: impl FnOnce(&Path) -> Result<Report, Error>,
        progress: &Progress,
    ) -> Result<Report, Error> {
        let Some(folder) = self.raw_folder() else { return Ok(exports::report_of(&self.load(Needs::ALL, progress)?)) };
        let raw = check_raw(folder)?;
        let Some(files) = (raw.status == Status::Unusable).then(|| exports_with_kernels(folder)).flatten() else {
            return Ok(raw);
        };
        let mut report = exports::report_of(
            &Loader { folder, id: self.id(), raw: None, needs: Needs::ALL, progress }.load_exports(&files)?,
        );
        report.status = report.status.max(Status::Partial);
        report.findings.extend(raw.findings);
        report.findings.sort();
        Ok(report)
    }

    /// The folder below which the findings of its health name their files.
    pub fn folder(&self) -> &Path {
        let is_file = self.contents.run.as_ref().map_or(&self.path, |run| &run.path).is_file();
        let above = self.path.parent().map(|above| if above.as_os_str().is_empty() { Path::new(".") } else { above });
        above.filter(|_| is_file).unwrap_or(&self.path)
    }

    /// Where its raw data can be read, if it has any.
    pub fn raw_folder(&self) -> Option<&Path> {
        match &self.contents.run {
            Some(run) => matches!(run.holdings, Holdings::Raw).then_some(&run.path),
            None => ProfilesOrCaptures::is_one(&self.path).then_some(&self.path),
        }
    }

    /// The files and folders that it is read from. What is made from it stays if any of those goes.
    pub fn raw_data(&self) -> Vec<PathBuf> {
        let Ok(run) = self.run() else { return Vec::new() };
        match (&run.archive, &run.holdings) {
            (Some(archive), _) => vec![archive.archive().into()],
            (None, Holdings::Raw) => {
                let stand_ins = has_lost_framework(&run.path).then(|| exports_with_kernels(&run.path)).flatten();
                let stand_ins = stand_ins.into_iter().flatten().filter(|file| file.role != Role::Health);
                ProfilesOrCaptures::raw_data(&run.path).into_iter().chain(stand_ins.map(|file| file.path)).collect()
            }
            _ => run.files().iter().filter(|file| file.role != Role::Health).map(|file| file.path.clone()).collect(),
        }
    }

    /// Its size as raw data, for a [`Budget`](crate::Budget).
    pub fn bytes(&self) -> u64 {
        /// About how much gzip shrinks an export.
        const PACKING: u64 = 15;
        let Ok(run) = self.run() else { return 0 };
        let is_packed = |path: &Path| path.extension().is_some_and(|ending| ending == "gz");
        let exported = run.files().iter().map(|file| file.bytes * if is_packed(&file.path) { PACKING } else { 1 });
        if run.is_exported() { exported.sum() } else { ProfilesOrCaptures::bytes(&run.path) }
    }
}
