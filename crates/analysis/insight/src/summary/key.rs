//! What tells groups of kernels apart.

use std::cmp::Ordering;
use std::str::FromStr;

use npuprof_model::{Fact, Op, OpId, SpanKindId, Strings, Tensors, Trace};
use serde::{Deserialize, Serialize};

/// The name of the group of all that has no operator, module, line or layer.
pub const UNATTRIBUTED: &str = "(unattributed)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Type,
    Name,
    Shape,
    Operator,
    Module,
    Line,
    Layer,
    Capture,
}

impl By {
    const ALL: [Self; 8] =
        [Self::Type, Self::Name, Self::Shape, Self::Operator, Self::Module, Self::Line, Self::Layer, Self::Capture];
    pub const NAMES: [&str; 8] = ["type", "name", "shape", "operator", "module", "line", "layer", "capture"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Whether a group is a place in the program or the job, and so holds kernels of many types.
    pub fn is_place(self) -> bool {
        !matches!(self, Self::Type | Self::Name | Self::Shape)
    }

    /// What a profile must have recorded for this grouping.
    pub fn needs(self) -> Option<Fact> {
        match self {
            Self::Operator => Some(Fact::Operators),
            Self::Module => Some(Fact::Modules),
            Self::Line => Some(Fact::Python),
            _ => None,
        }
    }
}

impl FromStr for By {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let remedy = "give type, name, shape, operator, module, line, layer or capture";
        Self::ALL.into_iter().find(|by| by.name() == name).ok_or(remedy)
    }
}

/// What was not collected, or does not tell groups apart, is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    /// For a [place](By::is_place), the type with the most time in it.
    #[serde(rename = "type")]
    pub op_type: String,
    pub core: Option<String>,
    /// The kernel's name, or that of the place.
    pub name: Option<String>,
    pub input_shapes: Option<String>,
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sort_fields().cmp(&other.sort_fields())
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The inputs of a kernel. `shaped` is the kind of its operator, if only that has shapes.
pub fn inputs_of(trace: &Trace, op: OpId, shaped: Option<SpanKindId>) -> &Tensors {
    shaped.map_or(&trace.ops[op.index()].inputs, |kind| &trace.host.kinds()[kind.index()].inputs)
}

impl Key {
    /// The key of a kernel when kernels are grouped by type.
    pub fn of_op(op: &Op, strings: &Strings) -> Self {
        Self {
            op_type: op.type_name(strings).into(),
            core: op.core.map(|core| strings[core].into()),
            ..Self::default()
        }
    }

    pub(crate) fn of_collective(op_type: &str) -> Self {
        Self { op_type: op_type.into(), core: Some("COMMUNICATION".into()), ..Self::default() }
    }

    /// The fields in the order in which keys sort. An empty type, as a place has, becomes `None`: it sorts the same, and
    /// glibc's `memcmp` for AVX-512 is very slow on an empty string, whose pointer leads to no memory.
    fn sort_fields(&self) -> [Option<&str>; 4] {
        let op_type = Some(self.op_type.as_str()).filter(|op_type| !op_type.is_empty());
        [op_type, self.core.as_deref(), self.name.as_deref(), self.input_shapes.as_deref()]
    }

    pub fn label(&self) -> String {
        let name = self.name.as_ref().unwrap_or(&self.op_type);
        self.input_shapes.as_ref().map_or_else(|| name.clone(), |shapes| format!("{name} [{shapes}]"))
    }
}
