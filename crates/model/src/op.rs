//! What a kernel computes. A job repeats the same few, so equal ones are stored once.

use std::fmt::Write;

use crate::{Strings, Sym};

crate::index_type! {
    /// A place in [`Trace::ops`](crate::Trace::ops).
    OpId
}

/// The dimensions of a tensor. A scalar, or an argument that is no tensor, has none.
pub type Shape = Vec<i64>;

/// The inputs or the outputs of a kernel or operator. Each list has one entry for each tensor, or is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tensors {
    pub shapes: Vec<Shape>,
    /// As the source names them, such as `DT_BF16` or `c10::BFloat16`.
    pub data_types: Vec<Sym>,
    /// Memory layouts, such as `ND` or `FRACTAL_NZ`.
    pub formats: Vec<Sym>,
}

impl Tensors {
    /// From lists as tables and timelines have them: `"4096,1024;1024"`, `DT_BF16;FLOAT` and `ND;ND`, or `N/A`.
    pub fn parse(strings: &Strings, shapes: &str, data_types: &str, formats: &str) -> Self {
        let shape = |text: &str| text.split(',').filter_map(|size| size.trim().parse().ok()).collect();
        let names = |list| items(list).map(|name| strings.intern(name)).collect();
        Self { shapes: items(shapes).map(shape).collect(), data_types: names(data_types), formats: names(formats) }
    }

    /// The shapes as the views and `top` show them: `4096,1024;1024`.
    pub fn shapes_text(&self) -> Option<String> {
        let mut text = String::new();
        for shape in &self.shapes {
            for (place, size) in shape.iter().enumerate() {
                write!(text, "{}{size}", if place > 0 { "," } else { "" }).ok();
            }
            text.push(';');
        }
        text.pop().map(|_| text)
    }

    pub fn data_types_text(&self, strings: &Strings) -> Option<String> {
        joined(&self.data_types, strings)
    }

    pub fn formats_text(&self, strings: &Strings) -> Option<String> {
        joined(&self.formats, strings)
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    let recorded = Some(list.trim()).filter(|&list| !list.is_empty() && list != "N/A");
    recorded.into_iter().flat_map(|list| list.trim_matches('"').split(';')).map(str::trim)
}

fn joined(names: &[Sym], strings: &Strings) -> Option<String> {
    (!names.is_empty()).then(|| names.iter().map(|&name| &strings[name]).collect::<Vec<_>>().join(";"))
}

/// At level 0 only the name and the blocks are recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Op {
    pub name: Sym,
    /// Such as `MatMulV2`.
    pub op_type: Option<Sym>,
    /// The kind of core, such as `AI_CORE`, `AI_VECTOR_CORE`, `MIX_AIC`, `AI_CPU` or `COMMUNICATION`.
    pub core: Option<Sym>,
    pub blocks: u32,
    pub inputs: Tensors,
    pub outputs: Tensors,
}

impl Op {
    /// Its type, or else the one that its name tells, or else its name.
    pub fn type_name<'a>(&self, strings: &'a Strings) -> &'a str {
        let name = &strings[self.name];
        self.op_type.map(|op_type| &strings[op_type]).or_else(|| Self::type_in(name)).unwrap_or(name)
    }

    /// The type in `aclnnCat_TransposeAiCore_Transpose`, or in a conversion that a graph added: `trans_Cast_12`.
    pub fn type_in(name: &str) -> Option<&str> {
        let mut parts = name.split('_');
        let op_type = match parts.next()? {
            "trans" => parts.next(),
            first if first.starts_with("aclnn") => parts.next_back(),
            _ => None,
        };
        op_type.filter(|op_type| op_type.starts_with(|letter: char| letter.is_ascii_uppercase()))
    }

    /// Whether a kernel of this name carries out a collective, so that its time is not computing time.
    pub fn name_communicates(name: &str) -> bool {
        name.ends_with("AivKernel") || name.ends_with("AicpuKernel")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_a_known_form_tell_a_type() {
        let names = ["aclnnCat_TransposeAiCore_Transpose", "trans_Cast_12", "aclnnAbs", "triton_poi_Cast", "trans_1"];
        assert_eq!(names.map(Op::type_in), [Some("Transpose"), Some("Cast"), None, None, None]);
    }

    #[test]
    fn shapes_become_numbers_and_print_as_they_were_read() {
        let strings = Strings::default();
        let tensors = Tensors::parse(&strings, "\"4096,1024;;-1\"", "DT_BF16;FLOAT;INT64", "N/A");
        assert_eq!(tensors.shapes, [vec![4096, 1024], vec![], vec![-1]]);
        assert_eq!(tensors.shapes_text().as_deref(), Some("4096,1024;;-1"));
        assert_eq!(tensors.data_types_text(&strings).as_deref(), Some("DT_BF16;FLOAT;INT64"));
        assert_eq!(tensors.formats_text(&strings), None);
        assert_eq!(Tensors::parse(&strings, "\"\"", "", "").shapes_text().as_deref(), Some(""));
        assert_eq!(Tensors::parse(&strings, "2,3;\r\n4", "", "").shapes, [vec![2, 3], vec![4]]);
    }
}
