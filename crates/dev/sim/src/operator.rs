//! What runs on a device: tasks, and the operators behind kernels.

use std::sync::Arc;

/// A task's place in its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    pub stream: u16,
    /// Where ids wrap, the low half is the id and the high half the number of wraps.
    pub task: u32,
}

/// A type of task, with its numbers for the runtime and for the two kinds of scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskKind {
    pub name: &'static str,
    pub runtime: u32,
    pub stars: u8,
    pub hwts: u8,
}

impl TaskKind {
    pub const AI_CORE: Self = Self::new("KERNEL_AICORE", 0, 0, 0);
    pub const AI_CPU: Self = Self::new("KERNEL_AICPU", 1, 1, 1);
    pub const EVENT_RECORD: Self = Self::new("EVENT_RECORD", 2, 4, 4);
    pub const EVENT_WAIT: Self = Self::new("EVENT_WAIT", 3, 5, 5);
    pub const MEMCPY: Self = Self::new("MEMCPY_ASYNC", 5, 11, 9);
    pub const MODEL_EXECUTE: Self = Self::new("MODEL_EXECUTE", 13, 3, 3);
    pub const NOTIFY_WAIT: Self = Self::new("NOTIFY_WAIT", 14, 7, 7);
    pub const NOTIFY_RECORD: Self = Self::new("NOTIFY_RECORD", 15, 6, 6);
    pub const RDMA_SEND: Self = Self::new("RDMA_DB_SEND", 25, 8, 8);
    pub const TRACE_POINT: Self = Self::new("PROFILER_TRACE_EX", 26, 3, 3);
    pub const FFTS_PLUS: Self = Self::new("FFTS_PLUS", 52, 0, 0);
    pub const VECTOR_CORE: Self = Self::new("KERNEL_AIVEC", 66, 0, 0);
    pub const FLIP: Self = Self::new("FLIP_TASK", 98, 3, 3);
    pub const MIXED_CUBE: Self = Self::new("KERNEL_MIX_AIC", 108, 0, 0);
    pub const MIXED_VECTOR: Self = Self::new("KERNEL_MIX_AIV", 109, 0, 0);

    pub const fn new(name: &'static str, runtime: u32, stars: u8, hwts: u8) -> Self {
        Self { name, runtime, stars, hwts }
    }

    pub(crate) fn has_contexts(self) -> bool {
        [Self::FFTS_PLUS, Self::MIXED_CUBE, Self::MIXED_VECTOR].iter().any(|kind| kind.runtime == self.runtime)
    }
}

/// Where a kernel runs, numbered as in `node_basic_info`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Core {
    Cube = 0,
    AiCpu = 1,
    Vector = 2,
    /// Cube blocks, each helped by vector blocks.
    MixedCube = 4,
    MixedVector = 5,
}

impl Core {
    pub fn task_kind(self) -> TaskKind {
        match self {
            Self::Cube => TaskKind::AI_CORE,
            Self::AiCpu => TaskKind::AI_CPU,
            Self::Vector => TaskKind::VECTOR_CORE,
            Self::MixedCube => TaskKind::MIXED_CUBE,
            Self::MixedVector => TaskKind::MIXED_VECTOR,
        }
    }

    /// The `Task Type` in `op_summary`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cube => "AI_CORE",
            Self::AiCpu => "AI_CPU",
            Self::Vector => "AI_VECTOR_CORE",
            Self::MixedCube => "MIX_AIC",
            Self::MixedVector => "MIX_AIV",
        }
    }

    pub fn is_mixed(self) -> bool {
        matches!(self, Self::MixedCube | Self::MixedVector)
    }

    pub fn leads_on_vector(self) -> bool {
        matches!(self, Self::Vector | Self::MixedVector)
    }

    /// The type of the context that a mixed kernel runs as, or 0.
    pub fn context_type(self) -> u8 {
        match self {
            Self::MixedCube => 6,
            Self::MixedVector => 7,
            _ => 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    /// Up to eight dimensions.
    pub shape: Vec<u32>,
    pub data_type: u32,
    pub format: u32,
}

impl Tensor {
    pub const FLOAT16: u32 = 1;
    pub const ND: u32 = 2;

    pub fn new(shape: &[u32]) -> Self {
        Self { shape: shape.into(), data_type: Self::FLOAT16, format: Self::ND }
    }

    pub fn elements(&self) -> u64 {
        self.shape.iter().map(|&size| u64::from(size)).product()
    }
}

/// An operator with the shapes of one launch. It is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operator {
    pub name: Arc<str>,
    pub op_type: Arc<str>,
    pub core: Core,
    pub blocks: u16,
    /// A mixed kernel's blocks on the other kind of core, per block.
    pub ratio: u16,
    pub inputs: Arc<Vec<Tensor>>,
    pub outputs: Arc<Vec<Tensor>>,
}

impl Operator {
    /// An operator of one block and no tensors, named after its type.
    pub fn new(op_type: &str, core: Core) -> Self {
        let (inputs, outputs) = Default::default();
        let ratio = if core == Core::MixedCube { 2 } else { 0 };
        Self { name: op_type.into(), op_type: op_type.into(), core, blocks: 1, ratio, inputs, outputs }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn blocks(self, blocks: u16) -> Self {
        Self { blocks, ..self }
    }

    pub fn input(mut self, shape: &[u32]) -> Self {
        Arc::make_mut(&mut self.inputs).push(Tensor::new(shape));
        self
    }

    pub fn output(mut self, shape: &[u32]) -> Self {
        Arc::make_mut(&mut self.outputs).push(Tensor::new(shape));
        self
    }
}
