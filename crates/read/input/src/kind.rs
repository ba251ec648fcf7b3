//! The kinds of folder that commands read, and how they are found.

use std::path::{Path, PathBuf};

use npuprof_base::Error;
use npuprof_format::layout::{self, Capture};
use npuprof_format::metadata::Metadata;

use crate::archive::Unpacked;
use crate::discovery::{ExportedFile, holds_exports, lost_beside};

const WITH_EXPORTS_ONLY: &str = "this command needs raw data, and there are only exported files; \
    top, sql, report, view and export --format perfetto or parquet read those";

/// What a search for raw data gave. Both lists are in order of path.
#[derive(Debug)]
pub struct RawFolders {
    pub readable: Vec<PathBuf>,
    /// Folders that may be a rank's and cannot be read, each with the reason.
    pub lost: Vec<(PathBuf, Error)>,
}

pub trait InputKind {
    /// What a message calls one folder, and the advice for when there is none.
    const NOUN: &str;
    const HOW_TO_FIND: &str;

    fn is_one(path: &Path) -> bool;

    /// Whether the collector has written all of it.
    fn is_finished(path: &Path) -> bool;

    /// The files and folders in it that hold what the collector wrote.
    fn raw_data(path: &Path) -> Vec<PathBuf>;

    /// The size of its raw data, for a [`Budget`](crate::Budget).
    fn bytes(path: &Path) -> u64;

    /// The folders at or under `root`, in order of path.
    fn search(root: &Path) -> Result<Vec<PathBuf>, Error> {
        layout::find_folders(root, &Self::is_one)
    }

    /// The same, with those that were lost. It is an error if none can be read.
    fn find(root: &Path) -> Result<RawFolders, Error> {
        if root.is_file() {
            let (what, remedy) = match ExportedFile::recognise(root) {
                _ if Unpacked::is_archive(root) => ("an archive", "unpack it first"),
                Some(file) if file.role.is_main() => ("a file", WITH_EXPORTS_ONLY),
                _ => ("a file", Self::HOW_TO_FIND),
            };
            return Err(Error::input(root, format!("it is {what}, and this command reads folders"), remedy));
        }
        let readable = Self::search(root)?;
        let mut lost = lost_beside(root, &readable);
        if readable.is_empty() {
            if !lost.is_empty() {
                return Err(lost.swap_remove(0).1);
            }
            let remedy = if holds_exports(root) { WITH_EXPORTS_ONLY } else { Self::HOW_TO_FIND };
            return Err(Error::input(root, format!("there is no {} at or under it", Self::NOUN), remedy));
        }
        Ok(RawFolders { readable, lost })
    }
}

/// `PROF_*` folders.
pub struct Captures;

impl InputKind for Captures {
    const NOUN: &str = "capture";
    const HOW_TO_FIND: &str = "give a PROF_* folder, which holds host/ or device_N/, or any folder above some";

    fn is_one(path: &Path) -> bool {
        layout::is_capture(path)
    }

    fn is_finished(path: &Path) -> bool {
        Capture::open(path).is_ok_and(|capture| capture.folders().all(|folder| Metadata::read(folder).end.is_ok()))
    }

    fn raw_data(path: &Path) -> Vec<PathBuf> {
        Capture::folder_paths(path).unwrap_or_default()
    }

    fn bytes(path: &Path) -> u64 {
        Capture::open(path).map_or(0, |capture| capture.bytes())
    }
}
