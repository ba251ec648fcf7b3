//! The reference captures, where the vendor's output is no judge: the values that it gets wrong, and our reasons.

mod reasons;
mod values;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Exported, npuprof, reference};

/// A writable copy of a case's capture.
struct Case {
    /// The first capture or profile in it.
    path: PathBuf,
    _folder: TempDir,
}

impl Case {
    fn copy(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let entries = fs::read_dir(reference("captures").join(name).join("capture")).unwrap();
        let first = entries.map(|entry| entry.unwrap().path()).min().unwrap();
        let copied = Command::new("cp").args(["-r", "--no-preserve=mode"]).arg(&first).arg(folder.path()).status();
        assert!(copied.unwrap().success());
        Self { path: folder.path().join(first.file_name().unwrap()), _folder: folder }
    }

    #[track_caller]
    fn export(&self, options: &str) -> Exported {
        npuprof(&format!("export DIR {options}"), &self.path).exits(0);
        Exported(self.path.clone())
    }
}
