//! An operator's tensors as the outputs spell them.

use std::fmt::Write;

use npuprof_base::{Strings, Sym};
use npuprof_format::host::Tensor;

/// The inputs or the outputs. Each is a list with `;` between tensors, or `N/A`. Shapes are in quotes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tensors {
    pub shapes: Sym,
    pub data_types: Sym,
    pub formats: Sym,
}

/// Names in order of number from 0, then MindSpore's in order from the number given. `-` is a number with no name.
const DATA_TYPES: [(u32, &str); 2] = [
    (
        0,
        "FLOAT FLOAT16 INT8 INT32 UINT8 - INT16 UINT16 UINT32 INT64 UINT64 DOUBLE BOOL STRING DUAL_SUB_INT8 \
         DUAL_SUB_UINT8 COMPLEX64 COMPLEX128 QINT8 QINT16 QINT32 QUINT8 QUINT16 RESOURCE STRING_REF DUAL DT_VARIANT \
         DT_BF16 DT_UNDEFINED DT_INT4 DT_UINT1 DT_INT2 DT_UINT2 DT_COMPLEX32 DT_HIFLOAT8 DT_FLOAT8_E5M2 \
         DT_FLOAT8_E4M3FN DT_FLOAT8_E8M0 DT_FLOAT6_E3M2 DT_FLOAT6_E2M3 DT_FLOAT4_E2M1 DT_FLOAT4_E1M2 DT_MAX",
    ),
    (
        229,
        "NUMBER_TYPE_BEGIN_ BOOL_ INT_ INT8_ INT16_ INT32_ INT64_ UINT_ UINT8_ UINT16_ UINT32_ UINT64_ FLOAT_ \
         FLOAT16_ FLOAT32_ FLOAT64_ COMPLEX_ NUMBER_TYPE_END_",
    ),
];

const FORMATS: [(u32, &str); 3] = [
    (
        0,
        "NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0 FRACTAL_DECONV_TRANSPOSE \
         FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04 FRACTAL_Z_C04 CHWN FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN \
         NC1KHKWHWC0 BN_WEIGHT FILTER_HWCK HASHTABLE_LOOKUP_LOOKUPS HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE \
         HASHTABLE_LOOKUP_OUTPUT HASHTABLE_LOOKUP_HITS C1HWNCoC0 MD NDHWC FRACTAL_ZZ FRACTAL_NZ NCDHW DHWCN NDC1HWC0 \
         FRACTAL_Z_3D CN NC DHWNC FRACTAL_Z_3D_TRANSPOSE FRACTAL_ZN_LSTM FRACTAL_Z_G RESERVED ALL NULL ND_RNN_BIAS \
         FRACTAL_ZN_RNN END - NCL FRACTAL_Z_WINO C1HWC0 FRACTAL_NZ_C0_16 FRACTAL_NZ_C0_32 FRACTAL_NZ_C0_2 \
         FRACTAL_NZ_C0_4 FRACTAL_NZ_C0_8 END",
    ),
    (
        200,
        "UNKNOWN_ DEFAULT_ NC1KHKWHWC0_ ND_ NCHW_ NHWC_ HWCN_ NC1HWC0_ FRAC_Z_ C1HWNCOC0_ FRAC_NZ_ NC1HWC0_C04_ \
         FRACTAL_Z_C04_ NDHWC_ FRACTAL_ZN_LSTM_ FRACTAL_ZN_RNN_ ND_RNN_BIAS_ NDC1HWC0_ NCDHW_ FRACTAL_Z_3D_ DHWNC_ DHWCN_",
    ),
    (255, "MAX"),
];

fn push_name(out: &mut String, runs: &[(u32, &str)], number: u32) {
    let name = runs.iter().rev().find_map(|(first, names)| names.split(' ').nth(number.checked_sub(*first)? as usize));
    match name.filter(|&name| name != "-") {
        Some(name) => *out += name,
        None if number == u32::MAX => *out += "UNDEFINED",
        None => *out += &number.to_string(),
    }
}

impl Tensors {
    /// The inputs and the outputs among `tensors`.
    pub fn describe(tensors: &[Tensor], strings: &Strings) -> [Self; 2] {
        [0, 1].map(|role| Self::of(tensors.iter().filter(|tensor| tensor.role.get() == role), strings))
    }

    fn of<'a>(tensors: impl Iterator<Item = &'a Tensor>, strings: &Strings) -> Self {
        let [mut shapes, mut data_types, mut formats] = ["\"", "", ""].map(String::from);
        for tensor in tensors {
            if !formats.is_empty() {
                [&mut shapes, &mut data_types, &mut formats].into_iter().for_each(|list| list.push(';'));
            }
            for (axis, length) in tensor.shape.iter().take_while(|length| length.get() != 0).enumerate() {
                write!(shapes, "{}{length}", if axis == 0 { "" } else { "," }).ok();
            }
            push_name(&mut data_types, &DATA_TYPES, tensor.data_type.get());
            let (format, sub_format) = match tensor.format.get() {
                u32::MAX => (u32::MAX, 0),
                packed => (packed & 0xFF, packed >> 8 & 0xFFFF),
            };
            push_name(&mut formats, &FORMATS, format);
            if sub_format > 0 {
                write!(formats, ":{sub_format}").ok();
            }
        }
        if formats.is_empty() {
            return Self::default();
        }
        let [shapes, data_types, formats] = [shapes + "\"", data_types, formats].map(|list| strings.intern(&list));
        Self { shapes, data_types, formats }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_sub_formats_and_unknown_numbers_are_spelled_out() {
        let tensor = |format: u32, data_type: u32, rows: u32| Tensor {
            role: 0.into(),
            format: format.into(),
            data_type: data_type.into(),
            shape: [rows, 16, 0, 9, 0, 0, 0, 0].map(Into::into),
        };
        let strings = Strings::default();
        let tensors = [tensor(29, 27, 4), tensor(4 | 32 << 8, 5, 0), tensor(u32::MAX, 243, 1), tensor(221, 42, 2)];
        let [inputs, outputs] = Tensors::describe(&tensors, &strings);
        assert_eq!(&strings[inputs.shapes], "\"4,16;;1,16;2,16\"");
        assert_eq!(&strings[inputs.data_types], "DT_BF16;5;FLOAT32_;DT_MAX");
        assert_eq!(&strings[inputs.formats], "FRACTAL_NZ;FRACTAL_Z:32;UNDEFINED;DHWCN_");
        assert_eq!(outputs, Tensors::default());
    }
}
