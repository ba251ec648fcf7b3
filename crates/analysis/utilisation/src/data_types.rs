//! The data types of tensors, as CANN and PyTorch name them.

/// The bits of an element, the cube's peak as a multiple of that for FP16 if it is known, and the names in capitals.
const DATA_TYPES: [(u64, Option<u8>, &str); 8] = [
    (4, None, "INT4|FLOAT4_E2M1|FLOAT4_E1M2"),
    (8, Some(2), "INT8|QINT8|SIGNED CHAR"),
    (8, None, "UINT8|BOOL|UNSIGNED CHAR|HIFLOAT8|FLOAT8_E5M2|FLOAT8_E4M3FN|FLOAT8_E8M0"),
    (16, Some(1), "FLOAT16|HALF|BF16|BFLOAT16"),
    (16, None, "INT16|UINT16|SHORT INT"),
    (32, None, "FLOAT|FLOAT32|INT32|UINT32|INT"),
    (64, None, "DOUBLE|FLOAT64|INT64|UINT64|LONG INT|LONG|COMPLEX64"),
    (128, None, "COMPLEX128"),
];

fn row(name: &str) -> Option<(u64, Option<u8>, &'static str)> {
    let bare = name.trim_start_matches("DT_").trim_start_matches("c10::").trim_end_matches('_');
    DATA_TYPES.into_iter().find(|(.., names)| names.split('|').any(|known| known.eq_ignore_ascii_case(bare)))
}

pub(crate) fn bits(name: &str) -> Option<u64> {
    row(name).map(|(bits, ..)| bits)
}

pub(crate) fn peak_factor(name: &str) -> Option<u8> {
    row(name)?.1
}
