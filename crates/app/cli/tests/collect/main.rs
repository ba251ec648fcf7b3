//! The in-process library, from C, C++ and Python programs over the mock driver.

mod bad_input;
mod collector;
mod examples;
mod markers;
mod recordings;
mod records;
mod replay;
mod sandbox;
mod script;
#[path = "../support/mod.rs"]
mod support;
