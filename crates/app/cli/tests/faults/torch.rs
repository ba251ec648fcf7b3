//! Faults in what PyTorch's profiler puts around a capture.

use std::path::{Path, PathBuf};

use npuprof_format::layout::find_captures;
use npuprof_sim::{Job, torch};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::inputs::{contents, put};
use crate::support::{npuprof, read_csv, read_json, select};

const OUTPUT: &str = "ASCEND_PROFILER_OUTPUT";
const KERNELS: usize = 30;

fn profile_in(parent: &Path) -> PathBuf {
    let ranks = torch::write(&Job { kernels: KERNELS as u64, layers: 1, ..Job::default() }, parent).unwrap();
    ranks[0].path.parent().unwrap().into()
}

#[test]
fn user_metadata_keeps_its_quotes_and_backslashes() {
    let folder = TempDir::new().unwrap();
    let profile = profile_in(folder.path());
    let (key, text) = ("it's \"mine\"", "C:\\runs\\new \"a\"\n'); DROP TABLE META_DATA; --");
    let nested = json!({"path": text, "sizes": [1, 2]});
    put(&profile.join("profiler_metadata.json"), json!({key: text, "nested": nested}).to_string());
    npuprof("torch DIR --type db", &profile).exits(0);
    let rows = select(&profile.join(OUTPUT).join("ascend_pytorch_profiler.db"), "SELECT name, value FROM META_DATA");
    let stored = |name: &str| rows.iter().find(|row| row[0] == name).unwrap_or_else(|| panic!("{rows:?}"))[1].clone();
    assert_eq!(
        [key, "nested"].map(|name| serde_json::from_str::<Value>(&stored(name)).unwrap()),
        [json!(text), nested]
    );
}

#[test]
fn user_metadata_that_was_never_escaped_costs_no_other_output() {
    let folder = TempDir::new().unwrap();
    let profile = profile_in(folder.path());
    put(&profile.join("profiler_metadata.json"), r#"{"path": "C:\data "new""}"#);
    npuprof("torch DIR --allow-partial", &profile).exits(0);
    assert_eq!(read_csv(&profile.join(OUTPUT).join("kernel_details.csv")).len(), KERNELS);
    assert!(read_json(&profile.join(OUTPUT).join("capture_health.json")).to_string().contains("bad-user-metadata"));
}

#[test]
fn a_profile_that_went_through_windows_and_a_mac_gives_the_same_tables() {
    let tables = [false, true].map(|travelled| {
        let folder = TempDir::new().unwrap();
        let profile = profile_in(folder.path());
        for (name, bytes) in contents(&profile).into_iter().filter(|_| travelled) {
            let path = profile.join(&name);
            put(&path.with_file_name(format!("._{}", path.file_name().unwrap().display())), "Mac OS X");
            if name.starts_with("profiler_") {
                put(&path, format!("\u{feff}{}", String::from_utf8(bytes).unwrap().replace('\n', "\r\n")));
            }
        }
        let renamed = folder.path().join("slow run (2)");
        std::fs::rename(profile, &renamed).unwrap();
        npuprof("torch DIR", folder.path()).exits(0);
        assert_eq!(read_json(&renamed.join(OUTPUT).join("capture_health.json"))["findings"], json!([]));
        ["kernel_details.csv", "operator_details.csv"].map(|name| read_csv(&renamed.join(OUTPUT).join(name)))
    });
    assert_eq!((tables[0][0].len(), &tables[0]), (KERNELS, &tables[1]));
}

#[test]
fn the_demo_analyses_a_profile_for_each_rank() {
    let folder = TempDir::new().unwrap();
    npuprof("demo DIR --torch --ranks 2 --kernels 5", folder.path()).exits(0);
    let rows = |capture: PathBuf| read_csv(&capture.with_file_name(OUTPUT).join("kernel_details.csv")).len();
    assert_eq!(find_captures(folder.path()).unwrap().into_iter().map(rows).collect::<Vec<_>>(), [5, 5]);
}

#[test]
fn an_impossible_sample_counts_once_though_two_outputs_read_it() {
    let folder = TempDir::new().unwrap();
    npuprof("demo DIR --torch --kernels 2000", folder.path()).exits(0);
    let samples = find_captures(folder.path()).unwrap()[0].join("device_0/data/npu_mem.data.0.slice_0");
    let mut bytes = std::fs::read(&samples).unwrap();
    bytes[4] = 9;
    put(&samples, bytes);
    let health = npuprof("check DIR --json", folder.path()).exits(0).json();
    let (_, source) =
        health["sources"].as_object().unwrap().iter().find(|(name, _)| name.ends_with("/npu_mem")).unwrap();
    assert_eq!(source["skipped"], json!({"impossible value": 1}));
}
