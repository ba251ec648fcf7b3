//! Each source of data, from a simulated capture through the command to its outputs.

#[path = "../support/mod.rs"]
mod support;

mod again;
mod comm;
mod compat;
mod counters;
mod exports;
mod formats;
mod graph;
mod inputs;
mod insight;
mod markers;
mod query;
mod references;
mod shim;
mod system;
mod timeline;
mod torch;
