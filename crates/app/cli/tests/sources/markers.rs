//! Marks and ranges, on the host and on streams.

use std::path::Path;

use npuprof_format::marker::RANGE_TAG;
use npuprof_sim::{Capture, Clocks, MS, Marker, Setup, Span, TaskId, US};

use crate::support::{Exported, export, nanos, npuprof};

fn exported(dir: &Path, fill: impl FnOnce(&mut Capture)) -> Exported {
    let mut capture = Capture::new(dir, Setup::default());
    fill(&mut capture);
    export(&capture.finish().unwrap())
}

/// The message of each row, with its start and duration on the device.
fn on_device(out: &Exported) -> Vec<(String, Option<(i64, i64)>)> {
    let row = |row: crate::support::Row| {
        let times = (row["Device_id"] != "host")
            .then(|| ["Start", "End"].map(|edge| nanos(&row[&format!("Device {edge}_time(us)")])));
        (row["message"].clone(), times.map(|[start, end]| (start - Clocks::default().epoch(0), end - start)))
    };
    out.csv("msprof_tx").into_iter().map(row).collect()
}

#[test]
fn a_message_is_exact_everywhere_and_stays_text_in_a_table() {
    let (dir, long) = (tempfile::tempdir().unwrap(), "推理".repeat(90));
    let messages = [long.as_str(), "=1+1", "a,\"b\"\n\\c"];
    let out = exported(dir.path(), |capture| {
        for (id, message) in (1..).zip(messages) {
            let marker = Marker::new(id, message, Span::new(id as i64 * MS, 5 * US));
            capture.marker(&Marker { domain: "loader".into(), ..marker });
        }
    });
    let rows = out.csv("msprof_tx");
    assert_eq!([&rows[0]["message"], &rows[2]["message"], &rows[2]["domain"]], [messages[0], messages[2], "loader"]);
    assert!(rows[1]["message"].ends_with("=1+1") && !rows[1]["message"].starts_with('='));
    let stored = out.select("SELECT value FROM MSTX_EVENTS JOIN STRING_IDS ON id = message ORDER BY startNs");
    assert_eq!(stored.concat(), messages);
    let timeline = crate::support::read_json(&out.file("msprof_tx", "json"));
    let spans = timeline.as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    assert_eq!(spans.map(|event| event["name"].as_str().unwrap()).collect::<Vec<_>>(), messages);
}

#[test]
fn each_replay_of_a_graph_passes_its_markers_anew() {
    // Ranges have the tag of marks before CANN 9.1.
    for tag in [RANGE_TAG, RANGE_TAG - 1] {
        let dir = tempfile::tempdir().unwrap();
        let out = exported(dir.path(), |capture| {
            for (id, message, duration) in
                [(1, "before", 0), (2, "layer", 9 * US), (3, "between", 0), (4, "ready", 0), (5, "after", 0)]
            {
                capture.marker(&Marker::new(id, message, Span::new(id as i64 * 20 * US, duration)));
            }
            for replay in [MS, 2 * MS] {
                let task = TaskId { stream: 7, task: 1 };
                [replay, replay + 30 * US].into_iter().for_each(|time| capture.trace_point(task, 3, 2, tag, time));
                capture.trace_point(TaskId { task: 2, ..task }, 3, 4, RANGE_TAG - 1, replay + 40 * US);
            }
        });
        let expected = [
            ("before", None),
            ("layer", Some((MS, 30 * US))),
            ("layer", Some((2 * MS, 30 * US))),
            ("between", None),
            ("ready", Some((MS + 40 * US, 0))),
            ("ready", Some((2 * MS + 40 * US, 0))),
            ("after", None),
        ];
        assert_eq!(on_device(&out), expected.map(|(message, times)| (message.to_owned(), times)));
        let joined = "SELECT count(*), count(DISTINCT globalTaskId) FROM TASK JOIN MSTX_EVENTS USING (connectionId)";
        assert_eq!(out.select(joined), [["4", "2"]]);
        assert_eq!(out.events("Ascend Hardware", "f").len(), 4);
    }
}

#[test]
fn a_lost_part_of_a_message_is_reported() {
    let dir = tempfile::tempdir().unwrap();
    let mut capture = Capture::new(dir.path(), Setup::default());
    capture.marker(&Marker::new(1, &["a", "b", "c"].map(|letter| letter.repeat(155)).concat(), Span::new(MS, 0)));
    let file = capture.finish().unwrap().join("host/data/aging.additional.msproftx.slice_0");
    let bytes = std::fs::read(&file).unwrap();
    std::fs::write(&file, [&bytes[..256], &bytes[512..], &bytes[512..]].concat()).unwrap();
    npuprof("export DIR", dir.path()).exits(3);
    let out = Exported(dir.path().into());
    assert_eq!(out.codes(), ["marker-message-cut"]);
    assert_eq!(out.csv("msprof_tx")[0]["message"], "a".repeat(155) + &"c".repeat(155));
}

#[test]
fn without_markers_the_health_says_why_and_the_enumeration_stays() {
    let dir = tempfile::tempdir().unwrap();
    let out = exported(dir.path(), |capture| _ = capture.memcpy(8, 2, MS, Span::new(2 * MS, US)));
    let health = out.health();
    let absence = health["absent"].as_array().unwrap().iter().find(|absence| absence["output"] == "msprof_tx").unwrap();
    assert!(absence["why"].as_str().unwrap().contains("--msproftx=on"));
    assert_eq!(out.select("SELECT name FROM ENUM_MSTX_EVENT_TYPE WHERE id = 2"), [["start/end"]]);
}
