//! Finds what a user holds, and loads it within a budget of threads and memory.

#![forbid(unsafe_code)]

mod budget;
mod input;
mod kind;
mod torch_kinds;

pub use budget::Budget;
pub use input::Input;
pub use kind::{Captures, InputKind};
pub use torch_kinds::{Profiles, ProfilesOrCaptures};
