//! What happened on one rank, whatever it was read from.
//!
//! An importer fills a [`Trace`] and calls [`Trace::finish`]. Every answer is computed from traces alone. Times are
//! nanoseconds since 1970 in `0..=LATEST`, and no span ends before it starts. What was not recorded is `None` or empty.

#![forbid(unsafe_code)]

mod activity;
mod collective;
mod counters;
mod device;
mod has;
mod host;
mod marker;
mod memory;
mod op;
mod series;
mod step;
mod trace;

pub use npuprof_base::intervals::{Interval, Intervals};
pub use npuprof_base::{LargeVec, Nanos, Strings, Sym};

pub use self::activity::{Activity, Breakdown};
pub use self::collective::{Collective, LinkTraffic, ParallelGroup};
pub use self::counters::{BlockCounters, Counter, Counters, Pipe, PipeUse, Pipes};
pub use self::device::{Device, Hardware, Kernel, Launched, Task, TaskKind};
pub use self::has::{Fact, Has, Needs};
pub use self::host::{Category, Frame, Host, HostBuilder, HostSpan, SpanId, SpanKind, SpanKindId, StackId};
pub use self::marker::{Marker, MarkerRun};
pub use self::memory::Allocation;
pub use self::op::{Op, OpId, Shape, Tensors};
pub use self::series::{Pool, Quantity, Series};
pub use self::step::{Step, StepPhase};
pub use self::trace::{Source, Trace, TraceId};

/// Declares an index into a list, which takes four bytes also inside an `Option`.
#[macro_export]
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(std::num::NonZeroU32);

        impl $name {
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    };
}
