//! What the host reports: calls, the tasks that it submits, and their operators.

use npuprof_format::device::{FirmwareRecord, Flip};
use npuprof_format::host::{self, ApiCall, ContextIds, Header, MemcpyInfo, NodeInfo, TaskTrack, TensorInfo, level};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use crate::{Capture, Operator, Span, TaskId, TaskKind, Time};

/// The runtime never gives out the id after this one.
const LAST_TASK_ID: u32 = 0xFFFE;
/// The device reaches a flip this long after the task before it. The next task must start later.
const FLIP_DELAY: Time = 60;

impl Capture {
    /// Reports `body` in a stream such as `aging.compact.task_track`, whose name gives the record's size and type.
    pub fn report(&mut self, stem: &str, level: u16, time: Time, body: &(impl IntoBytes + Immutable + ?Sized)) {
        let (family, name) = stem.rsplit_once('.').unwrap_or_default();
        let (kind, body) = (self.kind(level, name), body.as_bytes());
        let size = match family.rsplit('.').next() {
            Some("compact") => size_of::<host::Compact>(),
            Some("additional") => size_of::<host::Additional>(),
            _ => 0,
        };
        self.reach(time);
        self.append_host(stem, &Header::new(level, kind, self.thread, body.len() as u32, self.host_ticks(time)));
        self.append_host(stem, body);
        self.append_host(stem, &[0u8; 256][..size.saturating_sub(size_of::<Header>() + body.len())]);
    }

    /// A call on the current thread.
    pub fn call(&mut self, level: u16, name: &str, span: Span) {
        self.call_with_item(level, name, span, 0);
    }

    /// A call with an item, such as the hash of the operator that it launches.
    pub fn call_with_item(&mut self, level: u16, name: &str, span: Span, item: u64) {
        let kind = self.kind(level, name);
        let header = Header::new(level, kind, self.thread, 0, self.host_ticks(span.start));
        let call = ApiCall { header, end_ticks: self.host_ticks(span.end).into(), item: item.into() };
        self.reach(span.end);
        self.append_host("aging.api_event.data", &call);
    }

    /// Sets the id of a stream's next task, for example to one that is about to wrap.
    pub fn seek_task(&mut self, next: TaskId) {
        let counter = self.counter_of(next.stream);
        self.queue(counter).next_task = next.task;
    }

    /// The id of a stream's next task, submitted at `time`. When ids wrap, host and device record a flip.
    pub fn next_task(&mut self, stream: u16, time: Time) -> TaskId {
        let counter = self.counter_of(stream);
        let mut task = self.queue(counter).next_task;
        if self.setup.hardware.chip().task_ids_wrap() && task & 0xFFFF > LAST_TASK_ID {
            self.flip(stream, ((task + 1) >> 16) as u16, 0, time);
            task += 2;
        }
        self.queue(counter).next_task = task + 1;
        TaskId { stream, task }
    }

    /// Destroys a stream, so that its id and its task ids can be given out again.
    pub fn destroy_stream(&mut self, stream: u16, time: Time) {
        self.flip(stream, Flip::DESTROYED, u16::MAX, time);
        self.queue(stream).next_task = 0;
    }

    /// Ids that do not wrap count the tasks of a whole device.
    fn counter_of(&self, stream: u16) -> u16 {
        if self.setup.hardware.chip().task_ids_wrap() { stream } else { u16::MAX }
    }

    fn flip(&mut self, stream: u16, count: u16, task: u16, time: Time) {
        self.submit(TaskId { stream, task: u32::from(count) << 16 | u32::from(task) }, TaskKind::FLIP, time);
        let task_type = (TaskKind::FLIP.runtime as u16).into();
        let flip = Flip { stream: stream.into(), count: count.into(), task_type, task: task.into(), rest: [0; 16] };
        let reached = self.queue(stream).idle.map_or(time, |idle| time.max(idle + FLIP_DELAY));
        self.firmware(FirmwareRecord::FLIP, reached, &flip);
    }

    /// The runtime gives a task to a stream.
    pub fn submit(&mut self, id: TaskId, kind: TaskKind, time: Time) {
        let track = self.task_track(id, kind);
        self.report("aging.compact.task_track", level::RUNTIME, time, &track.as_bytes()[..24]);
    }

    /// The body of a `task_track` record, for those who report it in another way than [`Self::submit`].
    pub fn task_track(&mut self, id: TaskId, kind: TaskKind) -> TaskTrack {
        self.define_kind(level::RUNTIME, kind.runtime, kind.name);
        TaskTrack {
            device: self.device().into(),
            stream: id.stream.into(),
            task: id.task.into(),
            kind: u64::from(kind.runtime).into(),
            ..TaskTrack::new_zeroed()
        }
    }

    /// The host's side of a kernel: a node's launch during `span`, which submits the task halfway.
    pub fn launch(&mut self, operator: &Operator, id: TaskId, span: Span) {
        let name = self.hash(&operator.name);
        self.call_with_item(level::NODE, "launch", span, name);
        let mut track = self.task_track(id, operator.core.task_kind());
        track.kernel = name.into();
        track.launch[..3].copy_from_slice(&[operator.blocks, 64, operator.ratio].map(Into::into));
        let length = if self.setup.hardware.chip().task_ids_wrap() { 24 } else { size_of::<TaskTrack>() };
        let halfway = span.start.midpoint(span.end);
        self.report("aging.compact.task_track", level::RUNTIME, halfway, &track.as_bytes()[..length]);
        if self.sample.get("profLevel").is_none_or(|level| level != "l0") {
            self.describe(operator, span.end);
        }
        if operator.core.is_mixed() && self.setup.hardware.contexts {
            self.context_ids(level::NODE, name, &[0], span.end);
        }
    }

    /// What level 1 adds to a launch: the operator's type, blocks and tensors.
    fn describe(&mut self, operator: &Operator, time: Time) {
        let name = self.hash(&operator.name).into();
        let node = NodeInfo {
            name,
            core: (operator.core as u32).into(),
            op_type: self.hash(&operator.op_type).into(),
            blocks: (u32::from(operator.ratio) << 16 | u32::from(operator.blocks)).into(),
            hf32: 0.into(),
        };
        self.report("aging.compact.node_basic_info", level::NODE, time, &node);
        let inputs = operator.inputs.iter().map(|tensor| (0, tensor));
        let mut tensors = inputs.chain(operator.outputs.iter().map(|tensor| (1, tensor))).peekable();
        while tensors.peek().is_some() {
            let mut info = TensorInfo { name, ..TensorInfo::new_zeroed() };
            for (slot, (role, tensor)) in info.tensors.iter_mut().zip(&mut tensors) {
                (slot.role, slot.format, slot.data_type) = (role.into(), tensor.format.into(), tensor.data_type.into());
                slot.shape.iter_mut().zip(&tensor.shape).for_each(|(slot, &size)| slot.set(size));
                info.count += 1;
            }
            self.report("aging.additional.tensor_info", level::NODE, time, &info);
        }
    }

    pub(crate) fn context_ids(&mut self, level: u16, name: u64, ids: &[u32], time: Time) {
        let mut record = ContextIds { name: name.into(), count: (ids.len() as u32).into(), ..ContextIds::new_zeroed() };
        record.ids.iter_mut().zip(ids).for_each(|(slot, &id)| slot.set(id));
        self.report("aging.additional.context_id_info", level, time, &record);
    }

    /// A whole kernel: launched during `launch`, and on the device during `run`.
    pub fn kernel(&mut self, operator: &Operator, stream: u16, launch: Span, run: Span) -> TaskId {
        let id = self.next_task(stream, launch.start);
        self.launch(operator, id, launch);
        self.execute(operator, id, run);
        id
    }

    /// A whole task that is no kernel: submitted at `time`, and on the device during `run`.
    pub fn task(&mut self, kind: TaskKind, stream: u16, time: Time, run: Span) -> TaskId {
        // A flip must be earlier than the task by a tick of any host.
        let id = self.next_task(stream, time - 100);
        self.submit(id, kind, time);
        self.run(id, kind, run);
        id
    }

    /// A copy to the device, submitted at `time`.
    pub fn memcpy(&mut self, bytes: u64, stream: u16, time: Time, run: Span) -> TaskId {
        let info = MemcpyInfo { bytes: bytes.into(), most_per_task: (64 << 20).into(), direction: 1.into() };
        self.report("aging.compact.memcpy_info", level::RUNTIME, time, &info);
        self.task(TaskKind::MEMCPY, stream, time, run)
    }
}
