//! Writes several formats of every input, and reads each input once.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use npuprof_base::{Error, Progress};
use npuprof_export::batch::ExportJob;
use npuprof_export::{Export, ExportOutcome, Parsed};
use npuprof_input::{Budget, Captures, Input, InputKind, ProfilesOrCaptures};
use npuprof_model::Needs;
use npuprof_raw::Raw;
use npuprof_sink::{Views, Wanted};

use super::joint::{JointFile, JointFormat};
use super::parquet;
use crate::batch::BatchArgs;
use crate::outcomes::announce;
use crate::terminal;
use crate::watch::watch;

type Outcomes = Vec<Result<ExportOutcome, Error>>;

pub struct Formats {
    /// The vendor's formats, which may be none, and the options that all formats share.
    pub export: Export,
    pub parquet: bool,
    pub perfetto: bool,
    pub folded: bool,
}

/// The tables and lanes that the vendor's tools would write for this kind of folder.
pub fn vendor_views(raw: &Raw, wanted: Wanted) -> Views<'_> {
    match raw.torch() {
        Some(torch) => npuprof_torch_export::views(torch, wanted),
        None => npuprof_export::views(raw.profile(), wanted),
    }
}

impl Formats {
    pub fn run(&self, batch: &BatchArgs, root: &Path) -> anyhow::Result<u8> {
        if !(self.parquet || self.perfetto || self.folded) {
            return batch.run(&self.export, root);
        }
        let progress = terminal::interruptible();
        if !batch.watch {
            return self.run_inputs(batch, root, &Input::find(root)?, &progress);
        }
        watch::<ProfilesOrCaptures>(root, &progress, |folders| {
            // All are numbered together, so that ranks are the same as in `sql`.
            let mut inputs = Input::find(root)?;
            inputs.retain(|input| folders.contains(&input.path));
            self.run_inputs(batch, root, &inputs, &progress).map(drop)
        })
    }

    fn has_vendor_formats(&self) -> bool {
        let Export { csv, json, timeline, database, .. } = self.export;
        csv || json || timeline || database
    }

    fn run_inputs(&self, batch: &BatchArgs, root: &Path, inputs: &[Input], progress: &Progress) -> anyhow::Result<u8> {
        let captures = if self.has_vendor_formats() { Captures::find(root)?.readable } else { Vec::new() };
        let whole = batch.job(root, root.into());
        let formats = [(self.perfetto, JointFormat::Perfetto(None)), (self.folded, JointFormat::Folded(None))];
        let formats = formats.into_iter().filter_map(|(is_wanted, format)| is_wanted.then_some(format));
        let joints: Vec<_> = formats.map(|format| JointFile::begin(format, &whole, inputs, progress)).collect();
        // A file with every rank takes them in order.
        let at_once = (!joints.is_empty()).then_some(NonZeroUsize::MIN);
        let (budget, joints) = (Budget { at_once, ..batch.load.budget() }, Mutex::new(joints));
        let each = terminal::with_bar(inputs.len(), progress, |bar| {
            let run = |job: ExportJob, work: &dyn Fn(&ExportJob) -> Result<ExportOutcome, Error>| {
                let outcome = job.attempt(progress, || work(&job));
                bar.suspend(|| announce(&job, &outcome, inputs.len() == 1, progress));
                outcome
            };
            let export_one = |input: &Input| -> (Outcomes, Outcomes) {
                let parsed = Parsed::of_input(input, self.needs(), progress);
                let own = captures.iter().filter(|capture| is_part_of(capture, input, inputs));
                let vendor = |job: &ExportJob| self.export.run_on(job, &parsed, progress);
                let of_vendor = own.map(|capture| run(batch.job(root, capture.clone()), &vendor)).collect();
                let tables = |job: &ExportJob| parquet::export(job, (input, &parsed), self.export.compat, progress);
                let of_parquet = self.parquet.then(|| run(batch.job(root, input.path.clone()), &tables));
                for joint in joints.lock().unwrap_or_else(PoisonError::into_inner).iter_mut().flatten() {
                    joint.add(input, &parsed, &self.export);
                }
                bar.inc(1);
                (of_vendor, Vec::from_iter(of_parquet))
            };
            // A trace or a laid-out timeline takes about as much memory again as the input.
            budget.map(inputs, |input| 2 * input.bytes(), export_one)
        });
        let (of_vendor, of_parquet): (Vec<_>, Vec<_>) = each.into_iter().unzip();
        let mut by_format =
            Vec::from([of_vendor, of_parquet].map(|all| Outcomes::from_iter(all.into_iter().flatten())));
        for joint in joints.into_inner().unwrap_or_else(PoisonError::into_inner) {
            let outcome = joint.and_then(JointFile::finish);
            announce(&whole, &outcome, true, progress);
            by_format.push(vec![outcome]);
        }
        by_format.retain(|outcomes| !outcomes.is_empty());
        Ok(batch.conclude(&by_format, Captures::NOUN, progress))
    }

    fn needs(&self) -> Needs {
        if self.parquet || self.perfetto { Needs::ALL } else { Needs::default() }
    }
}

/// Whether `input` is the innermost of `inputs` that a capture lies in.
fn is_part_of(capture: &Path, input: &Input, inputs: &[Input]) -> bool {
    let is_nearer = |other: &Input| other.path != input.path && other.path.starts_with(&input.path);
    capture.starts_with(&input.path) && !inputs.iter().any(|other| is_nearer(other) && capture.starts_with(&other.path))
}
