//! `capture_health.json`: the health of an export, its outputs, and what they were made from.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::SystemTime;

use npuprof_base::health::Report;
use npuprof_input::{EarlierRawFiles, digest};
use serde::{Deserialize, Serialize};

/// Reading all of the outputs again would slow every export down. SQLite counts its changes in a file's first bytes.
const DIGESTED_AT_EACH_END: u64 = 128 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Its path below the output folder.
    pub file: String,
    pub bytes: u64,
    /// Release 0.1.0 did not record it.
    pub digest: Option<u32>,
}

impl Output {
    /// Describes the file at `path`, which is or will be called `file`.
    pub(crate) fn of(file: &str, path: &Path) -> io::Result<Self> {
        let bytes = fs::metadata(path)?.len();
        // The list of files has the time of the export in it, which must not reach the health file in another form.
        let digest = (!file.ends_with("README.txt")).then(|| digest(path, bytes, DIGESTED_AT_EACH_END)).transpose()?;
        Ok(Self { file: file.into(), bytes, digest })
    }

    /// Whether the file at `path` is still this one, as far as its size and its two ends tell.
    pub(crate) fn matches(&self, path: &Path) -> bool {
        Self::of(&self.file, path).is_ok_and(|now| match self.digest {
            Some(_) => now == *self,
            None => now.bytes == self.bytes && !(self.file.ends_with(".db") && sqlite_has_changed(path)),
        })
    }

    /// Whether [`Self::matches`] looks at every byte.
    pub(crate) fn is_digested_whole(&self) -> bool {
        self.digest.is_some() && self.bytes <= 2 * DIGESTED_AT_EACH_END
    }
}

/// Our databases are written with a count of changes of 1.
fn sqlite_has_changed(path: &Path) -> bool {
    let mut count = [0; 4];
    File::open(path).and_then(|file| file.read_exact_at(&mut count, 24)).is_err() || u32::from_be_bytes(count) != 1
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HealthFile {
    #[serde(flatten)]
    pub health: Report,
    pub outputs: Vec<Output>,
    /// Outputs of earlier exports in other formats, which the same raw files can give again.
    #[serde(default)]
    pub earlier_outputs: Vec<Output>,
    /// Outputs of earlier exports that cannot be made again.
    #[serde(default)]
    pub kept_outputs: Vec<String>,
    /// Empty if the outputs cover only a part of the input.
    pub fingerprint: String,
    #[serde(flatten)]
    pub raw: EarlierRawFiles,
    #[serde(skip)]
    pub modified: Option<SystemTime>,
}

impl HealthFile {
    pub fn read(path: &Path) -> Option<Self> {
        let status = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let file = serde_json::from_reader(io::BufReader::new(File::open(path).ok()?)).ok()?;
        Some(Self { modified: status.modified().ok(), ..file })
    }

    pub fn listed(&self) -> impl Iterator<Item = &Output> {
        self.outputs.iter().chain(&self.earlier_outputs)
    }
}
