//! How much memory there is, and large arrays that stay within it.
//!
//! Whatever grows with the number of records is a [`LargeVec`]. While a [`Spill`] is in force, those arrays move to
//! files. Everything else uses the system's allocator, so a program that links this crate keeps its own.

mod block;
mod exhaustion;
mod large_vec;
mod limit;
mod spill;

pub use exhaustion::{OutOfMemory, catch_exhaustion, ensure_headroom, explain_exhaustion};
pub use large_vec::{IntoIter, LargeVec};
pub use limit::{available, parse_size};
pub use spill::{Spill, is_limited};
