//! Two small timelines with one event of each kind, whole and damaged.

use std::io::Write;

use npuprof_base::Health;
use npuprof_model::{Interval, Kernel, Quantity, TaskKind};

use super::*;

const ASCEND: &str = include_str!("../tests/timelines/ascend.json");
const KINETO: &str = include_str!("../tests/timelines/kineto.json");

fn empty() -> Trace {
    Trace::new(Default::default(), Default::default(), Health::new(Path::new("")))
}

fn trace_of(text: &[u8], block_size: usize) -> Result<Trace, Error> {
    let mut trace = empty();
    read_text(text, block_size, Needs::ALL, &mut trace)?;
    trace.finish();
    Ok(trace)
}

fn losses(trace: &Trace) -> Vec<String> {
    trace.health.report().losses().map(|finding| finding.code.clone()).collect()
}

fn lineage<'a>(trace: &'a Trace, kernel: &Kernel) -> Vec<&'a str> {
    let spans = trace.host.lineage(kernel.launched.cause.unwrap());
    spans.map(|span| &trace.strings[trace.host.kind(span).name]).collect()
}

/// The times of everything.
fn outline(trace: &Trace) -> Vec<Interval> {
    let work = trace.devices.iter().flat_map(|device| device.work()).map(|(span, _)| span);
    trace.host.spans().iter().map(|span| span.span()).chain(work).collect()
}

#[test]
fn an_ascend_timeline_gives_all_that_it_has() {
    let trace = trace_of(ASCEND.as_bytes(), BLOCK_SIZE).unwrap();
    let ([device], text) = (&trace.devices[..], |sym| &trace.strings[sym]) else { panic!("one device") };
    let kernel = &device.kernels[0];
    assert_eq!((device.id, device.kernels.len(), kernel.stream, losses(&trace).len()), (2, 1, 12, 0));
    assert_eq!((kernel.span.start, kernel.span.duration()), (1_736_412_474_714_100_123, 4630));
    assert_eq!(text(trace.op(kernel).name), "MatMul \"},{\"");
    let expected = ["launch", "Dequeue@aclnnMm", "Enqueue", "aten::mm", "Linear_0", "ProfilerStep#3"];
    assert_eq!(lineage(&trace, kernel), expected);
    let operator = trace.host.kinds().iter().find(|kind| text(kind.name) == "aten::mm").unwrap();
    assert_eq!(operator.inputs.shapes, [[2, 3], [3, 4]]);
    assert_eq!(trace.host.stack(operator.stack.unwrap())[0].text(&trace.strings), "mödel.py(12): forward");

    let send = &device.collectives[0];
    assert_eq!(
        (send.group.map(text), send.peer, send.link_bytes, send.stream),
        (Some("271"), Some(1), Some(4096), Some(4))
    );
    assert_eq!((device.tasks[0].kind, device.traffic[0].busy), (TaskKind::Transfer, 10_000));
    assert_eq!((device.steps[0].id, trace.markers[0].runs[0].span.duration()), (3, 3000));
    assert_eq!((device.series[0].quantity, device.hardware.mhz), (Quantity::Frequency, Some(1650.0)));
}

#[test]
fn an_arrow_leads_to_the_operator_where_level_0_hides_the_call() {
    let lines: String = ASCEND.lines().filter(|line| !line.contains("Node@launch")).collect();
    let trace = trace_of(lines.as_bytes(), BLOCK_SIZE).unwrap();
    let kernel = &trace.devices[0].kernels[0];
    assert_eq!(lineage(&trace, kernel)[..3], ["Dequeue@aclnnMm", "Enqueue", "aten::mm"]);
    assert_eq!(kernel.launched.at, 1_736_412_474_714_055_000);
}

#[test]
fn a_kineto_trace_gives_all_that_it_has() {
    const BASE: i64 = 1_751_410_836_000_000_000;
    let trace = trace_of(KINETO.as_bytes(), BLOCK_SIZE).unwrap();
    let ([device], text) = (&trace.devices[..], |sym| &trace.strings[sym]) else { panic!("one device") };
    let (kernel, block) = (&device.kernels[0], device.allocations[0]);
    assert_eq!((device.id, device.kernels.len(), device.hardware.peak_bandwidth), (1, 1, Some(4.8e12)));
    assert_eq!(kernel.span, Interval { start: BASE + 60_500, end: BASE + 73_000 });
    assert_eq!((trace.op(kernel).op_type.map(text), trace.op(kernel).blocks), (Some("fwd"), 8));
    let operator = trace.host.kind(trace.host.lineage(kernel.launched.cause.unwrap()).nth(1).unwrap());
    assert_eq!((operator.is_causal, &operator.inputs.shapes[..]), (Some(true), &[vec![2, 8], vec![]][..]));
    assert_eq!((block.bytes, block.end, block.operator), (512, Some(BASE + 99_000), Some(operator.name)));
    assert_eq!((device.tasks[0].kind, device.steps[0].window.start), (TaskKind::Backlog, BASE + 55_000));
    let collective = &device.collectives[0];
    assert_eq!((collective.op_type.map(text), collective.group_rank), (Some("allreduce"), Some(1)));
    assert_eq!((&*trace.groups[0].role, losses(&trace).len()), ("default_group", 0));
}

#[test]
fn unescaped_quotes_in_a_name_and_numbers_with_a_point_are_read() {
    let text = KINETO
        .replace("aten::scaled", "say \"a\" or \"b\"")
        .replace(": 50", ": 50.0")
        .replace("ProfilerStep#1", "\"x\"");
    let trace = trace_of(text.as_bytes(), 100).unwrap();
    let expected = ["cudaLaunchKernel", "say \"a\" or \"b\"_dot_product_attention", "\"x\""];
    assert_eq!((lineage(&trace, &trace.devices[0].kernels[0]), losses(&trace)), (expected.into(), vec![]));
}

#[test]
fn the_oldest_timelines_have_texts_for_lanes_and_no_levels() {
    let text = r#"[{"name": "AscendCL@aclopExecute", "pid": "2_1071532", "tid": 9, "ts": 1.5, "dur": 5, "ph": "X"},
            {"name": "Mul", "pid": "3_1", "tid": "Stream 5", "ts": 3, "dur": 3.4, "args": {"Task Type": "AI_CORE"}, "ph": "X"}]"#;
    let trace = trace_of(text.as_bytes(), BLOCK_SIZE).unwrap();
    let (device, call) = (&trace.devices[0], &trace.host.kinds()[0]);
    assert_eq!((device.id, device.kernels[0].stream, &trace.strings[call.level.unwrap()]), (1, 5, "acl"));
}

#[test]
fn the_size_of_blocks_changes_nothing() {
    for text in [ASCEND, KINETO].map(str::as_bytes) {
        let whole = outline(&trace_of(text, BLOCK_SIZE).unwrap());
        for block_size in [1, 7, 100, 1000] {
            let trace = trace_of(text, block_size).unwrap();
            assert_eq!((outline(&trace), losses(&trace)), (whole.clone(), vec![]), "blocks of {block_size}");
        }
    }
}

#[test]
fn a_cut_timeline_gives_every_whole_event_and_a_loss() {
    let first_end = ASCEND.find(",\n").unwrap();
    for length in (first_end..ASCEND.trim_end().len()).step_by(7) {
        let trace = trace_of(&ASCEND.as_bytes()[..length], 300).unwrap();
        let whole = ASCEND.match_indices(",\n").filter(|&(end, _)| end <= length).count();
        let used: u64 = trace.health.report().sources.values().map(|count| count.used).sum();
        assert_eq!((used, losses(&trace)), (whole as u64, vec!["cut-timeline".into()]), "{length} bytes");
    }
    assert!(trace_of(&ASCEND.as_bytes()[..first_end - 1], 300).is_err());
    let without_base = &KINETO[..KINETO.find("836000").unwrap()];
    let trace = trace_of(without_base.as_bytes(), 300).unwrap();
    assert_eq!((trace.devices[0].kernels[0].span.start, losses(&trace)), (60_500, vec!["cut-timeline".into()]));
}

#[test]
fn damage_costs_only_the_event_that_it_hits() {
    let spans = trace_of(ASCEND.as_bytes(), BLOCK_SIZE).unwrap().host.spans().len();
    let damages = [
        ("\"name\":\"GC\"", "\"name\":\"GC", "bad-timeline-text"),
        ("\"cat\":\"GC\"", "\0\0\0\0", "bad-timeline-text"),
        ("\"cat\":\"GC\"", "\"cat\":[[[", "bad-timeline-text"),
        ("1736412474714300.000", "soon", "bad-event-time"),
    ];
    for ((sound, damaged, code), block_size) in damages.into_iter().flat_map(|one| [(one, 50), (one, BLOCK_SIZE)]) {
        let trace = trace_of(ASCEND.replace(sound, damaged).as_bytes(), block_size).unwrap();
        let found = (trace.host.spans().len(), trace.devices[0].kernels.len(), losses(&trace));
        assert_eq!(found, (spans - 1, 1, vec![code.into()]), "{damaged}");
    }
}

#[test]
fn slices_gzip_and_a_byte_order_mark_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (first, second) = ASCEND.split_at(ASCEND.find(",\n{\"name\":\"MatMul").unwrap());
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    write!(packed, "[{}", &second[1..]).unwrap();
    let packed = packed.finish().unwrap();
    let files = ["a", "b", "kineto", "other"].map(|name| folder.path().join(name));
    let texts =
        [format!("\u{feff}{first}]").into(), packed.clone(), KINETO.into(), br#"{"step": [{"ph": 1}]}"#.to_vec()];
    files.iter().zip(texts).for_each(|(path, text)| std::fs::write(path, text).unwrap());
    let sources = files.each_ref().map(|path| sniff(path).unwrap());
    assert_eq!(sources, [Some(Source::Text), Some(Source::Text), Some(Source::Kineto), None]);
    assert_eq!(stated_rank(&files[2]), Some(3));

    let slices = || {
        let mut trace = empty();
        read(&files[..2], Needs::ALL, &mut trace).unwrap();
        trace.finish();
        (outline(&trace), losses(&trace))
    };
    let whole = outline(&trace_of(ASCEND.as_bytes(), BLOCK_SIZE).unwrap());
    assert_eq!(slices(), (whole.clone(), vec![]));
    std::fs::write(&files[1], &packed[..packed.len() - 4]).unwrap();
    assert_eq!(slices(), (whole, vec!["cut-timeline".into()]));
}
