//! What the name of a kernel tells of its part in a model.

use std::ops::BitOr;

/// A set of roles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Roles(u16);

impl Roles {
    /// A matrix product or a convolution.
    pub const PRODUCT: Self = Self(1);
    /// It mixes tokens, by attention or by one of its linear kinds.
    pub const ATTENTION: Self = Self(1 << 1);
    /// An attention that is made for one new token of each request.
    pub const DECODING: Self = Self(1 << 2);
    /// A layer or RMS normalisation.
    pub const NORM: Self = Self(1 << 3);
    pub const EMBEDDING: Self = Self(1 << 4);
    pub const BACKWARD: Self = Self(1 << 5);
    pub const OPTIMIZER: Self = Self(1 << 6);
    /// It works on a list of tensors, as optimizers do that have no kernel of their own.
    pub const FOR_EACH: Self = Self(1 << 7);
    pub const COLLECTIVE: Self = Self(1 << 8);
    /// It picks the next token.
    pub const SAMPLING: Self = Self(1 << 9);

    /// Whether it has any of these.
    #[inline]
    pub fn has(self, roles: Self) -> bool {
        self.0 & roles.0 != 0
    }

    /// The type tells what a kernel computes. Its whole name also tells for which operator.
    pub fn of(name: &str, op_type: &str) -> Self {
        let plain = |text: &str| text.to_ascii_lowercase();
        // A template's arguments tell what it computes. A graph names a kernel after the modules around it.
        let op_type = if name.contains('<') { name } else { op_type };
        let (name, op_type) = (plain(name), plain(op_type.rsplit('/').next().unwrap_or(op_type)));
        let any = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
        let optimizes = any(&op_type, OPTIMIZERS) && !op_type.contains("hadamard");
        let attends = any(&op_type, ATTENTIONS) || op_type.starts_with("mla");
        let is_backward = any(&name, &["grad", "backward", "bwd", "backprop"]) && !optimizes;
        let found = [
            (Self::PRODUCT, any(&op_type, PRODUCTS) && !attends),
            (Self::ATTENTION, attends),
            (Self::DECODING, attends && any(&op_type, &["paged", "incre", "decode"])),
            (Self::NORM, any(&op_type, &["rmsnorm", "rms_norm", "layernorm", "layer_norm", "rsqrt"])),
            (Self::EMBEDDING, name.contains("embedding") && !any(&name, &["rotary", "rope", "pos"]) && !is_backward),
            (Self::SAMPLING, any(&op_type, &["argmax", "multinomial"])),
            (Self::BACKWARD, is_backward),
            (Self::OPTIMIZER, optimizes),
            (Self::FOR_EACH, any(&op_type, &["foreach", "multi_tensor_apply"]) && !op_type.contains("copy")),
        ];
        found.into_iter().filter(|&(_, is_there)| is_there).fold(Self::default(), |all, (role, _)| all | role)
    }
}

impl BitOr for Roles {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

const PRODUCTS: &[&str] =
    &["matmul", "gemm", "gemv", "linear", "conv2d", "conv3d", "convolution", "cijk_", "nvjet", "xmma", "marlin"];
const ATTENTIONS: &[&str] =
    &["attention", "attn", "flash", "fmha", "sdpa", "_mla", "deltarule", "delta_rule", "mamba", "selective_scan"];
const OPTIMIZERS: &[&str] = &["adam", "sgd", "momentum", "rmsprop", "adagrad", "applylamb", "addcdiv"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_inside_another_name_gives_no_role() {
        let roles = |name| Roles::of(name, npuprof_model::Op::type_in(name).unwrap_or(name));
        let plain = ["aclnnMatmul_TransData_TransData", "RotaryPositionEmbedding", "hadamard_kernel", "attn/Add-op3"];
        assert_eq!(plain.map(roles), [Roles::default(); 4]);
        assert_eq!(roles("aclnnEmbedding_GatherV2AiCore_GatherV2"), Roles::EMBEDDING);
        assert_eq!(roles("ApplyAdagradV2"), Roles::OPTIMIZER);
        assert_eq!(roles("void pytorch_flash::flash_bwd_kernel<gemm>"), Roles::ATTENTION | Roles::BACKWARD);
    }
}
