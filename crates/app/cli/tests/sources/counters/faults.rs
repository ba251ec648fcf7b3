use std::fs;

use npuprof_format::counters::OVERFLOWED;
use npuprof_sim::{ASCEND_910A, ASCEND_910B, Core, MS, Operator, Setup, Span};

use super::{Done, Scene, assert_cells, counts, matmul};
use crate::support::{Exported, export, npuprof};

const COLUMNS: &str = "counter columns in op_summary";
const RECORD_BYTES: usize = 128;

#[test]
fn impossible_counts_are_not_printed_and_the_rest_are() {
    let mut scene = Scene::counting_pipes(ASCEND_910B);
    scene.count(&matmul(1), counts(7_613_128_287_051, &[18_000, 0, 0, 0, 0, 0, 100, 5]));
    scene.count(&matmul(1), counts(90_000, &[45_000, 0, 400_000, 0, u64::MAX]));
    let done = scene.export();
    let rows = done.out.csv("op_summary");
    assert_cells(&rows[0], "aicore_time(us)=N/A aic_total_cycles=N/A aic_mac_ratio=N/A cube_utilization(%)=N/A");
    assert_cells(&rows[0], "aic_mac_time(us)=10.0 aic_icache_miss_rate=0.05");
    assert_cells(&rows[1], "aic_mac_ratio=0.5 aic_scalar_ratio=N/A aic_scalar_time(us)=N/A aic_mte2_ratio=N/A");
    assert_eq!(done.out.codes(), ["counter-impossible"]);
    assert_eq!(done.out.health()["status"], "complete");
}

#[test]
fn a_record_can_say_that_it_wrapped_and_a_helping_block_can_be_lost() {
    let (mut scene, attention) = (Scene::counting_pipes(ASCEND_910B), Operator::new("Attention", Core::MixedCube));
    let (id, run) = scene.run(&attention);
    scene.capture.count(&attention, id, run, &counts(9000, &[]), &counts(18_000, &[]));
    let path = scene.capture.finish().unwrap();
    let file = path.join("device_0/data/ffts_profile.data.0.slice_0");
    let mut bytes = fs::read(&file).unwrap();
    // The first of two blocks gets another task's id, and the kernel's own record gets the flag.
    bytes[4] ^= 1;
    bytes[2 * RECORD_BYTES + 17] |= OVERFLOWED;
    fs::write(&file, bytes).unwrap();
    let out = export(&path);
    assert_cells(&out.csv("op_summary")[0], "aic_total_cycles=N/A aiv_total_cycles=N/A aiv_vec_time(us)=N/A");
    assert_eq!(out.codes(), ["counter-impossible"]);
}

#[test]
fn records_without_a_time_are_matched_from_the_end_once_the_oldest_are_gone() {
    let (mut scene, operator) =
        (Scene::with(Setup { slice_bytes: 4 * RECORD_BYTES, ..Setup::on(ASCEND_910A) }), matmul(1));
    scene.capture.select_counters(ASCEND_910A.pipe_metrics);
    let (id, first) = scene.run(&operator);
    scene.capture.count(&operator, id, first, &counts(1000, &[]), &counts(0, &[]));
    for number in 2..=6 {
        let run = Span::new(number * MS, first.duration());
        scene.capture.execute(&operator, id, run);
        scene.capture.count(&operator, id, run, &counts(1000 * number as u64, &[]), &counts(0, &[]));
    }
    let path = scene.capture.finish().unwrap();
    for file in ["aicore.data.0.slice_0", "aicore.data.0.slice_0.done"] {
        fs::remove_file(path.join("device_0/data").join(file)).unwrap();
    }
    npuprof("export DIR", &path).exits(3);
    let rows = Exported(path).csv("op_summary");
    let cycles: Vec<_> = rows.iter().map(|row| &row["total_cycles"]).collect();
    assert_eq!(cycles, ["N/A", "N/A", "N/A", "N/A", "5000", "6000"]);
}

#[test]
fn an_unknown_group_gives_raw_counts_and_a_missing_event_costs_only_its_metrics() {
    for (group, expected, code) in [
        (("Newer", "0x416,0x9"), "aic_r416=300.0 aic_r9=200.0", "unknown-metrics"),
        (("PipeUtilizationExct", "0x416,0x9"), "aic_mac_ratio=N/A aic_scalar_ratio=0.2", "events-missing"),
    ] {
        let mut scene = Scene::on(ASCEND_910B);
        scene.capture.select_counters([group; 2]);
        scene.count(&matmul(1), counts(1000, &[300, 200]));
        let done = scene.export();
        assert_cells(&done.out.csv("op_summary")[0], expected);
        assert_eq!(done.out.codes(), [code]);
    }
}

#[test]
fn a_kernel_without_a_record_is_named() {
    let mut scene = Scene::counting_pipes(ASCEND_910B);
    scene.count(&matmul(1), counts(1000, &[]));
    scene.run(&matmul(1));
    let done = scene.export();
    assert_cells(&done.out.csv("op_summary")[1], "aicore_time(us)=N/A cube_utilization(%)=N/A");
    assert_eq!(done.out.codes(), ["kernel-uncounted"]);
}

#[test]
fn absent_columns_have_a_reason() {
    let mut sampling = Scene::on(ASCEND_910B);
    sampling.capture.select_sampling(ASCEND_910B.pipe_metrics, 10);
    for (mut scene, code, why) in [
        (Scene::on(ASCEND_910B), 0, "--ai-core=on"),
        (Scene::counting_pipes(ASCEND_910B), 3, "has no ffts_profile"),
        (sampling, 3, "--aic-mode=task-based"),
    ] {
        scene.run(&matmul(1));
        let path = scene.capture.finish().unwrap();
        npuprof("export DIR", &path).exits(code);
        let done = Done { out: Exported(path), _folder: scene.folder };
        assert!(!done.out.csv("op_summary")[0].contains_key("aicore_time(us)"));
        assert!(done.why_absent(COLUMNS).contains(why), "{}", done.why_absent(COLUMNS));
    }
}
