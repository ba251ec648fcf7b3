//! The marks and ranges with which a program annotates itself.

use npuprof_format::host::{Additional, Header, level};
use npuprof_format::marker::{MARK_TAG, Stamp};
use zerocopy::FromZeros;

use crate::{Capture, Span, TaskId, TaskKind, Time};

/// The bytes of a message that fit in one record, before its closing zero.
const PART_BYTES: usize = 155;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    /// Not 0.
    pub id: u64,
    pub message: String,
    pub domain: String,
    /// A mark has no duration.
    pub span: Span,
}

impl Marker {
    pub fn new(id: u64, message: &str, span: Span) -> Self {
        Self { id, message: message.into(), domain: "default".into(), span }
    }
}

impl Capture {
    /// A marker on the current thread. A long message takes several records.
    pub fn marker(&mut self, marker: &Marker) {
        self.set("msproftx", "on");
        self.reach(marker.span.end);
        for (part, text) in marker.message.as_bytes().chunks(PART_BYTES).enumerate() {
            let mut stamp = Stamp {
                family: Stamp::MSTX.into(),
                part: (part as u16).into(),
                process: self.setup.pid.into(),
                thread: self.thread.into(),
                event: if marker.span.duration() == 0 { 0 } else { 2 }.into(),
                start_ticks: self.host_ticks(marker.span.start).into(),
                end_ticks: self.host_ticks(marker.span.end).into(),
                id: marker.id.into(),
                domain: self.hash(&marker.domain).into(),
                ..Stamp::new_zeroed()
            };
            stamp.message[..text.len()].copy_from_slice(text);
            let header = Header::new(level::MARKER, 0, 0, size_of::<Stamp>() as u32, 0);
            self.append_host("aging.additional.msproftx", &Additional::new(header, &stamp));
        }
    }

    /// One end of the marker `id` on a stream: submitted at `time`, and passed by the device at `passed`.
    pub fn marker_on_stream(&mut self, id: u64, stream: u16, time: Time, passed: Time) -> TaskId {
        let task = self.next_task(stream, time);
        self.submit(task, TaskKind::TRACE_POINT, time);
        self.pass_marker(id, task, passed);
        task
    }

    /// The device runs the `task` of the marker `id`. In a graph it does so on each replay.
    pub fn pass_marker(&mut self, id: u64, task: TaskId, time: Time) {
        self.run(task, TaskKind::TRACE_POINT, Span::new(time - 20, 20));
        self.trace_point(task, u32::MAX, id, MARK_TAG, time);
    }
}
