//! The one table of formulas. `docs/top.md` states each. A multiplication and its addition are two operations.

use npuprof_model::{Category, Op, SpanKind, Strings};

use crate::operands::{Operands, Tensor, list, product, total_bytes};
use crate::{Work, data_types};

type Count = fn(&Operands) -> Option<u64>;

/// Types of kernels without their `V2` or `V3`, their operations, and their bytes.
const KERNELS: [(&str, Option<Count>, Option<Count>); 10] = [
    (
        "MatMul BatchMatMul Gemm Mmad FusedMatMul QuantBatchMatmul QuantMatmul WeightQuantBatchMatmul",
        Some(matrix_product),
        Some(all_tensors),
    ),
    // Which experts got tokens, and so which weights were read, is not recorded.
    ("GroupedMatmul", Some(grouped_product), None),
    ("FlashAttentionScore", Some(attention), Some(all_tensors)),
    ("FlashAttentionScoreGrad", Some(attention_gradient), Some(all_tensors)),
    (
        "Conv2D Conv3D DepthwiseConv2D",
        Some(|call| convolution(call.outputs.first()?, call.inputs.get(1)?)),
        Some(all_tensors),
    ),
    (
        "Conv2DBackpropInput Conv3DBackpropInput",
        Some(|call| convolution(call.inputs.get(2)?, call.inputs.get(1)?)),
        Some(all_tensors),
    ),
    (
        "Conv2DBackpropFilter Conv3DBackpropFilter",
        Some(|call| convolution(call.inputs.get(2)?, call.outputs.first()?)),
        Some(all_tensors),
    ),
    // They read only what they write.
    (
        "Gather GatherElements GatherNd Embedding Index Slice StridedSlice AsStrided",
        None,
        Some(|call| written(call)?.checked_mul(2)),
    ),
    ("ZerosLike OnesLike Fill", None, Some(written)),
    // They touch a part of their tensors that only the values of their arguments tell.
    ("ViewCopy MemSet IndexPut InplaceIndexAdd MaskedSelect NonZero", None, None),
];

/// A type that has no row and holds one of these words also touches an unknown part of its tensors.
const PARTIAL_WORDS: [&str; 7] = ["attention", "cache", "scatter", "gather", "index", "grouped", "embeddingdense"];

/// Its work, and whether its type has a formula for operations.
pub(crate) fn of_kernel(op: &Op, strings: &Strings) -> (Work, bool) {
    let op_type = op.type_name(strings);
    let is_version =
        |rest: &str| rest.is_empty() || rest.strip_prefix('V').is_some_and(|number| number.parse::<u8>().is_ok());
    let is_listed =
        |types: &str| types.split_whitespace().any(|name| op_type.strip_prefix(name).is_some_and(is_version));
    let (flops, bytes): (Option<Count>, Option<Count>) = match KERNELS.into_iter().find(|(types, ..)| is_listed(types))
    {
        Some((_, flops, bytes)) => (flops, bytes),
        None if PARTIAL_WORDS.iter().any(|word| op_type.to_ascii_lowercase().contains(word)) => (None, None),
        None => (None, Some(all_tensors)),
    };
    let call = Operands { inputs: list(&op.inputs, strings), outputs: list(&op.outputs, strings), is_causal: None };
    let count = |formula: Option<Count>| formula?(&call).filter(|&count| count > 0);
    let peak_factor = call.inputs.first().and_then(|first| data_types::peak_factor(first.data_type));
    let is_on_ai_cpu = op.core.is_some_and(|core| &strings[core] == "AI_CPU");
    (Work { flops: count(flops), bytes: count(bytes), peak_factor, is_on_ai_cpu }, flops.is_some())
}

fn all_tensors(call: &Operands) -> Option<u64> {
    total_bytes(&call.inputs)?.checked_add(written(call)?)
}

fn written(call: &Operands) -> Option<u64> {
    total_bytes(&call.outputs)
}

/// Transpositions are not recorded, so the inner size is that of the left matrix which the result's rows are not.
fn matrix_product(call: &Operands) -> Option<u64> {
    let (left, result) = (call.inputs.first()?.dimensions()?, call.outputs.first()?.dimensions()?);
    let (&[.., first, second], &[.., rows, _]) = (&left[..], &result[..]) else { return None };
    let blocks = |size: i64| size.unsigned_abs().div_ceil(16);
    let inner = [(first, second), (second, first)].into_iter().filter(|&(own, _)| blocks(own) == blocks(rows));
    let (_, inner) = inner.min_by_key(|&(own, _)| own != rows)?;
    product(result.into_iter().chain([inner, 2]))
}

/// Each element of the tokens meets one row of its expert's weights, however the groups are split.
fn grouped_product(call: &Operands) -> Option<u64> {
    let of_pair =
        |tokens: &Tensor, result: &Tensor| tokens.elements()?.checked_mul(product([*result.dimensions()?.last()?, 2])?);
    let mut pairs = call.inputs.iter().zip(call.outputs.iter().filter(|result| !result.shape.is_empty()));
    pairs.try_fold(0u64, |sum, (tokens, result)| sum.checked_add(of_pair(tokens, result)?))
}

fn convolution(images: &Tensor, filter: &Tensor) -> Option<u64> {
    images.positions()?.checked_mul(filter.elements()?)?.checked_mul(2)
}

/// The compressed mask with which CANN is told to skip the upper triangle.
const CAUSAL_MASK: [i64; 2] = [2048, 2048];

fn attention(call: &Operands) -> Option<u64> {
    let (pairs, key_size, value_size) = attention_sizes(call, call.outputs.first()?, call.outputs.last()?)?;
    pairs.checked_mul(2 * (key_size + value_size))
}

/// It computes the scores again, and then four products for the gradients.
fn attention_gradient(call: &Operands) -> Option<u64> {
    let maxima = call.inputs.iter().skip(4).find(|tensor| matches!(tensor.shape, [_, _, _, 8]))?;
    let (pairs, key_size, value_size) = attention_sizes(call, maxima, call.inputs.get(3)?)?;
    pairs.checked_mul(2 * (3 * key_size + 2 * value_size))
}

/// The pairs of a query and a key over all heads, and the size of a head of the keys and of the values.
///
/// The layout is not recorded, but the softmax's maxima are always `batch, heads, queries, 8`.
fn attention_sizes(call: &Operands, maxima: &Tensor, result: &Tensor) -> Option<(u64, u64, u64)> {
    let (query, key, &[batch, heads, queries, 8]) = (call.inputs.first()?, call.inputs.get(1)?, maxima.shape) else {
        return None;
    };
    let axis = match *query.shape {
        [first, second, _] if [first, second] == [queries, batch] => 0,
        [first, second, _] if [first, second] == [batch, queries] => 1,
        [first, second, third, _] if [first, second, third] == [batch, heads, queries] => 2,
        [first, second, third, _] if [first, second, third] == [batch, queries, heads] => 1,
        _ => return None,
    };
    let (keys, rows) = (*key.shape.get(axis)?, product([batch, heads, queries])?);
    let is_mask = |tensor: &&Tensor| tensor.shape.len() >= 2 && data_types::bits(tensor.data_type) == Some(8);
    let pairs = rows.checked_mul(keys.try_into().ok()?)?;
    let pairs = match call.inputs.iter().skip(3).find(is_mask) {
        None => pairs,
        Some(mask) if mask.shape == CAUSAL_MASK && queries == keys && queries != CAUSAL_MASK[0] => pairs / 2,
        // Attributes that are not recorded say how much of a whole mask is skipped.
        Some(_) => return None,
    };
    let head_size = |tensor: &Tensor| tensor.elements()?.checked_div(rows).filter(|&size| size < 1 << 32);
    Some((pairs, head_size(query)?, head_size(result)?))
}

/// The operations of an operator and the elements of its result. PyTorch records no outputs.
type OperatorCount = fn(&Operands) -> Option<(u64, u64)>;

const OPERATORS: [(&str, OperatorCount); 5] = [
    ("mm bmm matmul _scaled_mm _int_mm", |call| {
        plain_product(call.inputs.first()?.shape, call.inputs.get(1)?.shape, 0)
    }),
    ("addmm baddbmm", |call| plain_product(call.inputs.get(1)?.shape, call.inputs.get(2)?.shape, 1)),
    ("linear", |call| {
        let &[columns, inner] = call.inputs.get(1)?.shape else { return None };
        let has_bias = call.inputs.get(2).is_some_and(|bias| !bias.shape.is_empty());
        plain_product(call.inputs.first()?.shape, &[inner, columns], has_bias.into())
    }),
    (
        "scaled_dot_product_attention _scaled_dot_product_flash_attention _scaled_dot_product_efficient_attention \
         _scaled_dot_product_cudnn_attention",
        |call| scaled_attention(call, 0, [1, 1]),
    ),
    (
        "_scaled_dot_product_flash_attention_backward _scaled_dot_product_efficient_attention_backward \
         _scaled_dot_product_cudnn_attention_backward",
        |call| scaled_attention(call, 1, [3, 2]),
    ),
];

pub(crate) fn of_operator(kind: &SpanKind, strings: &Strings) -> Option<Work> {
    if kind.category != Category::Operator {
        return None;
    }
    let name = strings[kind.name].strip_prefix("aten::")?;
    let formula = OPERATORS.into_iter().find(|(names, _)| names.split_whitespace().any(|known| known == name));
    let call = Operands { inputs: list(&kind.inputs, strings), outputs: Vec::new(), is_causal: kind.is_causal };
    let counted = formula.and_then(|(_, formula)| formula(&call));
    // PyTorch also counts element-wise operators, which the cube does not run.
    let stated = kind.flops.filter(|_| formula.is_some() || name.starts_with("conv"));
    let first = call.inputs.first();
    let bytes = counted.and_then(|(_, result)| total_bytes(&call.inputs)?.checked_add(first?.bytes_of(result)?));
    let peak_factor = first.and_then(|first| data_types::peak_factor(first.data_type));
    Some(Work { flops: Some(counted.map(|(flops, _)| flops).or(stated)?), bytes, peak_factor, is_on_ai_cpu: false })
}

/// `additions` more operations are done on each element of the result, as for a bias.
fn plain_product(left: &[i64], right: &[i64], additions: u64) -> Option<(u64, u64)> {
    let (&[ref left_batch @ .., rows, inner], &[ref right_batch @ .., same, columns]) = (left, right) else {
        return None;
    };
    let size = |batch: &[i64], from_end: usize| batch.iter().rev().nth(from_end).copied().unwrap_or(1);
    let batch =
        (0..left_batch.len().max(right_batch.len())).map(|axis| size(left_batch, axis).max(size(right_batch, axis)));
    let result = product(batch.chain([rows, columns])).filter(|_| inner == same)?;
    Some((result.checked_mul(product([inner, 2])?.checked_add(additions)?)?, result))
}

/// The query is input `first`. `products` counts the matrix products over a key's head and over a value's.
fn scaled_attention(call: &Operands, first: usize, products: [i64; 2]) -> Option<(u64, u64)> {
    let [query, key, value] = [0, 1, 2].map(|place| call.inputs.get(first + place).map(|tensor| tensor.shape));
    let (&[batch, heads, queries, key_size], &[_, _, keys, _], &[.., value_size]) = (query?, key?, value?) else {
        return None;
    };
    let per_pair = product([key_size, products[0], 2])?.checked_add(product([value_size, products[1], 2])?)?;
    let all = product([batch, heads, queries, keys])?.checked_mul(per_pair)?;
    let flops = if call.is_causal? { Some(all / 2).filter(|_| queries == keys)? } else { all };
    Some((flops, product([batch, heads, queries, value_size])?))
}

#[cfg(test)]
mod tests {
    use npuprof_model::Tensors;

    use super::*;

    /// Tensors are BF16 in the format `ND`, unless a `/TYPE` or `@FORMAT` follows the shape.
    fn tensors(strings: &Strings, text: &str) -> Tensors {
        let part = |mark: char, usual: &str| {
            text.split(';')
                .map(|one| one.split_once(mark).map_or(usual, |(_, given)| given))
                .collect::<Vec<_>>()
                .join(";")
        };
        let shapes: Vec<_> = text.split(';').flat_map(|one| one.split(['/', '@']).next()).collect();
        Tensors::parse(strings, &shapes.join(";"), &part('/', "DT_BF16"), &part('@', "ND"))
    }

    fn kernel(op_type: &str, inputs: &str, outputs: &str) -> Work {
        let strings = Strings::default();
        let (inputs, outputs) = (tensors(&strings, inputs), tensors(&strings, outputs));
        of_kernel(&Op { op_type: Some(strings.intern(op_type)), inputs, outputs, ..Op::default() }, &strings).0
    }

    fn operator(name: &str, inputs: &str, is_causal: Option<bool>) -> Option<Work> {
        let strings = Strings::default();
        let kind = SpanKind {
            name: strings.intern(name),
            inputs: tensors(&strings, inputs),
            is_causal,
            ..SpanKind::default()
        };
        of_operator(&kind, &strings)
    }

    #[test]
    fn a_product_has_the_same_count_however_it_is_transposed_batched_or_blocked() {
        for inputs in ["64,32;32,48", "32,64;32,48", "64,32;48,32;48", "2,4,16,16@FRACTAL_NZ;3,2,16,16@FRACTAL_NZ"] {
            assert_eq!(kernel("MatMulV3", inputs, "64,48").flops, Some(2 * 64 * 32 * 48), "{inputs}");
        }
        assert_eq!(kernel("MatMulV2", "32,64;32,48", "3,4,16,16@FRACTAL_NZ").flops, Some(2 * 64 * 32 * 48));
        assert_eq!(kernel("MatMulV2", "8,1;8,5", "1,5").flops, Some(2 * 8 * 5));
        assert_eq!(kernel("BatchMatMulV2", "64,32;7,32,48", "7,64,48").flops, Some(7 * 2 * 64 * 32 * 48));
        let quantised = kernel("QuantBatchMatmulV3", "64,32/INT8;32,48/INT8;48/FLOAT", "64,48");
        assert_eq!(
            quantised,
            Work {
                flops: Some(196_608),
                bytes: Some(2048 + 1536 + 192 + 6144),
                peak_factor: Some(2),
                is_on_ai_cpu: false
            }
        );
    }

    #[test]
    fn a_grouped_product_counts_each_token_once() {
        let forward = kernel("GroupedMatmul", "100,32;8,32,48;;8/INT64", "100,48");
        assert_eq!((forward.flops, forward.bytes), (Some(2 * 100 * 32 * 48), None));
        assert_eq!(kernel("GroupedMatmul", "100,32;100,48;8/INT64", "8,32,48").flops, forward.flops);
    }

    #[test]
    fn attention_is_counted_in_each_layout_and_halved_when_causal() {
        let whole = 2 * 3 * 4 * 100 * 100 * (64 + 64);
        let count = |query: &str, mask: &str| {
            kernel(
                "FlashAttentionScore",
                &format!("{query};{query};{query};;;;{mask}"),
                &format!("3,4,100,8;3,4,100,8;;{query}"),
            )
            .flops
        };
        assert_eq!(
            ["100,3,256", "3,100,256", "3,4,100,64", "3,100,4,64"].map(|query| count(query, "")),
            [Some(whole); 4]
        );
        assert_eq!([count("100,3,256", "2048,2048/BOOL"), count("100,3,256", "100,100/BOOL")], [Some(whole / 2), None]);
        let inputs = "100,3,256;100,3,128;100,3,128;100,3,256;2048,2048/BOOL;3,4,100,8/FLOAT";
        assert_eq!(kernel("FlashAttentionScoreGrad", inputs, "100,3,256").flops, Some(whole / 2 * 5 / 2));
    }

    #[test]
    fn the_three_passes_of_a_convolution_have_one_count() {
        let (images, filter, result) = ("32,8,27,27,8@NC1HWC0", "200,12,16,8@FRACTAL_Z", "32,24,27,27,8@NC1HWC0");
        let counts = [
            kernel("Conv2D", &format!("{images};{filter}"), result),
            kernel("Conv2D", "32,64,27,27@NCHW;192,64,5,5@NCHW", "32,192,27,27@NCHW"),
            kernel("Conv2DBackpropInput", &format!("4;{filter};{result}"), images),
            kernel("Conv2DBackpropFilter", &format!("{images};4;{result}"), filter),
        ];
        assert_eq!(counts.map(|work| work.flops), [Some(2 * 32 * 27 * 27 * 192 * 64 * 25); 4]);
    }

    #[test]
    fn bytes_are_those_that_a_kernel_must_touch_or_unknown() {
        let bytes = |op_type, inputs| kernel(op_type, inputs, "4,10").bytes;
        assert_eq!(bytes("Add", "4,10;10/FLOAT;"), Some(80 + 40 + 80));
        assert_eq!([bytes("GatherV2", "9999,10;4/INT64"), bytes("ZerosLike", "4,10")], [Some(160), Some(80)]);
        let unknown = [
            bytes("ReshapeAndCacheNdKernel", "9999,10"),
            bytes("IndexPutV2", "9,9"),
            bytes("Add", "-1,10"),
            bytes("Add", "4/ODD"),
        ];
        assert_eq!(unknown, [None; 4]);
        assert_eq!(kernel("MatMul", "9999999999,9999999999;9999999999,9", "9999999999,9").flops, None);
    }

    #[test]
    fn operators_are_counted_from_their_inputs() {
        let flops = |name, inputs, is_causal| operator(name, inputs, is_causal)?.flops;
        assert_eq!(
            operator("aten::mm", "6,3;3,5", None).map(|work| (work.flops, work.bytes)),
            Some((Some(180), Some(126)))
        );
        assert_eq!(
            [flops("aten::addmm", "5;6,3;3,5;;", None), flops("aten::linear", "2,3,3;5,3;5", None)],
            [Some(210); 2]
        );
        assert_eq!(
            [flops("aten::matmul", "4,1,6,3;2,3,5", None), flops("aten::mm", "6,3;4,5", None)],
            [Some(1440), None]
        );
        let (forward, inputs) = ("aten::_scaled_dot_product_flash_attention", "2,4,10,8;2,4,10,8;2,4,10,8;2,4,10,8");
        assert_eq!(
            [Some(false), Some(true), None].map(|causal| flops(forward, inputs, causal)),
            [Some(25_600), Some(12_800), None]
        );
        assert_eq!(flops("aten::_scaled_dot_product_flash_attention_backward", inputs, Some(false)), Some(64_000));
    }
}
