//! Answers to "what is slow?", as data.
//!
//! ```text
//! Trace ─► prepare ─► Summary ─► (merged over the ranks) ─► Top ─► Diff
//! ```
//!
//! A trace is large and is dropped as soon as it is reduced. A [`Summary`] is small and can be sent between machines.

#![forbid(unsafe_code)]

pub mod diff;
pub mod findings;
mod kernel_types;
mod preparation;
mod selection;
pub mod summary;
pub mod top;
pub mod waits;
pub mod whatif;

pub use diff::Diff;
pub use findings::Finding;
pub use preparation::Preparation;
pub use selection::{Choices, Scope, Selection};
pub use summary::{By, Question, Summary};
pub use top::Top;

/// The version of the JSON that `top` and `diff` print. Keys may be added within a version.
pub const SCHEMA_VERSION: u32 = 1;
