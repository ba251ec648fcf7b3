//! Kernels, idle time and memory lead to the operator, module and line that the program planted.

use std::path::{Path, PathBuf};

use npuprof_format::host::level;
use npuprof_format::torch::{MemoryUsage, field};
use npuprof_sim::torch::Recorder;
use npuprof_sim::{Capture, Core, MS, Operator, Setup, Span, US};
use serde_json::Value;

use super::{finding, list, number, rows, sql, top};
use crate::support::npuprof;

const STEP: i64 = 10 * MS;

/// Four steps. In each, `prepare` takes 4 ms, two layers launch a product of 1 ms, and the backward pass one of 2 ms
/// for the second layer. Each step leaks 1 KiB in the first layer.
fn model(dir: &Path, prepare: &str) -> PathBuf {
    let folder = dir.join("worker_ascend_pt");
    let mut capture = Capture::new(folder.join("PROF_1"), Setup::default());
    let mut recorder = Recorder::new(&folder, &capture.setup);
    for step in 0..4 {
        let at = |offset: i64| MS + step * STEP + offset * US;
        let mut launch = |op_type, offset, run: Span| {
            capture.kernel(&Operator::new(op_type, Core::Cube), 2, Span::new(at(offset), 5 * US), run);
        };
        recorder.op(&format!("ProfilerStep#{step}"), Span::new(at(0), STEP));
        recorder.function("train.py(9): step", Span::new(at(1), STEP - 2 * US));
        recorder.function(prepare, Span::new(at(2), 4 * MS));
        recorder.module("Net", 1, Span::new(at(4010), 200 * US));
        for layer in 0..2 {
            let start = 4020 + 90 * layer;
            recorder.module("Layer", 2 + layer as usize, Span::new(at(start), 80 * US));
            recorder.function("net.py(21): forward", Span::new(at(start + 1), 78 * US));
            recorder.op_with(Span::new(at(start + 10), 50 * US), 2 * step + layer, false, &[(field::NAME, "aten::mm")]);
            launch("MatMulV2", start + 20, Span::new(at(4060 + 1000 * layer), MS));
        }
        recorder.memory(MemoryUsage::ALLOCATE, 4096 * (1 + step), 1024, at(4035));
        recorder.op_with(Span::new(at(4300), 50 * US), 2 * step + 1, true, &[(field::NAME, "MmBackward0")]);
        launch("MatMulV3", 4310, Span::new(at(6060), 2 * MS));
        capture.call(level::ACL, "aclrtSynchronizeStream", Span::new(at(4400), 3700 * US));
    }
    capture.finish().unwrap();
    recorder.finish().unwrap();
    folder
}

fn totals(answer: &Value) -> Vec<(&str, i64)> {
    list(&answer["kernels"]).iter().map(|row| (row["name"].as_str().unwrap(), number(&row["total_ns"]))).collect()
}

#[test]
fn kernels_lead_to_their_module_line_and_operator_also_in_the_backward_pass() {
    let dir = tempfile::tempdir().unwrap();
    let folder = model(dir.path(), "data.py(3): prepare");
    let by_module = top(&folder, "--by module");
    assert_eq!(totals(&by_module), [("Net_0/Layer_1", 12 * MS), ("Net_0/Layer_0", 4 * MS)]);
    let net = &by_module["modules"][0];
    assert_eq!(
        ["device_ns", "backward_ns", "host_ns", "calls"].map(|key| number(&net[key])),
        [16 * MS, 8 * MS, 800 * US, 4]
    );
    assert_eq!(by_module["unattributed_share"], 0.0);
    assert_eq!(totals(&top(&folder, "--by line --step 1")), [("net.py(21): forward", 4 * MS)]);
    assert_eq!(totals(&top(&folder, "--by operator --kernel *V2")), [("aten::mm", 8 * MS)]);
    assert!(npuprof("top DIR --by module", &folder).exits(0).stdout.contains("Layer ×2"));
    let query = "SELECT m.path, sum(b.device_ns) AS ns FROM operators b JOIN operators f ON f.operator_id = b.forward_id \
        JOIN modules m ON m.module_id = f.module_id GROUP BY 1";
    assert_eq!(rows(&folder, query), [serde_json::json!({ "path": "Net_0/Layer_1", "ns": 8 * MS })]);
}

#[test]
fn all_idle_time_has_a_cause_and_the_advice_follows_it() {
    for (function, code, advice) in [
        ("data.py(3): prepare", "host-bound", "Make that function faster"),
        ("torch/utils/data/dataloader.py(700): __next__", "data-loading", "num_workers"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let answer = top(&model(dir.path(), function), "");
        assert_eq!(
            list(&answer["idle"]).iter().map(|row| number(&row["total_ns"])).sum::<i64>(),
            answer["time"]["idle_ns"]
        );
        assert_eq!(
            (answer["idle"][0]["behind"].as_str(), number(&answer["idle"][0]["total_ns"])),
            (Some(function), 16 * MS)
        );
        assert_eq!(answer["findings"][0]["code"], code);
        assert!(answer["findings"][0]["advice"].as_str().unwrap().contains(advice), "{answer}");
        assert_eq!(finding(&answer, "host-stall"), None);
        assert_eq!(
            list(&answer["steps"]).iter().map(|step| number(&step["duration_ns"])).sum::<i64>(),
            answer["time"]["duration_ns"]
        );
    }
}

#[test]
fn a_leak_is_traced_to_its_module() {
    let dir = tempfile::tempdir().unwrap();
    let answer = npuprof("memory DIR --by module --json", &model(dir.path(), "data.py(3): prepare")).exits(0).json();
    let device = &answer["devices"][0];
    assert_eq!(
        ["peak_bytes", "growth_bytes", "step"].map(|key| number(&device[key])),
        [4096 + number(&device["untracked_bytes"]), 1024, 3]
    );
    assert_eq!(device["growing"], serde_json::json!([{ "name": "Net_0/Layer_0", "bytes": 1024, "blocks": 1 }]));
}

#[test]
fn an_answer_that_the_profile_lacks_names_the_option_that_records_it() {
    let (dir, _) = super::simulate(&super::job(1));
    assert!(npuprof("memory DIR", dir.path()).exits(1).stderr.contains("--task-memory=on"));
    let text = npuprof("top DIR --by module", dir.path()).exits(0).stdout;
    assert!(text.contains("100.0% of the kernel time has no module") && text.contains("torch_npu.profiler"), "{text}");
    assert!(npuprof("top DIR --step-at NoSuch*", dir.path()).exits(1).stderr.contains("\"NoSuch*\""));
}

#[test]
fn a_quoted_name_that_is_no_column_is_an_error_and_a_quoted_value_still_works() {
    let (dir, _) = super::simulate(&super::job(1));
    assert!(sql(dir.path(), "SELECT \"nmae\" FROM kernels", "").exits(2).stderr.contains("no such column"));
    let count = |condition: &str| {
        number(&rows(dir.path(), &format!("SELECT count(*) AS n FROM kernels WHERE {condition}"))[0]["n"])
    };
    let expected = count("type = 'MatMulV2'");
    assert!(expected > 0);
    assert_eq!(
        [count("\"type\" = \"MatMulV2\""), count("type IN (\"it's\", \"MatMulV2\")"), count("type LIKE \"MatM%\"")],
        [expected; 3]
    );
    npuprof("sql DIR --json SELECT(1)", dir.path()).exits(0);
}

#[test]
fn warm_up_is_left_out_and_variants_are_compared_with_the_first() {
    let dir = tempfile::tempdir().unwrap();
    for (variant, micros) in [("a", 10), ("b", 5)] {
        let mut capture = Capture::new(dir.path().join(variant).join("PROF_1"), Setup::default());
        for launch in 0..12 {
            let (at, run) = ((1 + launch) * MS, if launch < 7 { 100 * US } else { micros * US });
            capture.kernel(
                &Operator::new("Scale", Core::Vector),
                2,
                Span::new(at, 5 * US),
                Span::new(at + 20 * US, run),
            );
        }
        capture.finish().unwrap();
    }
    for options in ["--skip 7", "--last 5"] {
        let answer = top(dir.path(), &format!("--by capture {options}"));
        let variants = list(&answer["captures"])
            .iter()
            .map(|one| (one["name"].as_str().unwrap(), number(&one["median_ns"]), one["speed_up"].as_f64().unwrap()));
        assert_eq!(variants.collect::<Vec<_>>(), [("a", 10 * US, 1.0), ("b", 5 * US, 2.0)]);
        assert_eq!(totals(&answer), [("a", 50 * US), ("b", 25 * US)]);
    }
}
