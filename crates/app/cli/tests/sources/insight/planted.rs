//! A fault is planted, and each command names it.

use npuprof_format::host::level;
use npuprof_sim::torch::{self, Recorder};
use npuprof_sim::{Capture, Core, Job, MS, Operator, Setup, SlowKernel, SlowRank, Span, Stall, US, system};
use serde_json::Value;

use super::{diff, finding, job, list, number, report, simulate, top};
use crate::support::npuprof;

/// The answers of `top`, `diff` and `report`, and the texts of the first two.
fn answers(healthy: &Job, faulty: &Job) -> ([Value; 3], [String; 2]) {
    let ((before, _), (after, _)) = (simulate(healthy), simulate(&Job { seed: 2, ..faulty.clone() }));
    let (before, after) = (before.path(), after.path());
    let texts = [npuprof("top DIR", after), diff(before, after, "")].map(|ran| ran.exits(0).stdout);
    ([top(after, ""), diff(before, after, "--json").exits(0).json(), report(after, 0).1["answers"].take()], texts)
}

#[test]
fn a_slow_kernel() {
    let slow_kernel = Some(SlowKernel { op_type: "SwiGlu", factor: 30.0 });
    let (answers, texts) = answers(&job(1), &Job { slow_kernel, ..job(1) });
    assert!(answers.iter().all(|answer| finding(answer, "heaviest-kernel").unwrap()["subject"] == "SwiGlu"));
    assert!(texts.iter().all(|text| text.contains("SwiGlu takes")), "{texts:?}");
    let first = &answers[1]["kernels"][0];
    assert_eq!((first["type"].as_str(), first["verdict"].as_str()), (Some("SwiGlu"), Some("slower")));
    assert!((27..=33).contains(&(number(&first["after_ns"]) / number(&first["before_ns"]))), "{first}");
    assert_eq!(first["after_count"], 4.0);
}

#[test]
fn a_host_stall() {
    let stall = Some(Stall { rank: 1, step: 3, duration: 20 * MS });
    let (answers, texts) = answers(&job(2), &Job { stall, ..job(2) });
    for answer in &answers {
        let stall = finding(answer, "host-stall").unwrap();
        assert!(stall["title"].as_str().unwrap().ends_with("on rank 1 in step 3"), "{stall}");
        assert!((18 * MS..=20 * MS).contains(&number(&stall["time_ns"])), "{stall}");
    }
    assert!(texts.iter().all(|text| text.contains("on rank 1 in step 3")), "{texts:?}");
    assert_eq!(answers[0]["gaps"][0]["cause"], "outside_cann");
    assert!(answers[0]["gaps"][0]["next_call"].as_str().unwrap().starts_with("aclnn"));
}

#[test]
fn a_slow_rank() {
    let slow_rank = Some(SlowRank { rank: 2, factor: 1.5 });
    let (answers, texts) = answers(&job(4), &Job { slow_rank, ..job(4) });
    assert!(answers.iter().all(|answer| finding(answer, "slow-rank").unwrap()["subject"] == "2"));
    assert!(texts.iter().all(|text| text.contains("Rank 2 keeps the others waiting")), "{texts:?}");
    assert!([0, 1, 3].iter().all(|&rank| answers[0]["devices"][rank]["waits_for"] == 2));
    let waits = list(&answers[2]["heat"][0]["cells"]);
    assert_eq!((0..16).max_by_key(|&cell| waits[cell].as_i64()).unwrap() % 4, 2);
}

#[test]
fn a_healthy_job_has_no_stall_or_slow_rank_and_passes_the_gate() {
    let [(before, _), (again, _)] = [1, 2].map(|seed| simulate(&Job { seed, ..job(2) }));
    let answer = top(again.path(), "");
    assert!(finding(&answer, "host-stall").or(finding(&answer, "slow-rank")).is_none(), "{answer}");
    diff(before.path(), again.path(), "--fail-above 5%").exits(0);

    let (slower, _) = simulate(&Job { slow_kernel: Some(SlowKernel { op_type: "MatMulV2", factor: 1.3 }), ..job(2) });
    assert!(diff(before.path(), slower.path(), "--fail-above 5%").exits(1).stderr.contains("allows 5%"));
    diff(before.path(), slower.path(), "--fail-above 40%").exits(0);
    diff(slower.path(), before.path(), "--fail-above 0%").exits(0);
    diff(before.path(), slower.path(), "--fail-above fast").exits(2);
}

#[test]
fn runs_are_compared_per_step_whatever_their_length_and_marks() {
    let [(short, _), (long, _), (unmarked, _)] =
        [job(1), Job { kernels: 424, ..job(1) }, Job { step_marks: false, ..job(1) }].map(|job| simulate(&job));
    for other in [long, unmarked] {
        let answer = diff(short.path(), other.path(), "--json").exits(0).json();
        assert_eq!(answer["per_step"], true);
        assert!(answer["change"].as_f64().unwrap().abs() < 0.05, "{answer}");
    }
}

/// Two kernels, the second launched 10 ms after the first.
fn pause(capture: &mut Capture, types: [&str; 2]) {
    for (op_type, at) in types.into_iter().zip([MS, 11 * MS]) {
        capture.kernel(
            &Operator::new(op_type, Core::Vector),
            2,
            Span::new(at, 10 * US),
            Span::new(at + 20 * US, 50 * US),
        );
    }
}

#[test]
fn kernels_appear_and_go() {
    let dir = tempfile::tempdir().unwrap();
    let [before, after] = [("a", ["Add", "Mul"]), ("b", ["Add", "Div"])].map(|(name, types)| {
        let mut capture = Capture::new(dir.path().join(name), Setup::default());
        pause(&mut capture, types);
        capture.finish().unwrap()
    });
    let table = diff(&before, &after, "--csv").exits(0).stdout;
    let ends =
        ["Mul,AI_VECTOR_CORE,,,went,50000,0,-50000,1.0,0.0", "Div,AI_VECTOR_CORE,,,appeared,0,50000,50000,0.0,1.0"];
    assert_eq!(table.lines().skip(1).take(2).collect::<Vec<_>>(), ends);
    assert!(table.lines().nth(3).unwrap().contains("unchanged"));
}

#[test]
fn a_gap_names_the_call_behind_it_and_not_a_thread_that_only_waits() {
    let dir = tempfile::tempdir().unwrap();
    let mut capture = Capture::new(dir.path().join("PROF_1"), Setup::default());
    pause(&mut capture, ["Add", "Mul"]);
    capture.thread += 1;
    capture.call(level::ACL, "aclrtMalloc", Span::new(2 * MS, 8 * MS));
    capture.call(level::RUNTIME, "DevMalloc", Span::new(3 * MS, 6 * MS));
    capture.thread += 1;
    capture.call(level::ACL, "aclrtProcessReport", Span::new(MS, 20 * MS));
    let gap = top(&capture.finish().unwrap(), "")["gaps"][0].take();
    assert_eq!((gap["cause"].as_str(), gap["behind"].as_str()), (Some("call"), Some("aclrtMalloc")));
    assert_eq!((number(&gap["behind_ns"]), number(&gap["duration_ns"])), (8 * MS, 10 * MS - 50 * US));
}

#[test]
fn a_host_clock_that_is_ahead_does_not_make_a_queued_task_look_late() {
    let dir = tempfile::tempdir().unwrap();
    let mut capture = Capture::new(dir.path().join("PROF_1"), Setup::default());
    // The first seems to start 40 µs before its launch.
    for (launch, run) in [(1040, 1000), (1060, 1040)] {
        let (launch, run) = (Span::new(launch * US, 2 * US), Span::new(run * US, 30 * US));
        capture.kernel(&Operator::new("Add", Core::Vector), 2, launch, run);
    }
    let answer = top(&capture.finish().unwrap(), "");
    assert_eq!((answer["gaps"][0]["cause"].as_str(), number(&answer["devices"][0]["starved_ns"])), (Some("device"), 0));
}

#[test]
fn a_gap_names_the_pytorch_operator_behind_it() {
    let dir = tempfile::tempdir().unwrap();
    let folder = dir.path().join("worker_ascend_pt");
    let mut capture = Capture::new(folder.join("PROF_1"), Setup::default());
    let mut recorder = Recorder::new(&folder, &capture.setup);
    pause(&mut capture, ["Add", "Mul"]);
    recorder.op("train", Span::new(MS, 12 * MS));
    recorder.op("enumerate(DataLoader)", Span::new(2 * MS, 8 * MS));
    capture.finish().unwrap();
    recorder.finish().unwrap();
    let host = report(&folder, 0).1["answers"]["gaps"][0]["host"].take();
    assert!(host.as_str().unwrap().starts_with("in set-up, in enumerate(DataLoader) for 8.00 ms"), "{host}");
}

#[test]
fn pytorch_profiles_have_steps_and_memory() {
    let dir = tempfile::tempdir().unwrap();
    let job = Job { step_marks: false, stall: Some(Stall { rank: 0, step: 2, duration: 20 * MS }), ..job(2) };
    torch::stream(&job, dir.path(), |capture, step| system::sample_step(capture, &step)).unwrap();
    let (answer, data) = (top(dir.path(), ""), report(dir.path(), 0).1);
    assert_eq!(list(&answer["steps"]).iter().map(|step| number(&step["step"])).collect::<Vec<_>>(), [1, 2, 3, 4]);
    assert_eq!((number(&answer["gaps"][0]["rank"]), number(&answer["gaps"][0]["step"])), (0, 2));
    let titles = |of: &Value| list(&of["findings"]).iter().map(|finding| finding["title"].clone()).collect::<Vec<_>>();
    assert_eq!(titles(&answer), titles(&data["answers"]));
    let curves = list(&data["answers"]["memory"][0]["curves"]);
    let application = curves.iter().find(|curve| curve["name"] == "Application").unwrap();
    assert!(list(&application["points"]).iter().all(|point| (14 << 30..=15 << 30).contains(&number(&point[1]))));
}
