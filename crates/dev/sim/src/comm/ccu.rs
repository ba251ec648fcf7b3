//! The loops, waits and channels of the first die's CCU.

use npuprof_format::comm::{self, CcuChannel, CcuChannels, CcuInstruction, CcuMission, CcuPeers};
use npuprof_format::host::level;
use zerocopy::FromZeros;

use crate::{Capture, Span, TaskId, Time};

/// A loop that sums 16-bit floats.
#[derive(Clone, Copy, Debug)]
pub struct CcuLoop {
    pub instruction: u16,
    pub bytes: u64,
    pub run: Span,
}

#[derive(Clone, Debug)]
pub struct CcuWait {
    pub instruction: u16,
    pub start: Time,
    /// For each of up to 16 ranks from 0, its channel and how long its signal takes.
    pub signals: Vec<(u16, Time)>,
}

fn instruction(id: TaskId, instruction: u16) -> CcuInstruction {
    let (stream, task) = (id.stream.into(), id.task.into());
    CcuInstruction { stream, task, instruction: instruction.into(), ..CcuInstruction::new_zeroed() }
}

fn peers(channels: impl Iterator<Item = u16>) -> CcuPeers {
    let mut peers = CcuPeers { channels: [u16::MAX.into(); 16], ranks: [u32::MAX.into(); 16] };
    for (rank, channel) in channels.enumerate() {
        (peers.channels[rank], peers.ranks[rank]) = (channel.into(), (rank as u32).into());
    }
    peers
}

impl Capture {
    pub fn ccu_loop(&mut self, id: TaskId, looped: &CcuLoop) {
        let (head, bytes) = (instruction(id, looped.instruction), looped.bytes.into());
        let info = comm::CcuLoop { head, reduction: 0, input_type: 3, output_type: 3, bytes, peers: peers(0..1) };
        self.report("aging.additional.ccu_group_info", level::HCCL, looped.run.start, &info);
        let mission = CcuMission {
            loop_start_ticks: self.device_ticks(looped.run.start).into(),
            loop_end_ticks: self.device_ticks(looped.run.end).into(),
            loop_instruction: head.instruction,
            task: head.task,
            ..CcuMission::new_zeroed()
        };
        self.append_device("ccu0.instr", &mission);
    }

    pub fn ccu_wait(&mut self, id: TaskId, wait: &CcuWait) {
        let (head, mask) = (instruction(id, wait.instruction), ((1u32 << wait.signals.len()) - 1).into());
        let peers = peers(wait.signals.iter().map(|&(channel, _)| channel));
        let info = comm::CcuWait { head, mask, peers, ..comm::CcuWait::new_zeroed() };
        self.report("aging.additional.ccu_wait_signal_info", level::HCCL, wait.start, &info);
        let start = self.device_ticks(wait.start);
        let (wait_start_ticks, wait_instruction) = (start.into(), head.instruction);
        let mut mission =
            CcuMission { wait_start_ticks, wait_instruction, task: head.task, ..CcuMission::new_zeroed() };
        for (slot, &(_, delay)) in mission.signal_delays.iter_mut().rev().zip(&wait.signals) {
            slot.set(((self.device_ticks(wait.start + delay) - start) / 4) as u16);
        }
        self.append_device("ccu0.instr", &mission);
    }

    /// A sample of the busy channels, each with the least, the mean and the most ticks that a packet took.
    pub fn ccu_channels(&mut self, time: Time, busy: &[(u16, [u32; 3])]) {
        let (mut record, ticks) = (CcuChannels::new_zeroed(), self.device_ticks(time).into());
        let long = record.rows.iter_mut().flat_map(|row| &mut row.channels);
        let mut slots: Vec<_> = long.chain(record.short_rows.iter_mut().flat_map(|row| &mut row.channels)).collect();
        for &(channel, delays) in busy {
            let [least_delay, mean_delay, most_delay] = delays.map(Into::into);
            *slots[usize::from(channel)] = CcuChannel { ticks, mean_delay, least_delay, most_delay };
        }
        self.append_device("ccu0.stat", &record);
    }
}
