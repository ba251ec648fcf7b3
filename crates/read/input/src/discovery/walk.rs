//! Walks a folder, and notes every run in it and everything that might have been one.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use npuprof_base::Error;

use super::file::{ExportedFile, Role};
use super::names::{archive_stem, is_litter, is_profile_name, may_be_export, name_of};
use super::{grouping, refusal};
use crate::run::Run;
use crate::{InputKind, ProfilesOrCaptures};

pub const MAX_DEPTH: usize = 16;
pub const TORCH_OUTPUT: &str = "ASCEND_PROFILER_OUTPUT";
const OUTPUT_FOLDERS: [&str; 2] = [TORCH_OUTPUT, "mindstudio_profiler_output"];
/// What else a capture's folder holds exports in. Before CANN 7 they lay in `device_N/summary` and `device_N/timeline`.
const INNER_FOLDERS: [&str; 3] = ["analyze", "summary", "timeline"];

#[derive(Default)]
pub struct Walk {
    pub runs: Vec<Run>,
    pub archives: Vec<PathBuf>,
    /// Folders that cannot be listed, and links that lead nowhere.
    pub unreadable: Vec<(PathBuf, io::Error)>,
    /// Folders that are named like a profile, whether or not they hold one.
    pub named: Vec<PathBuf>,
    /// Raw data that is not read.
    pub refused: Vec<(PathBuf, Error)>,
}

#[derive(Default)]
pub struct Listing {
    files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub dangling: Vec<(PathBuf, io::Error)>,
}

impl Listing {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.folders.is_empty() && self.dangling.is_empty()
    }
}

/// In order of name. Pipes and devices are left out, because reading one might never end.
pub fn list(folder: &Path) -> io::Result<Listing> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    let mut listing = Listing::default();
    for entry in entries.into_iter().filter(|entry| !is_litter(&entry.file_name().to_string_lossy())) {
        let (path, own) = (entry.path(), entry.file_type().ok().filter(|kind| !kind.is_symlink()));
        match own.map_or_else(|| path.metadata().map(|status| status.file_type()), Ok) {
            Ok(kind) if kind.is_dir() => listing.folders.push(path),
            Ok(kind) if kind.is_file() => listing.files.push(path),
            Ok(_) => {}
            Err(_) if may_be_export(&path) => listing.files.push(path),
            Err(cause) => listing.dangling.push((path, cause)),
        }
    }
    Ok(listing)
}

fn recognise(paths: &[PathBuf]) -> Vec<ExportedFile> {
    // msprof-analyze gathers all ranks in files that look like those of one.
    let is_wanted = |path: &&PathBuf| may_be_export(path) && !name_of(path).starts_with("cluster_");
    paths.iter().filter(is_wanted).filter_map(|path| ExportedFile::recognise(path)).collect()
}

fn is_part_of_profile(folder: &Path) -> bool {
    let name = name_of(folder);
    OUTPUT_FOLDERS.contains(&&*name)
        || INNER_FOLDERS.contains(&&*name)
        || name.starts_with("PROF_")
        || name.starts_with("device_")
}

/// The exported files in the folders below a profile that `is_part` accepts.
fn gather(folders: &[PathBuf], is_part: fn(&Path) -> bool, depth: usize, files: &mut Vec<ExportedFile>) {
    for folder in folders.iter().filter(|folder| is_part(folder) && depth > 0) {
        match list(folder) {
            Ok(listing) => {
                files.extend(recognise(&listing.files));
                gather(&listing.folders, is_part, depth - 1, files);
            }
            Err(cause) => files.push(ExportedFile::damaged(folder, format!("it cannot be read: {cause}"))),
        }
    }
}

/// Whether a file in a profile's own folder belongs to it, and is not one that a user put there.
fn belongs_to_profile(file: &ExportedFile) -> bool {
    file.role.is_description() || matches!(file.role, Role::Database | Role::Damaged) && file.name.is_vendors()
}

/// The exports that lie in a folder of raw data.
pub fn exports_in(profile: &Path) -> Vec<ExportedFile> {
    let listing = list(profile).unwrap_or_default();
    let mut files = recognise(&listing.files);
    files.retain(belongs_to_profile);
    gather(&listing.folders, is_part_of_profile, 3, &mut files);
    grouping::without_repeats(files)
}

/// The descriptions that torch_npu puts beside the folder of its exports.
pub fn descriptions_above(folder: &Path) -> Vec<ExportedFile> {
    let real = folder.join(".").canonicalize().ok().filter(|real| name_of(real) == TORCH_OUTPUT);
    let mut paths = real.and_then(|real| list(real.parent()?).ok()).unwrap_or_default().files;
    paths.retain(|path| name_of(path).starts_with("profiler_"));
    recognise(&paths)
}

impl Walk {
    /// Each folder is visited once, however many links lead to it.
    pub fn of(root: &Path) -> Result<Self, Error> {
        fs::read_dir(root).map_err(|cause| Error::Read { path: root.into(), cause })?;
        let (mut walk, mut seen) = (Self::default(), HashSet::new());
        let mut queue = VecDeque::from([(root.to_path_buf(), 0)]);
        while let Some((folder, depth)) = queue.pop_front() {
            if folder.canonicalize().is_ok_and(|real| !seen.insert(real)) {
                continue;
            }
            match list(&folder) {
                Ok(_) if ProfilesOrCaptures::is_one(&folder) => walk.runs.push(Run::of_raw(&folder)),
                Ok(listing) => {
                    let below = walk.visit(&folder, listing, depth == 0);
                    queue.extend(below.into_iter().filter(|_| depth < MAX_DEPTH).map(|folder| (folder, depth + 1)));
                }
                Err(cause) => walk.unreadable.push((folder, cause)),
            }
        }
        walk.runs.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(walk)
    }

    /// Returns the folders in it that are no part of a run.
    fn visit(&mut self, folder: &Path, mut listing: Listing, is_root: bool) -> Vec<PathBuf> {
        let name = name_of(folder);
        self.unreadable.append(&mut listing.dangling);
        self.archives.extend(listing.files.iter().filter(|path| archive_stem(path).is_some()).cloned());
        self.named.extend(is_profile_name(&name).then(|| folder.into()));
        self.refused.extend(refusal::of_raw_folder(folder).map(|error| (folder.into(), error)));

        let mut loose = recognise(&listing.files);
        let has_output = |name: &str| listing.folders.iter().any(|folder| name_of(folder) == name);
        let mut own = Vec::new();
        if name.starts_with("OPPROF_") {
            own.append(&mut loose);
            gather(&std::mem::take(&mut listing.folders), |_| true, 4, &mut own);
            own.retain(|file| file.role != Role::Timeline && file.role != Role::Kineto);
        } else if OUTPUT_FOLDERS.contains(&&*name) {
            own.append(&mut loose);
        } else if is_profile_name(&name) || name.starts_with("JOB") || OUTPUT_FOLDERS.into_iter().any(has_output) {
            // A capture belongs to the PyTorch profile around it, but not to any folder that has exports too.
            let holds_captures = has_output(TORCH_OUTPUT) || name.contains("_ascend_");
            let is_part = |folder: &PathBuf| {
                is_part_of_profile(folder) && (holds_captures || !name_of(folder).starts_with("PROF_"))
            };
            let (parts, others): (Vec<_>, _) = listing.folders.into_iter().partition(is_part);
            listing.folders = others;
            gather(&parts, is_part_of_profile, 3, &mut own);
            if !own.is_empty() {
                own.extend(loose.extract_if(.., |file| belongs_to_profile(file)));
            }
        }
        let mut runs = grouping::split_into_runs(loose);
        runs.retain(|files| files.iter().any(|file| !file.role.is_description()));
        let is_alone = own.is_empty() && runs.len() == 1 && runs[0].iter().all(|file| file.role != Role::Kineto);
        if is_alone && (runs[0].iter().any(|file| file.name.word.is_some()) || is_profile_name(&name)) {
            own = runs.remove(0);
        }
        if is_root {
            own.extend(descriptions_above(folder));
        }
        self.runs.extend(Run::of_exports(Some(folder), own));
        self.runs.extend(runs.into_iter().filter_map(|files| Run::of_exports(None, files)));
        listing.folders
    }
}
