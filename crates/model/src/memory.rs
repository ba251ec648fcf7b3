//! Blocks of device memory.

use crate::{Nanos, Pool, SpanId, Sym};

/// The life of one block.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub bytes: u64,
    /// `None` if it was allocated before profiling began, and only its release was seen.
    pub start: Option<Nanos>,
    /// `None` if it outlived the profile.
    pub end: Option<Nanos>,
    pub pool: Pool,
    /// The name of the operator that needed it.
    pub operator: Option<Sym>,
    /// The span of that operator, or the innermost one that was open.
    pub cause: Option<SpanId>,
}
