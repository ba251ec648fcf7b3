//! Finds what a user holds, and loads it within a budget of threads and memory.

#![forbid(unsafe_code)]

mod budget;
mod earlier;
mod input;
mod kind;
mod raw_files;
mod torch_kinds;

pub use budget::Budget;
pub use earlier::{EarlierRawFiles, compare_with_earlier};
pub use input::Input;
pub use kind::{Captures, InputKind};
pub use raw_files::{Fate, RawFile, RawFiles, digest};
pub use torch_kinds::{Profiles, ProfilesOrCaptures};
