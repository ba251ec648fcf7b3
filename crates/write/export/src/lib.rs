//! Views of a profile, and the job of writing them for one capture or many.

#![forbid(unsafe_code)]

pub mod batch;
mod capture;
pub mod compat;
mod delivery;
mod files;
mod fingerprint;
mod readme;
mod switches;
pub mod views;

pub use capture::{Export, check, clear};
pub use delivery::{Delivery, ExportOutcome, Output};
pub use fingerprint::fingerprint;
pub use switches::LaneSwitches;
pub use views::{OpRows, views};
