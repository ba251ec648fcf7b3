//! What was read, what was lost, and why an output is absent.

mod report;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

pub use self::report::{Absence, Finding, Report, SourceCount, Status};

/// More findings of one kind in one file are only counted.
const MAX_LISTED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Data is gone or cannot be trusted.
    Loss,
    /// An ordinary edge effect, or a fault that was made good.
    Note,
}

/// A kind of finding. `docs/health.md` explains each.
#[derive(Debug)]
pub struct Code {
    pub name: &'static str,
    pub severity: Severity,
    pub remedy: &'static str,
}

impl Code {
    pub const fn loss(name: &'static str, remedy: &'static str) -> Self {
        Self { name, severity: Severity::Loss, remedy }
    }

    pub const fn note(name: &'static str, remedy: &'static str) -> Self {
        Self { name, severity: Severity::Note, remedy }
    }
}

/// Any thread may add to it. Count in your own loop and call once: each call takes a lock. Clones share their state.
#[derive(Clone)]
pub struct Health {
    root: PathBuf,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// By code and file: the findings listed, and the number left out.
    findings: BTreeMap<(&'static str, String), (Vec<Finding>, u64)>,
    /// By source, then by stream: bytes and records. A stream that is read twice counts once.
    read: BTreeMap<String, BTreeMap<String, (u64, u64)>>,
    skipped: BTreeMap<String, BTreeMap<String, u64>>,
    absent: BTreeMap<String, String>,
}

impl Health {
    /// Files are named by their path below `root`.
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), state: Arc::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn name(&self, path: &Path) -> String {
        let below = path.strip_prefix(&self.root).unwrap_or(path);
        if below.as_os_str().is_empty() { ".".into() } else { below.to_string_lossy().into_owned() }
    }

    /// A finding about a file or folder as a whole.
    pub fn find(&self, code: &Code, path: &Path, cause: impl Into<String>) {
        self.add(code, path, None, cause.into());
    }

    pub fn find_at(&self, code: &Code, path: &Path, offset: u64, cause: impl Into<String>) {
        self.add(code, path, Some(offset), cause.into());
    }

    /// Whether the finding is new.
    pub fn add(&self, code: &Code, path: &Path, offset: Option<u64>, cause: String) -> bool {
        let (file, remedy) = (self.name(path), code.remedy.into());
        let finding = Finding { severity: code.severity, code: code.name.into(), file, offset, cause, remedy };
        let mut state = self.state();
        let (listed, left_out) = state.findings.entry((code.name, finding.file.clone())).or_default();
        // Keep the findings that sort first, not those that come first, so the list is the same at any thread count.
        let Err(place) = listed.binary_search(&finding) else { return false };
        listed.insert(place, finding);
        *left_out += u64::from(listed.len() > MAX_LISTED);
        listed.truncate(MAX_LISTED);
        true
    }

    /// Notes what a stream or file of a source in `folder` held.
    pub fn read(&self, folder: &Path, source: &str, stream: &str, bytes: u64, records: u64) {
        let source = self.name(&folder.join(source));
        let mut state = self.state();
        let counts = state.read.entry(source).or_default().entry(stream.into()).or_default();
        *counts = (bytes, records.max(counts.1));
    }

    /// Counts records of a source in `folder` that were read and not used.
    pub fn skip(&self, folder: &Path, source: &str, reason: &str, records: u64) {
        if records > 0 {
            let source = self.name(&folder.join(source));
            *self.state().skipped.entry(source).or_default().entry(reason.into()).or_default() += records;
        }
    }

    /// Says why an output that a user may expect is not there.
    pub fn absent(&self, output: &str, why: impl Into<String>) {
        self.state().absent.entry(output.into()).or_insert_with(|| why.into());
    }

    /// Gives each absent output the name that `rename` returns. `None` forgets one that this export never writes.
    pub fn revise_absent(&self, rename: impl Fn(&str) -> Option<String>) {
        let absent = &mut self.state().absent;
        *absent =
            std::mem::take(absent).into_iter().filter_map(|(output, why)| Some((rename(&output)?, why))).collect();
    }

    /// Whether any record was used, apart from dictionaries and other records that only describe the data.
    pub fn has_data(&self) -> bool {
        self.report().status != Status::Unusable
    }

    pub fn report(&self) -> Report {
        Report::new(&self.state())
    }
}
