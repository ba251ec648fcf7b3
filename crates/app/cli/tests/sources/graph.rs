//! Graphs: their step traces and tables, and the export of chosen iterations.

use std::path::Path;

use npuprof_sim::graph::tag;
use npuprof_sim::{Capture, Clocks, Core, HARDWARE, Hardware, MS, Operator, Setup, Span, US};

use crate::support::{Exported, Row, export, nanos, npuprof};

/// Model 1 trains for four iterations, which begin 10 ms apart and take 3, 6, 5 and 4 ms. Model 2 runs after the first.
pub fn training(dir: &Path, hardware: Hardware) -> Capture {
    let mut capture = Capture::new(dir, Setup::on(hardware));
    let operators = [Operator::new("GetNext", Core::AiCpu), Operator::new("MatMul", Core::Cube)];
    let train = capture.load_graph(1, "train", &operators, 5, MS);
    capture.fusion("MatMul", &["MatMul", "BiasAdd"], 2048, MS + 2 * US);
    capture.static_memory(1, "", 512, MS + 3 * US);
    let infer = capture.load_graph(2, "infer", &[Operator::new("Conv2D", Core::Cube)], 8, 2 * MS);
    for (iteration, millis) in (1..).zip([3, 6, 5, 4]) {
        let start = iteration as i64 * 10 * MS;
        let fetch = Span::new(start + 100 * US, millis * 10 * US);
        capture.run_graph(&train, iteration, Span::new(start, millis * MS), &[fetch, Span::new(start + MS, MS)]);
        capture.ai_cpu_kernel(train.kernels[0].1, fetch);
        capture.dequeue("batches", iteration - 1, fetch);
        capture.trace_span(1, iteration, tag::GET_NEXT.start, 5, fetch);
        capture.trace_span(1, iteration, tag::FORWARD_START, 5, Span::new(start + MS, MS));
        capture.trace_span(1, iteration, tag::COLLECTIVE.start, 6, Span::new(start + 2 * MS, 500 * US));
    }
    capture.run_graph(&infer, 1, Span::new(15 * MS, 2 * MS), &[Span::new(16 * MS, 500 * US)]);
    capture
}

fn column(rows: &[Row], name: &str) -> Vec<String> {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn every_chip_has_the_step_trace_and_the_tables_of_its_graphs() {
    for hardware in HARDWARE {
        let dir = tempfile::tempdir().unwrap();
        let out = export(&training(dir.path(), hardware).finish().unwrap());
        let steps = out.csv("step_trace");
        assert_eq!([column(&steps, "Model ID").concat(), column(&steps, "Iteration ID").concat()], ["12111", "11234"]);
        let names = ["Iteration Time", "FP to BP Time", "Iteration Refresh", "Data Aug Bound", "Reduce Duration"];
        assert_eq!(names.map(|name| nanos(&steps[2][&format!("{name}(us)")])), [6 * MS, MS, 4 * MS, 4 * MS, 500 * US]);
        assert_eq!(
            [&steps[1]["FP Start(us)"], &steps[1]["Reduce Start(us)"], &steps[0]["Data Aug Bound(us)"]],
            ["N/A"; 3]
        );
        let in_lane =
            |name: &str| out.events("Ascend Hardware", "X").iter().filter(|event| event["cat"] == name).count();
        assert_eq!(["Iteration Time", "Reduce", "GetNext Time"].map(in_lane), [5, 4, 4]);

        let kernels = out.csv("aicpu");
        assert_eq!(column(&kernels, "Node"), ["GetNext"; 4]);
        assert_eq!(["Task_time(us)", "Compute_time(us)"].map(|name| nanos(&kernels[1][name])), [60 * US, 58 * US]);
        assert_eq!(nanos(&out.csv("dp")[0]["Timestamp(us)"]), Clocks::default().epoch(10 * MS + 130 * US));
        assert_eq!(column(&out.csv("aicpu_mi"), "Queue Size").concat(), "0123");
        let (fusion, memory) = (&out.csv("fusion_op")[0], &out.csv("static_op_mem")[0]);
        assert_eq!(
            ["Model Name", "Original Ops", "Memory Total(KB)"].map(|name| &fusion[name]),
            ["train", "MatMul;BiasAdd", "2.0"]
        );
        assert_eq!(["Op Name", "Node Index End", "Size(KB)"].map(|name| &memory[name]), ["TOTAL", "4294967295", "0.5"]);
    }
}

#[test]
fn chosen_iterations_keep_only_their_own_tasks_and_calls() {
    let dir = tempfile::tempdir().unwrap();
    training(dir.path(), HARDWARE[2]).finish().unwrap();
    npuprof("export DIR --model-id 1 --iteration-id 1 --iteration-count 2", dir.path()).exits(0);
    let out = Exported(dir.path().into());
    assert_eq!(column(&out.csv("op_summary"), "Op Name"), ["GetNext", "MatMul", "GetNext", "MatMul"]);
    assert_eq!((out.csv("aicpu").len(), out.csv("step_trace").len()), (2, 5));
    npuprof("--export=on --output=DIR --model-id=1 --iteration-id=4", dir.path()).exits(0);
    let calls = out.events("CANN", "X");
    assert!(calls.iter().all(|call| nanos(call["ts"].as_str().unwrap()) > Clocks::default().epoch(29 * MS)));
    let iterations = out.events("Ascend Hardware", "X").into_iter().filter(|event| event["cat"] == "Iteration Time");
    assert_eq!(iterations.map(|event| event["name"].clone()).collect::<Vec<_>>(), ["Iteration 4"]);
    assert_eq!((out.select("SELECT count(*) FROM TASK"), calls.is_empty()), (vec![vec!["2".into()]], false));
}

#[test]
fn an_id_that_does_not_exist_is_answered_with_those_that_do() {
    let dir = tempfile::tempdir().unwrap();
    training(dir.path(), HARDWARE[2]).finish().unwrap();
    let refusal = |options: &str| npuprof(&format!("export DIR {options}"), dir.path()).exits(1).stderr;
    assert!(refusal("--model-id 9 --iteration-id 1").contains("one of: 1, 2"));
    assert!(refusal("--model-id 1 --iteration-id 4 --iteration-count 2").contains("no iteration 5"));
    assert!(refusal("--iteration-id 0").contains("iterations: 1 to 4"));
    assert!(!dir.path().join("mindstudio_profiler_output").exists());
}

#[test]
fn an_older_drivers_text_files_give_the_same_tables() {
    let dir = tempfile::tempdir().unwrap();
    let mut capture = Capture::new(dir.path(), Setup::on(HARDWARE[0]));
    let stamp = Clocks::default().host_uptime + MS;
    capture.append_device(
        "DATA_PREPROCESS.DP",
        format!("[{stamp}] Last queue dequeue, source:It, index:0, size:11 \n\0").as_str(),
    );
    capture.append_device(
        "DATA_PREPROCESS.AICPUMI",
        "Node:GetNext_dequeue_wait, queue size:8, Run start:70, Run end:92\n\0",
    );
    let out = export(&capture.finish().unwrap());
    let (event, wait) = (&out.csv("dp")[0], &out.csv("aicpu_mi")[0]);
    assert_eq!((nanos(&event["Timestamp(us)"]), &*event["Cached Buffer Size"]), (Clocks::default().epoch(MS), "11"));
    assert_eq!(["Start Time(us)", "End Time(us)", "Queue Size"].map(|name| &wait[name]), ["70", "92", "8"]);
}

#[test]
fn an_older_drivers_binary_files_give_iterations_kernels_and_queues() {
    for hardware in HARDWARE {
        let dir = tempfile::tempdir().unwrap();
        let mut capture = Capture::new(dir.path(), Setup::on(hardware));
        let id = capture.next_task(5, MS);
        // The first precedes the collection.
        for (iteration, start) in [(1, -9 * MS), (2, 10 * MS), (3, 20 * MS)] {
            capture.older_iteration(7, iteration, Span::new(start, 4 * MS), (id, Span::new(start + MS, 60 * US)));
        }
        let out = export(&capture.finish().unwrap());
        let (steps, kernels) = (out.csv("step_trace"), out.csv("aicpu"));
        assert_eq!([column(&steps, "Model ID").concat(), column(&steps, "Iteration ID").concat()], ["77", "23"]);
        assert_eq!(nanos(&steps[1]["Iteration Time(us)"]), 4 * MS);
        assert_eq!(Vec::from_iter(kernels.iter().map(|kernel| nanos(&kernel["Compute_time(us)"]))), [58 * US; 2]);
        assert_eq!(nanos(&out.csv("dp")[2]["Timestamp(us)"]), Clocks::default().epoch(21 * MS + 60 * US));
        let skipped = &out.health()["sources"]["device_0/DATA_PREPROCESS.AICPU"]["skipped"];
        assert_eq!(skipped["before the collection began"], 1);
    }
}
