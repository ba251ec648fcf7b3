//! The server of `npuprof view`.
//!
//! ```text
//! page ─► http ─► api ─┬► outline, window, event, search ─► one rank's tracks and trace ─┐
//!                      └► summary, range, sql, critical path ─► every rank in turn ──────┴► Job's caches
//! ```
//!
//! Times in questions and answers count from [the job's origin](Job::origin), on each rank's own clock.

#![forbid(unsafe_code)]

mod api;
mod cache;
mod event;
mod facts;
mod http;
mod job;
mod meetings;
mod outline;
mod path;
mod search;
mod spot;
mod sql;
mod summary;
mod window;

pub use self::http::Server;
pub use self::job::Job;
