//! Captures of kernels, graphs and markers.

use npuprof_format::graph::tag;
use npuprof_format::host::{CapturedOperator, CapturedStream, LogicalStream, NodeAttributes, Tensor, level};
use npuprof_sim::{Capture, Core, MS, Marker, Operator, Span, TaskId, TaskKind, US};
use zerocopy::{FromZeros, IntoBytes};

use super::at;

/// A kernel that uses both kinds of core where the chip has them.
pub fn matmul(capture: &Capture) -> Operator {
    let core = if capture.setup.hardware.separate_vector_cores { Core::MixedCube } else { Core::Cube };
    Operator::new("MatMul", core)
}

pub fn eager(capture: &mut Capture) {
    capture.call(level::ACL, "aclnnMatmul", Span::new(MS - US, 200 * US));
    capture.kernel(&matmul(capture).input(&[8, 4]).output(&[8]), 2, at(1), at(2));
    let (name, attributes) = (capture.hash("MatMul").into(), capture.hash("transpose:1").into());
    let attributes = NodeAttributes { name, attributes, kind: 0.into() };
    capture.report("aging.compact.node_attr_info", level::NODE, at(1).end, &attributes);
    capture.memcpy(4096, 2, 3 * MS, at(4));
}

pub fn wrapping_ids(capture: &mut Capture) {
    capture.seek_task(TaskId { stream: 2, task: 0xFFFE });
    capture.task(TaskKind::EVENT_RECORD, 2, MS, at(2));
    capture.kernel(&Operator::new("Sort", Core::AiCpu), 2, at(3), at(4));
    capture.destroy_stream(2, 5 * MS);
    capture.task(TaskKind::EVENT_WAIT, 2, 6 * MS, at(7));
}

/// A kernel that the runtime captures from a stream, and replays twice.
pub fn captured_graph(capture: &mut Capture) {
    let joined = CapturedStream { stream: 2.into(), model: 7.into(), ..FromZeros::new_zeroed() };
    capture.report("unaging.compact.capture_stream_info", level::RUNTIME, MS, &joined);
    let mut streams = LogicalStream { logical: 1.into(), count: 1.into(), ..FromZeros::new_zeroed() };
    streams.physical[0].set(2);
    capture.report("unaging.additional.logic_stream_info", level::NODE, MS, &streams);
    let id = capture.next_task(2, 2 * MS);
    capture.submit(id, TaskKind::AI_CORE, 2 * MS);
    let name = capture.hash("Add").into();
    let operator = CapturedOperator {
        model: 7.into(),
        stream: 2.into(),
        task: id.task.into(),
        name,
        op_type: name,
        tensor_count: 1.into(),
        ..FromZeros::new_zeroed()
    };
    let body = [operator.as_bytes(), Tensor::new_zeroed().as_bytes()].concat();
    let family = if capture.setup.hardware.contexts { "additional" } else { "variable" };
    capture.report(&format!("unaging.{family}.capture_op_info"), level::RUNTIME, 2 * MS, &body[..]);
    capture.run(id, TaskKind::AI_CORE, at(3));
    capture.run(id, TaskKind::AI_CORE, at(4));
}

pub fn graph(capture: &mut Capture) {
    let graph = capture.load_graph(1, "model", &[Operator::new("MatMul", Core::Cube)], 5, MS);
    capture.fusion("MatMul", &["MatMul", "Add"], 64, MS + 15 * US);
    capture.static_memory(1, "MatMul", 4096, MS + 15 * US);
    capture.run_graph(&graph, 1, Span::new(2 * MS, 2 * MS), &[at(3)]);
    capture.run_graph(&graph, 2, Span::new(5 * MS, 2 * MS), &[at(6)]);
    capture.trace_span(1, 2, tag::FORWARD_START, 5, at(6));
}

pub fn data_preparation(capture: &mut Capture) {
    let graph = capture.load_graph(1, "model", &[Operator::new("GetNext", Core::AiCpu)], 5, MS);
    let kernel = graph.kernels[0].1;
    capture.run_graph(&graph, 1, Span::new(2 * MS, 2 * MS), &[at(3)]);
    if capture.setup.hardware.contexts {
        capture.ai_cpu_kernel(kernel, at(3));
        capture.dequeue("data", 2, at(3));
    } else {
        capture.older_iteration(2, 1, Span::new(5 * MS, 2 * MS), (kernel, at(6)));
        capture.append_device("DATA_PREPROCESS.AICPUMI", "Node:GetNext, queue size:8, Run start:70, Run end:92\n\0");
        capture.append_device("Framework.device_queue", "0 0 1 4 9\n0 1 1 2 9\n1 16 1 0 9\n");
        capture.parallel_strategy("data_parallel", 1);
    }
}

pub fn markers(capture: &mut Capture) {
    capture.marker(&Marker::new(1, "step", Span::new(MS, 2 * MS)));
    capture.marker_on_stream(1, 2, MS + US, 2 * MS);
    capture.marker_on_stream(1, 2, 3 * MS - US, 4 * MS);
    capture.marker(&Marker::new(2, &"two records ".repeat(14), Span::new(5 * MS, 0)));
}
