//! What PyTorch and MindSpore record in the folder around a capture.

use std::fs;

use npuprof_format::torch::{self, Head, HostRange, MemoryUsage, field};
use npuprof_sim::torch::Recorder;
use npuprof_sim::{Capture, Core, MS, Operator, Span, US};
use zerocopy::FromZeros;

use super::at;

fn recorder(capture: &Capture) -> Recorder {
    Recorder::new(capture.path().parent().unwrap(), &capture.setup)
}

pub fn operators(capture: &mut Capture) {
    let mut recorder = recorder(capture);
    recorder.op("ProfilerStep#1", Span::new(MS, 5 * MS));
    let fields = [
        (field::NAME, "aten::mm"),
        (field::INPUT_TYPES, "float;float"),
        (field::INPUT_SHAPES, "2,3;3,4"),
        (field::STACK, "a.py(1): f;b.py(2): g"),
        (field::MODULES, "Linear"),
    ];
    recorder.op_with(at(2), 7, false, &fields);
    recorder.op_with(at(5), 7, true, &[(field::NAME, "MmBackward0")]);
    capture.thread += 1;
    recorder.queue("aclnnMm", Span::new(2 * MS + US, US), capture.thread, Span::new(3 * MS - US, 200 * US));
    capture.kernel(&Operator::new("MatMul", Core::Cube), 2, at(3), at(4));
    recorder.finish().unwrap();
}

pub fn python_and_memory(capture: &mut Capture) {
    let mut recorder = recorder(capture);
    recorder.module("Linear", 4096, Span::new(MS, 3 * MS));
    recorder.function("a.py(1): forward", Span::new(MS + US, 2 * MS));
    recorder.op("aten::empty", at(2));
    recorder.memory(MemoryUsage::ALLOCATE, 4096, 512, 2 * MS + US);
    recorder.memory(MemoryUsage::FREE, 4096, 512, 3 * MS);
    recorder.memory(MemoryUsage::FREE_BLOCK, 4096, 512, 4 * MS);
    recorder.collect_garbage(at(5));
    recorder.finish().unwrap();
}

pub fn mindspore(capture: &mut Capture) {
    let events = [
        ("ProfilerStep#1", HostRange::MODULE_PYTHON, HostRange::NO_FLOW, Span::new(MS, 5 * MS)),
        ("net.py(3):nn.Cell.Dense.__call__", 0, HostRange::NO_FLOW, Span::new(MS + US, 2 * MS)),
        ("MatMul", HostRange::MODULE_EAGER, HostRange::NO_FLOW, at(2)),
        (HostRange::ENQUEUE, HostRange::MODULE_EAGER, 1, Span::new(2 * MS + US, US)),
        ("MatMul", HostRange::MODULE_KERNEL, 1, at(4)),
    ];
    let mut bytes = Vec::new();
    for (name, module, flow, span) in events {
        let range = HostRange {
            thread: u64::from(capture.thread).into(),
            flow: flow.into(),
            start: capture.host_ticks(span.start).into(),
            end: capture.host_ticks(span.end).into(),
            module: module.into(),
            is_python_call: u8::from(module == 0),
            ..FromZeros::new_zeroed()
        };
        range.encode(&[(HostRange::NAME, name)], &mut bytes);
    }
    let folder = capture.path().with_file_name(torch::FOLDER);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(HostRange::FILE), bytes).unwrap();
    recorder(capture).finish().unwrap();
}
