//! The tensors of a kernel or operator, as formulas need them. A size that is unknown or overflows gives `None`.

use npuprof_model::{Strings, Tensors};

use crate::data_types;

#[derive(Clone, Copy)]
pub(crate) struct Tensor<'a> {
    pub shape: &'a [i64],
    pub data_type: &'a str,
    pub format: &'a str,
}

pub(crate) fn product(sizes: impl IntoIterator<Item = i64>) -> Option<u64> {
    sizes.into_iter().try_fold(1u64, |product, size| product.checked_mul(size.try_into().ok()?))
}

impl Tensor<'_> {
    pub fn elements(&self) -> Option<u64> {
        product(self.shape.iter().copied())
    }

    pub fn bytes_of(&self, elements: u64) -> Option<u64> {
        Some(elements.checked_mul(data_types::bits(self.data_type)?)? / 8)
    }

    /// An argument with no dimensions is absent or a scalar, and counts nothing.
    pub fn bytes(&self) -> Option<u64> {
        if self.shape.is_empty() { Some(0) } else { self.bytes_of(self.elements()?) }
    }

    /// The dimensions with `FRACTAL_NZ`'s blocks joined into rows and columns, their padding included.
    pub fn dimensions(&self) -> Option<Vec<i64>> {
        match *self.shape {
            [ref batch @ .., column_blocks, row_blocks, rows, columns] if self.format.contains("FRACTAL_NZ") => {
                Some([batch, &[row_blocks.checked_mul(rows)?, column_blocks.checked_mul(columns)?]].concat())
            }
            _ => Some(self.shape.to_vec()),
        }
    }

    /// The size of a batch of images without its channels.
    pub fn positions(&self) -> Option<u64> {
        let axes: &[usize] = match (self.format.trim_start_matches("FORMAT_"), self.shape.len()) {
            ("NCHW", 4) | ("NC1HWC0", 5) => &[0, 2, 3],
            ("NHWC", 4) => &[0, 1, 2],
            ("NCDHW", 5) => &[0, 2, 3, 4],
            ("NDHWC", 5) => &[0, 1, 2, 3],
            ("NDC1HWC0", 6) => &[0, 1, 3, 4],
            _ => return None,
        };
        product(axes.iter().map(|&axis| self.shape[axis]))
    }
}

pub(crate) struct Operands<'a> {
    pub inputs: Vec<Tensor<'a>>,
    pub outputs: Vec<Tensor<'a>>,
    pub is_causal: Option<bool>,
}

pub(crate) fn list<'a>(tensors: &'a Tensors, strings: &'a Strings) -> Vec<Tensor<'a>> {
    let name = |names: &[_], place: usize| names.get(place).map_or("", |&name| &strings[name]);
    let tensor = |(place, shape): (usize, &'a Vec<i64>)| Tensor {
        shape,
        data_type: name(&tensors.data_types, place),
        format: name(&tensors.formats, place),
    };
    tensors.shapes.iter().enumerate().map(tensor).collect()
}

pub(crate) fn total_bytes<'a>(tensors: impl IntoIterator<Item = &'a Tensor<'a>>) -> Option<u64> {
    tensors.into_iter().try_fold(0u64, |sum, tensor| sum.checked_add(tensor.bytes()?))
}
