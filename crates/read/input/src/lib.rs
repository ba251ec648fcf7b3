//! Finds what a user holds, and loads it within a budget of threads and memory.

#![forbid(unsafe_code)]

mod archive;
mod budget;
mod discovery;
mod earlier;
mod exports;
mod input;
mod jobs;
mod kind;
mod raw_files;
mod run;
mod sources;
#[cfg(test)]
mod tests;
mod torch_kinds;
mod warnings;

pub use budget::Budget;
pub use earlier::{EarlierRawFiles, compare_with_earlier};
pub use input::{Contents, Input};
pub use kind::{Captures, InputKind, RawFolders};
pub use raw_files::{Fate, RawFile, RawFiles, digest};
pub use torch_kinds::{Profiles, ProfilesOrCaptures};
