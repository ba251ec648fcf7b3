//! The transformer that a job runs: the work of one step, and what it costs.

use crate::Core::{AiCpu, Cube, MixedCube, MixedVector, Vector};
use crate::{Core, Hardware, Operator, Time, US};

pub(super) const WIDTH: u32 = 4096;
const VOCABULARY: u32 = 32_000;

/// How the transformer is built, and what it is given.
#[derive(Clone, Debug)]
pub struct Model {
    /// The tokens in one pass of each step. After the last the list begins again.
    pub tokens: Vec<u32>,
    /// Every so many layers one has full attention, and the others have a linear kind.
    pub full_attention_every: u32,
    /// The most experts that a layer runs, one after another. How many it runs varies. With 0 all layers are dense.
    pub experts: u32,
    /// The first layers are dense, even if there are experts.
    pub dense_layers: u32,
    /// Without it the model serves.
    pub training: Option<Training>,
}

#[derive(Clone, Copy, Debug)]
pub struct Training {
    /// The forward and backward passes before each update of the weights.
    pub micro_batches: u32,
    /// The backward pass runs each layer's forward pass again.
    pub recomputes: bool,
}

impl Default for Model {
    fn default() -> Self {
        Self { tokens: vec![1024, 8, 8, 8], full_attention_every: 1, experts: 0, dense_layers: 0, training: None }
    }
}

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
    pub layer: Option<u32>,
}

struct Builder<'a> {
    model: &'a Model,
    hardware: &'a Hardware,
    /// The step's place in the cycle, which decides how many experts run.
    turn: u32,
    layer: Option<u32>,
    work: Vec<Work>,
}

impl Model {
    /// The work of one step for each entry of `tokens`.
    pub(super) fn steps(&self, hardware: &Hardware, layers: u32) -> Vec<Vec<Work>> {
        let step = |(turn, &tokens)| {
            let mut builder = Builder { model: self, hardware, turn, layer: None, work: Vec::new() };
            match self.training {
                Some(training) => builder.train(layers, tokens, training),
                None => builder.serve(layers, tokens),
            }
            builder.work
        };
        (0..).zip(&self.tokens).map(step).collect()
    }

    /// One pass through a stage of a pipeline, which ends with `heads` projections onto the vocabulary.
    pub(super) fn stage(&self, hardware: &Hardware, layers: u32, tokens: u32, heads: u32) -> Vec<Work> {
        let mut builder = Builder { model: self, hardware, turn: 0, layer: None, work: Vec::new() };
        for layer in 0..layers {
            builder.attention(layer, tokens);
            builder.feed_forward(layer, tokens);
        }
        (0..heads).for_each(|_| builder.linear(tokens, WIDTH, VOCABULARY));
        builder.work
    }

    /// All of a rank's experts in one kernel.
    pub(super) fn grouped_experts(&self, hardware: &Hardware, tokens: u32) -> Vec<Work> {
        let mut builder = Builder { model: self, hardware, turn: 0, layer: None, work: Vec::new() };
        let (routed, weights): (&[u32], &[u32]) = (&[tokens, WIDTH], &[8, WIDTH, 2 * WIDTH]);
        builder.add("aclnnGroupedMatmul", "GroupedMatmul", Cube, &[routed, weights], &[tokens, 2 * WIDTH]);
        builder.work
    }
}

impl Builder<'_> {
    fn serve(&mut self, layers: u32, tokens: u32) {
        self.forward(layers, tokens);
        self.add("aclnnSort", "Sort", AiCpu, &[&[tokens, 250]], &[tokens, 250]);
    }

    fn train(&mut self, layers: u32, tokens: u32, training: Training) {
        for _ in 0..training.micro_batches {
            self.forward(layers, tokens);
            self.backward(layers, tokens, training.recomputes);
        }
        let weights: &[u32] = &[WIDTH, WIDTH];
        for _ in 0..layers {
            self.add("aclnnApplyAdamWV2", "ApplyAdamWV2", Vector, &[weights, weights], weights);
        }
    }

    fn forward(&mut self, layers: u32, tokens: u32) {
        self.add("aclnnEmbedding", "GatherV2", Vector, &[&[tokens]], &[tokens, WIDTH]);
        for layer in 0..layers {
            self.layer = Some(layer);
            self.attention(layer, tokens);
            self.feed_forward(layer, tokens);
        }
        self.layer = None;
        self.norm(tokens);
        self.linear(tokens, WIDTH, VOCABULARY);
        self.add("aclnnMean", "ReduceMean", MixedVector, &[&[tokens, VOCABULARY]], &[tokens, 250]);
    }

    fn backward(&mut self, layers: u32, tokens: u32, recomputes: bool) {
        let hidden = [tokens, WIDTH];
        self.linear_gradients(tokens, WIDTH, VOCABULARY);
        self.add("aclnnRmsNormGrad", "RmsNormGrad", Vector, &[&hidden], &hidden);
        for layer in (0..layers).rev() {
            self.layer = Some(layer);
            if recomputes {
                self.attention(layer, tokens);
                self.feed_forward(layer, tokens);
            }
            for _ in 0..self.experts_in(layer).max(1) {
                self.linear_gradients(tokens, 3 * WIDTH, WIDTH);
                self.add("aclnnSwiGluGrad", "SwiGluGrad", Vector, &[&[tokens, 3 * WIDTH]], &[tokens, 6 * WIDTH]);
                self.linear_gradients(tokens, WIDTH, 6 * WIDTH);
            }
            self.add("aclnnRmsNormGrad", "RmsNormGrad", Vector, &[&hidden], &hidden);
            self.linear_gradients(tokens, WIDTH, WIDTH);
            let api = match self.has_full_attention(layer) {
                true => "aclnnFlashAttentionScoreGrad",
                false => "aclnnChunkGatedDeltaRuleBwd",
            };
            self.add(api, api.trim_start_matches("aclnn"), MixedCube, &[&hidden], &hidden);
            self.linear_gradients(tokens, WIDTH, 3 * WIDTH);
            self.add("aclnnRmsNormGrad", "RmsNormGrad", Vector, &[&hidden], &hidden);
        }
        self.layer = None;
        self.add("aclnnEmbeddingDenseBackward", "EmbeddingDenseGrad", Vector, &[&hidden], &hidden);
    }

    fn has_full_attention(&self, layer: u32) -> bool {
        (layer + 1).is_multiple_of(self.model.full_attention_every)
    }

    fn experts_in(&self, layer: u32) -> u32 {
        let Model { experts, dense_layers, .. } = *self.model;
        let fewest = experts.div_ceil(2);
        if layer < dense_layers {
            0
        } else {
            fewest + (layer * layer + 5 * self.turn + layer / 3) % (experts - fewest + 1)
        }
    }

    fn attention(&mut self, layer: u32, tokens: u32) {
        let (hidden, heads, angles) = ([tokens, WIDTH], [tokens, WIDTH / 128, 128], [tokens, 1, 128]);
        self.norm(tokens);
        self.linear(tokens, WIDTH, 3 * WIDTH);
        if self.has_full_attention(layer) {
            let (past, rotated): (_, [&[u32]; 3]) = ([1024, WIDTH / 128, 128], [&heads, &angles, &angles]);
            self.add("aclnnRotaryPositionEmbedding", "RotaryPositionEmbedding", Vector, &rotated, &heads);
            let attended: [&[u32]; 5] = [&heads, &past, &past, &[2048, 64], &[tokens]];
            self.add("aclnnFlashAttentionScore", "FlashAttentionScore", MixedCube, &attended, &hidden);
            self.add("aclnnCast", "Cast", Vector, &[&heads], &heads);
        } else {
            self.add("aclnnCausalConv1d", "CausalConv1d", Vector, &[&heads], &heads);
            self.add("aclnnSigmoid", "Sigmoid", Vector, &[&angles], &angles);
            self.add("aclnnChunkGatedDeltaRule", "ChunkGatedDeltaRule", MixedCube, &[&heads, &heads], &hidden);
        }
        self.linear(tokens, WIDTH, WIDTH);
        self.work.push(Work::AllReduce(u64::from(tokens * WIDTH)));
        self.add("aclnnAdd", "Add", Vector, &[&hidden, &hidden], &hidden);
    }

    fn feed_forward(&mut self, layer: u32, tokens: u32) {
        let (hidden, experts) = ([tokens, WIDTH], self.experts_in(layer));
        self.norm(tokens);
        if experts == 0 {
            self.gated_network(tokens);
        } else {
            self.linear(tokens, WIDTH, self.model.experts);
            self.add("aclnnTopk", "TopKV2", Vector, &[&[tokens, self.model.experts]], &[tokens, 2]);
        }
        for _ in 0..experts {
            let routed = tokens.div_ceil(experts);
            self.add("aclnnIndex", "Index", Vector, &[&hidden, &[routed]], &[routed, WIDTH]);
            self.gated_network(routed);
            self.add("aclnnIndexAdd", "InplaceIndexAdd", Vector, &[&hidden, &[routed]], &hidden);
        }
        self.add("aclnnAdd", "Add", Vector, &[&hidden, &hidden], &hidden);
    }

    fn gated_network(&mut self, tokens: u32) {
        self.linear(tokens, WIDTH, 6 * WIDTH);
        self.add("aclnnSwiGlu", "SwiGlu", Vector, &[&[tokens, 6 * WIDTH]], &[tokens, 3 * WIDTH]);
        self.linear(tokens, 3 * WIDTH, WIDTH);
    }

    /// Those of the input, then those of the weights.
    fn linear_gradients(&mut self, tokens: u32, from: u32, to: u32) {
        self.linear(tokens, to, from);
        self.linear(to, tokens, from);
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
        self.work.push(Work::Kernel(Kernel { operator, api, typical, aside: op_type == "Cast", layer: self.layer }));
    }
}
