//! The device's memory: how much is in use, and how fast it is read and written.

pub mod modules;
pub mod operators;
pub mod used;
