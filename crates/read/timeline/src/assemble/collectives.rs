//! The lane of collectives. Each group has a thread of collectives, followed by a thread for each plane of transfers.

use npuprof_exported::{SLACK, add_transfers, name_collective, set_group};
use npuprof_model::{Collective, Device, Strings};

use crate::records::Lane;

/// What stands for the group in a thread's name such as `Group 0 Communication`.
fn group_in(thread_name: &str) -> Option<&str> {
    let group = thread_name.strip_suffix("Communication")?;
    Some(group.strip_prefix("Group").unwrap_or(group).trim())
}

/// The oldest exports give a collective no arguments.
pub fn find_unexplained(lane: &mut Lane, strings: &Strings) {
    for event in std::mem::take(&mut lane.unexplained) {
        if lane.thread_name(event.thread).and_then(group_in).is_some() {
            let collective = Collective { span: event.span, ..name_collective(strings, &strings[event.name]) };
            lane.collectives.push((event.thread, collective));
        }
    }
}

pub fn add(mut lane: Lane, device: &mut Device, strings: &Strings) {
    let mut collectives = std::mem::take(&mut lane.collectives);
    if lane.gpu.is_none() {
        collectives.sort_by_key(|(thread, collective)| (*thread, collective.span.start));
        for of_thread in collectives.chunk_by_mut(|a, b| a.0 == b.0) {
            let called = lane.thread_name(of_thread[0].0).and_then(group_in).unwrap_or_default();
            of_thread.iter_mut().for_each(|(_, collective)| set_group(collective, strings, called));
        }
    }
    let first = device.collectives.len();
    for transfer in &mut lane.transfers {
        let above = &collectives[..collectives.partition_point(|(thread, _)| *thread <= transfer.plane)];
        let Some(&(own_thread, _)) = above.last() else { continue };
        let begun =
            above.partition_point(|(thread, one)| (*thread, one.span.start) <= (own_thread, transfer.span.start));
        // The planes beside the main one wait for a collective before it starts.
        let is_running =
            |place: &usize| above[*place].0 == own_thread && transfer.span.end <= above[*place].1.span.end + SLACK;
        let place = begun.checked_sub(1).filter(is_running).unwrap_or(begun.min(above.len() - 1));
        transfer.collective = (first + place) as u32;
    }
    device.collectives.extend(collectives.into_iter().map(|(_, collective)| collective));
    add_transfers(device, strings, lane.transfers);
}
