//! Operators, Python calls, memory and the user's own text.

use npuprof_format::torch::{MemoryUsage, field};
use npuprof_sim::torch::Recorder;
use npuprof_sim::{Core, Operator, Setup, US};
use serde_json::json;

use super::{Analysed, QUEUE_THREAD, Scene, micros};
use crate::support::npuprof;

const DURATIONS: [&str; 4] =
    ["Name", "Host Self Duration(us)", "Device Self Duration(us)", "Device Total Duration(us)"];

#[test]
fn a_kernel_belongs_to_the_thread_that_asked_for_it() {
    let mut scene = Scene::new();
    let main = scene.torch.thread;
    scene.torch.op("outer", micros(100, 400));
    scene.torch.op("queued", micros(190, 210));
    scene.torch.op("direct", micros(300, 330));
    scene.queue_kernel("Add", Core::Vector, 200, micros(260, 267));
    scene.capture.thread = main;
    scene.capture.kernel(&Operator::new("Mul", Core::Vector), 2, micros(310, 320), micros(340, 342));
    scene.torch.thread = 77;
    scene.torch.op("pin_memory", micros(195, 500));
    let (_root, out) = scene.analyse();
    let expected = [
        "outer|250.000|0.000|9.000",
        "queued|20.000|7.000|7.000",
        "pin_memory|305.000|0.000|0.000",
        "direct|30.000|2.000|2.000",
    ];
    assert_eq!(out.columns("operator_details", &DURATIONS), expected);
    let launchers = "SELECT s.value FROM PYTORCH_API p JOIN CONNECTION_IDS c ON c.id = p.connectionId \
        JOIN TASK t ON t.connectionId = c.connectionId JOIN STRING_IDS s ON s.id = p.name ORDER BY t.startNs";
    assert_eq!(out.select(launchers), ["queued", "direct"]);
}

#[test]
fn backward_operators_count_for_what_waits_for_them_and_have_an_arrow() {
    let mut scene = Scene::new();
    scene.torch.op_with(micros(50, 60), 9, false, &[(field::NAME, "aten::mm")]);
    scene.torch.op("backward", micros(100, 400));
    scene.torch.thread = 77;
    scene.torch.op_with(micros(190, 210), 9, true, &[(field::NAME, "MmBackward0")]);
    scene.queue_kernel("MatMul", Core::Cube, 200, micros(260, 267));
    let (_root, out) = scene.analyse();
    assert_eq!(out.columns("operator_details", &DURATIONS)[1], "backward|280.000|0.000|7.000");
    let [from, to] = ["s", "f"].map(|phase| out.events("fwdbwd", phase).remove(0));
    assert_eq!([&from["tid"], &to["tid"], &from["id"], &to["id"]], [4242, 77, 9, 9]);
}

#[test]
fn a_workspace_is_charged_to_the_operator_that_queued_its_task() {
    let mut scene = Scene::new();
    scene.torch.op("atb::add", micros(190, 210));
    scene.torch.op("empty_tensor", micros(192, 196));
    scene.torch.op("aten::later", micros(240, 280));
    scene.queue_kernel("Add", Core::Vector, 200, micros(300, 320));
    scene.torch.memory(MemoryUsage::ALLOCATE, 0x100, 1 << 20, 194 * US);
    scene.torch.memory(MemoryUsage::FREE_BLOCK, 0x100, 1 << 20, 500 * US);
    scene.torch.memory(MemoryUsage::FREE, 0x100, 1 << 20, 501 * US);
    scene.torch.memory(MemoryUsage::ALLOCATE, 0x100, 512, 600 * US);
    scene.torch.thread = QUEUE_THREAD;
    scene.torch.memory(MemoryUsage::ALLOCATE, 0x900, 2048, 252 * US);
    let (_root, out) = scene.analyse();
    let rows = out.columns("operator_memory", &["Name", "Size(KB)", "Duration(us)", "Active Duration(us)"]);
    assert_eq!(rows, ["atb::add|1024.0|307.000|306.000", "atb::add|2.0||", "|0.5||"]);
    assert_eq!(out.columns("memory_record", &["Component", "Total Allocated(MB)"])[..2], ["PTA|1.0", "PTA+GE|1.0"]);
    assert_eq!(out.select("SELECT size, duration FROM OP_MEMORY"), ["1048576|307000", "2048|NULL", "512|NULL"]);
}

#[test]
fn a_profile_of_the_cpu_alone_has_its_calls_stacks_and_collections() {
    let (root, setup) = (tempfile::tempdir().unwrap(), Setup::default());
    let mut torch = Recorder::new(root.path(), &setup);
    torch.info["config"]["common_config"]["activities"] = json!(["ProfilerActivity.CPU"]);
    let fields =
        [(field::NAME, "aten::mm"), (field::STACK, "a.py(1): f;b.py(2): g"), (field::FLOPS, "mat1_size:[2, 3]")];
    torch.op_with(micros(30, 40), -1, false, &fields);
    torch.function("main.py(1): run", micros(10, 90));
    [(7, 20), (8, 50), (7, 70)]
        .into_iter()
        .for_each(|(address, at)| torch.module("Linear", address, micros(at, at + 5)));
    torch.collect_garbage(micros(95, 99));
    npuprof("torch DIR", &torch.finish().unwrap()).exits(0);
    let out = Analysed::of(root.path());

    let names: Vec<_> = out.events("python_function", "X").iter().map(|call| call["name"].clone()).collect();
    assert_eq!(names, ["main.py(1): run", "nn.Module: Linear_0", "nn.Module: Linear_1", "nn.Module: Linear_0"]);
    let op = out.events("cpu_op", "X").remove(0);
    assert_eq!([&op["ts"], &op["args"]["flops"]], ["1780000000000030.000", "mat1_size:[2, 3]"]);
    let frames = "SELECT value FROM PYTORCH_API p JOIN PYTORCH_CALLCHAINS c ON c.id = callchainId \
        JOIN STRING_IDS s ON s.id = stack ORDER BY stackDepth";
    assert_eq!(out.select(frames), ["a.py(1): f", "b.py(2): g"]);
    assert_eq!(out.select("SELECT endNs - startNs FROM GC_RECORD"), ["4000"]);
    assert!(out.json("capture_health")["absent"].to_string().contains("ProfilerActivity.NPU"));
}

#[test]
fn the_users_text_stays_text_in_a_csv_and_exact_elsewhere() {
    const NAME: &str = "=cmd|\"a,b\"\\\n前向";
    let (mut scene, note) = (Scene::new(), json!({"path": "C:\\new \"run\"", "名字": ["'; DROP TABLE TASK"]}));
    scene.torch.op(NAME, micros(10, 20));
    scene.torch.metadata["it's \"mine\""] = note.clone();
    let (_root, out) = scene.analyse();
    assert_eq!(out.columns("operator_details", &["Name"]), [format!("'{NAME}")]);
    assert_eq!(out.events("cpu_op", "X")[0]["name"], NAME);
    assert_eq!(out.select("SELECT value FROM PYTORCH_API JOIN STRING_IDS ON id = name"), [NAME]);
    let stored = out.select("SELECT value FROM META_DATA WHERE name = 'it''s \"mine\"'").remove(0);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&stored).unwrap(), note);
}
