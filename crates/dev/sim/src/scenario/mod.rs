//! Small jobs that each have one well-known problem, for the guide in the manual.

mod program;
mod python;

use std::io;
use std::path::Path;

use self::program::{Block, Program};
pub use self::python::write_python_calls;
use crate::{Core, Fault, Layout, MS, Operator, ParallelJob, Slow, Time, US};

const LAYERS: usize = 4;
const WIDTH: u32 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scenario {
    /// Two pipeline stages with two replicas each. One rank has a slow chip.
    Training,
    /// A server that marks no steps, and prepares each one slowly.
    Serving,
    /// A benchmark with a warm-up, in the folders `before` and `after`.
    Kernel,
    /// A loop that keeps each step's logits.
    Memory,
}

impl Scenario {
    pub const ALL: [Self; 4] = [Self::Training, Self::Serving, Self::Kernel, Self::Memory];

    pub fn name(self) -> &'static str {
        ["training", "serving", "kernel", "memory"][self as usize]
    }

    /// Writes its PyTorch profiles into `parent`. It always gives the same bytes.
    pub fn write(self, parent: &Path) -> io::Result<()> {
        match self {
            Self::Training => {
                // The simulated products are otherwise faster than any chip.
                let products = Fault { what: Slow::Kernel("MatMulV2"), factor: 2.0, ranks: Vec::new() };
                let faults = vec![products, Fault { what: Slow::Chip, factor: 1.5, ranks: vec![2] }];
                let job = ParallelJob::new(Layout { tensor: 1, pipeline: 2, data: 2 });
                ParallelJob { steps: 4, layers: 4, tokens: 2048, faults, ..job }.write(parent).map(drop)
            }
            Self::Serving => serve(Program::new(&parent.join("server_ascend_pt"))),
            Self::Kernel => [("before", 40 * US), ("after", 46 * US)]
                .into_iter()
                .try_for_each(|(name, time)| benchmark(Program::new(&parent.join(name).join("bench_ascend_pt")), time)),
            Self::Memory => evaluate(Program::new(&parent.join("eval_ascend_pt"))),
        }
    }
}

/// A product of `tokens` rows with a weight, which takes the time of reading the weight or of computing.
fn linear(program: &mut Program, instance: usize, tokens: u32, [inner, columns]: [u32; 2]) {
    let product = Operator::new("MatMulV2", Core::Cube).input(&[tokens, inner]).input(&[columns, inner]);
    let weights = Time::from(inner) * Time::from(columns);
    let time = (weights / 550).max(weights * Time::from(tokens) / 100_000);
    let launch = |program: &mut Program| program.launch(&product.output(&[tokens, columns]), time);
    program.module("Linear", instance, |program| program.operator("aten::linear", launch));
}

/// A kernel that reads and writes the hidden states.
fn pointwise(program: &mut Program, operator: &str, op_type: &str, tokens: u32) {
    let kernel = Operator::new(op_type, Core::Vector).input(&[tokens, WIDTH]).output(&[tokens, WIDTH]);
    program.operator(operator, |program| program.launch(&kernel, 4 * US + Time::from(tokens) * 20));
}

/// One pass of a decoder. `in_layer` runs at the end of each layer's attention.
fn forward(program: &mut Program, tokens: u32, mut in_layer: impl FnMut(&mut Program)) {
    program.module("Decoder", 0, |program| {
        pointwise(program, "aten::embedding", "GatherV2", tokens);
        for layer in 0..LAYERS {
            program.module("Layer", layer, |program| {
                program.module("Attention", layer, |program| {
                    program.function("model.py(31): forward", |program| {
                        pointwise(program, "npu::npu_rms_norm", "RmsNorm", tokens);
                        linear(program, 4 * layer, tokens, [WIDTH, 3 * WIDTH]);
                        pointwise(program, "npu::npu_fusion_attention", "FlashAttentionScore", 4 * tokens);
                        in_layer(program);
                        linear(program, 4 * layer + 1, tokens, [WIDTH, WIDTH]);
                    });
                });
                program.module("MLP", layer, |program| {
                    program.function("model.py(58): forward", |program| {
                        linear(program, 4 * layer + 2, tokens, [WIDTH, 4 * WIDTH]);
                        pointwise(program, "aten::silu", "Swish", tokens);
                        linear(program, 4 * layer + 3, tokens, [4 * WIDTH, WIDTH]);
                    });
                });
            });
        }
    });
}

fn serve(mut program: Program) -> io::Result<()> {
    for step in 0..24 {
        program.function("server.py(120): step", |program| {
            program.function("server.py(64): prepare_inputs", |program| program.work(3 * MS));
            forward(program, if step % 8 == 0 { 1024 } else { 8 }, |_| {});
            program.function("server.py(97): sample", |program| {
                pointwise(program, "aten::argmax", "ArgMaxV2", 8);
                program.synchronize();
            });
        });
    }
    program.finish()
}

fn benchmark(mut program: Program, time: Time) -> io::Result<()> {
    let kernel = Operator::new("Softmax", Core::Vector).input(&[2048, WIDTH]).output(&[2048, WIDTH]);
    for launch in 0..55 {
        program.operator("my::softmax", |program| program.launch(&kernel, if launch < 5 { 8 * time } else { time }));
        program.synchronize();
        program.work(if launch == 0 { 90 * MS } else { 0 });
    }
    program.finish()
}

fn evaluate(mut program: Program) -> io::Result<()> {
    for step in 1..=5 {
        program.operator(&format!("ProfilerStep#{step}"), |program| {
            let mut scores = Vec::<Block>::new();
            forward(program, 1024, |program| {
                scores.push(program.operator("aten::softmax", |program| program.allocate(128)))
            });
            program.function("eval.py(42): collect_logits", |program| {
                program.operator("aten::clone", |program| program.allocate(64))
            });
            scores.into_iter().for_each(|block| program.free(block));
            program.synchronize();
        });
    }
    program.finish()
}
