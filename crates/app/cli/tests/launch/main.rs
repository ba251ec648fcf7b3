//! The launcher and `bundle`, run as a user runs them: on real programs, with a mock driver for the Ascend path.

mod application;
mod ascend;
mod bundle;
mod configuration;
#[path = "../support/signals.rs"]
mod default_signals;
mod host;
mod sandbox;
mod signals;
#[path = "../support/mod.rs"]
mod support;
mod system;
mod usage;
mod windows;
