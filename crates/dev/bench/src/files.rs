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

    /// The first file whose name starts and ends so, as the only one of its folder.
    pub fn only(&self, [start, end]: [&str; 2]) -> Option<Self> {
        let (path, name, &size) = self.sizes.iter().find_map(|(path, size)| {
            let name = path.file_name()?.to_str().filter(|name| name.starts_with(start) && name.ends_with(end))?;
            Some((path, name, size))
        })?;
        Some(Self { root: self.root.join(path.parent()?), sizes: [(name.into(), size)].into() })
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.sizes.keys().map(|path| self.root.join(path))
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
