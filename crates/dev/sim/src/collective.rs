//! Collectives, and the transfers that they consist of.

use npuprof_format::host::{CollectiveInfo, NodeInfo, TransferInfo, level};
use zerocopy::FromZeros;

use crate::device::CONTEXT_MARGIN;
use crate::{Capture, Span, TaskId, TaskKind, Time};

const NONE: u32 = u32::MAX;
/// HCCL's number for 16-bit floats.
const FP16: u8 = 3;

/// What a transfer goes over, numbered as in `hccl_info`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    OnChip = 0,
    Hccs = 1,
    Roce = 3,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// `Memcpy`, `Reduce_Inline`, `RDMASend`, `Notify_Record` or `Notify_Wait`.
    pub name: &'static str,
    pub peer: Option<u32>,
    pub link: Link,
    pub bytes: u64,
    pub run: Span,
}

/// One rank's part in a collective over 16-bit floats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collective {
    /// Such as `hcom_allReduce_`.
    pub name: &'static str,
    pub group: String,
    pub rank: u32,
    pub ranks: u32,
    pub elements: u64,
    pub stream: u16,
    /// The node's launch. It needs 300 ns for each transfer and 1 µs more.
    pub launch: Span,
    /// One after the other.
    pub transfers: Vec<Transfer>,
}

impl Transfer {
    /// Its kind as a task of its own, and its type as a context.
    pub(crate) fn kinds(&self) -> (TaskKind, u8) {
        match self.name {
            "Notify_Wait" => (TaskKind::NOTIFY_WAIT, 3),
            "Notify_Record" => (TaskKind::NOTIFY_RECORD, 4),
            "RDMASend" => (TaskKind::RDMA_SEND, 5),
            _ => (TaskKind::MEMCPY, 8),
        }
    }
}

impl Link {
    /// The transfers by which a rank exchanges `bytes` with its neighbour over this link, in `on_wire` nanoseconds.
    /// Each is a name, a link, its bytes and the time that they take.
    pub(crate) fn exchange(self, bytes: u64, on_wire: Time) -> Vec<(&'static str, Self, u64, Time)> {
        let (copy, hear) = (("Memcpy", Self::OnChip, bytes, Self::local_time(bytes)), ("Notify_Wait", self, 0, 0));
        if self == Self::Roce {
            let (tell, arrives) = (("RDMASend", self, 4, 0), ("Notify_Wait", self, 0, on_wire));
            vec![copy, tell, hear, ("RDMASend", self, bytes, 0), tell, arrives, tell, hear, copy]
        } else {
            let tell = ("Notify_Record", self, 0, 0);
            vec![copy, tell, hear, ("Reduce_Inline", self, bytes, on_wire), tell, hear, copy]
        }
    }

    /// How long a copy on the chip takes.
    pub(crate) fn local_time(bytes: u64) -> Time {
        bytes as Time / 300
    }
}

impl Collective {
    /// From the start of the first transfer to the end of the last.
    pub fn run(&self) -> Span {
        let (first, last) = (self.transfers.first(), self.transfers.last());
        first.zip(last).map(|(first, last)| Span { start: first.run.start, end: last.run.end }).unwrap_or_default()
    }
}

impl Capture {
    /// Launches and runs a collective, and returns the task of each transfer. With contexts they all share one.
    pub fn collective(&mut self, collective: &Collective) -> Vec<TaskId> {
        let inside = self.announce(collective);
        if self.setup.hardware.contexts {
            self.as_contexts(collective, inside)
        } else {
            self.as_tasks(collective, inside.start)
        }
    }

    /// Reports the launch, and returns the time within it for submitting tasks.
    pub(crate) fn announce(&mut self, collective: &Collective) -> Span {
        let (name, launch) = (self.hash(collective.name), collective.launch);
        self.call_with_item(level::NODE, "launch", launch, name);
        let node = NodeInfo { name: name.into(), core: 9.into(), op_type: name.into(), ..NodeInfo::new_zeroed() };
        let info = self.collective_info(collective);
        if self.describes_launches() {
            self.report("aging.compact.node_basic_info", level::NODE, launch.end, &node);
        }
        self.report("aging.compact.hccl_op_info", level::NODE, launch.end - 100, &info);
        Span { start: launch.start + 200, end: launch.end - 200 }
    }

    pub(crate) fn collective_info(&mut self, collective: &Collective) -> CollectiveInfo {
        CollectiveInfo {
            flags: 0,
            data_type: FP16,
            algorithm: self.hash("RING-RING").into(),
            count: collective.elements.into(),
            group: self.hash(&collective.group).into(),
        }
    }

    fn describes_launches(&self) -> bool {
        self.sample.get("profLevel").is_none_or(|level| level != "l0")
    }

    fn as_contexts(&mut self, collective: &Collective, call: Span) -> Vec<TaskId> {
        let (name, run, count) = (self.hash(collective.name), collective.run(), collective.transfers.len());
        self.call_with_item(level::HCCL, "master", call, name);
        self.context_ids(level::HCCL, name, &[0, (count as u32).saturating_sub(1)], call.start + 100);
        let whole = Span { start: run.start - CONTEXT_MARGIN, end: run.end + CONTEXT_MARGIN };
        let id = self.task(TaskKind::FFTS_PLUS, collective.stream, call.end - 100, whole);
        for (context, transfer) in (0u16..).zip(&collective.transfers) {
            self.describe_transfer(collective, transfer, context.into(), call.start + 200 + 100 * Time::from(context));
            self.run_context(id, context, transfer.kinds().1, transfer.run);
        }
        vec![id; count]
    }

    pub(crate) fn as_tasks(&mut self, collective: &Collective, start: Time) -> Vec<TaskId> {
        let submit = |(start, transfer): (Time, &Transfer)| {
            let name = self.hash(transfer.name);
            self.call_with_item(level::HCCL, "master", Span::new(start, 200), name);
            self.describe_transfer(collective, transfer, NONE, start + 200);
            self.task(transfer.kinds().0, collective.stream, start + 100, transfer.run)
        };
        (start..).step_by(300).zip(&collective.transfers).map(submit).collect()
    }

    fn describe_transfer(&mut self, collective: &Collective, transfer: &Transfer, context: u32, time: Time) {
        if self.describes_launches() {
            let info = TransferInfo { context: context.into(), ..self.transfer_info(collective, transfer) };
            self.report("aging.additional.hccl_info", level::HCCL, time, &info);
        }
    }

    pub(crate) fn transfer_info(&mut self, collective: &Collective, transfer: &Transfer) -> TransferInfo {
        let (reduces, carries) = (transfer.name == "Reduce_Inline", transfer.bytes > 4);
        let peer = transfer.peer.unwrap_or(NONE);
        TransferInfo {
            name: self.hash(transfer.name).into(),
            tag: self.hash(collective.name).into(),
            group: self.hash(&collective.group).into(),
            local_rank: collective.rank.into(),
            remote_rank: peer.into(),
            ranks: collective.ranks.into(),
            workflow: 1.into(),
            notify: if carries { u64::MAX } else { u64::from(peer & 0xFFFF) << 32 | 0x10 }.into(),
            role: u32::from(transfer.name != "Notify_Wait").into(),
            estimated_micros: (0.6 + transfer.bytes as f64 / 19_300.0).into(),
            bytes: transfer.bytes.into(),
            reduction: if reduces { 0 } else { NONE }.into(),
            data_type: if reduces { FP16.into() } else { NONE }.into(),
            link: if transfer.bytes > 0 { transfer.link as u32 } else { NONE }.into(),
            transport: u32::from(transfer.link == Link::Roce).into(),
            rdma: if transfer.name == "RDMASend" { carries.into() } else { NONE }.into(),
            ..TransferInfo::new_zeroed()
        }
    }
}
