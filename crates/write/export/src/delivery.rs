//! Puts a folder's outputs in place, with the health file that lists them and vouches for them.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use npuprof_base::health::{Finding, Report, Status};
use npuprof_base::{Error, Health, Progress};
use npuprof_input::{EarlierRawFiles, RawFile, RawFiles, compare_with_earlier};
use npuprof_sink::{StagedFile, Staging};

use crate::batch::ExportJob;
use crate::health_file::{HealthFile, Output};
use crate::rule::{ForeignFiles, Rule, has_content};

/// What an export of one folder gave.
#[derive(Debug)]
pub struct ExportOutcome {
    /// The output folder.
    pub root: PathBuf,
    pub outputs: Vec<Output>,
    /// Earlier outputs that stay beside the new ones because they cannot be made again, each with the reason.
    pub kept: Vec<(String, String)>,
    pub health: Report,
    /// The health file's path below the output folder.
    pub health_file: String,
    /// An earlier export was still right, and nothing was written.
    pub unchanged: bool,
}

/// What a delivery must know before anything is written.
pub struct DeliveryPlan<'a> {
    /// Paths below the output folder: where the health file goes, then where earlier ones may be.
    pub health_files: &'a [&'a str],
    /// The files and folders that the outputs are made from.
    pub raw_data: &'a [PathBuf],
    /// Outputs that cover only a part of the input have none, and replace only files of their very names.
    pub fingerprint: Option<String>,
    pub foreign_files: ForeignFiles,
}

impl DeliveryPlan<'_> {
    /// Has `write` stage a job's outputs, and moves them into place. An earlier export that is still right may stand.
    pub fn deliver(
        self,
        job: &ExportJob,
        progress: &Progress,
        write: impl FnOnce(&Delivery) -> Result<Report, Error>,
    ) -> Result<ExportOutcome, Error> {
        if let Some(earlier) = self.unchanged(job) {
            return Ok(earlier);
        }
        let delivery = self.begin_in("", job, progress)?;
        let health = write(&delivery)?;
        delivery.finish(health)
    }

    /// The outcome of an earlier export, if it may stand, was complete, had this fingerprint and is all still there.
    pub fn unchanged(&self, job: &ExportJob) -> Option<ExportOutcome> {
        let fingerprint = self.fingerprint.as_ref().filter(|_| job.may_skip)?;
        let (root, health_file) = (job.output.clone(), self.health_files[0].into());
        let HealthFile { health, outputs, fingerprint: then, raw, .. } = HealthFile::read(&root.join(&health_file))?;
        let is_there =
            |output: &Output| fs::metadata(root.join(&output.file)).is_ok_and(|file| file.len() == output.bytes);
        let is_right = then == *fingerprint && raw.raw_files.is_some() && health.status == Status::Complete;
        let stands = is_right && outputs.iter().all(is_there);
        stands.then(|| ExportOutcome { root, outputs, kept: Vec::new(), health, health_file, unchanged: true })
    }

    /// For outputs that all lie in one `folder` below the job's. Other deliveries may go on outside it meanwhile.
    pub fn begin_in(self, folder: &str, job: &ExportJob, progress: &Progress) -> Result<Delivery, Error> {
        let staging = Staging::begin_in(&job.output, folder, progress)?;
        let read = |place: &str| HealthFile::read(&job.output.join(place));
        let (&own_place, other_places) = self.health_files.split_first().expect("a delivery has a health file");
        let others: Vec<_> = other_places.iter().filter_map(|&place| Some((place, read(place)?))).collect();
        Ok(Delivery {
            progress: progress.clone(),
            health_files: [own_place]
                .into_iter()
                .chain(others.iter().map(|&(place, _)| place))
                .map(Into::into)
                .collect(),
            earlier: read(own_place).or(others.into_iter().next().map(|(_, file)| file)),
            raw: RawFiles::list(&job.input, self.raw_data),
            is_in_place: job.input.canonicalize().ok() == job.output.canonicalize().ok(),
            input: job.input.clone(),
            fingerprint: self.fingerprint,
            foreign_files: self.foreign_files,
            staging,
        })
    }
}

pub struct Delivery {
    pub staging: Staging,
    pub progress: Progress,
    /// Its own place, and the others that have one. All get the same text.
    health_files: Vec<String>,
    earlier: Option<HealthFile>,
    input: PathBuf,
    raw: RawFiles,
    is_in_place: bool,
    fingerprint: Option<String>,
    foreign_files: ForeignFiles,
}

/// What becomes of the earlier outputs that no new one has the name of.
#[derive(Default)]
struct Leftovers {
    /// A new output has the same content under another time or slice number.
    superseded: Vec<String>,
    /// They stay, and a later export may replace them.
    replaceable: Vec<Output>,
    /// They stay for good. The reason is given if a new output would have superseded them.
    kept: BTreeMap<String, Option<String>>,
}

impl Delivery {
    fn rule(&self, health: &Report) -> Rule<'_> {
        let place = (self.staging.root(), self.is_in_place);
        Rule::new(place, self.earlier.as_ref(), (&self.raw, health), self.foreign_files)
    }

    /// Whether the rule lets an output have this name.
    pub fn may_replace(&self, name: &str, health: &Report) -> bool {
        self.rule(health).why_kept(name, None).is_none()
    }

    /// Moves the outputs into place, and only then removes those that they supersede.
    pub fn finish(self, health: Report) -> Result<ExportOutcome, Error> {
        let (staging, staged, root) = (&self.staging, self.staging.staged(), self.staging.root().to_path_buf());
        let (with_losses, lost_raw_files) = self.with_lost_raw_data(&health);
        let rule = self.rule(&health).knowing(with_losses.status);
        self.refuse_to_destroy(&rule, &staged, &health)?;
        let leftovers = self.leftovers(&rule, &staged);
        let describe =
            |StagedFile { name, path }: &_| Output::of(name, path).map_err(|cause| staging.error(name, cause));
        let file = HealthFile {
            health: with_losses,
            outputs: staged.iter().map(describe).collect::<Result<_, _>>()?,
            earlier_outputs: leftovers.replaceable,
            kept_outputs: leftovers.kept.keys().cloned().collect(),
            fingerprint: self.fingerprint.clone().unwrap_or_default(),
            raw: EarlierRawFiles { raw_files: Some(self.raw.files().into()), lost_raw_files },
            modified: None,
        };
        for place in &self.health_files {
            staging.write(place, |mut out| out.write_all((serde_json::to_string_pretty(&file)? + "\n").as_bytes()))?;
        }
        self.progress.check().map_err(|cause| staging.error("", cause))?;
        staging.commit()?;
        leftovers.superseded.iter().for_each(|name| drop(fs::remove_file(root.join(name))));
        let kept = leftovers.kept.into_iter().filter_map(|(name, why)| Some((name, why?))).collect();
        let HealthFile { outputs, health, .. } = file;
        Ok(ExportOutcome { root, outputs, kept, health, health_file: self.health_files[0].clone(), unchanged: false })
    }

    /// The health with what earlier exports show to be lost, and the lost files that this folder must remember.
    fn with_lost_raw_data(&self, health: &Report) -> (Report, Vec<RawFile>) {
        let found = Health::new(&self.input);
        let lost = self.earlier.as_ref().map(|earlier| earlier.raw.report_lost(&self.raw, &found)).unwrap_or_default();
        if lost.is_empty() {
            compare_with_earlier(&self.input, &found);
        }
        let mut all = health.clone();
        let is_new = |new: &Finding| health.findings.iter().all(|known| known.code != new.code);
        for finding in found.report().findings.into_iter().filter(is_new) {
            all.status = all.status.max(Status::Partial);
            all.findings.push(finding);
        }
        all.findings.sort();
        (all, lost)
    }

    fn refuse_to_destroy(&self, rule: &Rule, staged: &[StagedFile], health: &Report) -> Result<(), Error> {
        let kept = |name: &str, cause| Err(Error::Kept { path: self.staging.root().join(name), cause });
        if let Some(name) = rule.output_of_another_capture() {
            return kept(name, "it was made from another capture, and the outputs of two must not mix".into());
        }
        // The health file is all that tells what the earlier outputs were made from.
        let mut earlier = self.earlier.iter().flat_map(HealthFile::listed).map(|output| &output.file);
        if health.status == Status::Unusable
            && let Some(name) = earlier.find(|name| has_content(&self.staging.root().join(name)))
        {
            return kept(name, "it cannot be made again, because the raw data has no usable record left".into());
        }
        let mut in_the_way =
            staged.iter().filter_map(|new| Some((&new.name, rule.why_kept(&new.name, Some(&new.path))?)));
        let Some((first, mut cause)) = in_the_way.next() else { return Ok(()) };
        let others: Vec<_> = in_the_way.filter_map(|(name, _)| name.rsplit('/').next()).collect();
        if !others.is_empty() {
            cause += &format!("\n  also kept: {}", others.join(", "));
        }
        kept(first, cause)
    }

    fn leftovers(&self, rule: &Rule, staged: &[StagedFile]) -> Leftovers {
        let mut leftovers = Leftovers::default();
        let Some(earlier) = &self.earlier else { return leftovers };
        let is_left = |name: &str| {
            staged.binary_search_by(|new| new.name.as_str().cmp(name)).is_err()
                && self.staging.root().join(name).exists()
        };
        leftovers
            .kept
            .extend(earlier.kept_outputs.iter().filter(|name| is_left(name)).map(|name| (name.clone(), None)));
        let whole = staged.iter().filter(|_| self.fingerprint.is_some());
        let successors: HashMap<_, _> = whole.map(|new| (family(&new.name), new.path.as_path())).collect();
        // An export of single iterations or of a window stays, unless its name is needed.
        let of_parts = earlier.outputs.iter().filter(|old| earlier.fingerprint.is_empty() && has_time(&old.file));
        let of_parts: Vec<_> = of_parts.map(|old| &old.file).collect();
        for old in earlier.listed().filter(|old| is_left(&old.file) && of_parts.binary_search(&&old.file).is_err()) {
            let successor = successors.get(&family(&old.file)).copied();
            match (rule.why_kept(&old.file, successor), successor) {
                (Some(why), _) => drop(leftovers.kept.insert(old.file.clone(), successor.map(|_| why))),
                (None, Some(_)) => leftovers.superseded.push(old.file.clone()),
                (None, None) => leftovers.replaceable.push(old.clone()),
            }
        }
        leftovers.replaceable.sort_by(|a, b| a.file.cmp(&b.file));
        leftovers
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A file's path up to the time of export, if it has one, and its extension.
fn split_time(file: &str) -> (&str, &str) {
    let unpacked = file.strip_suffix(".gz").unwrap_or(file);
    let (stem, extension) = unpacked.rsplit_once('.').unwrap_or((unpacked, ""));
    let timed = stem.rsplit_once('_').filter(|(_, time)| time.len() == 14 && is_number(time));
    (timed.map_or(stem, |(rest, _)| rest), extension)
}

fn has_time(file: &str) -> bool {
    file[split_time(file).0.len()..].starts_with('_')
}

/// A file's path without the time of export and the slice number, and its extension without `.gz`.
fn family(file: &str) -> (&str, &str) {
    let (stem, extension) = split_time(file);
    (stem.rsplit_once("_slice_").filter(|(_, number)| is_number(number)).map_or(stem, |(rest, _)| rest), extension)
}

#[cfg(test)]
mod tests {
    use super::family;

    #[test]
    fn slices_times_and_compression_do_not_make_another_family() {
        assert_eq!(family("out/op_summary_slice_12_20260101120000.csv"), ("out/op_summary", "csv"));
        assert_eq!(family("msprof_20260101120000.db"), ("msprof", "db"));
        assert_eq!(family("profiler_3.db"), ("profiler_3", "db"));
        assert_eq!(family("trace_view_slice_1.json.gz"), ("trace_view", "json"));
    }
}
