//! The right values where `tests/intended-differences.json` allows ours to differ from the vendor's.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Case;
use crate::support::{Row, nanos, npuprof, read_csv, read_json};

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| &*row[name]).collect()
}

fn timeline(case: &str) -> Vec<Value> {
    let case = Case::copy(case);
    serde_json::from_value(read_json(&case.export("").file("msprof", "json"))).unwrap()
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn a_wait_is_exactly_the_time_since_the_row_before_ended() {
    let (capture, profile) = (Case::copy("real-910b-attention"), Case::copy("sim-torch-full"));
    npuprof("torch DIR", &profile.path).exits(0);
    let details = read_csv(&profile.path.join("ASCEND_PROFILER_OUTPUT/kernel_details.csv"));
    for (rows, prefix) in [(capture.export("").csv("op_summary"), "Task "), (details, "")] {
        let time = |row: &Row, name: &str| nanos(&row[&format!("{prefix}{name}(us)")]);
        assert!(rows.len() > 50 && time(&rows[0], "Wait Time") == 0);
        for (before, row) in rows.iter().zip(&rows[1..]) {
            let wait = time(row, "Start Time") - time(before, "Start Time") - time(before, "Duration");
            assert_eq!(time(row, "Wait Time"), wait.max(0));
        }
    }
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn the_helping_cores_of_a_directly_launched_kernel_have_their_ratios() {
    let case = Case::copy("real-910b-l2cache");
    let out = case.export("");
    let rows = out.csv("op_summary");
    let mean = |name: &str| column(&rows, name).iter().map(|cell| cell.parse::<f64>().unwrap()).sum::<f64>() / 21.0;
    assert_eq!([mean("aiv_scalar_ratio"), mean("aic_mte2_ratio")].map(|ratio| (100.0 * ratio).round()), [47.0, 41.0]);
    assert_eq!(out.health()["sources"]["device_0/ffts_profile"]["used"], 861);
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn cann_8_gave_a_mixed_kernel_the_time_of_its_whole_task() {
    for (options, times) in
        [("", ["122.000", "119.700", "118.060"]), ("--compat cann8", ["124.640", "121.940", "119.700"])]
    {
        let case = Case::copy("real-910b-l2cache");
        let rows = case.export(options).csv("task_time");
        assert_eq!(column(&rows[1..4], "task_time(us)"), times);
        assert_eq!((rows.len(), &*rows[1]["kernel_name"]), (25, "spmm_kernel_aic4_ktile512"));
    }
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn cann_7_names_a_task_after_its_operator() {
    let case = Case::copy("real-310b");
    let out = case.export("");
    let name = &out.csv("op_summary")[0]["Op Name"];
    assert_eq!(column(&out.csv("task_time"), "kernel_name"), ["N/A", name, "N/A", "N/A", "N/A"]);
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn an_iteration_with_fewer_collectives_fills_every_column() {
    let case = Case::copy("sim-graph-910b");
    let text = std::fs::read_to_string(case.export("").file("step_trace", "csv")).unwrap();
    assert!(text.lines().all(|line| line.split(',').count() == 14), "{text}");
    assert_eq!(text.lines().filter(|line| line.ends_with(",2,N/A,N/A,N/A,N/A")).count(), 3);
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn every_row_of_one_iteration_has_its_id() {
    let case = Case::copy("sim-graph-910b");
    let rows = case.export("--model-id 1 --iteration-id 4").csv("op_summary");
    assert!(column(&rows, "Task Type").contains(&"COMMUNICATION"));
    assert_eq!(BTreeSet::from_iter(column(&rows, "Infer ID")), ["4"].into());
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn one_step_has_the_counters_of_the_full_export() {
    let times = |options: &str| -> BTreeMap<_, _> {
        let case = Case::copy("sim-wrap");
        let of_row = |row: Row| {
            (row["Task Start Time(us)"].clone(), ["aicore_time(us)", "aiv_time(us)"].map(|name| row[name].clone()))
        };
        case.export(options).csv("op_summary").into_iter().map(of_row).collect()
    };
    let (all, step) = (times("--format csv"), times("--format csv --model-id 4294967295 --iteration-id 2"));
    assert!(step.len() > 3 && step.iter().all(|(start, times)| all[start] == *times));
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn each_lane_and_thread_is_named_once() {
    let events = timeline("sim-950");
    let lane = &events.iter().find(|event| event["args"]["name"] == "Block Detail").unwrap()["pid"];
    let names = events.iter().filter(|event| event["pid"] == *lane && event["ph"] == "M");
    let names: Vec<_> = names.map(|event| format!("{} {}", event["name"], event["tid"])).collect();
    assert!(names.len() > 3 && names.len() == BTreeSet::from_iter(&names).len(), "{names:?}");
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn each_die_of_the_950_has_its_own_name() {
    let case = Case::copy("sim-950");
    let counts = case.export("").select("SELECT value, count(*) FROM SIO JOIN STRING_IDS ON id = name GROUP BY 1");
    let dies: Vec<_> = counts.iter().map(|row| &*row[0]).collect();
    assert_eq!(dies, ["D-DIE0", "D-DIE1"]);
    assert!(counts.iter().all(|row| row[1] == counts[0][1]), "{counts:?}");
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn system_lanes_have_the_same_numbers_on_every_chip() {
    // A lane's id is its process, its place in the order of lanes, and its device.
    let places = |case: &str| {
        let events = timeline(case);
        ["PCIe", "LLC", "NPU MEM"].map(|lane| {
            let named = events.iter().find(|event| event["name"] == "process_name" && event["args"]["name"] == lane);
            named.unwrap()["pid"].as_u64().unwrap() >> 5 & 31
        })
    };
    assert_eq!(places("sim-system-310p"), places("sim-system-910b"));
}
