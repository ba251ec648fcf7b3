//! Answers to "what is slow?", straight from raw captures and PyTorch profiles.
//!
//! ```text
//! Input ─► Rank ─┬► Summary ─► Top ─► Diff
//!                ├► Summary, timeline and memory ─► Report
//!                └► views ─► Database
//! ```
//!
//! A [`Rank`] is large and is dropped as soon as it is reduced. A [`Summary`] is small and can be sent between machines.

#![forbid(unsafe_code)]

mod diff;
mod findings;
mod input;
mod rank;
mod report;
mod selection;
mod sql;
mod summary;
pub mod text;
mod top;
pub mod views;
mod waits;

use npuprof_base::Nanos;

pub use diff::Diff;
pub use input::Input;
pub use npuprof_torch::Detail;
pub use rank::{Rank, Step};
pub use report::Report;
pub use selection::{Choices, Scope, Selection};
pub use sql::{Database, SqlError};
pub use summary::{By, Question, Summary};
pub use top::Top;

/// Of the JSON that `top` and `diff` print. Keys may be added within a version.
const SCHEMA_VERSION: u32 = 1;

/// A part of a whole, or 0 if there is no whole.
fn share(part: Nanos, whole: Nanos) -> f64 {
    if whole > 0 { part as f64 / whole as f64 } else { 0.0 }
}

/// The lower middle value, or 0 if there is none.
fn median(values: impl IntoIterator<Item = Nanos>) -> Nanos {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0)
}

/// A sum of durations that damaged records cannot overflow.
fn total(durations: impl IntoIterator<Item = Nanos>) -> Nanos {
    durations.into_iter().fold(0, Nanos::saturating_add)
}
