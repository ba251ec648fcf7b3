//! What waited for what on one device and its host.
//!
//! ```text
//! program    ─ ask ── ask ── ask ──────────────────── sync ── ask ─
//!               ╲      ╲      ╲                        ╱
//! launcher       launch launch launch                 ╱
//!                  ╲       ╲      ╲                  ╱
//! stream 1          kernel ─ record  wait ── kernel ─
//!                              ╲      ╱
//! stream 2                      collective        (it also waits for the other ranks)
//! ```
//!
//! A node begins when the later of its two edges allows, and then works. The edge that held it up has the lag that
//! was measured, and the other the usual one. So a replay with no change gives the measured times.

mod build;
mod device;
mod events;
mod host;
mod labels;
mod stretches;
mod waiting_calls;

use npuprof_base::Nanos;
use serde::{Deserialize, Serialize};

pub(crate) use self::labels::{LEAST_COMPILATION, is_compiler};

/// The names of the host's work that is in no recorded function.
pub(crate) const BETWEEN_OPERATORS: &str = "the program, between operators";
pub(crate) const UNRECORDED: &str = "idle, with no record of the host";
/// Set-up happens once, so no scale shortens it.
const SETUP: &str = "set-up";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Graph {
    /// When its first step began. The times of a replay count from here.
    pub origin: Nanos,
    /// A node comes after those that it waits for.
    pub nodes: Vec<Node>,
    pub labels: Vec<Label>,
    pub texts: Vec<String>,
    /// In order of `finish`.
    pub joins: Vec<Join>,
    pub steps: Vec<StepNodes>,
    /// Whether the source tells when the host launched the work.
    pub has_launches: bool,
    /// Some kernels have only the module that replays their graph, and not the one that they were captured in.
    pub has_replays_in_modules: bool,
    /// For each node as far as it reaches, if they were asked for.
    #[serde(skip)]
    pub sites: Vec<Site>,
}

/// Where some work ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Site {
    /// It is a delay between two pieces of work, or its site is not known.
    #[default]
    Unknown,
    Thread(u32),
    /// A task, by its stream.
    Task(u32),
    /// Its place among the device's kernels, and its stream.
    Kernel(u32, u32),
    /// Its place among the device's collectives.
    Collective(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "PackedNode", into = "PackedNode")]
pub(crate) struct Node {
    pub work: Nanos,
    pub label: u32,
    pub after: [Edge; 2],
}

/// A node without its fields' names, which would be most of what a Ray node sends.
type PackedNode = (Nanos, u32, [Edge; 2]);

impl From<PackedNode> for Node {
    fn from((work, label, after): PackedNode) -> Self {
        Self { work, label, after }
    }
}

impl From<Node> for PackedNode {
    fn from(node: Node) -> Self {
        (node.work, node.label, node.after)
    }
}

/// A node, and how long after its end the next can begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Edge(pub i32, pub i32);

impl Edge {
    pub const NONE: Self = Self(-1, 0);

    #[inline]
    pub fn node(self) -> Option<usize> {
        usize::try_from(self.0).ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Work {
    Kernel,
    /// A task that is no kernel, or a delay on the device that nothing recorded explains.
    Task,
    Collective,
    Host,
    Loader,
    Compiler,
    /// The host sleeps until the device has got somewhere, or is held up by set-up.
    Blocked,
}

impl Work {
    #[inline]
    pub fn is_on_host(self) -> bool {
        matches!(self, Self::Host | Self::Loader | Self::Compiler)
    }
}

/// What nodes do. Texts are places in [`Graph::texts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Label {
    pub work: Work,
    /// A kernel's type, or a function.
    pub name: u32,
    pub shapes: Option<u32>,
    /// The path of the module that launched a kernel.
    pub module: Option<u32>,
    /// Fusing this kernel with its neighbours would remove it.
    pub is_fusible: bool,
}

/// The nodes at which a device enters and leaves a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Join {
    /// Its place among the digest's calls.
    pub call: u32,
    pub arrival: u32,
    pub finish: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StepNodes {
    pub id: u64,
    pub begin: u32,
    pub end: u32,
    pub measured: Nanos,
    /// How long the host's threads worked for it, without their waiting.
    pub host_time: Nanos,
    /// How much it counts in the mean step, beside the other steps of the job.
    pub weight: u32,
}

impl StepNodes {
    /// The weight of a step that stands for itself alone.
    pub const WHOLE: u32 = 64;
}

impl Graph {
    pub fn text(&self, place: u32) -> &str {
        &self.texts[place as usize]
    }

    pub fn label(&self, node: &Node) -> &Label {
        &self.labels[node.label as usize]
    }

    /// The work of each label's nodes.
    pub fn totals(&self) -> impl Iterator<Item = (&Label, Nanos)> {
        let mut totals = vec![0 as Nanos; self.labels.len()];
        for node in &self.nodes {
            totals[node.label as usize] = totals[node.label as usize].saturating_add(node.work);
        }
        self.labels.iter().zip(totals)
    }
}
