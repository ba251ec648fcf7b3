//! A collective in which each rank exchanges data with its neighbour, once the last rank has arrived.

use super::process::{COLLECTIVE_STREAM, MAIN_STREAM, Process, RANKS_PER_HOST};
use crate::device::CONTEXT_MARGIN;
use crate::{Collective, Link, Span, Time, Transfer, US};

/// The call, and the name of the collective that it launches.
pub(super) type Names = (&'static str, &'static str);

pub(super) const ALL_REDUCE: Names = ("HcclAllReduce", "hcom_allReduce_");
pub(super) const ALL_TO_ALL: Names = ("HcclAlltoAll", "hcom_alltoall_");
pub(super) const SEND: Names = ("HcclSend", "hcom_send_");
pub(super) const RECEIVE: Names = ("HcclRecv", "hcom_receive_");

/// One rank's part.
pub(super) struct Member {
    /// Its place among the processes, which is its rank in the job.
    pub process: usize,
    pub group_rank: u32,
    pub names: Names,
}

pub(super) struct Group {
    pub name: String,
    pub size: u32,
}

/// Over all ranks.
pub(super) fn all_reduce(processes: &mut [Process], elements: u64) {
    let group = Group { name: "group_name_0".into(), size: processes.len() as u32 };
    let member = |group_rank| Member { process: group_rank as usize, group_rank, names: ALL_REDUCE };
    meet(processes, &group, &(0..group.size).map(member).collect::<Vec<_>>(), elements);
}

pub(super) fn meet(processes: &mut [Process], group: &Group, members: &[Member], elements: u64) {
    let arrive = |member: &Member| {
        let process = &mut processes[member.process];
        process.follow(COLLECTIVE_STREAM, MAIN_STREAM);
        let (called, launch) = (process.spend(2 * US), process.spend(20 * US));
        let arrival = process.ready(COLLECTIVE_STREAM) + CONTEXT_MARGIN;
        process.end_call(member.names.0, called.start);
        (launch, arrival)
    };
    let arrivals: Vec<_> = members.iter().map(arrive).collect();
    let last = arrivals.iter().map(|&(_, arrival)| arrival).max().unwrap_or(0);
    let slowest_link = members.iter().map(|member| processes[member.process].link_factor).fold(0.0, f64::max);
    for (place, (member, (launch, arrival))) in members.iter().zip(arrivals).enumerate() {
        let (process, next) = (&mut processes[member.process], &members[(place + 1) % members.len()]);
        let collective = Collective {
            name: member.names.1,
            group: group.name.clone(),
            rank: member.group_rank,
            ranks: group.size,
            elements,
            stream: COLLECTIVE_STREAM,
            launch,
            transfers: transfers(process, next, (2 * elements, slowest_link), arrival, last),
        };
        process.capture.collective(&collective);
        process.occupy(COLLECTIVE_STREAM, collective.run().end + CONTEXT_MARGIN);
        process.step.collectives.push(collective);
        process.follow(MAIN_STREAM, COLLECTIVE_STREAM);
    }
}

/// The transfers of a rank that arrives at `now`, when the last one arrives at `last`.
fn transfers(
    process: &mut Process,
    next: &Member,
    (bytes, slowest_link): (u64, f64),
    mut now: Time,
    last: Time,
) -> Vec<Transfer> {
    let is_near = process.step.rank / RANKS_PER_HOST == next.process as u32 / RANKS_PER_HOST;
    let link = if is_near { Link::Hccs } else { Link::Roce };
    let [own, slowest] = [process.link_factor, slowest_link].map(|factor| ((bytes / 20) as f64 * factor) as Time);
    let (local, mut plan) = (Link::local_time(bytes), link.exchange(bytes, own));
    // Nobody leaves before the slowest link is through. A last wait takes up that time.
    if slowest > own {
        plan.insert(plan.len() - 1, ("Notify_Wait", link, 0, slowest - own));
    }
    let everyone_ready = last + process.about(local + 2 * US, 0.01);
    let run = |(name, link, bytes, nanos)| {
        let begins = if name == "Notify_Wait" { now.max(everyone_ready) } else { now };
        let run = Span { start: now, end: begins + process.about(nanos + 600, 0.02) };
        now = run.end + 40;
        Transfer { name, peer: (link != Link::OnChip).then_some(next.group_rank), link, bytes, run }
    };
    plan.into_iter().map(run).collect()
}
