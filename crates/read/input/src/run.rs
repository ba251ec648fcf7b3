//! One profile of one process, as far as a quick look at its files tells.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use npuprof_base::{Error, LATEST};
use npuprof_format::layout::{self, Capture};
use npuprof_format::metadata::{Document, Metadata, WallClockReading};
use npuprof_model::{Interval, Nanos, Source};
use npuprof_tables::TableKind;
use npuprof_torch::folder;

use crate::archive::Unpacked;
use crate::discovery::{ExportedFile, Role, is_profile_name, name_of, rank_in, without_repeats};
use crate::exports;

#[derive(Clone, Debug)]
pub enum Holdings {
    /// Its exports are only looked at if the raw data is not whole.
    Raw,
    Exports(Vec<ExportedFile>),
    /// The cause and the remedy.
    Nothing(String, String),
}

#[derive(Clone, Debug)]
pub struct Run {
    /// Its folder, or its main file.
    pub path: PathBuf,
    /// The same as the user would name it. It differs for a run in an archive.
    pub shown: PathBuf,
    pub holdings: Holdings,
    pub archive: Option<Arc<Unpacked>>,
    pub rank: Option<u32>,
    /// When it was collected, or else one moment of it.
    pub when: Option<Interval>,
    pub host: Option<String>,
    pub process: Option<u64>,
    pub device: Option<u16>,
}

impl Run {
    fn new(path: &Path, holdings: Holdings) -> Self {
        let (path, shown) = (path.into(), path.into());
        Self { path, shown, holdings, archive: None, rank: None, when: None, host: None, process: None, device: None }
    }

    pub fn failed(path: &Path, cause: String, remedy: &str) -> Self {
        Self { rank: rank_in(&name_of(path)), ..Self::new(path, Holdings::Nothing(cause, remedy.into())) }
    }

    /// Its rank is in the name of `profiler_info_RANK.json`, or else in a capture's metadata.
    pub fn of_raw(path: &Path) -> Self {
        let in_name =
            |entry: &PathBuf| name_of(entry).strip_prefix("profiler_info_")?.strip_suffix(".json")?.parse().ok();
        let mut run = Self::new(path, Holdings::Raw);
        run.rank = folder::entries(path).iter().filter_map(in_name).min();
        let captures = if layout::is_capture(path) { vec![path.into()] } else { folder::captures(path) };
        for capture in captures.iter().flat_map(|capture| Capture::open(capture)) {
            run.device = run.device.or(capture.devices.first().and_then(|folder| folder.device));
            for Metadata { info, start, end, .. } in capture.folders().map(Metadata::read) {
                let info = info.unwrap_or_default();
                run.rank = run.rank.or(info.number("rank_id").filter(|&rank| rank != u32::MAX));
                run.host = run.host.or(info.text("hostname").map(String::from));
                run.process = run.process.or(info.number("pid"));
                let nanos =
                    |moment: WallClockReading| moment.epoch_micros.saturating_mul(1000).min(LATEST as u64) as Nanos;
                let (start, end) = (start.ok().map(nanos), end.ok().map(nanos));
                run.when = run.when.or(start.map(|start| Interval { start, end: end.unwrap_or(0).max(start) }));
            }
        }
        run.when = run.when.or_else(|| exports::collection_time(&Document::read(&folder::info_file(path)?).ok()?));
        run
    }

    /// It is named after its folder if one is given, or else after its main file. `None` if the files hold nothing.
    pub fn of_exports(folder: Option<&Path>, files: Vec<ExportedFile>) -> Option<Self> {
        let files = without_repeats(files);
        let main = files.iter().find(|file| !file.role.is_description())?;
        let path = folder.unwrap_or(&main.path).to_path_buf();
        let info = files.iter().find(|file| file.role == Role::Info).and_then(|file| Document::read(&file.path).ok());
        let stated = files.iter().find_map(|file| file.rank).or_else(|| info.as_ref()?.number("rank_id"));
        let above = path.ancestors().take(3).find(|folder| is_profile_name(&name_of(folder)));
        let start = files.iter().filter_map(|file| file.start).min().map(|start| Interval { start, end: start });
        Some(Self {
            rank: stated.or_else(|| rank_in(&name_of(&path))).or_else(|| rank_in(&name_of(above?))),
            when: info.as_ref().and_then(exports::collection_time).or(start),
            device: files.iter().find_map(|file| file.table.as_ref()?.device),
            ..Self::new(&path, Holdings::Exports(files))
        })
    }

    pub fn files(&self) -> &[ExportedFile] {
        if let Holdings::Exports(files) = &self.holdings { files } else { &[] }
    }

    pub fn has(&self, is_wanted: impl Fn(Role) -> bool) -> bool {
        self.files().iter().any(|file| is_wanted(file.role))
    }

    pub fn is_exported(&self) -> bool {
        matches!(self.holdings, Holdings::Exports(_))
    }

    /// Whether it is named after its main file, and not after a folder.
    pub fn is_one_file(&self) -> bool {
        self.files().iter().any(|file| file.path == self.path)
    }

    /// The richest that it has.
    pub fn source(&self) -> Source {
        if self.is_exported() { exports::sources_in(self.files())[0] } else { Source::Raw }
    }

    pub fn failure(&self) -> Option<Error> {
        let Holdings::Nothing(cause, remedy) = &self.holdings else { return None };
        Some(Error::input(&self.shown, cause, remedy))
    }

    /// Whether it counts beside other runs. A stray table of memory or communication does not.
    pub fn stands_alone(&self) -> bool {
        let counts = |role: Role| {
            role.is_main()
                || matches!(role, Role::Table(TableKind::StepTimes | TableKind::AnalysisDatabase) | Role::Info)
        };
        let is_missed = |file: &ExportedFile| file.role == Role::Damaged && file.name.is_main();
        !self.is_exported()
            || self.has(counts)
            || self.files().iter().any(is_missed)
            || is_profile_name(&name_of(&self.path))
    }

    /// Whether these exports were written or copied from another run, which has at least as much.
    pub fn is_export_of(&self, origin: &Self) -> bool {
        /// Kernels start a little outside the times that the host states.
        const SLACK: Nanos = 1_000_000_000;
        let is_within = |(own, its): (Interval, Interval)| own.start <= its.end + SLACK && its.start <= own.end + SLACK;
        let agree = |own: Option<u32>, its: Option<u32>| own.zip(its).is_none_or(|(own, its)| own == its);
        let at_same_time = self.when.zip(origin.when).map(is_within);
        if at_same_time == Some(false) || !agree(self.rank, origin.rank) || self.source() == Source::Kineto {
            return false;
        }
        let name = name_of(&self.path);
        if is_profile_name(&name) {
            let is_its_capture = || origin.source() == Source::Raw && origin.path.join(&name).is_dir();
            return origin.source() < self.source() && (name == name_of(&origin.path) || is_its_capture());
        }
        match origin.holdings {
            Holdings::Raw => at_same_time.is_some() && agree(self.device.map(u32::from), origin.device.map(u32::from)),
            _ => {
                let is_copy = |own: &ExportedFile| {
                    origin.files().iter().any(|its| (its.role, its.start) == (own.role, own.start))
                };
                self.is_one_file()
                    && !origin.is_one_file()
                    && self.files().iter().any(|own| own.start.is_some() && is_copy(own))
            }
        }
    }
}
