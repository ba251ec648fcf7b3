//! What a device's AI CPU reports: its kernels, and the queues that feed a graph.

use std::collections::BTreeMap;

use npuprof_base::intervals::Interval;
use npuprof_format::Ticks;
use npuprof_format::device::PackedIds;
use npuprof_format::graph::{self, AiCpuTimes, ModelPoint, OldAiCpuKernel, OldModelPoint, OldQueueEvent, ai_cpu};
use npuprof_format::host::Additional;
use npuprof_format::marker::until_zero;
use rustc_hash::FxHashMap;

use crate::device::Point;
use crate::{Device, Host, Nanos, Reader, Site, Sym, Task};

const SOURCE: &str = "aicpu";
/// The type of an AI CPU task's entry in a stream's queue.
const ENTRY_TYPE: u8 = 1;

#[derive(Clone, Copy, Debug)]
pub struct AiCpuKernel {
    pub span: Interval,
    pub name: Sym,
    pub stream: u32,
    pub task: u32,
    pub computing: Nanos,
    pub copying: Nanos,
    pub dispatching: Nanos,
    /// From the kernel's submission until the AI CPU had finished with it.
    pub total: Nanos,
}

/// An action on a queue of input data, such as a dequeue, with the queue's length afterwards.
#[derive(Clone, Copy, Debug)]
pub struct QueueEvent {
    pub time: Nanos,
    pub action: Sym,
    pub source: Sym,
    pub queued: u64,
}

/// An operator waited for a batch. Times are by the device's monotonic clock.
#[derive(Clone, Copy, Debug)]
pub struct Dequeue {
    pub node: Sym,
    pub start_micros: u64,
    pub end_micros: u64,
    pub queued: u64,
}

#[derive(Default)]
pub struct AiCpu {
    /// In order of start.
    pub kernels: Vec<AiCpuKernel>,
    pub queue_events: Vec<QueueEvent>,
    pub dequeues: Vec<Dequeue>,
}

#[derive(Default)]
struct Chunk {
    records: AiCpu,
    points: Vec<Point>,
    untimed: u64,
    names: u64,
    unknown: BTreeMap<u32, u64>,
}

struct Decoder<'a> {
    reader: &'a Reader,
    site: &'a Site,
    has_wide_streams: bool,
}

impl AiCpu {
    /// Also returns the trace points of graphs that queues feed.
    pub(super) fn read(reader: &Reader, site: &Site, has_wide_streams: bool) -> (Self, Vec<Point>) {
        let (decoder, mut all) = (Decoder { reader, site, has_wide_streams }, Chunk::default());
        let mut unknown = Vec::new();
        for chunk in reader.fold(site, SOURCE, |chunk, _, record| decoder.add(chunk, record)) {
            all.records.kernels.extend(chunk.records.kernels);
            all.records.queue_events.extend(chunk.records.queue_events);
            all.records.dequeues.extend(chunk.records.dequeues);
            all.points.extend(chunk.points);
            all.untimed += chunk.untimed;
            all.names += chunk.names;
            unknown.extend(chunk.unknown);
        }
        reader.skip(site, SOURCE, "no time stamp", all.untimed);
        reader.skip(site, SOURCE, "a list of names", all.names);
        reader.unknown_records(site, SOURCE, unknown);
        reader.drop_early(site, SOURCE, &mut all.records.kernels, |kernel| kernel.span.start);
        for prefix in ["DATA_PREPROCESS.", "DATA_PREPROCESS.dev."] {
            decoder.add_older_files(&mut all, prefix);
        }
        all.records.kernels.sort_by_key(|kernel| kernel.span.start);
        (all.records, all.points)
    }

    /// Names each kernel after the last task with its ids that began before it ended.
    pub(super) fn name_kernels(&mut self, site: &Site, host: &Host, device: &Device) {
        if self.kernels.is_empty() {
            return;
        }
        // Where task ids have 32 bits, these records have their low half and no stream.
        let key = |stream: u32, task: u32| (site.chip.logged_stream(stream), task as u16);
        let mut runs: FxHashMap<_, Vec<&Task>> =
            self.kernels.iter().map(|kernel| (key(kernel.stream, kernel.task), Vec::new())).collect();
        for task in &device.tasks {
            let launch = device.launch(task);
            if let Some(runs) = runs.get_mut(&key(launch.key.stream, launch.key.task)) {
                runs.extend(launch.operator.map(|_| task));
            }
        }
        for kernel in &mut self.kernels {
            let runs = &runs[&key(kernel.stream, kernel.task)];
            let begun = &runs[..runs.partition_point(|task| task.start <= kernel.span.end)];
            let Some(launch) = begun.last().or(runs.first()).map(|task| device.launch(task)) else { continue };
            (kernel.stream, kernel.task) = (launch.key.stream, launch.key.task);
            kernel.name = launch.operator.map_or(Sym::NA, |id| host.operator(id).name);
        }
    }
}

impl Decoder<'_> {
    fn add(&self, chunk: &mut Chunk, record: &Additional) {
        let ticks = record.header.ticks;
        match record.header.kind.get() {
            _ if record.header.level.get() == ai_cpu::NAMES_LEVEL => chunk.names += 1,
            ai_cpu::KERNEL => {
                let graph::AiCpuKernel { ids, times, .. } = record.body();
                match self.kernel(ids, times) {
                    Some(kernel) => chunk.records.kernels.push(kernel),
                    None => chunk.untimed += 1,
                }
            }
            ai_cpu::QUEUE_EVENT => chunk.records.queue_events.push(self.queue_event(ticks.get(), record.body())),
            ai_cpu::MODEL_POINT => chunk.points.push(self.point(ticks, record.body())),
            ai_cpu::DEQUEUE => {
                let wait: &graph::Dequeue = record.body();
                let node = if wait.node.get() == graph::Dequeue::GET_NEXT { "GetNext_dequeue_wait" } else { "" };
                let (start_micros, end_micros) = (wait.start_micros.get(), wait.end_micros.get());
                let node = self.reader.strings.intern(node);
                chunk.records.dequeues.push(Dequeue { node, start_micros, end_micros, queued: wait.queued.get() });
            }
            kind if crate::comm::reads_aicpu_type(kind) => {}
            kind => *chunk.unknown.entry(kind).or_default() += 1,
        }
    }

    fn add_older_files(&self, Chunk { records, points, .. }: &mut Chunk, prefix: &str) {
        let Self { reader, site, .. } = *self;
        let [kernels, model, queues, waits] =
            ["AICPU", "AICPU_MODEL", "DP", "AICPUMI"].map(|name| [prefix, name].concat());
        let mut older = reader.records(site, &kernels, |old: &OldAiCpuKernel| self.kernel(&old.ids, &old.times));
        reader.drop_early(site, &kernels, &mut older, |kernel| kernel.span.start);
        records.kernels.append(&mut older);
        points.extend(reader.records(site, &model, |old: &OldModelPoint| Some(self.point(old.ticks, &old.point))));
        if site.folder.source(&queues).any(|stream| stream.first::<OldQueueEvent>().is_some()) {
            let event = |old: &OldQueueEvent| Some(self.queue_event(old.monotonic_nanos.get(), &old.event));
            records.queue_events.extend(reader.records(site, &queues, event));
        } else {
            records.queue_events.extend(self.lines(&queues, |line| self.queue_event_of_text(line)));
        }
        records.dequeues.extend(self.lines(&waits, |line| self.dequeue_of_text(line)));
    }

    fn kernel(&self, ids: &PackedIds, times: &AiCpuTimes) -> Option<AiCpuKernel> {
        let clock = &self.site.clock;
        let [start, end] =
            [times.start_ticks, times.end_ticks].map(|ticks| (ticks != Ticks::UNSET).then(|| clock.time(ticks)));
        let micros = |from: u64, to: u64| (to.saturating_sub(from).min(u32::MAX.into()) * 1000) as Nanos;
        let (stream, task) = ids.unpack(self.has_wide_streams, ENTRY_TYPE);
        Some(AiCpuKernel {
            span: Interval { start: start?, end: end?.max(start?) },
            name: Sym::NA,
            stream: stream.into(),
            task: task.into(),
            computing: micros(times.compute_start_micros.get(), times.copy_start_micros.get()),
            copying: micros(times.copy_start_micros.get(), times.copy_end_micros.get()),
            dispatching: micros(0, times.dispatch_micros.get().into()),
            total: (clock.time(times.after_run_ticks) - clock.time(times.submitted_ticks)).max(0),
        })
    }

    fn queue_event(&self, monotonic_nanos: u64, event: &graph::QueueEvent) -> QueueEvent {
        let text = |field: &[u8]| self.reader.strings.intern(&String::from_utf8_lossy(until_zero(field)));
        let time = self.site.clock.time_of_monotonic(monotonic_nanos);
        QueueEvent { time, action: text(&event.action), source: text(&event.source), queued: event.queued.get() }
    }

    fn point(&self, ticks: Ticks, point: &ModelPoint) -> Point {
        let (index, model) = (point.index.get(), point.model.get().into());
        Point { time: self.site.clock.time(ticks), index, model, stream: 0, task: 0, tag: point.tag.get() }
    }

    /// What `parse` makes of a source's lines, which end in a line break or a zero.
    fn lines<T>(&self, source: &str, parse: impl Fn(&str) -> Option<T>) -> Vec<T> {
        let text = self.reader.text(self.site, source);
        let lines = text.split(['\0', '\n']).map(str::trim).filter(|line| !line.is_empty());
        let values: Vec<_> = lines.clone().filter_map(parse).collect();
        self.reader.skip(self.site, source, "no output shows this line", (lines.count() - values.len()) as u64);
        values
    }

    /// `[16953839403] Last queue dequeue, source:IteratorV2, index:0, size:111`
    fn queue_event_of_text(&self, line: &str) -> Option<QueueEvent> {
        let (nanos, rest) = line.strip_prefix('[')?.split_once(']')?;
        let action = rest.split(',').next().map(str::trim).filter(|action| action.contains("Last queue dequeue"))?;
        Some(QueueEvent {
            time: self.site.clock.time_of_monotonic(nanos.parse().ok()?),
            action: self.reader.strings.intern(action),
            source: self.reader.strings.intern(field(rest, "source")?),
            queued: field(rest, "size")?.parse().ok()?,
        })
    }

    /// `Node:GetNext_dequeue_wait, queue size:108, Run start:65347643713, Run end:65347643732`
    fn dequeue_of_text(&self, line: &str) -> Option<Dequeue> {
        let [queued, start, end] = ["queue size", "Run start", "Run end"].map(|key| field(line, key)?.parse().ok());
        let node = self.reader.strings.intern(field(line, "Node")?);
        Some(Dequeue { node, start_micros: start?, end_micros: end?, queued: queued? })
    }
}

/// The value of `key` in `key:value, key:value`.
fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split(',')
        .filter_map(|pair| pair.split_once(':'))
        .find(|(name, _)| name.trim() == key)
        .map(|(_, value)| value.trim())
}
