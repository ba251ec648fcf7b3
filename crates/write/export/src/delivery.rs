//! Puts a folder's outputs in place, with the health file that lists them and vouches for them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use npuprof_base::Error;
use npuprof_base::Progress;
use npuprof_base::health::{Report, Status};
use npuprof_format::metadata::read_text;
use npuprof_sink::Staging;
use serde::{Deserialize, Serialize};

use crate::batch::ExportJob;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Its path below the output folder.
    pub file: String,
    pub bytes: u64,
}

/// What an export of one folder gave.
#[derive(Debug)]
pub struct ExportOutcome {
    /// The output folder.
    pub root: PathBuf,
    pub outputs: Vec<Output>,
    pub health: Report,
    /// The health file's path below the output folder.
    pub health_file: String,
    /// An earlier export was still right, and nothing was written.
    pub unchanged: bool,
}

/// `capture_health.json`.
#[derive(Serialize, Deserialize)]
struct HealthFile {
    #[serde(flatten)]
    health: Report,
    outputs: Vec<Output>,
    /// Outputs of earlier exports of the whole capture in other formats, which a later one may replace.
    #[serde(default)]
    earlier_outputs: Vec<Output>,
    fingerprint: String,
}

impl HealthFile {
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_str(&read_text(path).ok()?).ok()
    }
}

pub struct Delivery {
    pub staging: Staging,
    pub progress: Progress,
}

impl Delivery {
    /// Has `write` stage a job's outputs, and moves them into place. An earlier export that is still right may stand.
    ///
    /// `health_files` are paths below the output folder: where the health file goes, then where earlier ones may be.
    /// Outputs that cover only a part of the input have no `fingerprint`, and replace nothing.
    pub fn make(
        job: &ExportJob,
        health_files: &[&str],
        fingerprint: Option<String>,
        progress: &Progress,
        write: impl FnOnce(&Self) -> Result<Report, Error>,
    ) -> Result<ExportOutcome, Error> {
        let fingerprint = fingerprint.filter(|_| job.window.is_none());
        let skippable = fingerprint.as_ref().filter(|_| job.may_skip);
        if let Some(earlier) = skippable.and_then(|now| Self::unchanged(&job.output, health_files[0], now)) {
            return Ok(earlier);
        }
        let delivery = Self { staging: Staging::begin(&job.output, progress)?, progress: progress.clone() };
        let health = write(&delivery)?;
        Ok(delivery.finish(health_files, health, fingerprint)?)
    }

    /// The outcome of an earlier export, if it was complete, had this fingerprint and is all still there.
    fn unchanged(root: &Path, health_file: &str, fingerprint: &str) -> Option<ExportOutcome> {
        let HealthFile { health, outputs, fingerprint: earlier, .. } = HealthFile::read(&root.join(health_file))?;
        let is_there =
            |output: &Output| fs::metadata(root.join(&output.file)).is_ok_and(|file| file.len() == output.bytes);
        let is_right = earlier == fingerprint && health.status == Status::Complete && outputs.iter().all(is_there);
        is_right.then(|| ExportOutcome {
            root: root.into(),
            outputs,
            health,
            health_file: health_file.into(),
            unchanged: true,
        })
    }

    /// Moves the outputs into place. Those of a whole capture replace our earlier ones of the same names.
    fn finish(
        self,
        health_files: &[&str],
        health: Report,
        fingerprint: Option<String>,
    ) -> Result<ExportOutcome, Error> {
        let (Self { staging, progress }, whole) = (self, fingerprint.is_some());
        let root = staging.root().to_path_buf();
        let outputs: Vec<_> = staging.staged().into_iter().map(|(file, bytes)| Output { file, bytes }).collect();
        let earlier_files = health_files.iter().filter_map(|&file| Some((file, HealthFile::read(&root.join(file))?)));
        let (mut places, mut earlier) = (vec![health_files[0]], Vec::new());
        for (place, HealthFile { health: then, outputs, earlier_outputs, fingerprint }) in earlier_files {
            places.push(place);
            // Outputs from before the raw data was damaged hold what is now lost, so they are never replaced.
            if then.status < health.status {
                continue;
            }
            earlier.extend(outputs.into_iter().filter(|_| !fingerprint.is_empty()).chain(earlier_outputs));
        }
        places.dedup();
        earlier.sort_by(|a, b| a.file.cmp(&b.file));
        earlier.dedup();
        let is_replaced = |old: &Output| whole && outputs.iter().any(|new| family(&new.file) == family(&old.file));
        let (replaced, earlier_outputs): (Vec<_>, Vec<_>) = earlier.into_iter().partition(is_replaced);
        let file = HealthFile { health, outputs, earlier_outputs, fingerprint: fingerprint.unwrap_or_default() };
        for place in &places {
            staging.write(place, |mut out| out.write_all((serde_json::to_string_pretty(&file)? + "\n").as_bytes()))?;
        }
        progress.check().map_err(|cause| staging.error("", cause))?;
        // Without its health file, an export that is killed from here on does not look finished.
        let stale = places.into_iter().chain(replaced.iter().map(|old| old.file.as_str()));
        stale.for_each(|file| drop(fs::remove_file(root.join(file))));
        staging.commit()?;
        Ok(ExportOutcome {
            root,
            outputs: file.outputs,
            health: file.health,
            health_file: health_files[0].into(),
            unchanged: false,
        })
    }
}

/// A file's name without the time of export and the slice number, and its extension.
fn family(file: &str) -> (&str, &str) {
    let (mut stem, extension) = file.rsplit_once('.').unwrap_or((file, ""));
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    stem = stem.rsplit_once('_').filter(|(_, time)| time.len() == 14 && is_number(time)).map_or(stem, |(rest, _)| rest);
    stem = stem.rsplit_once("_slice_").filter(|(_, number)| is_number(number)).map_or(stem, |(rest, _)| rest);
    (stem, extension)
}

#[cfg(test)]
mod tests {
    use super::family;

    #[test]
    fn slices_and_times_do_not_make_another_family() {
        assert_eq!(family("out/op_summary_slice_12_20260101120000.csv"), ("out/op_summary", "csv"));
        assert_eq!(family("msprof_20260101120000.db"), ("msprof", "db"));
        assert_eq!(family("profiler_3.db"), ("profiler_3", "db"));
    }
}
