//! Views of a profile, and the job of writing them for one capture or many.

#![forbid(unsafe_code)]

pub mod batch;
mod capture;
pub mod compat;
mod delivery;
mod files;
mod fingerprint;
mod kind;
mod readme;
mod switches;
pub mod views;

pub use capture::{Export, clear};
pub use delivery::{Delivery, Outcome, Output};
pub use fingerprint::fingerprint;
pub use kind::{Captures, Kind};
pub use npuprof_memory as memory;
pub use switches::LaneSwitches;
pub use views::{OpRows, views};

/// Why a folder gave no output. Each message has the file, the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] npuprof_format::layout::ReadError),
    #[error(transparent)]
    Load(#[from] npuprof_core::LoadError),
    #[error(transparent)]
    Write(#[from] npuprof_sink::WriteError),
    #[error("{}: {cause}\n  help: {remedy}", .path.display())]
    Input { path: std::path::PathBuf, cause: String, remedy: String },
}

impl Error {
    pub fn input(path: &std::path::Path, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Input { path: path.into(), cause: cause.into(), remedy: remedy.into() }
    }
}
