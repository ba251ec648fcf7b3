use npuprof_format::counters::PowerChanges;
use npuprof_sim::counters::{FusedPart, Period};
use npuprof_sim::{ASCEND_910B, ASCEND_950, Clocks, MS, Span, US};
use serde_json::{Value, json};

use super::{Scene, matmul};
use crate::support::nanos;

/// Each event's name, its time since the collection began, its microseconds and one of its arguments.
fn digest(events: &[Value], argument: &str) -> Value {
    let time = |event: &Value| nanos(event["ts"].as_str().unwrap()) - Clocks::default().epoch(0);
    events.iter().map(|event| json!([event["name"], time(event), event["dur"], event["args"][argument]])).collect()
}

#[test]
fn frequency_and_voltage_begin_at_the_last_level_before_the_collection() {
    let mut scene = Scene::on(ASCEND_910B);
    scene.run(&matmul(1));
    scene.capture.power_info(PowerChanges::FREQUENCY, &[(-9 * MS, 800), (MS, 0), (MS + 100 * US, 1650)]);
    scene.capture.power_info(PowerChanges::CORE_VOLTAGE, &[(-9 * MS, 830), (MS, 870)]);
    let done = scene.export();
    // The nominal frequency comes first, and the last level is repeated at the end.
    assert_eq!(done.out.select("SELECT freq FROM AICORE_FREQ").concat(), ["1800", "800", "1650", "1650"]);
    let voltages: Vec<_> =
        done.out.events("Voltage Info", "C").iter().map(|event| event["args"]["mV"].clone()).collect();
    assert_eq!(voltages, [830, 870, 870]);
    assert_eq!(done.out.codes(), ["counter-impossible"]);
}

#[test]
fn each_die_has_its_frequency() {
    let mut scene = Scene::on(ASCEND_950);
    scene.run(&matmul(1));
    scene.capture.die_frequency(0, MS, 1420);
    scene.capture.die_frequency(1, MS, 1525);
    let done = scene.export();
    assert_eq!(done.out.select("SELECT dieId, freq FROM AICORE_FREQ"), [["0", "1420"], ["1", "1525"]]);
    assert_eq!(done.out.events("AI Core Freq", "C")[1]["name"], "AI Core Freq Die 1");
}

#[test]
fn the_first_and_the_last_block_are_shown() {
    let mut scene = Scene::counting_pipes(ASCEND_950);
    let (id, run) = scene.run(&matmul(3));
    for (core, delay, duration) in [(4, 2000, 9000), (5, 3000, 500), (6, 1000, 70_250)] {
        scene.capture.block(id, false, core, Span::new(run.start + delay, duration));
    }
    let expected = json!([["Stream 2 MatMul", 1_051_000, 70.25, 6], ["Stream 2 MatMul", 1_053_000, 0.5, 5]]);
    assert_eq!(digest(&scene.export().out.events("Block Detail", "X"), "Core Id"), expected);
}

#[test]
fn overlapping_parts_of_a_fused_task_keep_their_own_ends() {
    let mut scene = Scene::on(ASCEND_950);
    let (id, run) = scene.run(&matmul(1));
    for (engine, span) in [(2, run), (4, Span::new(run.start + US, 2500))] {
        scene.capture.fused_part(id, FusedPart { engine, mission: 9, accelerator: 7, span });
    }
    let done = scene.export();
    let events = done.out.events("Fusion Task", "X");
    let expected = json!([["Fusion AICORE", 1_050_000, 100.0, null], ["Fusion CCU", 1_051_000, 2.5, 9]]);
    assert_eq!(digest(&events, "Mission Id"), expected);
    assert_eq!(events[1]["args"]["Ccu Die Id"], 1);
    assert_eq!(done.out.codes(), [""; 0]);
}

#[test]
fn a_trace_gives_the_spans_of_each_pipe() {
    let mut scene = Scene::on(ASCEND_950);
    scene.run(&matmul(1));
    // 165 cycles are 100 ns.
    scene.capture.trace_pipes("12_aiv1", 300, MS, &[(165, 0b01), (330, 0b11), (165, 0b10), (1650, 0)]);
    let done = scene.export();
    let expected = json!([["SU", 1_000_100, 0.3, 300], ["VEC", 1_000_300, 1.1, 300]]);
    assert_eq!(digest(&done.out.events("Biu Perf", "X"), "Block Id"), expected);
    assert!(done.out.events("Biu Perf", "M").iter().any(|event| event["args"]["name"] == "Group12-aiv1"));
}

#[test]
fn periods_are_told_apart_although_their_counts_wrap() {
    let mut scene = Scene::on(ASCEND_910B);
    scene.run(&matmul(1));
    scene.capture.set("instrProfilingFreq", 1800);
    let periods = [Period { busy: [900, 0, 1620, 0, 0, 0], bus: [70_000, 2, 3, 4] }; 4];
    scene.capture.periods("1_aic", &periods);
    scene.capture.periods("1_aiv1", &periods);
    let done = scene.export();
    for (lane, pipe, ratio) in [("aic_core1_group1", "Cube", 0.9), ("aiv1_core28_group1", "Vector", 0.5)] {
        let events = digest(&done.out.events(lane, "X"), "ratio");
        let first = events[0][1].as_i64().unwrap();
        assert_eq!(events, (0..4).map(|period| json!([pipe, first + period * US, ratio, ratio])).collect::<Value>());
    }
    let traffic = done.out.events("biu_group1", "C");
    assert_eq!(traffic[..4].iter().map(|event| &event["args"]["flow"]).collect::<Vec<_>>(), [70_000, 2, 3, 4]);
}
