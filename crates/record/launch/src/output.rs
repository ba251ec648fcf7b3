//! The folder that receives the captures, and the record that collectors keep there of the captures they make.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use npuprof_collect::capture::FORBIDDEN_IN_PATHS;
use rustix::fs::{Access, access};

use crate::error::{LaunchError, Result};

const MAX_PATH_BYTES: usize = 1024;
const ELSEWHERE: &str = "choose another folder with --output";

/// An absolute path without links, which may not exist yet.
pub struct Output(PathBuf);

impl Output {
    pub fn choose(given: Option<&Path>, application_home: Option<&Path>) -> Result<Self> {
        let work = std::env::var_os("ASCEND_WORK_PATH").filter(|path| !path.is_empty());
        let work = work.map(|path| Path::new(&path).join("profiling_data"));
        let path = given.or(work.as_deref()).or(application_home).unwrap_or(Path::new("."));
        let absolute = std::path::absolute(path);
        let absolute =
            absolute.map_err(|error| LaunchError::usage(format!("{}: {error}", path.display()), ELSEWHERE))?;
        let mut resolved = PathBuf::new();
        for part in absolute.components() {
            match part {
                Component::ParentDir => drop(resolved.pop()),
                part => resolved.push(part),
            }
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
        Ok(Self(resolved))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Checks that a collector inside the application will accept the path; it would refuse without a word.
    pub fn check_for_collector(&self) -> Result<()> {
        let cause = match self.0.to_str() {
            None => "is not UTF-8".into(),
            Some(text) if text.len() > MAX_PATH_BYTES => format!("is longer than {MAX_PATH_BYTES} bytes"),
            Some(text) => match text.chars().find(|character| FORBIDDEN_IN_PATHS.contains(*character)) {
                Some(character) => format!("contains {character:?}"),
                None => return Ok(()),
            },
        };
        Err(LaunchError::usage(format!("{}: the collector refuses a path that {cause}", self.0.display()), ELSEWHERE))
    }

    pub fn create(&self) -> Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o750).create(&self.0);
        let usable = created.and_then(|()| Ok(access(&self.0, Access::WRITE_OK | Access::EXEC_OK)?));
        usable.map_err(|error| {
            LaunchError::failed(format!("{}: cannot write a capture here: {error}", self.0.display()), ELSEWHERE)
        })?;
        // In containers, process ids repeat: a launcher that was killed may have left its record.
        let _ = fs::remove_file(self.record());
        Ok(())
    }

    /// The captures that collectors have made for this launcher, oldest first. Removes the record.
    pub fn take_recorded(&self) -> Vec<PathBuf> {
        let record = fs::read(self.record()).unwrap_or_default();
        let _ = fs::remove_file(self.record());
        let record = String::from_utf8_lossy(&record);
        let names: BTreeSet<&str> =
            record.lines().filter(|name| name.starts_with("PROF_") && !name.contains('/')).collect();
        names.iter().map(|name| self.0.join(name)).filter(|capture| capture.is_dir()).collect()
    }

    fn record(&self) -> PathBuf {
        self.0.join(format!("{}_profiling_output_record", std::process::id()))
    }
}
