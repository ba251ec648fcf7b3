//! Lists of files, and the copying of them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// What an earlier export may have left in an input.
const OUTPUT_FOLDERS: [&str; 6] =
    ["mindstudio_profiler_output", "mindstudio_profiler_log", "ASCEND_PROFILER_OUTPUT", "sqlite", "analyze", "logs"];

/// Files under one folder.
pub struct Files {
    root: PathBuf,
    /// Sizes by relative path.
    sizes: BTreeMap<PathBuf, u64>,
}

impl Files {
    pub fn under(root: &Path) -> Result<Self> {
        let (mut sizes, mut folders) = (BTreeMap::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            let path = root.join(&folder);
            for entry in fs::read_dir(&path).with_context(|| format!("cannot read {}", path.display()))? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    folders.push(folder.join(entry.file_name()));
                } else if let Some(status) = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file) {
                    sizes.insert(folder.join(entry.file_name()), status.len());
                }
            }
        }
        Ok(Self { root: root.into(), sizes })
    }

    /// Without the outputs of earlier exports.
    pub fn raw(mut self) -> Self {
        let in_output = |path: &Path| path.iter().any(|part| OUTPUT_FOLDERS.iter().any(|name| part == *name));
        self.sizes.retain(|path, _| !in_output(path) && path.extension().is_none_or(|extension| extension != "db"));
        self
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.sizes.retain(|path, _| !other.sizes.contains_key(path));
        self
    }

    pub fn bytes(&self) -> u64 {
        self.sizes.values().sum()
    }

    pub fn copy_to(&self, target: &Path) -> Result<()> {
        for path in self.sizes.keys() {
            let (from, to) = (self.root.join(path), target.join(path));
            copy(&from, &to).with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))?;
        }
        Ok(())
    }
}

/// Unlike `fs::copy`, it makes a writable copy of a read-only file.
fn copy(from: &Path, to: &Path) -> io::Result<u64> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    io::copy(&mut File::open(from)?, &mut File::create(to)?)
}
