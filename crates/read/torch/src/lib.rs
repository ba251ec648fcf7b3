//! PyTorch profiles, as torch_npu's profiler leaves them.
//!
//! [`TorchProfile::load`] reads a folder's capture and `FRAMEWORK/` onto one clock and writes nothing.
//! [`Analysis`] is the job of writing `ASCEND_PROFILER_OUTPUT/`.

#![forbid(unsafe_code)]

mod analysis;
mod folder;
pub mod framework;
mod kind;
mod links;
mod profile;
mod settings;
mod steps;
mod views;

pub use analysis::Analysis;
pub use folder::{default_root, is_profile};
pub use kind::{Profiles, ProfilesOrCaptures};
pub use links::Link;
pub use profile::{Detail, TorchProfile};
pub use settings::{Level, Settings};
pub use steps::Step;
