//! The transformer that a job runs: the work of one step, and what it costs.

use crate::Core::{AiCpu, Cube, MixedCube, MixedVector, Vector};
use crate::{Core, Hardware, Operator, Time, US};

const WIDTH: u32 = 4096;
const VOCABULARY: u32 = 32_000;

pub(super) enum Work {
    Kernel(Kernel),
    /// Sums this many elements over all ranks.
    AllReduce(u64),
}

#[derive(Clone)]
pub(super) struct Kernel {
    pub operator: Operator,
    /// The call that launches it.
    pub api: &'static str,
    pub typical: Time,
    /// It runs on a stream of its own, beside the others.
    pub aside: bool,
}

struct Builder<'a> {
    hardware: &'a Hardware,
    work: Vec<Work>,
}

/// One pass over `tokens` tokens.
pub(super) fn step(hardware: &Hardware, layers: u32, tokens: u32) -> Vec<Work> {
    let mut model = Builder { hardware, work: Vec::new() };
    let (hidden, logits) = ([tokens, WIDTH], [tokens, VOCABULARY]);
    model.add("aclnnEmbedding", "GatherV2", Vector, &[&[tokens]], &hidden);
    for _ in 0..layers {
        model.layer(tokens);
    }
    model.norm(tokens);
    model.linear(tokens, WIDTH, VOCABULARY);
    model.add("aclnnMean", "ReduceMean", MixedVector, &[&logits], &[tokens, 250]);
    model.add("aclnnSort", "Sort", AiCpu, &[&[tokens, 250]], &[tokens, 250]);
    model.work
}

impl Builder<'_> {
    fn layer(&mut self, tokens: u32) {
        let (hidden, heads, angles) = ([tokens, WIDTH], [tokens, WIDTH / 128, 128], [tokens, 1, 128]);
        let (past, all_reduce) = ([1024, WIDTH / 128, 128], || Work::AllReduce(u64::from(tokens * WIDTH)));
        self.norm(tokens);
        self.linear(tokens, WIDTH, 3 * WIDTH);
        self.add(
            "aclnnRotaryPositionEmbedding",
            "RotaryPositionEmbedding",
            Vector,
            &[&heads, &angles, &angles],
            &heads,
        );
        let attended: [&[u32]; 5] = [&heads, &past, &past, &[2048, 64], &[tokens]];
        self.add("aclnnFlashAttentionScore", "FlashAttentionScore", MixedCube, &attended, &hidden);
        self.add("aclnnCast", "Cast", Vector, &[&heads], &heads);
        self.linear(tokens, WIDTH, WIDTH);
        self.work.push(all_reduce());
        self.add("aclnnAdd", "Add", Vector, &[&hidden, &hidden], &hidden);
        self.norm(tokens);
        self.linear(tokens, WIDTH, 6 * WIDTH);
        self.add("aclnnSwiGlu", "SwiGlu", Vector, &[&[tokens, 6 * WIDTH]], &[tokens, 3 * WIDTH]);
        self.linear(tokens, 3 * WIDTH, WIDTH);
        self.add("aclnnAdd", "Add", Vector, &[&hidden, &hidden], &hidden);
    }

    fn norm(&mut self, tokens: u32) {
        self.add("aclnnRmsNorm", "RmsNorm", Vector, &[&[tokens, WIDTH], &[WIDTH]], &[tokens, WIDTH]);
    }

    fn linear(&mut self, tokens: u32, from: u32, to: u32) {
        self.add("aclnnMatmul", "MatMulV2", Cube, &[&[tokens, from], &[to, from]], &[tokens, to]);
    }

    fn add(&mut self, api: &'static str, op_type: &str, core: Core, inputs: &[&[u32]], output: &[u32]) {
        let core = if core == AiCpu || self.hardware.separate_vector_cores { core } else { Cube };
        let name = format!("{api}_{op_type}{}_{op_type}", if core == AiCpu { "AiCpu" } else { "AiCore" });
        let operator = inputs.iter().fold(Operator::new(op_type, core).named(&name), |op, shape| op.input(shape));
        let operator = operator.output(output);
        let elements = operator.inputs.iter().chain(&*operator.outputs).map(|tensor| tensor.elements()).sum::<u64>();
        let cores = if core.leads_on_vector() { self.hardware.vector_cores } else { self.hardware.cube_cores };
        let produced = operator.outputs[0].elements();
        let (blocks, typical) = match core {
            AiCpu => (1, 60 * US + elements as Time),
            MixedCube => (1 + produced / 16_000, 8 * US + (elements / 200 + produced / 20) as Time),
            _ => (1 + elements / 20_000, 2 * US + (elements / 500 + produced / 100) as Time),
        };
        let operator = operator.blocks(blocks.min(cores.into()) as u16);
        self.work.push(Work::Kernel(Kernel { operator, api, typical, aside: op_type == "Cast" }));
    }
}
