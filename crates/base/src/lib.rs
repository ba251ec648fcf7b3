//! What every stage shares: interned strings, time, errors, health, sorting and cancellation.

#![forbid(unsafe_code)]

mod error;
mod glob;
pub mod health;
mod ids;
mod interner;
pub mod intervals;
pub mod order;
pub mod parallel;
mod progress;
pub mod statistics;
mod strings;
mod time;
pub mod units;

pub use error::Error;
pub use glob::glob_matches;
pub use health::{Code, Health};
pub use ids::{Ids, ranges};
pub use interner::Interner;
pub use npuprof_memory::{LargeVec, OutOfMemory};
pub use progress::Progress;
pub use strings::{Strings, Sym, Text};
pub use time::{Moment, parse_decimal};

/// Nanoseconds: since the epoch for a point in time, or else a duration.
///
/// Points lie in `0..=LATEST`, so the difference or the sum of two never overflows. A longer sum must saturate.
pub type Nanos = i64;

/// The latest point in time, in the year 2116.
pub const LATEST: Nanos = (1 << 62) - 1;
