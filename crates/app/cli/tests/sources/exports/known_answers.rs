//! Real timelines and databases, against figures that other tools computed from the same files.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use super::rows;
use crate::support::{exported_case, npuprof, read_csv};

fn top(name: &str) -> Value {
    npuprof("top DIR --json", &exported_case(name)).exits(0).json()
}

fn micros(nanos: &Value) -> f64 {
    nanos.as_f64().unwrap() / 1e3
}

#[test]
#[ignore = "needs the reference exports"]
fn each_rank_of_the_cnn_has_187_kernels_and_4_collectives() {
    for (name, source, computing) in [("cnn-text", "text", 8868.0), ("cnn-db", "database", 8900.0)] {
        let count = |view| format!("(SELECT count(*) FROM {view} WHERE capture = c.capture) AS {view}");
        let query = format!("SELECT source, {}, {} FROM captures c", count("kernels"), count("collectives"));
        let expected = serde_json::json!({"source": source, "kernels": 187, "collectives": 4});
        assert_eq!(rows(&exported_case(name), &query), [expected.clone(), expected]);
        assert_eq!(micros(&top(name)["devices"][0]["computing_ns"]).round(), computing);
    }
}

#[test]
#[ignore = "needs the reference exports"]
fn each_operators_device_time_is_that_of_the_vendors_table() {
    for name in ["cnn-text", "cnn-text-level0"] {
        let mut expected = BTreeMap::<String, f64>::new();
        for row in read_csv(&exported_case(name).join("rank0_ascend_pt/ASCEND_PROFILER_OUTPUT/operator_details.csv")) {
            *expected.entry(row["Name"].clone()).or_default() +=
                row["Device Total Duration(us)"].parse::<f64>().unwrap();
        }
        // The table has no row for a step.
        let query = "SELECT name, total(device_ns) AS whole, total(self_device_ns) AS own FROM operators \
            WHERE rank = 0 AND name NOT LIKE 'ProfilerStep#%' GROUP BY 1";
        let found = rows(&exported_case(name), query);
        assert_eq!(found.len(), expected.len());
        let vendors = |row: &Value| expected[row["name"].as_str().unwrap()];
        let differing = found.iter().filter(|row| (micros(&row["whole"]) - vendors(row)).abs() > 0.05);
        assert_eq!(differing.map(|row| format!("{} for {row}", vendors(row))).collect::<Vec<_>>(), [""; 0], "{name}");
        if name == "cnn-text" {
            let of =
                |operator: &str, time: &str| micros(&found.iter().find(|row| row["name"] == operator).unwrap()[time]);
            // Each duration is rounded to a nanosecond.
            assert!((of("aten::convolution_backward", "whole") - 2008.42).abs() < 0.02);
            assert_eq!(of("HcclAllreduce", "own").round(), 99_973.0);
        }
    }
}

#[test]
#[ignore = "needs the reference exports"]
fn gpu_traces_give_the_times_of_tracelens() {
    assert_eq!(micros(&top("gpu-qwen")["time"]["computing_ns"]).round(), 31_903.0);
    assert_eq!(micros(&top("gpu-vllm")["time"]["computing_ns"]).round(), 156_008.0);
    let query = "SELECT count(*) AS calls, sum(device_ns) AS time FROM operators WHERE name = 'aten::mm'";
    let products = &rows(&exported_case("gpu-qwen"), query)[0];
    assert_eq!((&products["calls"], (micros(&products["time"]) * 10.0).round()), (&96.into(), 66_687.0));
}

#[test]
#[ignore = "needs the reference exports"]
fn a_cut_timeline_or_database_gives_what_it_has_and_exit_code_3() {
    let folder = TempDir::new().unwrap();
    let cut = |name: &str, file: &str, percent: usize| {
        let bytes = fs::read(exported_case(name).join("rank0_ascend_pt/ASCEND_PROFILER_OUTPUT").join(file)).unwrap();
        let path = folder.path().join(file);
        fs::write(&path, &bytes[..bytes.len() * percent / 100]).unwrap();
        npuprof("top DIR --json", &path).exits(3)
    };
    let timeline = cut("cnn-text", "trace_view.json", 80);
    let kernels = timeline.json()["kernel_count"].as_u64().unwrap();
    assert!(timeline.stderr.contains("cut-timeline") && (50..187).contains(&kernels), "{kernels}");
    let database = cut("cnn-db", "ascend_pytorch_profiler_0.db", 99);
    assert!(database.stderr.contains("damaged-database") && database.json()["kernel_count"] == 187);
}
