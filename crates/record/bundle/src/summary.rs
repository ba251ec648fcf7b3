//! What `bundle` prints: the contents, for the user to read before sharing them.

use std::collections::BTreeMap;
use std::path::Path;

use npuprof_base::units;

use crate::manifest::{FileEntry, Manifest};
use crate::verify::Verdict;

pub fn made(bundle: &Path, size: u64, manifest: &Manifest) -> String {
    let failed = manifest.steps.iter().filter_map(|step| match step.exit_code? {
        0 => None,
        code => Some(format!("{}: exit code {code}", step.name)),
    });
    let mut errors: Vec<_> = manifest.errors.iter().collect();
    errors.dedup_by_key(|error| error.log.clone());
    let errors = errors.iter().map(|error| format!("{}:{}: {}", error.log, error.line, error.text));
    let variables = manifest.environment.keys().cloned().collect::<Vec<_>>().join(", ");
    [
        format!("Wrote {} ({}). Check what it holds before you share it.\n", bundle.display(), bytes(size)),
        contents(&manifest.files),
        section("Environment variables in manifest.json", Some(variables).filter(|names| !names.is_empty())),
        section("Failed steps", failed),
        section("First errors", errors),
        missing(manifest),
    ]
    .concat()
}

pub fn verified(bundle: &Path, verdict: &Verdict) -> String {
    let conclusion = match verdict.problems.len() {
        0 => format!("{} is intact: its {} files match the manifest.\n", bundle.display(), verdict.files.len()),
        _ => format!("{} does not match its manifest. Copy or make it again.\n", bundle.display()),
    };
    [contents(&verdict.files), section("Problems", verdict.problems.iter().cloned()), conclusion].concat()
}

pub fn missing(manifest: &Manifest) -> String {
    section("Missing", manifest.missing.iter().map(|missing| format!("{}: {}", missing.what, missing.why)))
}

/// One line per file, except that a capture's hundreds of files make one line.
fn contents(files: &[FileEntry]) -> String {
    let mut groups: BTreeMap<&str, (usize, u64)> = BTreeMap::new();
    for file in files {
        let folder = file.path.match_indices('/').nth(1).and_then(|(at, _)| file.path.get(..=at));
        let (count, size) = groups.entry(folder.unwrap_or(&file.path)).or_default();
        *count += 1;
        *size = size.saturating_add(file.size);
    }
    let line = |(name, (count, size)): (&str, (usize, u64))| {
        let count = if name.ends_with('/') { format!(" ({count} in all)") } else { String::new() };
        format!("{:>11}  {name}{count}", bytes(size))
    };
    section("Contents", groups.into_iter().map(line))
}

/// A manifest may state any size.
fn bytes(size: u64) -> String {
    units::bytes(size.try_into().unwrap_or(i64::MAX))
}

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    // Names and log lines come from elsewhere, and must not drive the terminal.
    let body: String = lines.into_iter().map(|line| format!("  {}\n", line.replace(char::is_control, " "))).collect();
    if body.is_empty() { body } else { format!("{title}:\n{body}") }
}
