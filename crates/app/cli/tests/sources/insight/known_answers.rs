//! Attribution, rates, memory and counters agree with what other tools say of real profiles.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use super::{finding, list, number, rows, top};
use crate::support::{captured_case, exported_case, npuprof, read_csv, reference};

const MIB: f64 = 1_048_576.0;

fn real(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("no number: {value}"))
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn megatron_has_the_known_rates_and_the_known_peak_of_memory() {
    let answer = top(&exported_case("megatron-pp2-dp2"), "--rank 0");
    let products = list(&answer["kernels"]).iter().find(|row| row["type"] == "MatMulV3").unwrap();
    assert_eq!(
        [(real(&products["tflops"]) * 10.0).round(), (real(&products["peak_share"]) * 100.0).round()],
        [1854.0, 69.0]
    );
    assert_eq!(finding(&answer, "low-utilisation"), None);
    let answer = top(&exported_case("megatron-pp2-dp2"), "--rank 2");
    let slow = &finding(&answer, "low-utilisation").unwrap()["facts"];
    assert_eq!((slow["input_shapes"].as_str(), real(&slow["tflops"]).round()), (Some("4096,151936;151936,1024"), 69.0));

    let memory = npuprof("memory DIR --rank 2 --json", &exported_case("megatron-pp2-dp2")).exits(0).json();
    let (device, megabytes) = (&memory["devices"][0], |bytes: &Value| (real(bytes) / MIB).round());
    assert_eq!((megabytes(&device["peak_bytes"]), device["operator"].as_str()), (10_818.0, Some("aten::mul_")));
    assert!((megabytes(&device["peak_bytes"]) - megabytes(&device["untracked_bytes"]) - 6513.0).abs() <= 1.0);
    let holders = list(&device["holders"])
        .iter()
        .take(2)
        .map(|holder| (holder["name"].as_str().unwrap(), megabytes(&holder["bytes"])));
    assert_eq!(holders.collect::<Vec<_>>(), [("npu::_npu_dtype_cast", 2430.0), ("aten::matmul", 2307.0)]);
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn each_operator_has_the_device_time_that_the_vendor_gives_it() {
    let rank = exported_case("cnn-text").join("rank0_ascend_pt");
    let mut expected = BTreeMap::<String, [f64; 2]>::new();
    for row in read_csv(&rank.join("ASCEND_PROFILER_OUTPUT/operator_details.csv")) {
        let sums = expected.entry(row["Name"].clone()).or_default();
        for (sum, column) in sums.iter_mut().zip(["Device Self Duration(us)", "Device Total Duration(us)"]) {
            *sum += row[column].parse::<f64>().unwrap();
        }
    }
    let found = rows(
        &rank,
        "SELECT name, sum(self_device_ns) / 1e3 AS own, sum(device_ns) / 1e3 AS total FROM operators \
        WHERE name NOT LIKE 'ProfilerStep#%' GROUP BY 1",
    );
    assert_eq!(found.len(), expected.len());
    assert_eq!(top(&rank, "--by operator")["unattributed_share"], 0.0);
    for row in found {
        let [own, total] = expected[row["name"].as_str().unwrap()];
        assert!(
            (real(&row["own"]) - own).abs() < 0.05 && (real(&row["total"]) - total).abs() < 0.05,
            "{row}: {own}, {total}"
        );
    }
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn a_gpu_trace_has_the_operations_and_times_that_tracelens_reports() {
    let (answer, tables) =
        (top(&exported_case("gpu-qwen"), "--by operator"), exported_case("gpu-qwen").with_file_name("expected"));
    let ours = |name: &str| list(&answer["kernels"]).iter().find(|row| row["name"] == name);
    // That operator launches only a copy, which is no kernel.
    for row in read_csv(&tables.join("ops_summary.csv")).iter().filter(|row| row["name"] != "aten::_local_scalar_dense")
    {
        let micros = real(&ours(&row["name"]).unwrap()["total_ns"]) / 1e3;
        assert!((micros - row["total_direct_kernel_time_sum"].parse::<f64>().unwrap()).abs() < 0.1, "{}", row["name"]);
    }
    let counted = ["GEMM.csv", "SDPA_fwd.csv"].into_iter().flat_map(|table| read_csv(&tables.join(table)));
    let expected: f64 = counted
        .map(|row| {
            ["GFLOPS_first", "name_count"].map(|column| row[column].parse::<f64>().unwrap()).iter().product::<f64>()
        })
        .sum();
    let found: f64 = list(&answer["kernels"]).iter().filter_map(|row| row["flops"].as_f64()).sum();
    assert!((found - expected * 1e9).abs() < 1.0, "{found} against {expected} G");
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn a_first_step_does_not_idle_while_the_device_finishes_unrecorded_work() {
    let time = top(&exported_case("gpu-vllm"), "")["time"].take();
    // TraceLens's whole time.
    assert!((number(&time["duration_ns"]) - 156_466_416).abs() < 1000, "{time}");
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn level_0_has_types_and_no_idle_time_without_a_cause() {
    let answer = top(&captured_case("real-torch-qwen"), "");
    assert_eq!((real(&finding(&answer, "conversions").unwrap()["facts"]["share"]) * 100.0).round(), 25.0);
    assert!(list(&answer["idle"]).iter().all(|row| row["cause"] != "unknown"));
    assert_eq!(
        list(&answer["idle"]).iter().map(|row| number(&row["total_ns"])).sum::<i64>(),
        answer["time"]["idle_ns"]
    );
    // Its products of 32 rows are bound by reading their weights, and its first convolution is slow to launch.
    let cnn = top(&exported_case("cnn-text-level0"), "");
    assert_eq!((finding(&cnn, "low-utilisation"), cnn["gaps"][0]["kind"].as_str()), (None, Some("operator")));
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn the_answer_fits_a_screen() {
    for input in [captured_case("real-torch-qwen"), exported_case("cnn-db"), exported_case("megatron-pp2-dp2")] {
        assert!(npuprof("top DIR", &input).exits(0).stdout.lines().count() <= 60, "{input:?}");
    }
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn a_recording_of_the_cpu_alone_has_the_tree_of_its_model() {
    let answer = top(&captured_case("recorded-torch-2.7.1"), "--by module");
    let paths: Vec<_> = list(&answer["modules"]).iter().map(|module| module["path"].as_str().unwrap()).collect();
    assert_eq!(paths.len(), 3 + 2 * 9);
    assert!(
        paths.contains(&"Sequential_0/Block_1/Attention_1/Linear_5")
            && paths.contains(&"Sequential_0/Block_0/Sequential_1/GELU_0")
    );
    assert!(list(&answer["modules"]).iter().all(|module| module["calls"] == 2));
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn a_part_of_a_step_leaves_out_the_ranks_that_have_only_its_totals() {
    let answer = top(&exported_case("megatron-pp2-dp2"), "--from 100ms --to 120ms");
    let times: Vec<_> =
        list(&answer["devices"]).iter().map(|one| [&one["rank"], &one["duration_ns"]].map(number)).collect();
    assert_eq!(times, [[0, 20_000_000], [2, 20_000_000]]);
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn runs_with_different_counters_merge_and_blocks_show_their_balance() {
    let names = |cases: &[&str]| {
        let ran = crate::support::finish(
            crate::support::command().args(["top", "--json"]).args(cases.iter().map(|case| captured_case(case))),
        );
        let answer = ran.exits(0).json();
        let products = list(&answer["kernels"]).iter().find(|row| row["core"] == "AI_CORE").unwrap();
        products["counters"].as_object().unwrap().keys().cloned().collect::<std::collections::BTreeSet<_>>()
    };
    let cases = ["sim-pmu-pipe", "sim-pmu-memory", "sim-pmu-l2cache", "sim-pmu-arithmetic"];
    let each = cases.map(|case| names(&[case]));
    assert!(each.windows(2).all(|pair| !pair[1].is_subset(&pair[0])));
    assert_eq!(names(&cases), each.into_iter().flatten().collect());
    let vector = top(&exported_case("gemv-opprof"), "")["kernels"][0]["blocks"][1].take();
    assert_eq!(["blocks", "min_ns", "max_ns"].map(|key| number(&vector[key])), [40, 2774, 490_170]);
}

#[test]
#[ignore = "needs the reference simulators in NPUPROF_SIMULATORS"]
fn faults_that_an_independent_simulator_plants_are_named_first() {
    let faults =
        [("vllm", "python=40", "host-bound", "_prepare_inputs"), ("full", "loader=130", "data-loading", "DataLoader")];
    for (preset, scale, code, subject) in faults {
        for marks in [&[][..], &["--unmarked"]] {
            let dir = tempfile::tempdir().unwrap();
            let mut simulator = Command::new(reference("simulators/torch_job"));
            simulator.arg(dir.path().join("job")).args(["--preset", preset, "--scale", scale]).args(marks);
            assert!(simulator.env("PYTHONDONTWRITEBYTECODE", "1").output().unwrap().status.success());
            let first = top(dir.path(), "")["findings"][0].take();
            assert!(
                first["code"] == code && first["subject"].as_str().unwrap().contains(subject),
                "{preset} {marks:?}: {first}"
            );
        }
    }
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn convolutions_at_level_0_have_the_types_that_level_1_records() {
    let counts = |case: &str| -> BTreeMap<_, _> {
        let answer = top(&exported_case(case), "--rank 0 --kernel Conv2D*");
        let rows = list(&answer["kernels"]).iter().filter(|row| row["type"] != "MemSet");
        rows.map(|row| (row["type"].to_string(), number(&row["count"]))).collect()
    };
    assert_eq!(counts("cnn-text-level0"), counts("cnn-text"));
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn the_causes_of_idle_time_include_that_of_ranks_with_only_step_times() {
    let answer = top(&exported_case("megatron-pp2-dp2"), "");
    let by_cause: f64 = list(&answer["idle"]).iter().map(|row| real(&row["total_ns"])).sum();
    assert_eq!(by_cause, real(&answer["time"]["idle_ns"]));
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn whatif_says_that_a_graphs_kernels_have_only_the_module_that_replays_it() {
    let has_limit = |case: &str| {
        let answer = npuprof("whatif DIR --json", &captured_case(case)).exits(0).json();
        answer["limits"].to_string().contains("replayed graph")
    };
    assert_eq!(["sim-torch-vllm", "sim-torch-full"].map(has_limit), [true, false]);
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn a_graph_job_has_its_planted_rdma_link_and_a_path_that_is_on_the_devices() {
    let case = captured_case("sim-graph-cluster");
    let answer = top(&case, "");
    let link = finding(&answer, "slow-link").unwrap();
    assert_eq!([&link["ranks"], &link["facts"]["to"]].map(Value::to_string), ["[0]", "[2]"]);
    let answer = npuprof("whatif DIR --json", &case).exits(0).json();
    let on_host = list(&answer["critical_path"]).iter().filter(|entry| entry["kind"] == "host");
    assert!(on_host.map(|entry| real(&entry["share"])).sum::<f64>() < 0.02, "{answer}");
}
