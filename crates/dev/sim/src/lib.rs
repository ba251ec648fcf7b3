//! Seeded synthetic captures with known ground truth, for the demo, tests and benchmarks.
//!
//! A [`Capture`] writes exactly the records that it is told to:
//!
//! ```no_run
//! use npuprof_sim::{Capture, Core, Operator, Setup, Span, US};
//!
//! let mut capture = Capture::new("PROF_1", Setup::default());
//! let add = Operator::new("Add", Core::Vector).input(&[8, 128]).output(&[8, 128]);
//! capture.kernel(&add, 2, Span::new(100 * US, 20 * US), Span::new(130 * US, 7 * US));
//! capture.finish()?;
//! # std::io::Result::Ok(())
//! ```
//!
//! A [`Job`] plays a transformer on top of that, and returns what happened.

mod capture;
mod clock;
mod collective;
mod device;
mod dictionary;
mod hardware;
mod host;
mod job;
mod marker;
mod metadata;
mod meters;
mod operator;
mod scenario;
mod slices;

pub mod comm;
pub mod counters;
pub mod graph;
pub mod system;
pub mod torch;

pub use capture::{Capture, Setup};
pub use clock::{Clocks, MS, SECOND, Span, Time, US};
pub use collective::{Collective, Link, Transfer};
pub use device::Edge;
pub use hardware::{ASCEND_310B, ASCEND_310P, ASCEND_910A, ASCEND_910B, ASCEND_950, HARDWARE, Hardware};
pub use job::{
    Call, Fault, Job, Layout, Model, ParallelJob, Rank, Slow, SlowKernel, SlowRank, Stall, Step, Task, Training,
};
pub use marker::Marker;
pub use meters::Counters;
pub use operator::{Core, Operator, TaskId, TaskKind, Tensor};
pub use scenario::{Scenario, write_python_calls};
