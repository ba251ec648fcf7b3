//! What the AI CPU reports while it unfolds collectives, in a device's `aicpu` stream.

use npuprof_base::{Nanos, order};
use npuprof_format::Ticks;
use npuprof_format::comm::{Boundary, ComputeTurn, ServerTurn, TurnTail, UnfoldedCollective, UnfoldedTransfer, aicpu};
use npuprof_format::device::PackedIds;
use npuprof_format::host::Additional;
use rustc_hash::FxHashMap;

use super::detail::{Arguments, Detail, DetailId};
use crate::{Device, Host, Reader, Site};

pub const SOURCE: &str = "aicpu";

const SERVER_PHASES: [&str; 6] =
    ["StartServer ", "TaskWaitRequest ", "TaskOrchestration ", "TaskLaunch ", "TaskExecute ", "Finalize "];
const COMPUTE_PHASES: [&str; 2] = ["WaitCompute ", "Compute "];

/// Whether records of this type in the `aicpu` stream are about communication.
pub fn reads_aicpu_type(kind: u32) -> bool {
    matches!(kind, aicpu::SERVER_TURN | aicpu::COMPUTE_TURN | aicpu::COLLECTIVE..=aicpu::TRANSFERS)
}

/// A part of one round of a fused operator.
#[derive(Clone, Copy, Debug)]
pub struct Phase {
    /// It ends in a space, for the number of the round to follow.
    pub name: &'static str,
    pub round: u8,
    pub start: Nanos,
    pub end: Nanos,
    pub stream: u32,
    pub task: u32,
}

/// A stream and a task. Where task ids count a whole device's tasks, the stream is 0.
pub type TaskName = (u32, u32);

pub fn task_name(site: &Site, stream: u32, task: u32) -> TaskName {
    (site.chip.logged_stream(stream), task)
}

/// The AI CPU gave a transfer to a stream.
#[derive(Clone, Copy)]
pub struct Issued {
    pub task: TaskName,
    pub at: Nanos,
    pub stream: u16,
    pub detail: DetailId,
}

/// A kernel began to unfold a collective.
#[derive(Clone, Copy)]
pub struct Begun {
    pub kernel: TaskName,
    pub at: Nanos,
    pub arguments: Arguments,
    pub ranks: u32,
}

/// A kernel issued the first or the last transfer of a master stream.
#[derive(Clone, Copy)]
pub struct Edge {
    pub kernel: TaskName,
    pub at: Nanos,
    pub transfer: TaskName,
    pub is_last: bool,
}

/// `issued`, `begun` and `edges` are in order of their task or kernel, and then of time.
#[derive(Default)]
pub struct Records {
    pub issued: Vec<Issued>,
    pub begun: Vec<Begun>,
    pub edges: Vec<Edge>,
    pub phases: Vec<Phase>,
}

struct Decoder<'a> {
    reader: &'a Reader,
    site: &'a Site,
    host: &'a Host,
    has_wide_streams: bool,
}

impl Records {
    pub fn read(reader: &Reader, site: &Site, host: &Host, device: &Device) -> Self {
        let decoder = Decoder { reader, site, host, has_wide_streams: device.has_wide_streams };
        let mut all = Self::default();
        for mut chunk in reader.fold(site, SOURCE, |chunk: &mut Self, _, record| decoder.add(chunk, record)) {
            all.issued.append(&mut chunk.issued);
            all.begun.append(&mut chunk.begun);
            all.edges.append(&mut chunk.edges);
            all.phases.append(&mut chunk.phases);
        }
        reader.drop_early(site, SOURCE, &mut all.phases, |phase| phase.start);
        order::sort_by_key(&mut all.issued, |issued| (issued.task, issued.at));
        order::sort_by_key(&mut all.begun, |begun| (begun.kernel, begun.at));
        order::sort_by_key(&mut all.edges, |edge| (edge.kernel, edge.at));
        if !site.chip.task_ids_wrap() && !all.phases.is_empty() {
            let streams = streams_by_task(device);
            all.phases.iter_mut().for_each(|phase| phase.stream = streams.get(&phase.task).copied().unwrap_or(0));
        }
        all
    }
}

/// For chips whose records name a task by its id alone.
pub fn streams_by_task(device: &Device) -> FxHashMap<u32, u32> {
    let submitted = device.launches.iter().filter(|launch| launch.host_type.is_some());
    submitted.map(|launch| (launch.key.task, launch.key.stream)).collect()
}

impl Decoder<'_> {
    fn add(&self, records: &mut Records, record: &Additional) {
        let at = self.site.clock.time(record.header.ticks);
        match record.header.kind.get() {
            aicpu::TRANSFERS => {
                let used = record.body::<[UnfoldedTransfer; 2]>().iter().filter(|info| info.head.group.get() != 0);
                records.issued.extend(used.map(|info| self.issued(info)));
            }
            aicpu::COLLECTIVE => {
                let info: &UnfoldedCollective = record.body();
                let (kernel, ranks) = (self.name(info.stream.get(), info.task.get()), info.ranks.get());
                records.begun.push(Begun { kernel, at, arguments: Arguments::new(self.reader, &info.info), ranks });
            }
            aicpu::BOUNDARY => {
                let info: &Boundary = record.body();
                let (kernel, transfer) = (self.packed_name(info.kernel), self.packed_name(info.transfer));
                let edge = Edge { kernel, at, transfer, is_last: info.is_last.get() == 1 };
                records.edges.extend((info.is_last.get() <= 1).then_some(edge));
            }
            aicpu::SERVER_TURN => {
                let turn: &ServerTurn = record.body();
                self.add_phases(&mut records.phases, &SERVER_PHASES, &turn.ticks, &turn.tail);
            }
            aicpu::COMPUTE_TURN => {
                let turn: &ComputeTurn = record.body();
                self.add_phases(&mut records.phases, &COMPUTE_PHASES, &turn.ticks, &turn.tail);
            }
            // Flips are not needed: of the tasks with one id, a record is about the nearest in time.
            _ => {}
        }
    }

    fn issued(&self, info: &UnfoldedTransfer) -> Issued {
        let task = self.name(info.stream.get(), info.task.get());
        Issued {
            task,
            at: self.site.clock.time(info.head.ticks),
            stream: if self.site.chip.task_ids_wrap() { task.0 as u16 } else { info.stream.get() },
            detail: self.host.comm.details.add(Detail::of_device(self.reader, &info.head, &info.types, 0)),
        }
    }

    fn add_phases(&self, phases: &mut Vec<Phase>, names: &[&'static str], ticks: &[Ticks], tail: &TurnTail) {
        let (stream, task) = self.packed_name(tail.ids);
        phases.extend(names.iter().zip(ticks.windows(2)).map(|(&name, edges)| {
            let [start, end] = [edges[0], edges[1]].map(|ticks| self.site.clock.time(ticks));
            Phase { name, round: tail.turn, start, end: end.max(start), stream, task }
        }));
    }

    fn name(&self, stream: u16, task: u32) -> TaskName {
        match self.site.chip.task_ids_wrap() {
            true => self.packed_name(PackedIds { stream: stream.into(), task: (task as u16).into() }),
            false => (0, task),
        }
    }

    /// A task id of 32 bits takes the room of both ids.
    fn packed_name(&self, ids: PackedIds) -> TaskName {
        if !self.site.chip.task_ids_wrap() {
            return (0, u32::from(ids.task.get()) << 16 | u32::from(ids.stream.get()));
        }
        let (stream, task) = ids.unpack(self.has_wide_streams, 0);
        (stream.into(), task.into())
    }
}
