//! Views of a profile, and the job of writing them for one capture or many.

#![forbid(unsafe_code)]

pub mod batch;
mod capture;
pub mod compat;
mod cut;
mod delivery;
mod files;
mod fingerprint;
mod health_file;
mod page;
mod parsed;
mod readme;
mod rule;
mod switches;
pub mod views;

pub use capture::{Export, check, clear};
pub use cut::Cut;
pub use delivery::{Delivery, DeliveryPlan, ExportOutcome};
pub use fingerprint::fingerprint;
pub use health_file::Output;
pub use page::write_page;
pub use parsed::Parsed;
pub use rule::ForeignFiles;
pub use switches::LaneSwitches;
pub use views::{OpRows, views};
