//! `manifest.json`, the stored description of a bundle.
//!
//! Bundles are kept and read by later releases. Adding a field keeps the version; removing one or changing its
//! meaning raises it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const SCHEMA_VERSION: u32 = 1;
pub const FILE_NAME: &str = "manifest.json";

#[derive(Default, Serialize)]
pub struct Manifest {
    pub schema_version: u32,
    /// RFC 3339, in UTC.
    pub created: String,
    pub versions: Versions,
    pub environment: BTreeMap<String, String>,
    pub steps: Vec<Step>,
    pub fusion: Option<Fusion>,
    pub errors: Vec<LogError>,
    pub missing: Vec<Missing>,
    pub files: Vec<FileEntry>,
}

impl Manifest {
    pub fn lacks(&mut self, what: impl ToString, why: impl ToString) {
        self.missing.push(Missing { what: what.to_string(), why: why.to_string() });
    }
}

#[derive(Default, Serialize)]
pub struct Versions {
    pub npuprof: String,
    pub system: String,
    pub cann: Option<String>,
    pub atc: Option<String>,
    pub driver: Option<String>,
}

#[derive(Serialize)]
pub struct Step {
    pub name: String,
    pub command: Vec<String>,
    /// The variables that were set for this step.
    pub environment: BTreeMap<String, String>,
    /// 128 plus the signal if one killed it; null if it did not run.
    pub exit_code: Option<u8>,
    /// Why it did not run.
    pub error: Option<String>,
    pub seconds: f64,
    pub log: Option<String>,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Fusion {
    pub passes_matched: usize,
    pub passes_applied: usize,
    pub passes: Vec<FusionPass>,
}

/// One pass, summed over all graphs.
#[derive(Debug, PartialEq, Serialize)]
pub struct FusionPass {
    pub kind: String,
    pub name: String,
    pub match_times: u64,
    pub effect_times: u64,
}

#[derive(Serialize)]
pub struct LogError {
    pub log: String,
    pub line: u64,
    pub text: String,
}

#[derive(Serialize)]
pub struct Missing {
    pub what: String,
    pub why: String,
}

#[derive(Serialize, Deserialize)]
pub struct FileEntry {
    /// Relative to the folder that holds the manifest.
    pub path: String,
    pub size: u64,
    pub sha256: String,
}
