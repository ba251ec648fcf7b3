//! An ATC command line: how to make it log, and which files it reads and writes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub struct Atc(Vec<String>);

impl Atc {
    /// Replaces any `--log` with `--log=debug`.
    pub fn with_debug_log(command: &[String]) -> Self {
        let mut words = Vec::new();
        let mut rest = command.iter();
        while let Some(word) = rest.next() {
            match flag(word) {
                Some(("log", None)) => drop(rest.next()),
                Some(("log", Some(_))) => {}
                _ => words.push(word.clone()),
            }
        }
        words.push("--log=debug".into());
        Self(words)
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }

    /// The last value of `--name=value` or `--name value`.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.0.iter().enumerate().rev().find_map(|(index, word)| match flag(word)? {
            (found, value) if found == name => value.or_else(|| self.0.get(index + 1).map(String::as_str)),
            _ => None,
        })
    }

    /// The files that `--output` can mean. A model with dynamic shapes gets the platform added to its name.
    pub fn offline_models(&self) -> Snapshot {
        let Some(output) = self.value("output") else { return Snapshot::default() };
        let stems = [output, output.strip_suffix(".om").unwrap_or(output)];
        let endings = [".om", "_linux_x86_64.om", "_linux_aarch64.om"];
        Snapshot::of(stems.iter().flat_map(|stem| endings.map(|ending| format!("{stem}{ending}").into())))
    }
}

fn flag(word: &str) -> Option<(&str, Option<&str>)> {
    let flag = word.strip_prefix('-')?.trim_start_matches('-');
    Some(flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

/// Fusion results go to the working directory, or to `$ASCEND_WORK_PATH/FE/<pid>`.
pub fn fusion_results() -> Snapshot {
    let by_process =
        std::env::var_os("ASCEND_WORK_PATH").and_then(|work| fs::read_dir(Path::new(&work).join("FE")).ok());
    let folders = by_process.into_iter().flatten().flatten().map(|entry| entry.path()).chain([PathBuf::new()]);
    Snapshot::of(folders.flat_map(|folder| ["fusion_result.json", "fusion_result.jsonl"].map(|name| folder.join(name))))
}

/// Files with their time and size, to tell this conversion's results from an earlier one's.
#[derive(Default)]
pub struct Snapshot(BTreeMap<PathBuf, (Option<SystemTime>, u64)>);

impl Snapshot {
    fn of(paths: impl Iterator<Item = PathBuf>) -> Self {
        Self(
            paths
                .filter_map(|path| fs::metadata(&path).ok().map(|file| (path, (file.modified().ok(), file.len()))))
                .collect(),
        )
    }

    pub fn changed_since(self, before: &Self) -> Vec<PathBuf> {
        self.0.into_iter().filter(|(path, state)| before.0.get(path) != Some(state)).map(|(path, _)| path).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_spellings_and_replaces_the_log_level() {
        let words = "atc --log error --model a.onnx --output_type=FP16 -output=out/a --log=info".split(' ');
        let atc = Atc::with_debug_log(&words.map(String::from).collect::<Vec<_>>());
        assert_eq!(atc.words().join(" "), "atc --model a.onnx --output_type=FP16 -output=out/a --log=debug");
        assert_eq!(
            [atc.value("model"), atc.value("output"), atc.value("weight")],
            [Some("a.onnx"), Some("out/a"), None]
        );
    }
}
