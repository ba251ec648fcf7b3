//! Builds a benchmark's C program against a fresh installation of the library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

pub struct Bench {
    pub folder: TempDir,
    pub libraries: PathBuf,
}

impl Bench {
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let libraries = npuprof_collect_install::install(folder.path())?;
        Ok(Self { folder, libraries })
    }

    /// `source` is relative to the crate. The result goes beside the libraries.
    pub fn compile(&self, source: &str, name: &str, flags: &[&str]) -> io::Result<PathBuf> {
        let (root, output) = (Path::new(env!("CARGO_MANIFEST_DIR")), self.libraries.join(name));
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-pthread", "-I"]).arg(self.folder.path().join("include")).arg(root.join(source));
        cc.arg("-L").arg(&self.libraries).arg("-o").arg(&output).args(flags);
        run(&mut cc).map(|()| output)
    }
}

pub fn run(command: &mut Command) -> io::Result<()> {
    let status = command.status()?;
    status.success().then_some(()).ok_or_else(|| io::Error::other(format!("{command:?} ended with {status}")))
}

/// The size of the slices in `host/data/` whose names contain `part`.
pub fn bytes_written(capture: &Path, part: &str) -> io::Result<u64> {
    let mut bytes = 0;
    for file in fs::read_dir(capture.join("host/data"))? {
        let file = file?;
        let name = file.file_name().to_string_lossy().into_owned();
        bytes += if name.contains(part) && !name.ends_with(".done") { file.metadata()?.len() } else { 0 };
    }
    Ok(bytes)
}
