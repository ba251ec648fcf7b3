//! `whatif` against a second run with the same change, and on real profiles.

use std::path::Path;

use npuprof_sim::Slow::{Chip, Host, Kernel, Link, Loader};
use npuprof_sim::{Fault, ParallelJob};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{faults, job, list, number, top};
use crate::support::{exported_case, finish, npuprof};

fn simulate(job: &ParallelJob) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    job.write(dir.path()).unwrap();
    dir
}

#[track_caller]
fn whatif(dir: &Path, options: &str) -> Value {
    npuprof(&format!("whatif DIR --json {options}"), dir).exits(0).json()
}

fn mean_step(dir: &Path) -> i64 {
    let steps = top(dir, "")["steps"].take();
    list(&steps).iter().map(|step| number(&step["duration_ns"])).sum::<i64>() / list(&steps).len() as i64
}

#[track_caller]
fn assert_near(value: &Value, truth: i64, percent: i64, what: &str) {
    assert!((number(value) - truth).abs() * 100 <= truth * percent, "{what}: {value} is not {truth}");
}

#[test]
fn predictions_agree_with_a_second_run() {
    let changes = [
        ("Mat*=0.5", Kernel("MatMulV2"), 0.5, &[][..]),
        ("chip=4 --only-rank 1", Chip, 4.0, &[1]),
        ("host=0.5", Host, 0.5, &[]),
        ("host=6 --only-rank 0", Host, 6.0, &[0]),
        ("link=8 --only-rank 1", Link, 8.0, &[1]),
        ("loader=30", Loader, 30.0, &[]),
    ];
    // The second job is host-bound.
    for before in [faults::job([1, 2, 1], &[]), faults::job([2, 1, 1], &[(Host, 10.0, &[])])] {
        let dir = simulate(&before);
        for (scale, what, factor, ranks) in changes {
            let mut after = before.clone();
            after.faults.push(Fault { what, factor, ranks: ranks.into() });
            let predicted = &whatif(dir.path(), &format!("--scale {scale}"))["after_ns"];
            assert_near(predicted, mean_step(simulate(&after).path()), 3, scale);
        }
    }
}

#[test]
fn the_path_adds_up_to_the_steps_and_a_module_stands_for_its_kernels() {
    let dir = tempfile::tempdir().unwrap();
    npuprof_sim::torch::write(&job(2), dir.path()).unwrap();
    let answer = whatif(dir.path(), "");
    assert_near(&answer["before_ns"], mean_step(dir.path()), 1, "the step");
    let on_path = list(&answer["critical_path"]).iter().map(|entry| number(&entry["total_ns"])).sum();
    assert_near(&json!(number(&answer["before_ns"]) * 4), on_path, 1, "the path");
    assert_eq!([&answer["critical_path"][0]["name"], &answer["modules"][0]["name"]], ["MatMulV2", "Linear"]);
    let [by_module, by_type] =
        ["module:Linear", "MatMulV2"].map(|what| whatif(dir.path(), &format!("--scale {what}=0.5"))["after_ns"].take());
    assert_eq!(by_module, by_type);
    assert_eq!(number(&answer["before_ns"]) - number(&by_type), number(&answer["changes"][0]["saves_ns"]));
    let text = npuprof("whatif DIR --scale chip=0 --scale link=0", dir.path()).exits(0).stdout;
    assert!(text.contains("The bottleneck becomes the host"), "{text}");
}

#[test]
fn inferred_steps_give_the_same_prediction_as_marked_ones() {
    let change = |step_marks| {
        let (dir, _) = super::simulate(&npuprof_sim::Job { step_marks, markers: step_marks, ..job(2) });
        let answer = whatif(dir.path(), "--scale chip=0.5");
        json!(number(&answer["after_ns"]) * 1000 / number(&answer["before_ns"]))
    };
    assert_near(&change(false), number(&change(true)), 3, "thousandths of the step");
}

#[test]
fn a_scale_that_names_nothing_is_refused_with_what_it_could_name() {
    let dir = simulate(&faults::job([1, 1, 1], &[]));
    let refusals = [
        ("--scale Conv*=2", 1, "the heaviest are MatMulV2"),
        ("--scale module:Linear=2", 1, "with_modules=True"),
        ("--scale link=2", 1, "no collectives"),
        ("--scale chip=2 --only-rank 5", 1, "one of the ranks 0"),
        ("--scale chip=-1", 2, "give a factor"),
        ("--only-rank 0", 2, "--scale"),
    ];
    for (options, code, words) in refusals {
        let message = npuprof(&format!("whatif DIR {options}"), dir.path()).exits(code).stderr;
        assert!(message.contains(words), "{options}: {message}");
    }
}

/// The first task after the loader is a marker's, which is linked to no call.
#[test]
#[ignore = "needs NPUPROF_SIMULATORS"]
fn a_prediction_agrees_with_a_simulator_that_has_a_task_queue_and_markers() {
    let simulator =
        Path::new(&std::env::var_os("NPUPROF_SIMULATORS").expect("set NPUPROF_SIMULATORS")).join("torch_job");
    let [before, after] = ["loader=1", "loader=20"].map(|scale| {
        let dir = tempfile::tempdir().unwrap();
        let options = ["--preset", "full", "--steps", "2", "--layers", "1", "--scale", scale];
        finish(std::process::Command::new(&simulator).arg(dir.path()).args(options)).exits(0);
        dir
    });
    assert_near(&whatif(before.path(), "--scale loader=20")["after_ns"], mean_step(after.path()), 3, "the loader");
}

#[test]
#[ignore = "needs NPUPROF_SIMULATORS"]
fn the_host_is_replayed_from_the_start_of_a_first_step_that_nothing_marks() {
    let [marked, unmarked] = ["", "--unmarked"].map(|marks| {
        let run = super::play("torch_job", &format!("--preset l0 --steps 2 --scale loader=130 {marks}"));
        top(run.path(), "")["findings"][0]["saves_ns"].take()
    });
    assert_near(&unmarked, number(&marked), 25, "the loader");
}

/// Both commands only read.

#[test]
#[ignore = "needs the reference exports"]
fn the_last_stage_of_a_real_pipeline_is_too_heavy_by_its_vocabulary() {
    let answer = top(&exported_case("megatron-pp2-dp2"), "");
    let first = &answer["findings"][0];
    assert_eq!(
        json!([first["code"], first["ranks"], first["facts"]["dimension"]]),
        json!(["pipeline-imbalance", [2, 3], 151_936])
    );
    assert_eq!(answer["findings"][1]["ranks"], json!([]));
    let pipeline = list(&answer["groups"]).iter().find(|group| group["role"] == "pp").unwrap();
    assert_eq!((&pipeline["ranks"], number(&pipeline["wait_ns"]) / 1_000_000), (&json!([0, 2]), 191));
}

/// Two of eight ranks are profiled, and both wait 86 ms for rank 5.
#[test]
#[ignore = "needs the reference exports"]
fn a_real_wait_for_a_rank_that_was_not_profiled_is_no_transfer() {
    let answer = top(&exported_case("cnn-text"), "");
    let (group, first) = (&answer["groups"][0], &answer["findings"][0]);
    assert!(group["size"] == 8 && (86_000_000..97_000_000).contains(&number(&group["wait_ns"])), "{group}");
    assert!(first["advice"].as_str().unwrap().starts_with("Profile all ranks"), "{first}");
}

#[test]
#[ignore = "needs the reference exports"]
fn a_replay_of_real_timelines_gives_their_steps() {
    for case in ["cnn-text", "cnn-db"] {
        assert_near(
            &whatif(&exported_case(case), "--scale chip=1")["after_ns"],
            mean_step(&exported_case(case)),
            1,
            case,
        );
    }
}

#[test]
#[ignore = "needs NPUPROF_SIMULATORS"]
fn in_a_ring_of_servers_a_slow_chip_makes_no_link_slow_and_a_slow_link_is_one_finding() {
    let run = super::play("graph_job", "--iterations 2 --ranks 8 --slow-link 2 4 --seed 44");
    let findings = top(run.path(), "")["findings"].take();
    assert!(list(&findings[0]["ranks"]).contains(&json!(2)) && findings[1]["ranks"] == json!([]), "{findings}");

    let run = super::play("graph_job", "--iterations 2 --ranks 8 --slow-rank 5 --seed 42");
    let findings = top(run.path(), "")["findings"].take();
    let blamed = list(&findings).iter().filter(|found| found["ranks"] != json!([]));
    assert_eq!(
        blamed.map(|found| json!([found["code"], found["ranks"]])).collect::<Value>(),
        json!([["slow-rank", [5]]])
    );
}
