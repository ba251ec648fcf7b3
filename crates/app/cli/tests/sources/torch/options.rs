//! The options that make the timeline smaller.

use std::fs;
use std::process::Command;

use npuprof_sim::Job;
use serde_json::Value;

use super::{Analysed, simulate};
use crate::support::{finish, npuprof};

fn events(trace: Value) -> Vec<String> {
    let real = trace.as_array().unwrap().iter().filter(|event| event["ph"] != "M");
    let mut events: Vec<_> = real.map(Value::to_string).collect();
    events.sort();
    events
}

#[test]
fn each_option_takes_away_only_what_it_names() {
    let root = tempfile::tempdir().unwrap();
    let (profiles, ..) = simulate(&Job { kernels: 600, layers: 1, ..Job::default() }, root.path());
    let (run, out) =
        (|options| npuprof(&format!("torch DIR {options}"), &profiles[0]).exits(0), Analysed::of(&profiles[0]));
    run("");
    let whole = events(out.json("trace_view"));

    run("--no-python");
    let others = whole.iter().filter(|event| !event.contains("\"python_function\""));
    assert!(others.clone().count() < whole.len() && others.eq(&events(out.json("trace_view"))));

    fs::write(profiles[0].join("lanes.json"), r#"{"json_process": {"ascend": true}}"#).unwrap();
    run("--reports DIR/lanes.json");
    let left = events(out.json("trace_view")).concat();
    assert!(left.contains("Task Type") && left.contains("cpu_op") && !left.contains("Node@launch"));

    run("--gzip --slice-size 1M");
    let slices = (0..).map(|number| out.0.join(format!("trace_view_slice_{number}.json.gz")));
    let slices: Vec<_> = slices.take_while(|slice| slice.exists()).collect();
    let mut joined: Vec<_> =
        slices.iter().flat_map(|slice| events(finish(Command::new("zcat").arg(slice)).json())).collect();
    joined.sort();
    assert!(slices.len() > 1 && joined == whole && !out.has("trace_view.json"), "{slices:?}");
}
