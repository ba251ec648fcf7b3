//! What the events say, before the lanes that they are in have names. A lane's name may come last in the file.

use npuprof_base::LargeVec;
use npuprof_exported::{Transfer, add_points};
use npuprof_model::{Collective, HostSpan, Interval, Kernel, Marker, Nanos, Series, Sym, Task};
use rustc_hash::FxHashMap;

/// The kinds of arrow that tell what no id does.
#[derive(Clone, Copy)]
pub enum Arrow {
    /// From a call to CANN to its work. At level 0 the calls are hidden, and these arrows stay.
    Call,
    /// From an operator to its work.
    Operator,
    /// From a marker to its run on a stream.
    Marker,
}

#[derive(Clone, Copy)]
pub struct ArrowEnd {
    pub id: u64,
    pub time: Nanos,
    pub thread: u32,
}

/// A span that only the name of its lane can explain.
#[derive(Clone, Copy)]
pub struct Unexplained {
    pub span: Interval,
    pub name: Sym,
    pub thread: u32,
}

#[derive(Clone, Copy)]
pub struct Iteration {
    pub span: Interval,
    pub id: u64,
    pub thread: u32,
}

/// Kineto's note that a block of a GPU's memory was taken or, with a negative size, given back.
#[derive(Clone, Copy)]
pub struct MemoryEvent {
    pub time: Nanos,
    pub address: i64,
    pub bytes: i64,
    pub allocated: Option<i64>,
    pub reserved: Option<i64>,
    pub thread: u32,
    pub device: u16,
}

/// What a viewer calls a process: the streams of a device, its collectives, or one kind of counter.
#[derive(Default)]
pub struct Lane {
    pub name: Option<String>,
    pub label: Option<String>,
    pub sort_index: Option<i64>,
    pub thread_names: Vec<(u32, String)>,
    /// The device of a GPU's lane.
    pub gpu: Option<u16>,
    /// The thread that shows a stream, where its id is not the stream's.
    pub stream_threads: FxHashMap<u32, u32>,
    pub kernels: LargeVec<Kernel>,
    pub tasks: LargeVec<Task>,
    /// Each with its thread.
    pub collectives: Vec<(u32, Collective)>,
    /// Their planes are their threads, and their collectives are not yet known.
    pub transfers: Vec<Transfer>,
    pub iterations: Vec<Iteration>,
    pub unexplained: Vec<Unexplained>,
    pub series: Vec<Series>,
    /// By kind of [`Arrow`].
    pub arrow_ends: [Vec<ArrowEnd>; 3],
}

impl Lane {
    pub fn thread_name(&self, thread: u32) -> Option<&str> {
        self.thread_names.iter().find(|(id, _)| *id == thread).map(|(_, name)| name.as_str())
    }

    fn append(&mut self, other: Self) {
        self.name = self.name.take().or(other.name);
        self.label = self.label.take().or(other.label);
        self.sort_index = self.sort_index.or(other.sort_index);
        self.gpu = self.gpu.or(other.gpu);
        self.thread_names.extend(other.thread_names);
        self.stream_threads.extend(other.stream_threads);
        self.kernels.extend_from_slice(&other.kernels);
        self.tasks.extend_from_slice(&other.tasks);
        self.collectives.extend(other.collectives);
        self.transfers.extend(other.transfers);
        self.iterations.extend(other.iterations);
        self.unexplained.extend(other.unexplained);
        other.series.into_iter().for_each(|series| add_points(&mut self.series, series.quantity, series.points));
        self.arrow_ends.iter_mut().zip(other.arrow_ends).for_each(|(ends, more)| ends.extend(more));
    }
}

/// Every list is in the order of the file.
#[derive(Default)]
pub struct Records {
    pub events: u64,
    pub bad_times: u64,
    pub spans: LargeVec<HostSpan>,
    pub markers: Vec<Marker>,
    pub memory: Vec<MemoryEvent>,
    /// By kind of [`Arrow`].
    pub arrow_starts: [Vec<ArrowEnd>; 3],
    /// By process id.
    pub lanes: FxHashMap<u64, Lane>,
}

impl Records {
    #[inline]
    pub fn lane(&mut self, process: u64) -> &mut Lane {
        self.lanes.entry(process).or_default()
    }

    pub fn append(&mut self, other: Self) {
        self.events += other.events;
        self.bad_times += other.bad_times;
        self.spans.extend_from_slice(&other.spans);
        self.markers.extend(other.markers);
        self.memory.extend(other.memory);
        self.arrow_starts.iter_mut().zip(other.arrow_starts).for_each(|(starts, more)| starts.extend(more));
        other.lanes.into_iter().for_each(|(process, lane)| self.lane(process).append(lane));
    }
}
