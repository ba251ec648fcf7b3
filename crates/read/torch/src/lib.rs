//! PyTorch profiles, as torch_npu's profiler leaves them.
//!
//! [`TorchProfile::load`] reads a folder's capture and `FRAMEWORK/` onto one clock and writes nothing.

#![forbid(unsafe_code)]

mod completeness;
pub mod folder;
pub mod framework;
mod links;
mod profile;
mod settings;
mod steps;

pub use folder::{default_root, is_profile};
pub use links::LinkedWork;
pub use profile::{Detail, TorchProfile};
pub use settings::{Level, Settings};
