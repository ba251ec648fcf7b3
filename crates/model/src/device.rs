//! What ran on one device.

use npuprof_base::{LargeVec, order};

use crate::{Allocation, Collective, Counters, Host, Interval, LinkTraffic, Nanos, OpId, Series, SpanId, Step, Sym};

/// How a kernel, task or collective came to the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launched {
    /// When the host submitted it, or 0 if that is unknown. Left at 0, it becomes the start of `cause`.
    pub at: Nanos,
    /// The innermost span that is known to have launched it. In a replayed graph, that is the call that replays it.
    pub cause: Option<SpanId>,
    /// The [`number`](crate::HostSpan::number) of the call that the source links it to.
    pub call: Option<u32>,
    /// The graph that it is part of. A graph is launched once and runs many times.
    pub graph: Option<u32>,
}

/// One run of an op on a device's cores: a row of `kernel_details.csv` or `op_summary` that is no collective.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub span: Interval,
    pub launched: Launched,
    pub op: OpId,
    pub stream: u32,
    /// Its number within the stream, which wraps.
    pub task: Option<u32>,
    /// The model's layer that it belongs to, counted from 0 on this rank. The analysis sets it.
    pub layer: Option<u16>,
    /// It carries out a collective, so its time is not computing time.
    pub communicates: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    Copy,
    /// It signals an event or a notify.
    Record,
    /// It holds up its stream until an event or a notify is signalled.
    Wait,
    /// It sets a graph going.
    Replay,
    /// It is one part of a collective.
    Transfer,
    /// It is one part of a kernel that has no row of its own, and counts as computing.
    KernelPart,
    /// It switches the profiler on or off, and is no activity of the program.
    Profiling,
    /// A kernel that was launched before the profile began. It belongs to the step before the first.
    Backlog,
    Other,
}

impl TaskKind {
    /// From the runtime's or the scheduler's name for a task's type, such as `EVENT_WAIT` or `Notify Wait`.
    pub fn of_name(name: &str) -> Self {
        let name = name.to_ascii_uppercase();
        let kinds = [
            ("PROFILING_", Self::Profiling),
            ("MODEL_EXECUTE", Self::Replay),
            ("WAIT", Self::Wait),
            ("RECORD", Self::Record),
            ("MEMCPY", Self::Copy),
            ("MEMSET", Self::Copy),
            ("DMA", Self::Copy),
        ];
        kinds.into_iter().find(|(word, _)| name.contains(word)).map_or(Self::Other, |(_, kind)| kind)
    }
}

/// Anything on a stream that is no kernel.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub span: Interval,
    pub launched: Launched,
    /// Its type, such as `MEMCPY_ASYNC`.
    pub name: Sym,
    pub stream: u32,
    pub kind: TaskKind,
}

/// The chip and its peaks, as far as they are known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hardware {
    pub name: Option<String>,
    pub cube_cores: Option<u32>,
    /// The rated clock of the cores.
    pub mhz: Option<f64>,
    /// Floating-point operations a second in matrix products of FP16 or BF16.
    pub peak_flops: Option<f64>,
    /// Bytes a second between the cores and the device's memory.
    pub peak_bandwidth: Option<f64>,
}

/// Kernels, tasks, collectives and allocations are each in order of start.
#[derive(Default)]
pub struct Device {
    pub id: u16,
    pub hardware: Hardware,
    pub kernels: LargeVec<Kernel>,
    pub counters: Counters,
    pub tasks: LargeVec<Task>,
    pub collectives: Vec<Collective>,
    pub traffic: Vec<LinkTraffic>,
    /// In order, with windows that do not overlap.
    pub steps: Vec<Step>,
    pub allocations: Vec<Allocation>,
    pub series: Vec<Series>,
    /// Times whose records are lost, in order. The device may have been busy in them.
    pub holes: Vec<Interval>,
    /// One-off times of preparation, in order, beside those before the first step and after the last.
    pub setup: Vec<Interval>,
    /// A few kernels repeat, with no model around them. The analysis sets it.
    pub is_benchmark: bool,
}

impl Device {
    pub fn new(id: u16) -> Self {
        Self { id, ..Self::default() }
    }

    /// The kernels, then the tasks, then the collectives.
    pub fn work(&self) -> impl Iterator<Item = (Interval, &Launched)> {
        self.work_with(&self.kernels)
    }

    fn work_with<'a>(&'a self, kernels: &'a [Kernel]) -> impl Iterator<Item = (Interval, &'a Launched)> {
        let kernels = kernels.iter().map(|kernel| (kernel.span, &kernel.launched));
        let is_work = |task: &&Task| !matches!(task.kind, TaskKind::Profiling | TaskKind::Transfer | TaskKind::Backlog);
        let tasks = self.tasks.iter().filter(is_work);
        let collectives = self.collectives.iter().map(|collective| (collective.span, &collective.launched));
        kernels.chain(tasks.map(|task| (task.span, &task.launched))).chain(collectives)
    }

    /// How each kernel, task and collective was launched, for an importer to complete.
    pub fn launches_mut(&mut self) -> impl Iterator<Item = &mut Launched> {
        let kernels = self.kernels.iter_mut().map(|kernel| &mut kernel.launched);
        let tasks = self.tasks.iter_mut().map(|task| &mut task.launched);
        kernels.chain(tasks).chain(self.collectives.iter_mut().map(|collective| &mut collective.launched))
    }

    /// The layer of the latest kernel that has begun at a time, which is also that of a collective that begins then.
    pub fn layer_at(&self, time: Nanos) -> Option<u16> {
        self.kernels[..self.kernels.partition_point(|kernel| kernel.span.start <= time)].last()?.layer
    }

    /// From its first activity to its last.
    pub fn extent(&self) -> Option<Interval> {
        let transfers = self.tasks.iter().filter(|task| task.kind == TaskKind::Transfer).map(|task| task.span);
        self.work().map(|(span, _)| span).chain(transfers).reduce(Interval::hull)
    }

    pub(crate) fn finish(&mut self, host: &Host) {
        if !self.kernels.is_sorted_by_key(|kernel| kernel.span.start) {
            let mut places: Vec<_> = (0..self.kernels.len() as u32).collect();
            places.sort_by_key(|&place| self.kernels[place as usize].span.start);
            self.kernels = places.iter().map(|&place| self.kernels[place as usize]).collect();
            self.counters.reorder(&places);
        }
        order::sort_by_key(&mut self.tasks, |task| task.span.start);
        self.collectives.sort_by_key(|collective| collective.span.start);
        self.allocations.sort_by_key(|allocation| allocation.start);
        self.series.iter_mut().for_each(|series| series.points.sort_by_key(|&(time, _)| time));
        self.steps.sort_by_key(|step| step.window.start);
        self.steps = Step::disjoint(self.steps.iter().copied());
        self.link_to_replays();
        for launched in self.launches_mut().filter(|launched| launched.at == 0) {
            launched.at = launched.cause.map_or(0, |cause| host.span(cause).start);
        }
    }

    /// Opens the first step no earlier than the work from before the profile ends.
    ///
    /// Some profilers leave that work out. It then shows only in how long the first recorded task had to wait.
    pub fn start_after_backlog(&mut self) {
        const LONGEST_LATENCY: Nanos = 1_000_000;
        // The kernels are in order, so only the first of them can be the earliest work.
        let first = self
            .work_with(&self.kernels[..self.kernels.len().min(1)])
            .min_by_key(|(ran, _)| ran.start)
            .filter(|(_, launched)| launched.at > 0 && launched.graph.is_none());
        let delayed =
            first.filter(|(ran, launched)| ran.start - launched.at > LONGEST_LATENCY).map(|(ran, _)| ran.start);
        let backlog = self.tasks.iter().filter(|task| task.kind == TaskKind::Backlog).map(|task| task.span.end);
        if let Some((step, end)) = self.steps.first_mut().zip(backlog.chain(delayed).max()) {
            step.window.start = step.window.start.max(end.min(step.device.start)).min(step.window.end);
        }
    }

    /// Gives the work of a graph the cause of the latest task before it that set a graph going.
    fn link_to_replays(&mut self) {
        let is_replay = |task: &&Task| task.kind == TaskKind::Replay && task.launched.cause.is_some();
        let replays: Vec<_> =
            self.tasks.iter().filter(is_replay).map(|task| (task.span.start, task.launched)).collect();
        let kernels = self.kernels.iter_mut().map(|kernel| (kernel.span, &mut kernel.launched));
        let collectives = self.collectives.iter_mut().map(|collective| (collective.span, &mut collective.launched));
        let tasks = self.tasks.iter_mut().filter(|task| task.kind != TaskKind::Replay);
        let work = kernels.chain(collectives).chain(tasks.map(|task| (task.span, &mut task.launched)));
        let mut begun = 0;
        for (span, launched) in work.filter(|(_, launched)| launched.graph.is_some()) {
            begun = order::partition_near(&replays, begun, |&(start, _)| start <= span.start);
            if let Some((_, replay)) = replays[..begun].last() {
                (launched.cause, launched.at) = (replay.cause, replay.at);
            }
        }
    }
}
