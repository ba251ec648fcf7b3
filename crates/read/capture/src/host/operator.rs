//! What a kernel computes. Equal operators are stored once.

use npuprof_base::{Strings, Sym};
use npuprof_model::Op;

use super::Tensors;

npuprof_model::index_type! {
    /// A place in [`Host::operators`](super::Host::operators), which differs from run to run.
    OperatorId
}

/// The kind of core that runs an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Core(pub u32);

impl Core {
    pub const CUBE: Self = Self(0);
    pub const AI_CPU: Self = Self(1);
    pub const VECTOR: Self = Self(2);
    pub const WRITE_BACK: Self = Self(3);
    pub const MIX_CUBE: Self = Self(4);
    pub const MIX_VECTOR: Self = Self(5);
    /// No core: the operator stands for a graph of sub-tasks.
    pub const FFTS_PLUS: Self = Self(6);
    pub const COMMUNICATION: Self = Self(9);
    pub const INVALID: Self = Self(11);
    pub const HCCL_AI_CPU: Self = Self(256);

    pub fn name(self, strings: &Strings) -> Sym {
        const NAMES: [&str; 12] = [
            "AI_CORE",
            "AI_CPU",
            "AI_VECTOR_CORE",
            "WRITE_BACK",
            "MIX_AIC",
            "MIX_AIV",
            "FFTS_PLUS",
            "DSA_SQE",
            "DVPP",
            "COMMUNICATION",
            "FUSION",
            "INVALID",
        ];
        match NAMES.get(self.0 as usize) {
            Some(name) => strings.intern(name),
            None if self == Self::HCCL_AI_CPU => strings.intern("HCCL_AI_CPU"),
            None => strings.intern(&self.0.to_string()),
        }
    }
}

/// What was not collected is `N/A`, 0 or `None`. At level 0 that is all but the name and the blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Operator {
    pub name: Sym,
    pub op_type: Sym,
    pub core: Option<Core>,
    /// The name of `core`.
    pub core_name: Sym,
    /// `static` or `dynamic`.
    pub state: Sym,
    /// `YES` or `NO`.
    pub hf32: Sym,
    pub blocks: u32,
    /// The blocks on the other kind of core, for a mixed kernel.
    pub mix_blocks: u32,
    pub inputs: Tensors,
    pub outputs: Tensors,
    pub attributes: Sym,
    /// The dimensions of a SIMT kernel.
    pub grid_dim: Sym,
    pub block_dim: Sym,
    /// It carries out a collective, so its time is not computing time.
    pub communicates: bool,
    /// It is only a step of another operator, and has no row of its own in the operator tables.
    pub is_auxiliary: bool,
}

impl Operator {
    /// Sets the blocks from a record's packed field.
    pub(super) fn with_blocks(self, packed: u32) -> Self {
        Self { blocks: packed & 0xFFFF, mix_blocks: (packed & 0xFFFF) * (packed >> 16), ..self }
    }

    /// Derives the fields that follow from the others.
    pub(super) fn completed(self, strings: &Strings) -> Self {
        let name = &strings[self.name];
        let on_vector_core = name.ends_with("AivKernel");
        let is_auxiliary = match self.core {
            Some(Core::WRITE_BACK | Core::INVALID | Core::HCCL_AI_CPU) => true,
            Some(Core::COMMUNICATION) => !on_vector_core,
            _ => false,
        };
        let core_name = self.core.map_or(Sym::NA, |core| core.name(strings));
        Self { core_name, is_auxiliary, communicates: Op::name_communicates(name), ..self }
    }
}
