//! The timeline's slices, and its copies.

use std::fs;

use serde_json::Value;

use crate::support::{Exported, npuprof, read_json};

fn demo(folder: &tempfile::TempDir) -> Exported {
    npuprof("demo DIR --kernels 3000", folder.path()).exits(0);
    Exported(fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path())
}

#[test]
fn slices_stay_within_their_size_and_have_each_event_once_and_every_name() {
    let folder = tempfile::tempdir().unwrap();
    let exported = demo(&folder);
    let names_and_events = |trace: Value| -> (Vec<_>, Vec<_>) {
        trace.as_array().unwrap().iter().cloned().partition(|event| event["ph"] == "M")
    };
    let (names, whole) = names_and_events(read_json(&exported.file("msprof", "json")));
    npuprof("export DIR --slice-size 1M", &exported.0).exits(0);
    let slices: Vec<_> = (0..).map_while(|number| exported.find(&format!("msprof_slice_{number}"), "json")).collect();
    assert!(slices.len() > 2 && exported.find("msprof", "json").is_none());
    let mut joined = Vec::<Value>::new();
    for slice in slices {
        assert!(fs::metadata(&slice).unwrap().len() <= 1 << 20);
        let (own_names, events) = names_and_events(read_json(&slice));
        assert_eq!(own_names, names);
        assert!(
            joined.iter().map(|event| event["ts"].as_str()).max()
                < events.iter().map(|event| event["ts"].as_str()).min()
        );
        joined.extend(events);
    }
    let [mut joined, mut whole] = [joined, whole].map(|events| events.iter().map(Value::to_string).collect::<Vec<_>>());
    joined.sort();
    whole.sort();
    assert!(joined == whole);
    npuprof("export DIR --slice-size 9K", &exported.0).exits(2);
}

#[test]
fn copies_have_the_same_size_and_direction_in_the_timeline_and_the_database() {
    let folder = tempfile::tempdir().unwrap();
    let exported = demo(&folder);
    let copies = exported.events("Ascend Hardware", "X").into_iter().filter(|event| event["name"] == "MEMCPY_ASYNC");
    let facts =
        |copy: Value| vec![copy["args"]["size(B)"].to_string(), copy["args"]["operation"].as_str().unwrap().into()];
    let shown: Vec<_> = copies.map(facts).collect();
    assert!(shown.iter().any(|copy| copy[0] != "0" && copy[1] == "host to device"));
    let stored = "SELECT size, name FROM MEMCPY_INFO JOIN TASK USING (globalTaskId) \
        JOIN ENUM_MEMCPY_OPERATION ON id = memcpyOperation ORDER BY startNs";
    assert_eq!(shown, exported.select(stored));
}
