//! Tells the user what became of each folder.

use std::fmt::Write;
use std::path::Path;

use npuprof_base::health::{Finding, Report, Status};
use npuprof_base::units::{bytes, counted};
use npuprof_base::{Error, Progress};
use npuprof_export::ExportOutcome;
use npuprof_export::batch::ExportJob;
use npuprof_input::{InputKind, ProfilesOrCaptures};

use crate::terminal;

/// The most losses of one folder that get a warning. The health file lists them all.
const MAX_LOSSES_SHOWN: usize = 5;

/// Names the finding's file by its whole path.
pub fn warn_of(folder: &Path, finding: &Finding) {
    let file = if finding.file == "." { folder.into() } else { folder.join(&finding.file) };
    terminal::warn(format_args!("warning: {}", Finding { file: file.display().to_string(), ..finding.clone() }));
}

/// Warns of what a folder has lost.
pub fn warn_of_losses(input: &Path, health: &Report) {
    warn_of_losses_below(input, input, health);
}

/// The same for an input whose findings name their files below another folder.
pub fn warn_of_losses_below(folder: &Path, input: &Path, health: &Report) {
    health.losses().take(MAX_LOSSES_SHOWN).for_each(|loss| warn_of(folder, loss));
    if let more @ 1.. = health.losses().count().saturating_sub(MAX_LOSSES_SHOWN) {
        terminal::warn(format_args!("warning: {more} more; `npuprof check` lists them"));
    }
    if health.status == Status::Unusable {
        let remedy = match ProfilesOrCaptures::is_one(input) {
            false if input != folder => "it has no rows or events, or is damaged; export or copy it again",
            true => "its data/ folders are empty or damaged; collect it again, or copy all of it",
            false => "its files are empty or damaged; export or copy them again",
        };
        terminal::warn(format_args!("error: {}: it has no usable record\n  help: {remedy}", input.display()));
    }
}

pub fn announce(job: &ExportJob, outcome: &Result<ExportOutcome, Error>, in_full: bool, progress: &Progress) {
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(_) if progress.is_cancelled() => return,
        Err(error) => return terminal::warn(format_args!("error: {error}")),
    };
    let ExportOutcome { root, outputs, kept, health, health_file, unchanged } = outcome;
    let mut text = format!("{}: {}", root.display(), health.status);
    if *unchanged {
        text += ", skipped as unchanged (--force redoes it)";
    } else {
        warn_of_losses(&job.input, health);
        if let [(first, why), others @ ..] = &kept[..] {
            let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            terminal::warn(format_args!(
                "note: kept {}{others} beside the new files: {why}",
                root.join(first).display()
            ));
        }
        let size = outputs.iter().map(|output| output.bytes as i64).sum();
        write!(text, ", {}, {}", counted(outputs.len() as u64, "file"), bytes(size)).ok();
    }
    if in_full && !unchanged {
        for output in outputs {
            write!(text, "\n  {:>10}  {}", bytes(output.bytes as i64), output.file).ok();
        }
        write!(text, "\n  {:>10}  {health_file}", counted(health.findings.len() as u64, "finding")).ok();
        health.absent.iter().for_each(|absence| text += &format!("\n  no {}: {}", absence.output, absence.why));
    }
    // The outputs are the result here, so it is no failure if nobody reads about them.
    terminal::print_plain(text).ok();
}

/// Such as `3 complete (1 skipped as unchanged), 0 partial, 1 failed`.
pub fn tally(statuses: &[Status], skipped: usize) -> String {
    let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count();
    let [complete, partial, failed] = [Status::Complete, Status::Partial, Status::Unusable].map(count);
    format!("{complete} complete ({skipped} skipped as unchanged), {partial} partial, {failed} failed")
}
