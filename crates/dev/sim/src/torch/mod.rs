//! What PyTorch's profiler records beside a capture.
//!
//! [`write`] tells a [`Job`] as a model that PyTorch serves. Its Python thread runs a little ahead of the thread that
//! empties the task queue and makes the job's calls.

mod recorder;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use npuprof_format::torch::MemoryUsage;

pub use self::recorder::Recorder;
use crate::{Capture, Job, Rank, Span, Step, Time, US};

/// How long before its call a task is put into the queue.
const LEAD: Time = 12 * US;
const KERNELS_PER_LAYER: usize = 12;

/// Writes one `*_ascend_pt` folder for each rank into `parent`, at level 1 with modules, in little memory.
///
/// A rank's path is that of its capture, inside that folder. Its steps are left empty.
pub fn write(job: &Job, parent: &Path) -> io::Result<Vec<Rank>> {
    stream(job, parent, |_, _| {})
}

/// Like [`write`], with the allocator's records: each kernel's result lives until the next one is allocated.
pub fn write_with_memory(job: &Job, parent: &Path) -> io::Result<Vec<Rank>> {
    record(job, parent, |recorder, _, step| record_memory(recorder, &step))
}

/// Like [`write`], and hands each step to `each`.
pub fn stream(job: &Job, parent: &Path, mut each: impl FnMut(&mut Capture, Step)) -> io::Result<Vec<Rank>> {
    record(job, parent, |_, capture, step| each(capture, step))
}

fn record(job: &Job, parent: &Path, mut each: impl FnMut(&mut Recorder, &mut Capture, Step)) -> io::Result<Vec<Rank>> {
    let (mut recorders, mut written) = (BTreeMap::new(), Ok(()));
    let ranks = Job { in_torch_folder: true, ..job.clone() }.stream(parent, |capture, step| {
        let folder = capture.path().parent().unwrap_or(parent);
        let recorder = recorders.entry(step.rank).or_insert_with(|| Recorder::new(folder, &capture.setup));
        record_calls(recorder, &step, capture.thread);
        record_modules(recorder, &step, job.layers as usize);
        if written.is_ok() {
            written = recorder.flush();
        }
        each(recorder, capture, step);
    })?;
    written?;
    recorders.into_values().try_for_each(|recorder| recorder.finish().map(drop))?;
    Ok(ranks)
}

/// When the Python thread prepares for `call`, with a margin on both sides.
fn ahead(call: Span, margin: Time) -> Span {
    Span { start: call.start - LEAD - margin, end: call.end - LEAD + margin }
}

/// The operator that makes a call, and the class of the module that runs it.
fn origin(call: &str) -> (&'static str, Option<&'static str>) {
    match call {
        "aclnnEmbedding" => ("aten::embedding", Some("VocabParallelEmbedding")),
        "aclnnRmsNorm" => ("npu::npu_rms_norm", Some("RMSNorm")),
        "aclnnMatmul" => ("aten::linear", Some("Linear")),
        "aclnnRotaryPositionEmbedding" => ("npu::npu_rotary_mul", Some("RotaryEmbedding")),
        "aclnnFlashAttentionScore" => ("npu::npu_fusion_attention", Some("Attention")),
        "aclnnSwiGlu" => ("npu::npu_swiglu", Some("SiluAndMul")),
        "aclnnCast" => ("aten::to", None),
        "aclnnAdd" => ("aten::add", None),
        "aclnnMean" => ("aten::mean", None),
        "aclnnSort" => ("aten::sort", None),
        "aclrtMemcpyAsync" => ("aten::copy_", None),
        "HcclAllReduce" => ("c10d::allreduce_", None),
        "aclrtRecordEvent" => ("Event::record", None),
        _ => ("Event::wait", None),
    }
}

fn record_calls(recorder: &mut Recorder, step: &Step, consumer: u32) {
    for (place, call) in step.calls.iter().enumerate() {
        if call.name == "aclrtSynchronizeStream" {
            let waiting = Span { start: call.span.start - LEAD, ..call.span };
            recorder.function("torch_npu/npu/utils.py(84): synchronize", waiting);
            continue;
        }
        let ((op, module), inner) = (origin(call.name), ahead(call.span, 0));
        let dequeue = Span { start: call.span.start - 200, end: call.span.end + 200 };
        recorder.queue(call.name, Span::new(inner.start + 200, 800), consumer, dequeue);
        if call.name.starts_with("aclnn") {
            recorder.op("empty_tensor", Span::new(inner.start - 400, 300));
            recorder.op(call.name, inner);
        }
        recorder.op(op, ahead(call.span, 500));
        if let Some(class) = module {
            recorder.function(&format!("vllm/model_executor/layers.py(40): {class}.forward"), ahead(call.span, 600));
            recorder.module(class, place, ahead(call.span, 700));
        }
    }
    recorder.op(&format!("ProfilerStep#{}", step.number), Span { end: step.span.end + US, ..ahead(step.span, 2 * US) });
}

fn record_memory(recorder: &mut Recorder, step: &Step) {
    let mut held = None;
    for (place, (task, operator)) in (1..).zip(step.kernels()) {
        let (time, bytes) = (task.launch.start - LEAD, 2 * operator.outputs[0].elements() as i64);
        recorder.memory(MemoryUsage::ALLOCATE, place << 32, bytes, time);
        if let Some((address, bytes)) = held.replace((place << 32, bytes)) {
            recorder.memory(MemoryUsage::FREE, address, bytes, time + US);
        }
    }
    if let Some((address, bytes)) = held {
        recorder.memory(MemoryUsage::FREE, address, bytes, step.span.end);
    }
}

/// The modules around the calls: the layers, which follow the embedding, and the whole model.
fn record_modules(recorder: &mut Recorder, step: &Step, layers: usize) {
    let kernels: Vec<_> =
        step.calls.iter().filter(|call| call.name.starts_with("aclnn")).map(|call| call.span).collect();
    let around =
        |calls: &[Span], margin| ahead(Span { start: calls[0].start, end: calls[calls.len() - 1].end }, margin);
    let Some((_, after_embedding)) = kernels.split_first() else { return };
    for (layer, calls) in after_embedding.chunks(KERNELS_PER_LAYER).take(layers).enumerate() {
        recorder.module("DecoderLayer", 1 << 24 | layer, around(calls, 800));
    }
    recorder.module("CausalLM", 1 << 25, around(&kernels, 900));
}
