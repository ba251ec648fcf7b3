//! What explains a change, and what replaces what.

use npuprof_insight::diff::{Aspect, Through, Verdict};
use npuprof_insight::{By, Diff};
use npuprof_model::Category::{Annotation, Module, Python};
use npuprof_model::Nanos;

use crate::program::{Program, US, diff};

/// Four steps of two blocks. `inner` runs the operators of one block's `Norm`, `Attention` or `Mlp`.
fn model(wrapper: Option<&str>, inner: impl Fn(&mut Program, &str, usize)) -> Program {
    let mut program = Program::new();
    let blocks = |program: &mut Program| {
        for block in 0..2 {
            program.within(Module, &format!("Block_{block}"), |program| {
                for class in ["Norm", "Attention", "Mlp"] {
                    program.within(Module, &format!("{class}_{block}"), |program| inner(program, class, block));
                }
            });
        }
    };
    for step in 0..4 {
        program.within(Annotation, &format!("ProfilerStep#{step}"), |program| match wrapper {
            Some(wrapper) => program.within(Module, wrapper, |program| program.within(Module, "Net_0", blocks)),
            None => program.within(Module, "Net_0", blocks),
        });
    }
    program
}

fn on_gpu(program: &mut Program, class: &str, _: usize) {
    match class {
        "Norm" => {
            program.operator("aten::pow", &[("pow_kernel", 5)]);
            program.operator("aten::mean", &[("reduce_kernel", 7)]);
            program.operator("aten::mul", &[("mul_kernel", 4)]);
        }
        "Attention" => program.operator("aten::scaled_dot_product_attention>aten::_flash", &[("flash_fwd", 100)]),
        _ => {
            program.operator("aten::linear>aten::mm", &[("memset", 1), ("sm90_gemm", 199)]);
            program.operator("aten::mul", &[("mul_kernel", 4)]);
            program.operator("aten::linear>aten::mm", &[("memset", 1), ("sm90_gemm", 199)]);
        }
    }
}

fn on_npu(program: &mut Program, class: &str, _: usize) {
    match class {
        "Norm" => program.operator("npu::npu_rms_norm>aclnnRmsNorm", &[("RmsNorm", 6)]),
        "Attention" => {
            program.operator("aten::contiguous", &[("Transpose", 20)]);
            program.operator("aten::scaled_dot_product_attention>npu::fusion", &[("FlashAttention", 150)]);
        }
        _ => {
            program.operator("aten::linear>aten::matmul>aclnnMatmul", &[("MatMulV2", 200)]);
            program.operator("aten::mul", &[("Mul", 4)]);
            program.operator("aten::linear>aten::matmul>aclnnMatmul", &[("MatMulV2", 200)]);
        }
    }
}

fn ported(by: By) -> Diff {
    diff(&model(Some("DistributedDataParallel_0"), on_gpu).run(by), &model(None, on_npu).run(by), by)
}

fn rows(diff: &Diff) -> Vec<(String, Verdict, Nanos)> {
    diff.folded.iter().map(|change| (change.key.label(), change.verdict, change.effect_ns / US)).collect()
}

fn replacements(diff: &Diff) -> Vec<(String, Through, Nanos, Nanos)> {
    let all = diff.replacements.iter();
    all.map(|one| {
        (
            format!("{} > {}", one.before.join(" "), one.after.join(" ")),
            one.through,
            one.before_ns / US,
            one.after_ns / US,
        )
    })
    .collect()
}

#[test]
fn a_port_is_matched_by_the_operators_that_the_program_called() {
    let diff = ported(By::Operator);
    assert_eq!(rows(&diff)[0], ("aten::scaled_dot_product_attention".into(), Verdict::Slower, 100));
    assert!(rows(&diff).contains(&("aten::linear".into(), Verdict::Unchanged, 0)));
    // Only the products of the norm count, and not those of the feed-forward network.
    assert_eq!(
        replacements(&diff),
        [("aten::pow aten::mean aten::mul > npu::npu_rms_norm".into(), Through::Module, 32, 12)]
    );
    let unpaired: Vec<_> =
        diff.kernels.iter().filter(|change| change.is_unpaired()).map(|change| change.key.label()).collect();
    assert_eq!(unpaired, ["aten::contiguous"]);
}

#[test]
fn modules_are_matched_through_a_wrapper_and_alike_layers_fold() {
    let diff = ported(By::Module);
    let expected =
        [("Attention", Verdict::Slower, 140), ("Norm", Verdict::Faster, -20), ("Mlp", Verdict::Unchanged, 0)];
    assert_eq!(rows(&diff), expected.map(|(class, verdict, effect)| (format!("Net/Block/{class}"), verdict, effect)));
    assert_eq!(diff.kernels[0].key.label(), "DistributedDataParallel_0/Net_0/Block_0/Attention_0");
    assert_eq!(diff.kernels.len(), 6);
}

#[test]
fn kernels_are_paired_through_their_operator() {
    let found = replacements(&ported(By::Type));
    assert_eq!(found[0], ("flash_fwd > FlashAttention".into(), Through::Operator, 200, 300));
    assert!(found.contains(&("memset sm90_gemm > MatMulV2".into(), Through::Operator, 800, 800)), "{found:?}");
}

#[test]
fn without_operators_a_fusion_is_found_by_its_position() {
    let run = |norm: &[&str]| {
        let mut program = Program::new();
        let layer = [norm, &["MatMul", "Attention", "MatMul", "Mul"]].concat();
        for name in [&["Embedding"][..], &layer, &layer, &layer, &["ArgMax"]].concat().repeat(4) {
            program.kernel(name, 0, 10 * US);
        }
        program.run(By::Type)
    };
    let diff = diff(&run(&["Pow", "Mul", "Rsqrt"]), &run(&["RmsNorm"]), By::Type);
    assert_eq!(replacements(&diff), [("Pow Mul Rsqrt > RmsNorm".into(), Through::Position, 90, 30)]);
}

#[test]
fn work_that_only_gains_an_operator_is_no_cause() {
    let replayed = |program: &mut Program, class: &str, _| match class {
        "Mlp" => program.kernel("MatMulV2", 0, 200 * US),
        _ => program.operator("aten::add", &[("Add", 10)]),
    };
    let eager = |program: &mut Program, class: &str, _| match class {
        "Mlp" => program.operator("aten::linear", &[("MatMulV2", 200)]),
        _ => program.operator("aten::add", &[("Add", 60)]),
    };
    let diff = diff(&model(None, replayed).run(By::Type), &model(None, eager).run(By::Type), By::Type);
    assert_eq!(rows(&diff)[0], ("Add".into(), Verdict::Slower, 200));
    assert!(
        diff.causes.iter().all(|cause| !matches!(cause.by, Aspect::Module | Aspect::Operator)),
        "{:?}",
        diff.causes
    );
}

#[test]
fn a_benchmarks_warm_up_is_left_out_of_its_operators_too() {
    let run = |micros: &[Nanos]| {
        let mut program = Program::new();
        micros.iter().for_each(|&micros| program.operator("my::scale", &[("Scale", micros)]));
        program.run(By::Type)
    };
    let diff = diff(&run(&[&[100; 5][..], &[10; 30]].concat()), &run(&[30; 35]), By::Type);
    let operator = &diff.causes.iter().find(|cause| cause.by == Aspect::Operator).unwrap().change;
    assert_eq!((diff.change, operator.before_ns, operator.after_ns), (2.0, 300 * US, 900 * US));
}

#[test]
fn a_renamed_kernel_counts_in_a_benchmarks_gate() {
    let run = |name, launches, micros| {
        let mut program = Program::new();
        for _ in 0..launches {
            program.kernel("Zeros", 0, 20 * US);
            program.kernel(name, 0, micros * US);
        }
        program.run(By::Type)
    };
    let mut diff = diff(&run("scale_v1", 10, 10), &run("scale_v2", 40, 25), By::Type);
    assert_eq!((diff.before.time.duration_ns, diff.after.time.duration_ns), (300 * US, 450 * US));
    assert_eq!(diff.kernels[0].partner.as_deref(), Some("scale_v1"));
    assert!(diff.judge(0.03).failed);
}

#[test]
fn a_change_is_explained_by_module_layer_operator_and_idle_cause() {
    let slower = |program: &mut Program, class: &str, block| {
        on_npu(program, class, block);
        if (class, block) == ("Attention", 1) {
            program.operator("aten::contiguous", &[("Transpose", 300)]);
            program.within(Python, "model.py(9): mask", |program| program.now += 200 * US);
        }
    };
    let diff = diff(&model(None, on_npu).run(By::Type), &model(None, slower).run(By::Type), By::Type);
    let causes: Vec<_> =
        diff.causes.iter().map(|cause| (cause.by, cause.change.key.label(), cause.change.effect_ns / US)).collect();
    let expected = [
        (Aspect::Module, "Net/Block/Attention", 300),
        (Aspect::Layer, "layer 1", 300),
        (Aspect::Operator, "aten::contiguous", 300),
        (Aspect::Idle, "model.py(9): mask", 200),
    ];
    assert_eq!(causes, expected.map(|(by, name, effect)| (by, name.to_owned(), effect)));
}
