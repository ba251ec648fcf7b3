//! Static graphs, which the host describes once and the device runs in every iteration, and what feeds them.

use npuprof_format::graph::{
    self, AiCpuKernel, AiCpuTimes, Dequeue, FusionInfo, GraphIds, ModelPoint, OldAiCpuKernel, OldModelPoint,
    OldQueueEvent, QueueEvent, ai_cpu,
};
use npuprof_format::host::{Additional, Header, MAGIC, level};
use zerocopy::{FromZeros, Immutable, IntoBytes};

pub use npuprof_format::graph::tag;

use crate::{Capture, Operator, Span, TaskId, Time, US};

/// The time that loading takes for each operator.
const LOAD_STEP: Time = 10 * US;

/// A loaded model, whose operators run one after the other on one stream.
pub struct Graph {
    pub model: u32,
    pub stream: u16,
    pub kernels: Vec<(Operator, TaskId)>,
}

impl Capture {
    /// Loads a model from `start` on, in 10 µs for each operator and 20 µs more.
    pub fn load_graph(&mut self, model: u32, name: &str, operators: &[Operator], stream: u16, start: Time) -> Graph {
        let span = Span::new(start, (operators.len() as Time + 2) * LOAD_STEP);
        self.call_with_item(level::MODEL, "ModelLoad", span, model.into());
        let ids = GraphIds { name: self.hash(name).into(), graph: model.into(), model: model.into() };
        self.report("unaging.additional.graph_id_map", level::MODEL, span.end, &ids);
        let launch = |(operator, place): (&Operator, Time)| {
            let launch = Span::new(start + place * LOAD_STEP, LOAD_STEP / 2);
            let id = self.next_task(stream, launch.start);
            self.launch(operator, id, launch);
            (operator.clone(), id)
        };
        Graph { model, stream, kernels: operators.iter().zip(1..).map(launch).collect() }
    }

    /// The model that is being loaded at `time` has an operator made of `originals`.
    pub fn fusion(&mut self, name: &str, originals: &[&str], input_bytes: u64, time: Time) {
        let (name, count) = (self.hash(name).into(), (originals.len() as u32).into());
        let mut info = FusionInfo { name, count, ..FusionInfo::new_zeroed() };
        (info.bytes[0], info.bytes[4]) = (input_bytes.into(), input_bytes.into());
        info.originals.iter_mut().zip(originals).for_each(|(slot, name)| slot.set(self.hash(name)));
        self.report("unaging.additional.fusion_op_info", level::NODE, time, &info);
    }

    /// Memory that a graph plans for an operator to its end. An empty name stands for the whole graph.
    pub fn static_memory(&mut self, graph: u32, operator: &str, bytes: i64, time: Time) {
        let plan = graph::StaticMemory {
            bytes: bytes.into(),
            name: self.hash(operator).into(),
            last_node: graph::StaticMemory::TO_THE_END.into(),
            graph: graph.into(),
            ..graph::StaticMemory::new_zeroed()
        };
        self.report("unaging.additional.static_op_mem", level::NODE, time, &plan);
    }

    /// One call of a graph with a single iteration during `span`, whose kernels run during `runs`.
    pub fn run_graph(&mut self, graph: &Graph, iteration: u64, span: Span, runs: &[Span]) {
        let call = Span { start: span.start - 2 * US, end: span.end };
        self.call_with_item(level::MODEL, "ModelExecute", call, graph.model.into());
        self.trace_span(graph.model, iteration, tag::MODEL_START, graph.stream, span);
        for ((operator, id), &run) in graph.kernels.iter().zip(runs) {
            self.execute(operator, *id, run);
        }
    }

    /// A stream passes the point `tag` at the start of `span`, and the point after it at the end.
    pub fn trace_span(&mut self, model: u32, iteration: u64, tag: u16, stream: u16, span: Span) {
        for (tag, time) in [(tag, span.start), (tag + 1, span.end)] {
            self.trace_point(TaskId { stream, task: 0 }, model, iteration, tag, time);
        }
    }

    /// The AI CPU's own record of a kernel, which spends its last 2 µs in copying.
    pub fn ai_cpu_kernel(&mut self, id: TaskId, run: Span) {
        let times = self.ai_cpu_times(run);
        let kernel = AiCpuKernel { ids: self.packed_ids(id, false), reserved: 0.into(), times };
        self.ai_cpu_record(ai_cpu::KERNEL, times.end_ticks.get(), &kernel);
    }

    /// What an older driver writes of one iteration of a graph that a queue feeds, with one kernel on the AI CPU.
    pub fn older_iteration(&mut self, model: u32, iteration: u64, span: Span, (id, run): (TaskId, Span)) {
        let magic = MAGIC.into();
        for (tag, time) in [(tag::MODEL_START, span.start), (tag::MODEL_END, span.end)] {
            let point = ModelPoint { index: iteration.into(), model: model.into(), tag: tag.into() };
            let record =
                OldModelPoint { magic, ticks: self.device_ticks(time).into(), point, ..FromZeros::new_zeroed() };
            self.append_device("DATA_PREPROCESS.AICPU_MODEL", &record);
        }
        let (ids, times) = (self.packed_ids(id, false), self.ai_cpu_times(run));
        self.append_device("DATA_PREPROCESS.AICPU", &OldAiCpuKernel { magic, ids, times, ..FromZeros::new_zeroed() });
        let monotonic_nanos = ((self.setup.clocks.host_uptime + run.end) as u64).into();
        let event =
            OldQueueEvent { magic, monotonic_nanos, event: last_dequeue("data", iteration), ..FromZeros::new_zeroed() };
        self.append_device("DATA_PREPROCESS.DP", &event);
    }

    fn ai_cpu_times(&self, run: Span) -> AiCpuTimes {
        let micros = |time| (self.setup.clocks.device_monotonic(self.device(), time) / US) as u64;
        let [start_ticks, end_ticks] = [run.start, run.end].map(|time| self.device_ticks(time).into());
        AiCpuTimes {
            start_ticks,
            end_ticks,
            submitted_ticks: start_ticks,
            after_run_ticks: end_ticks,
            compute_start_micros: micros(run.start).into(),
            copy_start_micros: micros(run.end - 2 * US).into(),
            copy_end_micros: micros(run.end).into(),
            ..AiCpuTimes::new_zeroed()
        }
    }

    /// GetNext waits during `span` for a batch from the queue `source`, which holds `queued`.
    pub fn dequeue(&mut self, source: &str, queued: u64, span: Span) {
        let micros = |time| (self.setup.clocks.device_monotonic(self.device(), time) / US) as u64;
        let (start_micros, end_micros) = (micros(span.start).into(), micros(span.end).into());
        let wait = Dequeue {
            node: Dequeue::GET_NEXT.into(),
            reserved: 0.into(),
            queued: queued.into(),
            start_micros,
            end_micros,
        };
        self.ai_cpu_record(ai_cpu::DEQUEUE, self.device_ticks(span.end), &wait);
        let event = last_dequeue(source, queued);
        self.ai_cpu_record(ai_cpu::QUEUE_EVENT, (self.setup.clocks.host_uptime + span.end) as u64, &event);
    }

    /// How MindSpore split the model: `kind` is such as `data_parallel` or `auto_parallel`.
    pub fn parallel_strategy(&mut self, kind: &str, stages: u32) {
        let strategy = serde_json::json!({ "config": { "parallelType": kind, "stage_num": stages } });
        self.append_device("Framework.parallel_strategy", strategy.to_string().as_str());
    }

    fn ai_cpu_record<B: IntoBytes + Immutable>(&mut self, kind: u32, stamp: u64, body: &B) {
        self.set("aicpuTrace", "on");
        let header = Header::new(level::AICPU, kind, 0, size_of::<B>() as u32, stamp);
        self.append_device("aicpu.data", &Additional::new(header, body));
    }
}

fn last_dequeue(source: &str, queued: u64) -> QueueEvent {
    let mut event = QueueEvent { queued: queued.into(), ..QueueEvent::new_zeroed() };
    for (field, text) in [(&mut event.action[..], "Last dequeue"), (&mut event.source[..], source)] {
        field.iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
    }
    event
}
