//! Health as `capture_health.json` and `npuprof check` give it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Severity, State};

/// Keys may be added within a version. None is removed or given another meaning.
const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Complete,
    Partial,
    Unusable,
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Complete => "complete",
            Self::Partial => "partial",
            Self::Unusable => "unusable",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub code: String,
    pub file: String,
    pub offset: Option<u64>,
    pub cause: String,
    pub remedy: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let place = self.offset.map(|offset| format!(" byte {offset}:")).unwrap_or_default();
        write!(out, "{}:{place} {} [{}]\n  help: {}", self.file, self.cause, self.code, self.remedy)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceCount {
    pub bytes: u64,
    pub records: u64,
    pub used: u64,
    /// By reason.
    pub skipped: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Absence {
    pub output: String,
    pub why: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub schema_version: u32,
    pub status: Status,
    pub sources: BTreeMap<String, SourceCount>,
    /// Losses first.
    pub findings: Vec<Finding>,
    pub absent: Vec<Absence>,
}

impl Report {
    pub(super) fn new(state: &State) -> Self {
        let mut findings = Vec::new();
        for (listed, left_out) in state.findings.values() {
            findings.extend(listed.iter().cloned());
            if let Some(last) = findings.last_mut().filter(|_| *left_out > 0) {
                last.cause += &format!(", and {left_out} more of this kind follow");
            }
        }
        let mut sources = BTreeMap::<String, SourceCount>::new();
        for (source, streams) in &state.read {
            let (bytes, records) = streams.values().fold((0, 0), |sum, stream| (sum.0 + stream.0, sum.1 + stream.1));
            let skipped = state.skipped.get(source).cloned().unwrap_or_default();
            let records = u64::max(records, skipped.values().sum());
            let used = records - skipped.values().sum::<u64>();
            sources.insert(source.clone(), SourceCount { bytes, records, used, skipped });
        }
        let absent = state.absent.iter().map(|(output, why)| Absence { output: output.clone(), why: why.clone() });
        Self::judged(sources, findings, absent.collect())
    }

    /// One report for several folders, each with its path below the common one.
    pub fn merged<'a>(reports: impl IntoIterator<Item = (&'a Path, Self)>) -> Self {
        let (mut sources, mut findings, mut absent) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (folder, report) in reports {
            let below = |name: &str| folder.join(name).to_string_lossy().into_owned();
            sources.extend(report.sources.into_iter().map(|(source, count)| (below(&source), count)));
            findings
                .extend(report.findings.into_iter().map(|finding| Finding { file: below(&finding.file), ..finding }));
            absent
                .extend(report.absent.into_iter().map(|absence| Absence { output: below(&absence.output), ..absence }));
        }
        Self::judged(sources, findings, absent)
    }

    /// The part that is about one folder, with paths from there.
    pub fn below(self, folder: &Path) -> Self {
        let within = |name: &str| Some(Path::new(name).strip_prefix(folder).ok()?.to_string_lossy().into_owned());
        let sources = self.sources.into_iter().filter_map(|(source, count)| Some((within(&source)?, count)));
        let findings = self.findings.into_iter().filter_map(|finding| {
            let file = within(&finding.file)?;
            Some(Finding { file: if file.is_empty() { ".".into() } else { file }, ..finding })
        });
        Self::judged(sources.collect(), findings.collect(), self.absent)
    }

    fn judged(sources: BTreeMap<String, SourceCount>, mut findings: Vec<Finding>, absent: Vec<Absence>) -> Self {
        findings.sort();
        let explains_others = |source: &str| source.ends_with("_dic") || source.ends_with("expand_stream_spec");
        let usable = sources.iter().any(|(source, count)| count.used > 0 && !explains_others(source));
        let status = match findings.first() {
            _ if !usable => Status::Unusable,
            Some(worst) if worst.severity == Severity::Loss => Status::Partial,
            _ => Status::Complete,
        };
        Self { schema_version: SCHEMA_VERSION, status, sources, findings, absent }
    }

    pub fn losses(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Loss)
    }
}
