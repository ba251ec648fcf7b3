//! Compares a capture with what an earlier `capture_health.json` says that it had.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use npuprof_base::{Code, Health};
use npuprof_format::metadata::read_text;
use serde::{Deserialize, Serialize};

use crate::{Fate, InputKind, ProfilesOrCaptures, RawFile, RawFiles};

const RAW_DATA_GONE: Code = Code::loss(
    "raw-data-gone",
    "restore it from a copy, or use the earlier outputs; to accept the loss, delete capture_health.json",
);

/// Where the exports of a folder leave their health files in it.
const HEALTH_FOLDERS: [&str; 6] =
    ["mindstudio_profiler_output", "ASCEND_PROFILER_OUTPUT", "", "parquet", "analyze", "perfetto"];

/// The part of a health file that tells what the capture had.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EarlierRawFiles {
    /// What the outputs were made from. Release 0.1.0 did not record it.
    pub raw_files: Option<Vec<RawFile>>,
    /// What an export before that one saw, and that one did not.
    #[serde(default)]
    pub lost_raw_files: Vec<RawFile>,
}

impl EarlierRawFiles {
    fn with_records(&self) -> impl Iterator<Item = &RawFile> {
        self.raw_files.iter().flatten().chain(&self.lost_raw_files).filter(|file| file.has_records())
    }

    /// The files with records that are gone or shorter now, each at the largest that it has been.
    pub fn lost(&self, now: &RawFiles) -> Vec<RawFile> {
        if !now.continue_from(self.raw_files.as_deref().unwrap_or_default()) {
            return Vec::new();
        }
        let mut lost: Vec<_> =
            self.with_records().filter(|file| matches!(now.fate(file), Fate::Gone | Fate::Shrunk)).collect();
        lost.sort_by_key(|file| file.bytes);
        let largest: BTreeMap<_, _> = lost.into_iter().map(|file| (&file.file, file)).collect();
        largest.into_values().cloned().collect()
    }

    /// Adds a finding for each folder that has lost files, and returns those files.
    pub fn report_lost(&self, now: &RawFiles, health: &Health) -> Vec<RawFile> {
        let lost = self.lost(now);
        for in_folder in lost.chunk_by(|a, b| Path::new(&a.file).parent() == Path::new(&b.file).parent()) {
            let RawFile { file, bytes, .. } = &in_folder[0];
            let what = if now.fate(&in_folder[0]) == Fate::Gone { "gone" } else { "shorter" };
            let others = match in_folder.len() - 1 {
                0 => String::new(),
                more => format!("; {more} more in its folder went too"),
            };
            let cause = format!("it had {bytes} bytes at an earlier export, and is {what} now{others}");
            health.find(&RAW_DATA_GONE, Path::new(file), cause);
        }
        lost
    }
}

/// Reports the raw files that a health file in a capture or PyTorch profile lists, and that it no longer has.
pub fn compare_with_earlier(input: &Path, health: &Health) {
    let is_there = |file: &RawFile| fs::metadata(input.join(&file.file)).is_ok_and(|now| now.len() >= file.bytes);
    let mut all = EarlierRawFiles::default();
    for folder in HEALTH_FOLDERS {
        let text = read_text(&input.join(folder).join("capture_health.json")).unwrap_or_default();
        let earlier: EarlierRawFiles = serde_json::from_str(&text).unwrap_or_default();
        all.raw_files.get_or_insert_default().extend(earlier.raw_files.into_iter().flatten());
        all.lost_raw_files.extend(earlier.lost_raw_files);
    }
    if !all.with_records().all(is_there) {
        all.report_lost(&RawFiles::list(input, &ProfilesOrCaptures::raw_data(input)), health);
    }
}
