//! The files that an output is made from, recorded so that a later run can tell whether they are all still there.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use npuprof_base::Nanos;
use serde::{Deserialize, Serialize};

/// Raw files lie at most this far below a folder that is listed: `host/data/FILE`.
const DEPTH: usize = 2;
/// Reading all of a capture once more would slow every export down.
const DIGESTED_AT_EACH_END: u64 = 8 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawFile {
    /// Its path below the input.
    pub file: String,
    pub bytes: u64,
    pub modified_ns: Nanos,
    /// See [`digest`].
    pub digest: u32,
}

impl RawFile {
    pub fn name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it says when the collection began, which no two have in common.
    pub fn is_start(&self) -> bool {
        self.name().starts_with("start_info")
    }

    /// Whether it holds records. Other files describe the collection, and users may repair or annotate those.
    pub fn has_records(&self) -> bool {
        !["info.json", "sample.json", "end_info", "host_start.log", "dev_start.log", "start_info", "profiler_"]
            .iter()
            .any(|start| self.name().starts_with(start))
    }
}

/// What has become of a raw file since it was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Untouched,
    /// It begins and ends as it did, but it has been copied, moved, written to or extended.
    Intact,
    Changed,
    Shrunk,
    Gone,
}

/// The raw files of an input as they are now.
#[derive(Default)]
pub struct RawFiles {
    files: Vec<RawFile>,
    /// The real path and the place in `files`, by [`RawFile::file`].
    places: HashMap<String, (PathBuf, usize)>,
    /// The size and digest of each file. They find one whose folder was renamed.
    contents: HashSet<(u64, u32)>,
}

impl RawFiles {
    /// The readable files at or below `parts`, named by their paths below `input`.
    pub fn list(input: &Path, parts: &[PathBuf]) -> Self {
        let mut listed = Self::default();
        parts.iter().for_each(|part| listed.add(input, part, DEPTH));
        listed
    }

    fn add(&mut self, input: &Path, path: &Path, depth: usize) {
        let Ok(status) = fs::metadata(path) else { return };
        if status.is_dir() && depth > 0 {
            let entries = npuprof_torch::folder::entries(path).into_iter().filter(|entry| is_raw(entry));
            entries.for_each(|entry| self.add(input, &entry, depth - 1));
        } else if status.is_file()
            && status.len() > 0
            && let Ok(digest) = digest(path, status.len(), DIGESTED_AT_EACH_END)
        {
            let below = path.strip_prefix(input).ok().filter(|below| !below.as_os_str().is_empty());
            let file =
                below.map(Path::as_os_str).or(path.file_name()).unwrap_or_default().to_string_lossy().into_owned();
            let modified_ns = status.mtime().saturating_mul(1_000_000_000).saturating_add(status.mtime_nsec());
            self.places.insert(file.clone(), (path.into(), self.files.len()));
            self.contents.insert((status.len(), digest));
            self.files.push(RawFile { file, bytes: status.len(), modified_ns, digest });
        }
    }

    pub fn files(&self) -> &[RawFile] {
        &self.files
    }

    pub fn fate(&self, earlier: &RawFile) -> Fate {
        let begins_alike =
            |path| digest(path, earlier.bytes, DIGESTED_AT_EACH_END).is_ok_and(|found| found == earlier.digest);
        match self.places.get(&earlier.file).map(|(path, place)| (path, &self.files[*place])) {
            Some((_, now)) if now == earlier => Fate::Untouched,
            _ if self.contents.contains(&(earlier.bytes, earlier.digest)) => Fate::Intact,
            None => Fate::Gone,
            Some((_, now)) if now.bytes < earlier.bytes => Fate::Shrunk,
            Some((path, now)) if now.bytes > earlier.bytes && begins_alike(path) => Fate::Intact,
            Some(_) => Fate::Changed,
        }
    }

    /// Whether these are what is left of the earlier files, and not those of another collection.
    pub fn continue_from(&self, earlier: &[RawFile]) -> bool {
        let is_there = |file: &RawFile| matches!(self.fate(file), Fate::Untouched | Fate::Intact);
        let starts: Vec<_> = earlier.iter().filter(|file| file.is_start()).collect();
        if starts.iter().any(|file| self.fate(file) != Fate::Gone) {
            return starts.into_iter().any(is_there);
        }
        earlier.iter().filter(|file| file.has_records() || file.name().starts_with("profiler_info")).any(is_there)
    }
}

/// Leaves out what the vendor's parser adds, what archivers leave behind, and the files that only state a size.
fn is_raw(path: &Path) -> bool {
    let name = npuprof_torch::folder::name_of(path);
    !(name.starts_with('.') || name == "sqlite" || name.ends_with(".done") || name.ends_with(".complete"))
}

/// The CRC-32 of a file's first `bytes`, of which only `at_each_end` are read at either end.
pub fn digest(path: &Path, bytes: u64, at_each_end: u64) -> io::Result<u32> {
    let (file, mut hasher) = (File::open(path)?, crc32fast::Hasher::new());
    let head = bytes.min(at_each_end);
    for range in [0..head, bytes.saturating_sub(at_each_end).max(head)..bytes] {
        let mut part = vec![0; (range.end - range.start) as usize];
        file.read_exact_at(&mut part, range.start)?;
        hasher.update(&part);
    }
    Ok(hasher.finalize())
}
