//! The one rule for outputs: a file that cannot be made again is never replaced or deleted.
//!
//! A file can be made again if npuprof wrote it, nobody has changed it, and all that it was made from is still there.
//! So can a file of the vendor's tools that lies in its own capture, if that capture is complete.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use npuprof_base::health::{Report, Status};
use npuprof_input::{Fate, RawFile, RawFiles};
use rusqlite::{Connection, OpenFlags};

use crate::health_file::{HealthFile, Output};

pub(crate) const CHANGED: &str = "it was changed after npuprof wrote it";
pub(crate) const FOREIGN: &str = "npuprof has no record of writing it";

/// What a file is taken for if it has the name of an output, and npuprof has no record of it.
#[derive(Clone, Copy, Debug)]
pub enum ForeignFiles {
    /// The vendor's tools write files of these names from the same raw data.
    Vendors,
    Unknown,
    /// With the reason.
    Irreplaceable(&'static str),
}

/// How the input of this export relates to that of the earlier one.
#[derive(Debug, PartialEq, Eq)]
enum Lineage {
    /// It has all that the earlier one had.
    Whole,
    /// With what it lacks.
    Poorer(String),
    Unrelated,
}

/// Decides about the files in one output folder.
pub(crate) struct Rule<'a> {
    root: &'a Path,
    /// The output folder is the input's own.
    is_in_place: bool,
    earlier: Option<&'a HealthFile>,
    listed: HashMap<&'a str, &'a Output>,
    lineage: Lineage,
    /// No copy has renewed the times of the files.
    times_hold: bool,
    foreign_files: ForeignFiles,
    status: Status,
}

impl<'a> Rule<'a> {
    pub fn new(
        (root, is_in_place): (&'a Path, bool),
        earlier: Option<&'a HealthFile>,
        (raw, health): (&RawFiles, &Report),
        foreign_files: ForeignFiles,
    ) -> Self {
        let recorded = earlier.and_then(|earlier| earlier.raw.raw_files.as_deref());
        let lineage = match (earlier, recorded) {
            (Some(earlier), Some(recorded)) => by_files(recorded, raw, &earlier.health, health, is_in_place),
            (Some(earlier), None) => by_counts(&earlier.health, health, is_in_place),
            (None, _) => Lineage::Whole,
        };
        let times_hold = recorded.is_some_and(|files| files.iter().any(|file| raw.fate(file) == Fate::Untouched));
        let listed = earlier.into_iter().flat_map(HealthFile::listed).map(|output| (&*output.file, output)).collect();
        Self { root, is_in_place, earlier, listed, lineage, times_hold, foreign_files, status: health.status }
    }

    /// Takes into account what other evidence than the capture itself says of its completeness.
    pub fn knowing(self, status: Status) -> Self {
        Self { status, ..self }
    }

    /// An output of another capture that lies in the folder. Nothing may be written beside it.
    pub fn output_of_another_capture(&self) -> Option<&str> {
        let earlier = self.earlier.filter(|_| self.lineage == Lineage::Unrelated && !self.is_in_place)?;
        earlier.listed().map(|output| &*output.file).find(|file| has_content(&self.root.join(file)))
    }

    /// Why the file called `name` must stay, if there is one and it must. `successor` is what would take its place.
    pub fn why_kept(&self, name: &str, successor: Option<&Path>) -> Option<String> {
        let path = self.root.join(name);
        if !has_content(&path) {
            return None;
        }
        let why = match self.listed.get(name) {
            Some(output) if self.is_changed(output, &path) => CHANGED.into(),
            Some(_) => match &self.lineage {
                Lineage::Whole => return None,
                Lineage::Poorer(lack) => format!("it cannot be made again, because {lack}"),
                Lineage::Unrelated => "it was made from another capture".into(),
            },
            None if self.earlier.is_some_and(|earlier| earlier.kept_outputs.iter().any(|kept| kept == name)) => {
                "it was changed after npuprof wrote it, or made from raw data that went missing".into()
            }
            None => self.why_foreign_is_kept(&path, successor)?,
        };
        let is_made_again = successor.is_some_and(|new| have_same_bytes(&path, new).unwrap_or(false));
        (!is_made_again).then_some(why)
    }

    fn is_changed(&self, output: &Output, path: &Path) -> bool {
        // An edit in the middle of a large file shows only in its time.
        let written = self.earlier.and_then(|earlier| earlier.modified);
        let is_newer = || fs::metadata(path).and_then(|status| status.modified()).ok() > written;
        !output.matches(path) || !output.is_digested_whole() && self.times_hold && is_newer()
    }

    fn why_foreign_is_kept(&self, path: &Path, successor: Option<&Path>) -> Option<String> {
        match self.foreign_files {
            ForeignFiles::Irreplaceable(why) => Some(why.into()),
            ForeignFiles::Vendors if self.is_in_place && self.status != Status::Complete => {
                Some("the raw data is not complete, so it may hold what is lost; `npuprof check` says what".into())
            }
            ForeignFiles::Vendors if self.is_in_place => {
                let successor = successor.filter(|_| path.extension().is_some_and(|extension| extension == "db"))?;
                let (old, new) = (filled_tables(path).ok()?, filled_tables(successor).ok()?);
                let lacking = old.difference(&new).find(|table| !table.starts_with("ENUM_"))?;
                Some(format!("it has the table {lacking}, which npuprof would not write"))
            }
            ForeignFiles::Vendors | ForeignFiles::Unknown => Some(FOREIGN.into()),
        }
    }
}

fn by_files(recorded: &[RawFile], raw: &RawFiles, then: &Report, now: &Report, is_in_place: bool) -> Lineage {
    let fates: Vec<_> = recorded.iter().map(|file| (file, raw.fate(file))).collect();
    if fates.iter().all(|&(_, fate)| fate == Fate::Untouched) {
        // Exports may have stood in for damaged raw data, and may be gone now.
        let is_gone = |source: &&String| now.status != Status::Complete && !now.sources.contains_key(*source);
        return then
            .sources
            .keys()
            .find(is_gone)
            .map_or(Lineage::Whole, |gone| Lineage::Poorer(format!("{gone} is gone")));
    }
    let mut altered =
        fates.iter().filter(|(file, fate)| file.has_records() && matches!(fate, Fate::Changed | Fate::Shrunk));
    // Damage would show in the health. Other records that are sound come from another run.
    let is_rerun = then.status == Status::Complete && now.status == Status::Complete && !is_in_place;
    if !raw.continue_from(recorded) || is_rerun && altered.next().is_some() {
        return Lineage::Unrelated;
    }
    let is_repaired = then.status != Status::Complete && now.status == Status::Complete;
    let lack = fates.iter().find_map(|(file, fate)| match fate {
        Fate::Gone => Some(format!("{} is gone", file.file)),
        Fate::Shrunk | Fate::Changed if file.has_records() && !is_repaired => {
            Some(format!("{} has changed", file.file))
        }
        _ => None,
    });
    // A digest covers only the ends of a file, so damage between them shows in the health alone.
    let fewer = || {
        let has_fewer =
            |source: &&String| now.sources.get(*source).is_some_and(|now| now.used < then.sources[*source].used);
        then.sources.keys().find(has_fewer).map(|source| format!("{source} has fewer records than it had"))
    };
    lack.or_else(fewer).or_else(|| new_loss(then, now)).map_or(Lineage::Whole, Lineage::Poorer)
}

/// For a health file that lists no raw files.
fn by_counts(then: &Report, now: &Report, is_in_place: bool) -> Lineage {
    let bytes_now = |source: &str| now.sources.get(source).map_or(0, |count| count.bytes);
    let mut sources = then.sources.iter();
    if !is_in_place && sources.clone().any(|(source, count)| ![0, count.bytes].contains(&bytes_now(source))) {
        return Lineage::Unrelated;
    }
    let lack = sources.find(|(source, count)| bytes_now(source) < count.bytes);
    let lack = lack.map(|(source, _)| format!("{source} has less raw data than it had"));
    lack.or_else(|| new_loss(then, now)).map_or(Lineage::Whole, Lineage::Poorer)
}

fn new_loss(then: &Report, now: &Report) -> Option<String> {
    let first = now.losses().next().map(|loss| format!(" ({}: {})", loss.file, loss.code));
    (now.status > then.status).then(|| format!("the capture has been damaged since{}", first.unwrap_or_default()))
}

pub(crate) fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|status| status.is_file() && status.len() > 0)
}

fn have_same_bytes(one: &Path, other: &Path) -> io::Result<bool> {
    if fs::metadata(one)?.len() != fs::metadata(other)?.len() {
        return Ok(false);
    }
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(1 << 18, file));
    let (mut one, mut other) = (open(one)?, open(other)?);
    loop {
        let (these, those) = (one.fill_buf()?, other.fill_buf()?);
        let common = these.len().min(those.len());
        if common == 0 || these[..common] != those[..common] {
            return Ok(these.is_empty() && those.is_empty());
        }
        one.consume(common);
        other.consume(common);
    }
}

/// The tables of a database that have rows.
fn filled_tables(path: &Path) -> rusqlite::Result<BTreeSet<String>> {
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut all =
        database.prepare("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")?;
    let mut tables = all.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<BTreeSet<String>>>()?;
    tables.retain(|table| {
        let first_row = database.prepare(&format!("SELECT 1 FROM \"{}\"", table.replace('"', "\"\"")));
        first_row.and_then(|mut rows| rows.exists([])).unwrap_or(true)
    });
    Ok(tables)
}
