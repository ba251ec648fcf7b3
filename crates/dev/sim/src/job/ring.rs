//! An all-reduce in which each rank exchanges data with its neighbour, once the last rank has arrived.

use super::process::{COLLECTIVE_STREAM, MAIN_STREAM, Process, RANKS_PER_HOST};
use crate::device::CONTEXT_MARGIN;
use crate::{Collective, Link, Span, Time, Transfer, US};

pub(super) fn all_reduce(processes: &mut [Process], elements: u64) {
    let arrive = |process: &mut Process| {
        process.follow(COLLECTIVE_STREAM, MAIN_STREAM);
        let (called, launch) = (process.spend(2 * US), process.spend(20 * US));
        let arrival = process.ready(COLLECTIVE_STREAM) + CONTEXT_MARGIN;
        process.end_call("HcclAllReduce", called.start);
        (launch, arrival)
    };
    let arrivals: Vec<_> = processes.iter_mut().map(arrive).collect();
    let (ranks, last) = (arrivals.len() as u32, arrivals.iter().map(|&(_, arrival)| arrival).max().unwrap_or(0));
    for (process, (launch, arrival)) in processes.iter_mut().zip(arrivals) {
        let collective = Collective {
            name: "hcom_allReduce_",
            group: "group_name_0".into(),
            rank: process.step.rank,
            ranks,
            elements,
            stream: COLLECTIVE_STREAM,
            launch,
            transfers: transfers(process, ranks, 2 * elements, arrival, last),
        };
        process.capture.collective(&collective);
        process.occupy(COLLECTIVE_STREAM, collective.run().end + CONTEXT_MARGIN);
        process.step.collectives.push(collective);
        process.follow(MAIN_STREAM, COLLECTIVE_STREAM);
    }
}

/// The transfers of a rank that arrives at `now`, when the last one arrives at `last`.
fn transfers(process: &mut Process, ranks: u32, bytes: u64, mut now: Time, last: Time) -> Vec<Transfer> {
    let (rank, peer) = (process.step.rank, (process.step.rank + 1) % ranks);
    let link = if rank / RANKS_PER_HOST == peer / RANKS_PER_HOST { Link::Hccs } else { Link::Roce };
    let (local, plan) = (Link::local_time(bytes), link.exchange(bytes, bytes as Time / 20));
    let everyone_ready = last + process.about(local + 2 * US, 0.01);
    let run = |(name, link, bytes, nanos)| {
        let begins = if name == "Notify_Wait" { now.max(everyone_ready) } else { now };
        let run = Span { start: now, end: begins + process.about(nanos + 600, 0.02) };
        now = run.end + 40;
        Transfer { name, peer: (link != Link::OnChip).then_some(peer), link, bytes, run }
    };
    plan.into_iter().map(run).collect()
}
