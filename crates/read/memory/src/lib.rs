//! How much memory there is, and an allocator that stays within it.
//!
//! Linking this crate makes its allocator the program's.

mod allocator;
mod exhaustion;
mod limit;
mod spill;

pub use exhaustion::explain_exhaustion;
pub use limit::{available, parse_size};
pub use spill::Spill;
