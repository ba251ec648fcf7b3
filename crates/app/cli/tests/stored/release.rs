//! Programs written against release 100a136 keep working, and what it wrote opens whole.
//!
//! That release made everything in the folder `100a136`. Its bundle holds a simulated PyTorch job of two ranks and a
//! recording of `examples/graph` by its collector, each with its outputs. The other files are its answers about them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use npuprof_format::layout::find_captures;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{self, Exported, command, finish, npuprof, read_csv, read_json};

fn released(file: &str) -> PathBuf {
    support::stored("100a136").join(file)
}

/// The words of each line in `surface.txt` that begins with `kind`.
fn promised(kind: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(released("surface.txt")).unwrap();
    let lines = text.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix(' '));
    let all: Vec<_> = lines.map(|line| line.split_whitespace().map(String::from).collect()).collect();
    assert!(!all.is_empty(), "surface.txt has no {kind}");
    all
}

/// The folder that has `job` and `recorded`.
fn unpacked() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    finish(Command::new("tar").arg("-xzf").arg(released("bundle.tar.gz")).arg("-C").arg(folder.path())).exits(0);
    let profiles = folder.path().join("bundle/profile");
    (folder, profiles)
}

/// The path of each field, and the same with its type where it has a value.
fn fields(value: &Value, path: &str) -> BTreeSet<String> {
    let (kind, mut all) = match value {
        Value::Null => return BTreeSet::from([path.into()]),
        Value::Object(members) => {
            ("object", members.iter().flat_map(|(key, value)| fields(value, &format!("{path}.{key}"))).collect())
        }
        Value::Array(items) => ("list", items.iter().flat_map(|item| fields(item, &format!("{path}[]"))).collect()),
        Value::String(_) => ("text", BTreeSet::new()),
        Value::Number(_) => ("number", BTreeSet::new()),
        Value::Bool(_) => ("flag", BTreeSet::new()),
    };
    all.extend([path.into(), format!("{path}: {kind}")]);
    all
}

#[track_caller]
fn assert_has_fields(new: &Value, old: &Value, name: &str) {
    let gone: Vec<_> = fields(old, name).difference(&fields(new, name)).cloned().collect();
    assert!(gone.is_empty(), "these fields are gone, or have another type: {gone:#?}");
}

#[test]
fn its_command_lines_keep_their_exit_codes() {
    let ((_folder, profiles), lines) = (unpacked(), fs::read_to_string(released("lines.txt")).unwrap());
    for (code, line) in lines.lines().skip(1).map(|line| line.split_once(' ').unwrap()) {
        let ran = npuprof(line, &profiles);
        assert_eq!(ran.code.to_string(), code, "{line}\n{}", ran.stderr);
    }
}

#[test]
fn every_command_keeps_its_options() {
    for words in promised("options") {
        let command = if words[0] == "npuprof" { "" } else { &words[0] };
        let help = npuprof(&format!("{command} --help"), Path::new("")).exits(0).stdout;
        // An option that an example or another option's text only mentions does not count.
        let declarations =
            help.lines().filter_map(|line| line.trim().split("  ").next().filter(|text| text.starts_with('-')));
        let listed: Vec<_> = declarations.flat_map(|text| text.split([' ', ',', '=', '['])).collect();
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

/// The pipes' ratios are left out, because the release also gave those of cores that a kernel did not use.
#[test]
fn every_view_keeps_its_rows() {
    let ((_folder, profiles), mut rows) = (unpacked(), String::new());
    for words in promised("view") {
        let columns: Vec<_> = words[1..].iter().map(String::as_str).filter(|name| !name.ends_with("_ratio")).collect();
        let query = format!("SELECT {} FROM {} LIMIT 3", columns.join(","), words[0]);
        for input in ["job", "recorded"] {
            rows += &finish(command().arg("sql").arg(profiles.join(input)).args([&query, "--csv"])).exits(0).stdout;
        }
    }
    assert_eq!(rows, fs::read_to_string(released("views.txt")).unwrap());
}

#[test]
fn new_columns_of_csv_answers_come_last() {
    let (_folder, profiles) = unpacked();
    for (line, file) in [("top DIR/job --csv", "top.csv"), ("diff DIR/job DIR/job --csv", "diff.csv")] {
        let (new, old) = (npuprof(line, &profiles).exits(0).stdout, fs::read_to_string(released(file)).unwrap());
        assert!(new.starts_with(old.trim_end()), "{new}");
    }
}

#[test]
fn a_manifest_keeps_its_fields() {
    let (folder, profiles) = unpacked();
    npuprof("bundle --profile DIR/recorded -o DIR/new.tar.gz", &profiles).exits(0);
    let new = finish(Command::new("tar").arg("-xOzf").arg(profiles.join("new.tar.gz")).arg("new/manifest.json"));
    assert_has_fields(&new.exits(0).json(), &read_json(&folder.path().join("bundle/manifest.json")), "manifest");
}

#[test]
fn its_saved_answer_is_a_baseline() {
    let (_folder, profiles) = unpacked();
    fs::copy(released("top.json"), profiles.join("baseline.json")).unwrap();
    let answer = npuprof("diff DIR/baseline.json DIR/job --fail-above 1% --json", &profiles).exits(0).json();
    let kernels = answer["kernels"].as_array().unwrap();
    assert!(!kernels.is_empty() && kernels.iter().all(|row| row["before_ns"] == row["after_ns"]), "{answer}");
}

#[test]
fn every_json_answer_keeps_its_fields_and_top_its_figures() {
    let (_folder, profiles) = unpacked();
    let answers = [
        ("top", "top DIR/job"),
        ("top-shape", "top DIR/job --by shape"),
        ("diff", "diff DIR/job DIR/job"),
        ("diff-findings", "diff DIR/job DIR/recorded"),
        ("check", "check DIR/job"),
        ("check-one", "check DIR/recorded"),
        ("query", "query DIR/recorded"),
    ];
    for (name, line) in answers {
        let new = npuprof(&format!("{line} --json"), &profiles).exits(0).json();
        let old = read_json(&released(&format!("{name}.json")));
        assert_has_fields(&new, &old, name);
        if name == "top" {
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
    npuprof("bundle --verify DIR", &released("bundle.tar.gz")).exits(0);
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
    let outputs = rank.join("ASCEND_PROFILER_OUTPUT");
    for file in ["ascend_pytorch_profiler_0.db", "kernel_details.csv", "trace_view.json"] {
        assert_eq!(kernels(&outputs.join(file)), from_raw_data, "{file}");
    }
    let steps = |path: &Path| {
        npuprof("sql DIR select(step),(computing_ns),(exposed_ns)from(steps) --csv", path).exits(0).stdout
    };
    assert_eq!(steps(&outputs.join("analysis.db")), steps(&rank));
    let old_health = read_json(&outputs.join("capture_health.json"));
    npuprof("torch DIR --type db --force", &rank).exits(0);
    assert_has_fields(&read_json(&outputs.join("capture_health.json")), &old_health, "capture_health.json");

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
