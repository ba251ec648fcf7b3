//! The meaning of a capture. [`Profile::load`] turns raw records into tasks, calls and what links them, on one clock,
//! and tells in its [`Health`] what it could not use.

#![forbid(unsafe_code)]

pub mod comm;
mod completeness;
pub mod counters;
pub mod device;
mod flaws;
pub mod graph;
pub mod host;
pub mod markers;
mod names;
mod profile;
mod reader;
pub mod session;

pub use device::{Device, Launch, Ran, Task, TaskKey};
pub use flaws::report_flaw;
pub use host::{Call, CallId, Host, Operator};
pub use names::Names;
pub use npuprof_base::{Code, Health, Nanos, Progress, Strings, Sym};
pub use profile::{LoadOptions, Profile};
pub use reader::Reader;
pub use session::{Clock, Session, Setting, Site};

/// The model id of a task outside any graph, and the context id of a task that is no sub-task.
pub const NO_ID: u32 = u32::MAX;

/// A thread as the database names it.
#[inline]
pub fn global_thread(process: u32, thread: u32) -> u64 {
    u64::from(process) << 32 | u64::from(thread)
}
