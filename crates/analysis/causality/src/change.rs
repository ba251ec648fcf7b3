//! A change to the time that some work takes.

use std::str::FromStr;

use npuprof_attribution::class_of;
use npuprof_base::glob_matches;

use crate::Digest;
use crate::checks::{is_small, is_unaligned};
use crate::digest::CallKind;
use crate::graph::{Graph, Label, Work};

/// Beyond this a factor is more likely a slip than a question.
const GREATEST_FACTOR: f64 = 1e6;

/// Some work takes `factor` times as long. Where several scales apply, their factors multiply.
#[derive(Clone, Debug, PartialEq)]
pub struct Scale {
    pub target: Target,
    pub factor: f64,
    pub whom: Whom,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// All kernels.
    Chip,
    /// All the host's work.
    Host,
    /// The time that data spends on links.
    Link,
    /// The kernel types that fit a glob.
    Kernels(String),
    /// The kernels launched in modules whose name, class or path fits a glob.
    Module(String),
    /// The host's work in the functions or operators that fit a glob.
    Function(String),
    /// The kernels of one type with these input shapes.
    Shape {
        op_type: String,
        shapes: String,
    },
    /// The kernels that fusing would remove.
    Fusible,
    Loader,
    Compiler,
    /// The host's work other than loading data and compiling.
    Dispatch,
    /// All of each collective but its waiting.
    Transfers,
    /// What small collectives cost beyond their time on links.
    SmallPackets,
    /// The time on links of the large collectives of this type whose size is not aligned.
    Unaligned(String),
    /// The time on links in the group with this key.
    LinksOf(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Whom {
    All,
    Rank(u32),
    /// In rising order.
    Workers(Vec<usize>),
}

impl Scale {
    pub fn everywhere(target: Target, factor: f64) -> Self {
        Self { target, factor, whom: Whom::All }
    }

    pub(crate) fn applies_to(&self, place: usize, worker: &Digest) -> bool {
        match &self.whom {
            Whom::All => true,
            Whom::Rank(rank) => worker.rank == *rank,
            Whom::Workers(places) => places.binary_search(&place).is_ok(),
        }
    }
}

/// `WHAT=FACTOR`, as users write it.
impl FromStr for Scale {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.rsplit_once('=').map(|(what, factor)| (what.trim(), factor.trim()));
        let (what, factor) = parts.filter(|(what, _)| !what.is_empty()).ok_or(
            "give WHAT=FACTOR, such as 'MatMul*=0.5'. WHAT is a kernel type, module:GLOB, host:GLOB, chip, host, loader or link",
        )?;
        let factor = factor.parse().ok().filter(|factor| (0.0..=GREATEST_FACTOR).contains(factor));
        let target = match (what.split_once(':'), what.to_ascii_lowercase().as_str()) {
            (_, "chip") => Target::Chip,
            (_, "host") => Target::Host,
            (_, "link") => Target::Link,
            (_, "loader") => Target::Loader,
            (Some(("module", glob)), _) => Target::Module(glob.into()),
            (Some(("host", glob)), _) => Target::Function(glob.into()),
            _ => Target::Kernels(what.into()),
        };
        Ok(Self::everywhere(
            target,
            factor.ok_or("give a factor from 0 to 1000000: 0.5 halves the time, 2 doubles it")?,
        ))
    }
}

impl Target {
    pub(crate) fn covers(&self, graph: &Graph, label: &Label) -> bool {
        let (name, is_kernel) = (graph.text(label.name), label.work == Work::Kernel);
        match self {
            Self::Chip => is_kernel,
            Self::Host => label.work.is_on_host(),
            Self::Kernels(glob) => is_kernel && glob_matches(glob, name),
            Self::Module(glob) => label.module.is_some_and(|path| is_in_module(graph.text(path), glob)),
            Self::Function(glob) => label.work.is_on_host() && glob_matches(glob, name),
            Self::Shape { op_type, shapes } => {
                name == op_type && label.shapes.is_some_and(|own| graph.text(own) == shapes)
            }
            Self::Fusible => label.is_fusible,
            Self::Loader => label.work == Work::Loader,
            Self::Compiler => label.work == Work::Compiler,
            Self::Dispatch => label.work == Work::Host,
            Self::Link | Self::Transfers | Self::SmallPackets | Self::Unaligned(_) | Self::LinksOf(_) => false,
        }
    }

    /// Whether it covers a collective's time on links, and the rest of its transfer.
    pub(crate) fn covers_call(&self, worker: &Digest, kind: &CallKind) -> [bool; 2] {
        match self {
            Self::Link => [true, false],
            Self::LinksOf(key) => [worker.calls.teams[kind.team as usize].key == *key, false],
            Self::Transfers => [true, true],
            Self::SmallPackets => [false, is_small(worker, kind)],
            Self::Unaligned(op) => [kind.op == *op && is_unaligned(kind), false],
            _ => [false, false],
        }
    }
}

/// Whether the module of a path, or one around it, fits a glob by its name, its class or its own path.
fn is_in_module(path: &str, glob: &str) -> bool {
    let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
    ends.map(|end| &path[..end]).any(|path| {
        let name = path.rsplit('/').next().unwrap_or(path);
        [path, name, class_of(name)].into_iter().any(|text| glob_matches(glob, text))
    })
}
