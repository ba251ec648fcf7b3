//! What a device's scheduler logs.

use npuprof_format::chip::TaskLog;
use npuprof_format::device::{
    FirmwareRecord, HwtsLog, MAGIC, PackedIds, ShortStarsLog, StarsHeader, StarsLog, TaskState, TracePoint,
};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use crate::{Capture, Operator, Span, TaskId, TaskKind, Time};

/// A task outlasts its contexts by this much on either side.
pub(crate) const CONTEXT_MARGIN: Time = 400;
/// Short records give the AI CPU's usual type to vector kernels.
const SHORT_AI_CPU: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Start = 0,
    End = 1,
}

impl Capture {
    /// A kernel runs during `span`. Where it runs as a context, its task takes a little longer.
    pub fn execute(&mut self, operator: &Operator, id: TaskId, mut span: Span) {
        if operator.core.is_mixed() && self.setup.hardware.contexts {
            self.run_context(id, 0, operator.core.context_type(), span);
            span = Span { start: span.start - CONTEXT_MARGIN, end: span.end + CONTEXT_MARGIN };
        }
        self.run(id, operator.core.task_kind(), span);
    }

    /// Logs the start and the end of a task.
    pub fn run(&mut self, id: TaskId, kind: TaskKind, span: Span) {
        self.log(id, kind, Edge::Start, span.start);
        self.log(id, kind, Edge::End, span.end);
    }

    /// Logs one edge of a task.
    pub fn log(&mut self, id: TaskId, kind: TaskKind, edge: Edge, time: Time) {
        let (chip, ticks) = (self.setup.hardware.chip(), self.device_ticks(time).into());
        let (header, ids) = (StarsHeader::new(edge as u8, 0, kind.stars), self.packed_ids(id, kind.has_contexts()));
        let idle = &mut self.queue(id.stream).idle;
        *idle = Some(time).max(*idle);
        match chip.task_log {
            TaskLog::Stars64 => {
                let record = StarsLog { header, ids, ticks, ..StarsLog::new_zeroed() };
                self.append_device_at("stars_soc.data", time, &record);
            }
            TaskLog::Stars32 => {
                let header =
                    if kind == TaskKind::AI_CPU { StarsHeader::new(edge as u8, 0, SHORT_AI_CPU) } else { header };
                let record = ShortStarsLog { header, task: id.task.into(), ticks, rest: [0; 16] };
                self.append_device_at("stars_soc.data", time, &record);
            }
            TaskLog::Hwts if chip.firmware_runs_ai_cpu && kind == TaskKind::AI_CPU => {
                let state = TaskState { ids, task_type: 1.into(), state: 1 + edge as u8, rest: [0; 17] };
                self.firmware(FirmwareRecord::TASK_STATE, time, &state);
            }
            TaskLog::Hwts => {
                let record = HwtsLog {
                    bits: edge as u8,
                    entry_type: kind.hwts,
                    magic: MAGIC.into(),
                    task: ids.task,
                    ticks,
                    stream: u32::from(id.stream).into(),
                    ..HwtsLog::new_zeroed()
                };
                self.append_device_at("hwts.data", time, &record);
            }
        }
    }

    /// Logs the start and the end of one of a task's contexts.
    pub fn run_context(&mut self, id: TaskId, context: u16, context_type: u8, span: Span) {
        for (kind, time) in [(StarsHeader::SUBTASK_START, span.start), (StarsHeader::SUBTASK_END, span.end)] {
            let mut record = StarsLog {
                header: StarsHeader::new(kind, 0, 0),
                ids: self.packed_ids(id, true),
                ticks: self.device_ticks(time).into(),
                context_type,
                context: context.into(),
                ..StarsLog::new_zeroed()
            };
            // The engine, in the top three bits of the next word, is FFTS+.
            record.rest[1] = 0x80;
            self.append_device_at("stars_soc.data", time, &record);
        }
    }

    /// The ids as device records have them. With wide streams, tasks that have contexts swap them.
    pub fn packed_ids(&self, id: TaskId, has_contexts: bool) -> PackedIds {
        let (stream, task) = (id.stream, id.task as u16);
        if has_contexts && self.setup.wide_streams {
            PackedIds { stream: (0x8000 | task).into(), task: (task & 0x8000 | stream).into() }
        } else {
            PackedIds { stream: stream.into(), task: task.into() }
        }
    }

    /// A record of the scheduler's firmware, with a body of up to 24 bytes.
    pub fn firmware<B: IntoBytes + Immutable>(&mut self, kind: u8, time: Time, body: &B) {
        let (length, ticks) = ((size_of::<FirmwareRecord>() as u16).into(), self.device_ticks(time).into());
        let mut record = FirmwareRecord { mode: 1, kind, length, ticks, ..FirmwareRecord::new_zeroed() };
        record.body[..size_of::<B>()].copy_from_slice(body.as_bytes());
        self.append_device_at("ts_track.data", time, &record);
    }

    /// The task `id` tells that the device passed the point `tag` of an iteration or marker `index`.
    pub fn trace_point(&mut self, id: TaskId, model: u32, index: u64, tag: u16, time: Time) {
        let (index, model, ids) = (index.into(), u64::from(model).into(), self.packed_ids(id, false));
        let point = TracePoint { index, model, ids, tag: tag.into(), reserved: 0.into() };
        self.firmware(FirmwareRecord::TRACE_POINT, time, &point);
    }
}
