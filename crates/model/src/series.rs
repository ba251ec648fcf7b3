//! Quantities that are sampled or logged over time.

use crate::{Nanos, Strings, Sym};

/// An allocator of device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pool {
    /// The framework's caching allocator.
    Framework,
    /// The framework's allocator for the workspaces of kernels.
    Workspace,
    GraphEngine,
}

impl Pool {
    pub fn name(self) -> &'static str {
        ["framework", "workspace", "graph_engine"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantity {
    /// Bytes in a pool's live blocks, after each allocation and release.
    Allocated(Pool),
    /// Bytes that a pool has taken from the device.
    Reserved(Pool),
    /// Bytes of the device's memory that this process uses.
    UsedByApplication,
    /// Bytes of the device's memory that all processes use.
    UsedOnDevice,
    /// The clock of the cores, in MHz.
    Frequency,
    /// Any other, by a name that includes its unit.
    Other(Sym),
}

impl Quantity {
    pub fn name(self, strings: &Strings) -> &str {
        match self {
            Self::Allocated(pool) => {
                ["PyTorch allocated", "Workspace allocated", "Graph engine allocated"][pool as usize]
            }
            Self::Reserved(pool) => ["PyTorch reserved", "Workspace reserved", "Graph engine reserved"][pool as usize],
            Self::UsedByApplication => "Application",
            Self::UsedOnDevice => "Whole device",
            Self::Frequency => "Core clock (MHz)",
            Self::Other(name) => &strings[name],
        }
    }

    pub fn is_memory(self) -> bool {
        !matches!(self, Self::Frequency | Self::Other(_))
    }
}

/// Each value holds until the next point.
#[derive(Clone, Debug)]
pub struct Series {
    pub quantity: Quantity,
    /// In order of time.
    pub points: Vec<(Nanos, f64)>,
}
