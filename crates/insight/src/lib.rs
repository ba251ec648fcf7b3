//! Answers to "what is slow?", straight from raw captures and PyTorch profiles.

#![forbid(unsafe_code)]

mod input;
mod rank;
mod selection;
pub mod views;

pub use input::Input;
pub use rank::{Rank, Step};
pub use selection::{Choices, Ids, Scope, Selection};
