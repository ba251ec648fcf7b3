//! Collectives that the AI CPU unfolds, and tasks that run on a DPU.

use npuprof_format::comm::{
    Boundary, ComputeTurn, DpuTrack, DpuTransfer, ServerTurn, TransferHead, TransferTypes, TurnTail,
    UnfoldedCollective, UnfoldedTransfer, UnfoldingGroup, aicpu,
};
use npuprof_format::device::PackedIds;
use npuprof_format::host::{Additional, Header, level};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use crate::{Capture, Collective, Operator, Span, TaskId, TaskKind, Time, Transfer};

/// The task by which a fused operator's master stream waits for the AI Core.
const CONDITION: TaskKind = TaskKind::new("CONDITION", 0, 20, 0);
/// The bit of a device's id that makes it a DPU's.
const DPU: u16 = 0x1000;

/// One run of an AI CPU kernel that issues the transfers of a collective.
#[derive(Clone, Debug)]
pub struct Unfolding {
    pub kernel: Operator,
    pub stream: u16,
    /// Within the collective's launch and after its tasks, unless it is fused.
    pub launch: Span,
    pub run: Span,
    /// Its own transfers are those that the host submits. If it has none, the kernel is half of a fused operator.
    pub collective: Collective,
    /// Each stream with its transfers, the master stream first.
    pub streams: Vec<(u16, Vec<Transfer>)>,
}

impl Capture {
    /// Tells which streams an unfolding's group uses. Once is enough.
    pub fn declare_streams(&mut self, unfolding: &Unfolding) {
        let mut info = UnfoldingGroup {
            group: self.hash(&unfolding.collective.group).into(),
            ranks: unfolding.collective.ranks.into(),
            rank: unfolding.collective.rank.into(),
            kernel_stream: u32::from(unfolding.stream).into(),
            count: (unfolding.streams.len() as u32).into(),
            ..UnfoldingGroup::new_zeroed()
        };
        info.streams.iter_mut().zip(&unfolding.streams).for_each(|(slot, (stream, _))| slot.set((*stream).into()));
        self.report("unaging.additional.mc2_comm_info", level::NODE, 0, &info);
    }

    /// Launches and runs an unfolding, and returns its kernel's task.
    pub fn unfold(&mut self, unfolding: &Unfolding) -> TaskId {
        let (collective, at) = (&unfolding.collective, unfolding.run.start + 100);
        let is_fused = collective.transfers.is_empty();
        if !is_fused {
            let inside = self.announce(collective);
            self.as_tasks(collective, inside.start);
        }
        let kernel = self.kernel(&unfolding.kernel, unfolding.stream, unfolding.launch, unfolding.run);
        let mut issued = Vec::new();
        for (stream, transfers) in &unfolding.streams {
            for transfer in transfers {
                let id = self.next_task(*stream, at);
                self.run(id, if is_fused && issued.is_empty() { CONDITION } else { transfer.kinds().0 }, transfer.run);
                let (head, types) = self.transfer_head(collective, transfer, self.device_ticks(at));
                let (task, stream) = (id.task.into(), id.stream.into());
                issued.push((id, UnfoldedTransfer { head, task, stream, types, ..UnfoldedTransfer::new_zeroed() }));
            }
        }
        for pair in issued.chunks(2) {
            let second = pair.get(1).map_or_else(UnfoldedTransfer::new_zeroed, |&(_, info)| info);
            self.report_from_ai_cpu(aicpu::TRANSFERS, at, &[pair[0].1, second]);
        }
        if !is_fused {
            let master: Vec<_> =
                issued.iter().map(|&(id, _)| id).filter(|id| id.stream == issued[0].0.stream).collect();
            self.delimit(collective, kernel, &master, at);
        }
        kernel
    }

    /// What the AI CPU tells only of a collective that the host launched.
    fn delimit(&mut self, collective: &Collective, kernel: TaskId, master: &[TaskId], at: Time) {
        let (info, ranks) = (self.collective_info(collective), collective.ranks.into());
        let begun = UnfoldedCollective { info, ranks, stream: kernel.stream.into(), task: kernel.task.into() };
        self.report_from_ai_cpu(aicpu::COLLECTIVE, at, &begun);
        for (is_last, &task) in (0u16..).zip(master.first().into_iter().chain(master.last())) {
            let edge =
                Boundary { kernel: self.short_ids(kernel), transfer: self.short_ids(task), is_last: is_last.into() };
            self.report_from_ai_cpu(aicpu::BOUNDARY, at + 100 * Time::from(1 + is_last), &edge);
        }
    }

    /// One round of a fused operator: the edges of the AI CPU's six phases, and those of the AI Core's two.
    pub fn turn(&mut self, kernel: TaskId, round: u8, server: [Time; 7], compute: [Time; 3]) {
        let tail = TurnTail { ids: self.short_ids(kernel), turn: round, ..TurnTail::new_zeroed() };
        let ticks = server.map(|time| self.device_ticks(time).into());
        self.report_from_ai_cpu(aicpu::SERVER_TURN, server[6], &ServerTurn { ticks, tail });
        let ticks = compute.map(|time| self.device_ticks(time).into());
        self.report_from_ai_cpu(aicpu::COMPUTE_TURN, compute[2], &ComputeTurn { ticks, tail });
    }

    /// A task id of 32 bits takes the room of both ids.
    fn short_ids(&self, id: TaskId) -> PackedIds {
        match self.setup.hardware.chip().task_ids_wrap() {
            true => self.packed_ids(id, false),
            false => PackedIds { stream: (id.task as u16).into(), task: ((id.task >> 16) as u16).into() },
        }
    }

    fn report_from_ai_cpu<B: IntoBytes + Immutable>(&mut self, kind: u32, time: Time, body: &B) {
        let header = Header::new(level::AICPU, kind, 0, size_of::<B>() as u32, self.device_ticks(time));
        self.append_device("aicpu.data", &Additional::new(header, body));
    }

    fn transfer_head(
        &mut self,
        collective: &Collective,
        transfer: &Transfer,
        ticks: u64,
    ) -> (TransferHead, TransferTypes) {
        let info = self.transfer_info(collective, transfer);
        let head = TransferHead {
            name: info.name,
            group: info.group,
            local_rank: info.local_rank,
            remote_rank: info.remote_rank,
            ranks: info.ranks,
            notify: info.notify,
            ticks: ticks.into(),
            estimated_micros: info.estimated_micros,
            bytes: info.bytes,
            ..TransferHead::new_zeroed()
        };
        let [reduction, data_type, link, transport, rdma, role] =
            [info.reduction, info.data_type, info.link, info.transport, info.rdma, info.role]
                .map(|code| code.get() as u8);
        (head, TransferTypes { reduction, data_type, link, transport, rdma, role, workflow: 1 })
    }

    /// A kernel runs on a DPU.
    pub fn dpu_kernel(&mut self, dpu: u16, id: TaskId, name: &str, run: Span) {
        let mut track = self.task_track(id, TaskKind::AI_CPU);
        (track.device, track.kernel) = ((DPU | dpu).into(), self.hash(name).into());
        self.report("aging.compact.task_track", level::RUNTIME, run.start, &track.as_bytes()[..24]);
        let (device, stream, task, start_ticks) =
            (track.device, track.stream, track.task, self.host_ticks(run.start).into());
        let info = DpuTrack { device, stream, task, start_ticks, ..DpuTrack::new_zeroed() };
        self.report("aging.compact.dpu_track", level::RUNTIME, run.end, &info);
    }

    /// A DPU runs the transfers of a collective, as tasks from 0 on its stream.
    pub fn dpu_transfers(&mut self, dpu: u16, collective: &Collective) {
        for (task, transfer) in (0u32..).zip(&collective.transfers) {
            let (head, types) = self.transfer_head(collective, transfer, self.host_ticks(transfer.run.start));
            let (stream, npu, device) = (collective.stream.into(), self.device().into(), (DPU | dpu).into());
            let info = DpuTransfer { head, task: task.into(), stream, npu, device, types, ..DpuTransfer::new_zeroed() };
            self.report("aging.additional.dpu_hccl_info", level::HCCL, transfer.run.end, &info);
        }
    }
}
