//! Inference against the ground truth of simulated models, and against strings of kernels.

use npuprof_base::Health;
use npuprof_model::{
    Category, HostBuilder, HostSpan, Interval, Kernel, Launched, Op, OpId, SpanId, SpanKind, StepPhase, Strings,
    Tensors, Trace, TraceId,
};
use npuprof_sim::{Job, Model, Rank, Stall, Training};
use npuprof_structure::infer;

/// What a profile tells of its kernels.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Detail {
    Shapes,
    /// Level 0.
    Names,
    /// Types alone, as in a graph, so that no name tells of an embedding.
    Types,
}

fn empty_trace() -> Trace {
    Trace::new(TraceId::default(), Strings::default(), Health::new("run".as_ref()))
}

fn add_kernel(trace: &mut Trace, op: Op, span: Interval) {
    let op = trace.ops.iter().position(|known| *known == op).map_or_else(|| trace.add_op(op), OpId::new);
    let kernel =
        Kernel { span, launched: Launched::default(), op, stream: 0, task: None, layer: None, communicates: false };
    trace.device_mut(0).kernels.push(kernel);
}

/// The first `steps` steps of a model, and the beginning of one more.
fn simulate(model: &Model, layers: u32, steps: usize) -> Rank {
    let job = Job { model: model.clone(), layers, counters: false, l2_cache: false, ..Job::default() };
    let stall = Some(Stall { rank: 0, step: 2, duration: 5_000_000 });
    let passes = model.training.map_or(1, |training| 4 * u64::from(training.micro_batches));
    let kernels = (steps as u64 + 1) * passes * u64::from(layers * (16 + 5 * model.experts) + 5);
    let folder = tempfile::tempdir().unwrap();
    let mut rank = Job { kernels, stall, ..job }.write(folder.path()).unwrap().remove(0);
    assert!(rank.steps.len() > steps);
    rank.steps.truncate(steps);
    rank
}

/// Leaves out so many kernels at the beginning and at the end.
fn inferred(rank: &Rank, detail: Detail, [head, tail]: [usize; 2]) -> Trace {
    let mut trace = empty_trace();
    for (task, operator) in rank.kernels().take(rank.kernels().count() - tail).skip(head) {
        let name = trace.strings.intern(if detail == Detail::Types { &operator.op_type } else { &operator.name });
        let shapes = operator.inputs.iter().filter(|_| detail == Detail::Shapes);
        let shapes = shapes.map(|input| input.shape.iter().map(|&size| size.into()).collect()).collect();
        let op = Op {
            name,
            blocks: operator.blocks.into(),
            inputs: Tensors { shapes, ..Tensors::default() },
            ..Op::default()
        };
        add_kernel(&mut trace, op, Interval { start: task.run.start, end: task.run.end });
    }
    trace.finish();
    infer(&mut trace, None);
    trace
}

/// Each kernel is in its true step, and all but a few at the edges of layers are in their true layer.
fn check(model: &Model, layers: u32, steps: usize) -> Rank {
    let rank = simulate(model, layers, steps);
    let mut truth: Vec<_> =
        rank.steps.iter().flat_map(|step| step.kernels().map(|(task, _)| (task, step.number))).collect();
    truth.sort_by_key(|(task, _)| task.run.start);
    for detail in [Detail::Shapes, Detail::Names, Detail::Types] {
        let (trace, case) = (inferred(&rank, detail, [0, 0]), format!("{layers} layers, {detail:?}, {model:?}"));
        let device = &trace.devices[0];
        let found: Vec<_> = device.steps.iter().map(|step| (step.inferred, step.layers)).collect();
        assert_eq!(found, vec![(true, Some(layers)); steps], "{case}");
        let mut misplaced = 0;
        for (kernel, (task, number)) in device.kernels.iter().zip(&truth) {
            let step = npuprof_model::Step::at(&device.steps, kernel.span.start).map(|step| step.id);
            assert_eq!(step, Some(u64::from(*number)), "{case}");
            misplaced += usize::from(kernel.layer.map(u32::from) != task.layer);
        }
        assert_eq!(misplaced, 0, "of {}: {case}", truth.len());
        assert!(!device.is_benchmark);
    }
    rank
}

fn classes(trace: &Trace) -> Vec<(StepPhase, Option<u64>)> {
    trace.devices[0].steps.iter().map(|step| (step.phase, step.tokens)).collect()
}

#[test]
fn a_dense_model_of_any_depth_is_found() {
    for (layers, steps) in [(2, 5), (3, 2), (12, 1), (13, 6)] {
        check(&Model::default(), layers, steps);
    }
}

#[test]
fn layers_that_alternate_their_attention_count_one_by_one() {
    for (full_attention_every, layers, steps) in [(2, 12, 4), (4, 16, 3), (4, 8, 3), (2, 12, 1)] {
        check(&Model { full_attention_every, ..Model::default() }, layers, steps);
    }
}

#[test]
fn a_loop_over_experts_is_part_of_its_layer() {
    for (experts, dense_layers, layers) in [(8, 0, 10), (6, 3, 12), (4, 1, 4)] {
        check(&Model { experts, dense_layers, ..Model::default() }, layers, 4);
    }
}

#[test]
fn micro_batches_and_recomputation_stay_within_their_step() {
    for (micro_batches, recomputes, full_attention_every) in [(1, false, 1), (3, false, 1), (2, true, 1), (2, true, 2)]
    {
        let training = Some(Training { micro_batches, recomputes });
        let rank = check(&Model { tokens: vec![64, 512], training, full_attention_every, ..Model::default() }, 6, 3);
        let expected = [64, 512, 64].map(|tokens| (StepPhase::Step, Some(tokens * u64::from(micro_batches))));
        assert_eq!(classes(&inferred(&rank, Detail::Shapes, [0, 0])), expected);
    }
}

#[test]
fn varying_batches_are_classed_by_their_tokens_or_else_by_their_kernels() {
    use StepPhase::{Decode, Prefill};
    let tokens = vec![700, 3, 3, 90, 4, 4, 3, 2];
    let phases = [Prefill, Decode, Decode, Prefill, Decode, Decode, Decode, Decode];
    let rank = check(&Model { tokens: tokens.clone(), ..Model::default() }, 4, 8);
    let expected: Vec<_> = phases.into_iter().zip(tokens).map(|(phase, tokens)| (phase, Some(tokens.into()))).collect();
    assert_eq!(classes(&inferred(&rank, Detail::Shapes, [0, 0])), expected);
    let rank = simulate(&Model::default(), 4, 5);
    let expected = [Prefill, Decode, Decode, Decode, Prefill].map(|phase| (phase, None));
    assert_eq!(classes(&inferred(&rank, Detail::Names, [0, 0])), expected);
}

#[test]
fn steps_that_the_profile_cuts_off_are_left_out() {
    let training = Some(Training { micro_batches: 2, recomputes: false });
    for model in [Model::default(), Model { training, ..Model::default() }] {
        let rank = simulate(&model, 10, 5);
        for (detail, cut) in [(Detail::Names, [17, 30]), (Detail::Types, [70, 65])] {
            let trace = inferred(&rank, detail, cut);
            let found: Vec<_> = trace.devices[0].steps.iter().map(|step| step.device.start).collect();
            let starts = rank.steps[1..4].iter().map(|step| step.kernels().next().unwrap().0.run.start);
            assert_eq!(found, starts.collect::<Vec<_>>(), "{detail:?}, {model:?}");
        }
    }
}

/// Kernels of 10 µs, 5 µs apart. The word `wait` is a pause of 50 ms.
fn run_of(names: &str, step_at: Option<&str>) -> Trace {
    let (mut trace, mut now) = (empty_trace(), 1_000_000);
    for name in names.split_whitespace() {
        if name == "wait" {
            now += 50_000_000;
            continue;
        }
        let op = Op { name: trace.strings.intern(name), ..Op::default() };
        add_kernel(&mut trace, op, Interval { start: now, end: now + 10_000 });
        now += 15_000;
    }
    trace.finish();
    infer(&mut trace, step_at);
    trace
}

fn kernels_in_steps(trace: &Trace) -> Vec<usize> {
    let device = &trace.devices[0];
    let count = |window: Interval| device.kernels.iter().filter(|kernel| window.overlap(kernel.span) > 0).count();
    device.steps.iter().map(|step| count(step.window)).collect()
}

#[test]
fn a_layer_of_unfused_kernels_is_not_taken_for_two() {
    let norm = "Cast Pow Mean Adds Rsqrt Mul Cast Mul";
    let gated = "Fill Gemm Silu Fill Gemm Mul Fill Gemm";
    let experts = format!("Gemm Softmax TopK {}", format!("Index {gated} Scatter ").repeat(12));
    for attention in ["Copy Copy FlashFwd Copy", "Copy Gemm Muls Add Softmax Gemm Copy"] {
        for network in [gated, &experts] {
            let rotation = "Mul Neg Cat Mul Add ".repeat(2);
            let layer = format!("{norm} Fill Gemm Gemm Gemm {rotation} {attention} Gemm Add {norm} {network} Add ");
            for (layers, steps) in [(24, 1), (24, 2), (4, 5), (10, 3)] {
                let step = format!("IndexSelect Arange Cos Sin {} {norm} Gemm ArgMax ", layer.repeat(layers));
                let trace = run_of(&step.repeat(steps), None);
                let case = format!("{steps} steps of {layers} times {layer}");
                assert_eq!(kernels_in_steps(&trace), vec![step.split_whitespace().count(); steps], "{case}");
                assert_eq!(trace.devices[0].steps[0].layers, Some(layers as u32), "{case}");
            }
        }
    }
}

#[test]
fn steps_may_differ_in_their_kernels_and_in_how_they_begin() {
    let step = |opening: &str, attention: &str| {
        let layer = |norm| format!("{norm} MatMul Rope Cache {attention} MatMul AddRmsNorm MatMul SwiGlu MatMul ");
        let layers = layer("RmsNorm") + &layer("AddRmsNorm").repeat(15);
        format!("wait {opening} GatherV2 {layers} AddRmsNorm Index MatMul Cast ArgMax ")
    };
    let [prefill, decode] = [step("Fill Triu Slice", "UnpadFlashAttention"), step("Slice", "PagedAttention")];
    let trace = run_of(&[&prefill, &decode, &decode, &decode].map(String::as_str).concat().repeat(3), None);
    assert_eq!(kernels_in_steps(&trace), [169, 167, 167, 167].repeat(3));
    let layers: Vec<_> = trace.devices[0].kernels.iter().filter_map(|kernel| kernel.layer).collect();
    assert_eq!(layers, (0..16).flat_map(|layer| [layer; 10]).collect::<Vec<_>>().repeat(12));
}

#[test]
fn a_pause_after_the_embedding_does_not_end_a_step() {
    let layers = "RmsNorm MatMul Attention MatMul SwiGlu MatMul ".repeat(3);
    let pass = format!("Embedding Arange wait Index {layers} MatMul wait ArgMax ");
    let trace = run_of(&format!("Ones {}", [pass.as_str(); 4].join("Cat Max Equal Cumsum ")), None);
    assert_eq!(kernels_in_steps(&trace), [27, 27, 27, 23]);
}

/// Ranges of 100 µs, 1 ms apart. So many kernels follow each, of which only the first is launched inside it.
fn annotated(ranges: &[(&str, i64)], step_at: Option<&str>) -> Trace {
    let (mut trace, host, mut spans) = (empty_trace(), HostBuilder::default(), Vec::new());
    for (&(name, kernels), start) in ranges.iter().zip((1_000_000..).step_by(1_000_000)) {
        let strings = trace.strings.clone();
        let kind =
            |category, name| host.kind(&SpanKind { category, name: strings.intern(name), ..SpanKind::default() });
        spans.push(HostSpan::new(kind(Category::Annotation, name), start, start + 100_000, None));
        for at in (0..kernels).map(|number| start + 50_000 + 200_000 * number) {
            let op = Op { name: strings.intern("Add"), ..Op::default() };
            add_kernel(&mut trace, op, Interval { start: at + 5000, end: at + 9000 });
            trace.devices[0].kernels.last_mut().unwrap().launched.cause = Some(SpanId::new(spans.len()));
            spans.push(HostSpan::new(kind(Category::Call, "launch"), at, at + 1000, None));
        }
    }
    trace.host = host.build(spans);
    trace.finish();
    infer(&mut trace, step_at);
    trace
}

#[test]
fn a_servers_ranges_open_steps_that_also_hold_the_sampling() {
    let ranges = [
        ("execute_context_1(700)_generation_0(0)", 4),
        ("execute_context_0(0)_generation_0(0)", 0),
        ("execute_context_1(30)_generation_1(1)", 3),
        ("execute_context_0(0)_generation_2(2)", 2),
    ];
    let trace = annotated(&ranges, None);
    assert_eq!(kernels_in_steps(&trace), [4, 3, 2]);
    let expected = [(StepPhase::Prefill, Some(700)), (StepPhase::Mixed, Some(31)), (StepPhase::Decode, Some(2))];
    assert_eq!(classes(&trace), expected);
    let ranges = [("prepare input", 1), ("forward", 3), ("prepare input", 1), ("forward", 2)];
    assert_eq!(kernels_in_steps(&annotated(&ranges, None)), [4, 3]);
    assert_eq!(kernels_in_steps(&annotated(&ranges, Some("forw*"))), [4, 2]);
}

const CNN: &str = "Conv2D Relu MaxPool Conv2D Relu AvgPool Flatten MatMul Relu Dropout MatMul Softmax ArgMax ";

#[test]
fn a_model_with_no_layers_has_steps() {
    let trace = run_of(&format!("Randn Cast wait {}", CNN.repeat(6)), None);
    assert_eq!(kernels_in_steps(&trace), [13; 6]);
    assert_eq!((trace.devices[0].steps[0].layers, trace.devices[0].is_benchmark), (None, false));
    let micro_batch = format!("{CNN} SoftmaxGrad MatMul ReluGrad Conv2DBackpropFilter ");
    let step = format!("{} ForeachAdd ForeachMul Zeros wait ", micro_batch.repeat(2));
    assert_eq!(kernels_in_steps(&run_of(&step.repeat(3), None)), [37; 3]);
}

#[test]
fn nothing_is_inferred_where_nothing_repeats() {
    let words = ["MatMul", "FlashAttention", "RmsNorm", "Add", "Mul", "Cast", "Gelu", "Slice", "Sort", "Exp", "Neg"];
    for seed in 1..40u64 {
        let states =
            std::iter::successors(Some(seed), |state| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1)));
        let names: Vec<_> =
            states.skip(2).take(30 * seed as usize + 60).map(|state| words[(state >> 40) as usize % 11]).collect();
        let trace = run_of(&names.join(" "), None);
        let device = &trace.devices[0];
        assert!(device.steps.is_empty() && !device.is_benchmark, "seed {seed}");
        assert!(device.kernels.iter().all(|kernel| kernel.layer.is_none()), "seed {seed}");
    }
    let once = run_of(CNN, None);
    assert!(once.devices[0].steps.is_empty() && !once.devices[0].is_benchmark);
}

#[test]
fn a_few_kernels_that_repeat_are_a_benchmark() {
    let sweep = format!("Randn Cast Randn Cast {}", "Zeros MatMul ".repeat(20)).repeat(4);
    let attention = format!("Randn {} IsClose", "BatchMatMul Mul Softmax Cast BatchMatMul ".repeat(30));
    for names in ["Gemv", &"Div ".repeat(50), &sweep, &attention] {
        let trace = run_of(names, None);
        assert!(trace.devices[0].is_benchmark && trace.devices[0].steps.is_empty(), "{names}");
    }
}

#[test]
fn only_a_gap_among_the_first_launches_is_setup() {
    let trace = run_of(&format!("Zeros Scale wait {0} wait {0}", "Zeros Scale ".repeat(10)), None);
    assert_eq!(trace.devices[0].setup, [Interval { start: 1_025_000, end: 51_030_000 }]);
    assert_eq!(run_of(&"Scale wait ".repeat(10), None).devices[0].setup, []);
}

#[test]
fn a_named_kernel_begins_each_step() {
    let names = "Randn Zeros Scale Scale Zeros Scale Zeros Scale Scale Scale";
    let trace = run_of(names, Some("Zero*"));
    assert_eq!((kernels_in_steps(&trace), trace.devices[0].is_benchmark), (vec![3, 2, 4], false));
    assert_eq!(kernels_in_steps(&run_of(&CNN.repeat(4), Some("Nothing"))), [0usize; 0]);
}
