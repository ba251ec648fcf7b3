//! What waits for what in a job, and what follows from that.
//!
//! ```text
//! Trace ─► Digest ─┐                        ┌─► culprits, groups, waits
//! Trace ─► Digest ─┼─► JobGraph: pairs the ──────┼─► the critical path
//! Trace ─► Digest ─┘   collectives          └─► the step time after a change
//! ```
//!
//! A [`Digest`] is small, can be sent to another machine, and needs no other rank. No two ranks' clocks have to agree.

#![forbid(unsafe_code)]

mod change;
mod checks;
mod culprits;
mod digest;
mod graph;
mod groups;
mod job;
mod limits;
mod meetings;
mod one_offs;
mod path;
mod replay;
mod schedule;
#[cfg(test)]
mod tests;
mod whatif;

pub use self::change::{Scale, Target, Whom};
pub use self::checks::{Chain, Compilation, Retransmission, SmallPackets, Unaligned};
pub use self::culprits::{Blame, Culprit, Difference};
pub use self::digest::{Digest, Options};
pub use self::graph::Site;
pub use self::groups::{GroupTimes, SizeClass};
pub use self::job::{Attendance, JobGraph};
pub use self::path::{PathKind, Segment};
pub use self::whatif::{Gain, PathEntry, Prediction};
