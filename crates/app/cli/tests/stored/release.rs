//! Programs written against release 100a136 keep working, and what it wrote opens whole.
//!
//! That release made everything in the folder `100a136`. Its bundle holds a simulated PyTorch job of two ranks and a
//! recording of `examples/graph` by its collector, each with its outputs. The JSON files are its answers about them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use npuprof_format::layout::find_captures;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Exported, finish, npuprof, read_csv, read_json};

fn stored(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/100a136").join(file)
}

/// The words of each line in `surface.txt` that begins with `kind`.
fn promised(kind: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(stored("surface.txt")).unwrap();
    let lines = text.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix(' '));
    let all: Vec<_> = lines.map(|line| line.split_whitespace().map(String::from).collect()).collect();
    assert!(!all.is_empty(), "surface.txt has no {kind}");
    all
}

/// The folder that has `job` and `recorded`.
fn unpacked() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    finish(Command::new("tar").arg("-xzf").arg(stored("bundle.tar.gz")).arg("-C").arg(folder.path())).exits(0);
    let profiles = folder.path().join("bundle/profile");
    (folder, profiles)
}

/// Each field of `old` is in `new` with the same type. The first item of a list stands for all.
#[track_caller]
fn assert_has_fields(new: &Value, old: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old) in old {
                let place = format!("{place}.{key}");
                assert_has_fields(new.get(key).unwrap_or_else(|| panic!("{place} is gone")), old, &place);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            if let (Some(old), Some(new)) = (old.first(), new.first()) {
                assert_has_fields(new, old, &format!("{place}[0]"));
            }
        }
        (Value::Null, _) | (_, Value::Null) => {}
        _ => assert_eq!(std::mem::discriminant(new), std::mem::discriminant(old), "{place} has another type"),
    }
}

#[test]
fn every_command_keeps_its_options() {
    for words in promised("options") {
        let command = if words[0] == "npuprof" { "" } else { &words[0] };
        let help = npuprof(&format!("{command} --help"), Path::new("")).exits(0).stdout;
        let listed: Vec<_> = help.split(|c: char| c.is_whitespace() || ",=[]".contains(c)).collect();
        let gone: Vec<_> = words[1..].iter().filter(|option| !listed.contains(&option.as_str())).collect();
        assert!(gone.is_empty(), "`npuprof {command}` has lost {gone:?}");
    }
}

#[test]
fn the_library_keeps_its_symbols() {
    let prefix = tempfile::tempdir().unwrap();
    npuprof("install DIR", prefix.path()).exits(0);
    let library = prefix.path().join("lib/npuprof/libnpuprof.so");
    let table = finish(Command::new("nm").args(["-D", "--defined-only"]).arg(library)).exits(0).stdout;
    let defined: Vec<_> = table.split_whitespace().collect();
    let gone: Vec<_> =
        promised("symbol").concat().into_iter().filter(|name| !defined.contains(&name.as_str())).collect();
    assert!(gone.is_empty(), "the library has lost {gone:?}");
}

#[test]
fn every_view_keeps_its_columns() {
    let (_folder, profiles) = unpacked();
    for words in promised("view") {
        npuprof(&format!("sql DIR select({})from({})", words[1..].join("),("), words[0]), &profiles.join("job"))
            .exits(0);
    }
}

#[test]
fn every_json_answer_keeps_its_fields_and_top_its_figures() {
    let (_folder, profiles) = unpacked();
    for line in ["top DIR/job", "diff DIR/job DIR/job", "check DIR/job", "query DIR/recorded"] {
        let command = line.split(' ').next().unwrap();
        let new = npuprof(&format!("{line} --json"), &profiles).exits(0).json();
        let old = read_json(&stored(&format!("{command}.json")));
        assert_has_fields(&new, &old, command);
        if command == "top" {
            let times = ["/time/computing_ns", "/time/communication_ns", "/time/exposed_ns"];
            let kernels = ["/kernels/0/type", "/kernels/0/total_ns", "/kernels/0/p90_ns"];
            for figure in ["/ranks", "/kernel_count", "/steps/0/duration_ns"].into_iter().chain(times).chain(kernels) {
                assert_eq!(new.pointer(figure).unwrap(), old.pointer(figure).unwrap(), "{figure}");
            }
            // The release left the wait for the first step's first kernel out of the whole, though not out of the step.
            let growth = |part: &str| new["time"][part].as_i64().unwrap() - old["time"][part].as_i64().unwrap();
            assert!(growth("idle_ns") > 0 && growth("idle_ns") == growth("duration_ns"));
        }
    }
}

#[test]
fn its_bundle_capture_databases_and_health_files_open_whole() {
    npuprof("bundle --verify DIR", &stored("bundle.tar.gz")).exits(0);
    let (_folder, profiles) = unpacked();
    let kernels =
        |path: &Path| npuprof("sql DIR select(name),(start_ns),(end_ns)from(kernels) --csv", path).exits(0).stdout;

    let recorded = Exported(find_captures(&profiles.join("recorded")).unwrap().remove(0));
    let from_raw_data = kernels(&recorded.0);
    assert_eq!(from_raw_data.lines().count(), 1 + 30);
    assert_eq!(kernels(&recorded.file("msprof", "db")), from_raw_data);

    let rank = profiles.join("job/rank0_674133_20260528202741000_ascend_pt");
    let from_raw_data = kernels(&rank);
    assert_eq!(from_raw_data.lines().count(), 1 + 60);
    assert_eq!(kernels(&rank.join("ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_0.db")), from_raw_data);

    // Its health file tells which outputs are ours to replace.
    let (table, old_health) = (recorded.file("op_summary", "csv"), recorded.health());
    let old_rows = read_csv(&table);
    npuprof("export DIR --force", &recorded.0).exits(0);
    assert!(!table.exists());
    assert_has_fields(&recorded.health(), &old_health, "capture_health.json");
    let new_rows = recorded.csv("op_summary");
    assert_eq!(new_rows.len(), old_rows.len());
    for (old, new) in old_rows.iter().zip(new_rows) {
        assert!(old.iter().all(|(column, value)| new.get(column) == Some(value)), "{new:?}, was {old:?}");
    }
}
