//! Kernels and collectives in their steps.

use npuprof_sim::{Core, Job, Operator, TaskKind};

use super::{Analysed, Scene, micros, simulate};
use crate::support::{nanos, npuprof, select};

#[test]
fn every_kernel_is_in_order_in_its_step_and_under_its_operator() {
    let root = tempfile::tempdir().unwrap();
    let (profiles, ranks, steps) = simulate(&Job::default(), root.path());
    npuprof("torch DIR", root.path()).exits(0);
    let out = Analysed::of(&profiles[0]);

    let of_step = steps.iter().flat_map(|step| step.kernels().map(|(task, _)| (task.run, step.number)));
    let mut truth: Vec<_> =
        of_step.map(|(run, step)| (ranks[0].epoch(run.start), run.duration(), step.to_string())).collect();
    truth.sort();
    let row = |row: &crate::support::Row| {
        (nanos(&row["Start Time(us)"]), nanos(&row["Duration(us)"]), row["Step Id"].clone())
    };
    assert_eq!(out.csv("kernel_details").iter().map(row).collect::<Vec<_>>(), truth);

    let products = steps.iter().flat_map(|step| step.kernels()).filter(|(_, op)| &*op.op_type == "MatMulV2");
    let operators = out.csv("operator_details");
    let linear = operators.iter().filter(|row| row["Name"] == "aten::linear");
    let on_cube: Vec<_> = linear.map(|row| nanos(&row["Device Total Duration With AICore(us)"])).collect();
    assert_eq!(on_cube, products.map(|(task, _)| task.run.duration()).collect::<Vec<_>>());
    assert_eq!(out.events("async_npu", "f").len(), truth.len() + steps.len(), "each step copies once");
    assert_eq!(out.select("SELECT count(*) FROM STEP_TIME"), [steps.len().to_string()]);
    assert!(out.has("analyse.done") && out.codes().is_empty(), "{:?}", out.codes());
}

#[test]
fn a_step_with_no_flows_keeps_its_kernels_among_good_ones() {
    let mut scene = Scene::new();
    for (step, start) in [(1, 100), (2, 400), (3, 700)] {
        scene.torch.op(&format!("ProfilerStep#{step}"), micros(start, start + 250));
    }
    // The device is still busy with step 1 when the host begins step 2, which replays a kernel of earlier times.
    scene.queue_kernel("Add", Core::Vector, 200, micros(300, 420));
    let replayed = Operator::new("Mul", Core::Vector);
    scene.capture.kernel(&replayed, 3, micros(-900, -890), micros(500, 530));
    scene.queue_kernel("Sub", Core::Vector, 710, micros(800, 810));
    let (_root, out) = scene.analyse();
    assert_eq!(out.columns("kernel_details", &["Step Id", "Name"]), ["1|Add", "2|Mul", "3|Sub"]);
    let times = ["1|120.000|200.000", "2|30.000|100.000", "3|10.000|100.000"];
    assert_eq!(out.columns("step_trace_time", &["Step", "Computing", "Preparing"]), times);
    let in_database = select(&out.0.join("analysis.db"), "SELECT step, computing, preparing FROM StepTraceTime");
    assert_eq!(in_database, [["1", "120", "200"], ["2", "30", "100"], ["3", "10", "100"]]);
}

#[test]
fn each_device_of_a_process_has_its_own_rows() {
    let mut scene = Scene::new();
    scene.torch.op("ProfilerStep#7", micros(100, 900));
    scene.queue_kernel("Add", Core::Vector, 200, micros(300, 320));
    scene.capture.use_device(1);
    scene.queue_kernel("Mul", Core::Vector, 400, micros(500, 505));
    let (_root, out) = scene.analyse();
    assert_eq!(out.columns("step_trace_time", &["Device_id", "Step", "Computing"]), ["0|7|20.000", "1|7|5.000"]);
    assert_eq!(out.select("SELECT * FROM RANK_DEVICE_MAP"), ["-1|0", "-1|1"]);
}

#[test]
fn the_level_chooses_the_outputs() {
    let at = |level: &str| {
        let mut scene = Scene::new();
        scene.torch.info["config"]["experimental_config"]["_profiler_level"] = level.into();
        scene.torch.op("aten::add", micros(190, 210));
        scene.queue_kernel("Add", Core::Vector, 200, micros(300, 320));
        scene.capture.task(TaskKind::EVENT_RECORD, 2, 400_000, micros(410, 411));
        scene.analyse()
    };
    let [(_a, none), (_b, zero), (_c, one)] = ["Level_none", "Level0", "Level1"].map(at);
    assert!(none.has("operator_details.csv") && !none.has("kernel_details.csv") && !none.has("analysis.db"));
    assert!(none.json("capture_health")["absent"].to_string().contains("Level_none"));
    assert!(!zero.csv("kernel_details")[0].contains_key("Stream ID") && !zero.has("op_statistic.csv"));
    assert_eq!(zero.columns("kernel_details", &["Block Num", "Block Dim", "Mix Block Num"]), ["1|1|0"]);
    let shows_calls = |out: &Analysed| out.json("trace_view").to_string().contains("Node@launch");
    assert!(!shows_calls(&zero) && shows_calls(&one) && one.has("op_statistic.csv"));
    // No counters were collected, and the shapes stay all the same.
    assert_eq!(one.columns("kernel_details", &["Stream ID", "Input Shapes"]), ["2|\"8,16\""]);
}

#[test]
fn collectives_are_grouped_by_step_on_every_rank() {
    let root = tempfile::tempdir().unwrap();
    let (profiles, _, steps) = simulate(&Job { ranks: 3, layers: 2, kernels: 58, ..Job::default() }, root.path());
    npuprof("torch DIR -j 2", root.path()).exits(0);
    for step in &steps {
        let (out, label) = (Analysed::of(&profiles[step.rank as usize]), format!("step{}", step.number));
        let total = &out.json("communication")[&label]["collective"]["Total Op Info"];
        let elapsed: i64 = step.collectives.iter().map(|collective| collective.run().duration()).sum();
        assert_eq!(total["Communication Time Info"]["Elapse Time(ms)"], elapsed as f64 / 1e6);

        let matrix = &out.json("communication_matrix")[&label]["collective"];
        let (_, links) =
            matrix.as_object().unwrap().iter().find(|(key, _)| key.starts_with("allreduce-total@")).unwrap();
        let bytes: u64 = step.collectives.iter().map(|collective| 2 * collective.elements).sum();
        assert_eq!(links[format!("{}-{}", step.rank, (step.rank + 1) % 3)]["Transit Size(MB)"], bytes as f64 / 1e6);

        let count = format!("SELECT count(*) FROM CommAnalyzerTime WHERE step = '{label}' AND type = 'collective'");
        assert_eq!(select(&out.0.join("analysis.db"), &count), [["2"]]);
        assert!(out.has(&format!("ascend_pytorch_profiler_{}.db", step.rank)));
    }
}
