//! `diff` on benchmarks, saved answers, two ranks and two platforms, and the examples of its manual.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use npuprof_sim::{Job, SlowRank};
use serde_json::Value;

use super::{diff, job, list, number, play, simulate, top};
use crate::support::{finish, npuprof, reference, stored};

/// The model of the reference capture `recorded-torch-2.7.1`, recorded by `torch.profiler` on a CPU.
fn recorded_by_kineto() -> PathBuf {
    stored("transformer-cpu.pt.trace.json.gz")
}

#[track_caller]
fn change(answer: &Value) -> f64 {
    answer["change"].as_f64().unwrap()
}

#[test]
#[ignore = "needs the reference simulators"]
fn a_benchmark_is_judged_by_its_launches_and_not_by_its_start_up() {
    let [before, slower, longer] =
        ["11x10 --start-up 90", "11x30", "40x10 --start-up 300"].map(|runs| play("kernel_job", runs));
    for before in [before.path(), &stored("100a136/top-benchmark.json")] {
        let answer = diff(before, slower.path(), "--fail-above 3% --json").exits(1).json();
        assert!((1.8..2.2).contains(&change(&answer)) && answer["per_step"] == false, "{answer}");
        assert!((29_000..32_000).contains(&number(&answer["kernels"][0]["after_launch_ns"])), "{answer}");
        diff(before, longer.path(), "--fail-above 3%").exits(0);
    }
}

#[test]
#[ignore = "needs the reference simulators"]
fn the_saved_answer_of_the_first_release_gates_a_server() {
    let baseline = stored("100a136/top-serving.json");
    let [same, slower] =
        ["--steps 22 --seed 2", "--steps 22 --seed 3 --scale host=1.2"].map(|options| play("torch_job", options));
    let answer = diff(&baseline, same.path(), "--fail-above 3% --json").exits(0).json();
    assert!(
        change(&answer).abs() < 0.03 && answer["compared"].as_str().unwrap().contains("A has no phases"),
        "{answer}"
    );
    diff(&baseline, slower.path(), "--fail-above 3%").exits(1);
    assert!(diff(&baseline, same.path(), "--by module").exits(1).stderr.contains("top DIR --by module --json"));
}

#[test]
fn a_damaged_baseline_is_refused_with_its_cause() {
    let ((run, _), folder) = (simulate(&job(1)), tempfile::tempdir().unwrap());
    let (path, saved) = (folder.path().join("baseline.json"), top(run.path(), "").to_string());
    fs::write(&path, format!("\u{feff}{saved}")).unwrap();
    assert_eq!(change(&diff(&path, run.path(), "--json").exits(0).json()), 0.0);
    let later = saved.replacen(r#""schema_version":1"#, r#""schema_version":9"#, 1);
    let negative = saved.replace(r#""duration_ns":"#, r#""duration_ns":-"#);
    for (text, cause) in [(&saved[..saved.len() / 2], "EOF"), (&later, "a later npuprof"), (&negative, "cannot be")] {
        fs::write(&path, text).unwrap();
        let stderr = diff(run.path(), &path, "").exits(1).stderr;
        assert!(stderr.contains("baseline.json") && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn two_ranks_of_one_job_differ_in_their_kernels() {
    let (dir, _) = simulate(&Job { slow_rank: Some(SlowRank { rank: 2, factor: 1.5 }), ..job(4) });
    let answer = npuprof("diff DIR --rank 0:2 --json", dir.path()).exits(0).json();
    let products = list(&answer["kernels"]).iter().find(|row| row["type"] == "MatMulV2").unwrap();
    let ratio = number(&products["after_ns"]) as f64 / number(&products["before_ns"]) as f64;
    assert!((1.45..1.55).contains(&ratio) && change(&answer).abs() < 0.02, "{answer}");
    assert_eq!(diff(dir.path(), dir.path(), "--rank 0,1 --json").exits(0).json()["after"]["ranks"], 2);
    for misuse in ["diff DIR", "diff DIR --rank 2", "diff DIR --rank 0:", "diff DIR DIR --by capture"] {
        npuprof(misuse, dir.path()).exits(2);
    }
}

#[test]
#[ignore = "needs the reference captures"]
fn one_model_under_two_profilers_has_the_same_modules_and_operators() {
    let npu = reference("captures/recorded-torch-2.7.1/capture");
    let rows = |by: &str| {
        let answer = diff(&recorded_by_kineto(), &npu, &format!("--by {by} --json")).exits(0).json();
        assert_eq!(answer["on_host"], true);
        list(&answer["kernels"]).to_vec()
    };
    let is_matched = |row: &Value| row["verdict"] != "went" && row["verdict"] != "appeared";
    let modules = rows("module");
    let linears = modules.iter().filter(|row| row["name"].as_str().unwrap().contains("Linear_")).count();
    assert!(linears == 9 && modules.iter().all(is_matched), "{modules:?}");
    let operators = rows("operator");
    let calls = |name: &str| {
        let row = operators.iter().find(|row| row["name"] == name).unwrap();
        ["before_count", "after_count"].map(|side| row[side].as_f64().unwrap())
    };
    let names = ["aten::linear", "aten::linear (backward)", "aten::matmul", "aten::layer_norm"];
    assert_eq!(names.map(calls), [[9.0; 2], [9.0; 2], [4.0; 2], [2.0; 2]]);
    let unmatched: Vec<_> = operators.iter().filter(|row| !is_matched(row)).map(|row| &row["name"]).collect();
    assert_eq!(unmatched, ["aten::to"]);
}

#[test]
#[ignore = "needs the reference exports"]
fn a_kernel_is_the_same_at_level_0_and_at_level_1() {
    let [detailed, plain] = ["cnn-text", "cnn-text-level0"].map(|case| reference(&format!("exports/{case}/input")));
    let answer = diff(&detailed, &plain, "--json").exits(0).json();
    let rows: Vec<_> = list(&answer["kernels"]).iter().filter(|row| row["type"] == "ReluGrad").collect();
    assert!(matches!(rows[..], [row] if row["before_count"] == 7.0 && row["after_count"] == 7.0), "{rows:?}");
}

#[test]
#[ignore = "needs the reference captures and simulators"]
fn the_examples_of_the_manual_run() {
    let folder = tempfile::tempdir().unwrap();
    let [main, branch] = ["--steps 9", "--steps 14 --seed 2 --unmarked"].map(|options| play("torch_job", options));
    let [tiled_128, tiled_256] = ["5x100 30x20", "5x100 30x10"].map(|runs| play("kernel_job", runs));
    let (gpu, npu) = (recorded_by_kineto(), reference("captures/recorded-torch-2.7.1/capture"));
    fs::create_dir(folder.path().join("sweep")).unwrap();
    let sweep = [("sweep/tile-128", tiled_128.path()), ("sweep/tile-256", tiled_256.path())];
    let runs = [("main", main.path()), ("branch", branch.path()), ("gpu.pt.trace.json.gz", &gpu), ("npu", &npu)];
    runs.into_iter().chain(sweep).for_each(|(name, run)| symlink(run, folder.path().join(name)).unwrap());

    let manual = include_str!("../../../../../../docs/diff.md");
    let script: String = manual.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect();
    let programs = Path::new(env!("CARGO_BIN_EXE_npuprof")).parent().unwrap();
    let ran =
        finish(Command::new("/bin/sh").args(["-ec", &script]).env("PATH", programs).current_dir(&folder)).exits(0);
    for expected in ["tile-256", "faster", "Own time by module", "aten::linear"] {
        assert!(ran.stdout.contains(expected), "{expected}: {}", ran.stdout);
    }
    let comment = fs::read_to_string(folder.path().join("comment.md")).unwrap();
    assert!(comment.starts_with("### Passed: a step takes") && comment.contains("\n| Total |"), "{comment}");
}
