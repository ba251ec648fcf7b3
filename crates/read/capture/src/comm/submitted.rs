//! Collectives whose transfers the host submitted: the tasks of one launch, once for each time that a graph ran them.

use npuprof_base::{LargeVec, Nanos, order};

use super::detail::DetailId;
use super::naming::Naming;
use super::{Collective, Draft, Transfer, master_span};
use crate::{CallId, Device, Host, Launch, NO_ID, Reader};

/// Until [`collectives`] numbers them, a transfer's `collective` is the index of its node's call.
fn transfers(reader: &Reader, host: &Host, device: &Device) -> LargeVec<Transfer> {
    let (slave, mut hint) = (reader.strings.find("slave"), 0);
    let transfer = |(task, place)| {
        let launch = device.launch(task);
        let (call, node) = launch.hccl_call.zip(launch.call)?;
        Some(Transfer {
            bandwidth: 0.0,
            task: place,
            collective: node.index() as u32,
            detail: detail(host, launch, call, &mut hint)?,
            stream: launch.key.stream as u16,
            is_master: Some(host.kind(host.call(call)).mode) != slave,
        })
    };
    device.tasks.iter().zip(0..).filter_map(transfer).collect()
}

/// A transfer's description. `None` for a task that has sub-tasks, and for a sub-task of a single transfer.
fn detail(host: &Host, launch: &Launch, call: CallId, hint: &mut usize) -> Option<DetailId> {
    let described = host.comm.transfers_of(call, hint);
    let last = described[..described.partition_point(|other| other.context <= launch.key.context)].last();
    match last.filter(|last| last.context == launch.key.context) {
        Some(own) => Some(own.detail),
        None if launch.is_split || described.last().is_some_and(|whole| whole.context == NO_ID) => None,
        None => Some(DetailId::default()),
    }
}

pub fn collectives(reader: &Reader, host: &Host, device: &Device) -> Draft {
    let mut transfers = transfers(reader, host, device);
    if transfers.is_empty() {
        return Draft::default();
    }
    order::sort_by_key(&mut transfers, |transfer| transfer.collective);
    let (mut naming, mut collectives) = (Naming::new(reader), Vec::new());
    let mut last_runs = vec![0; device.launches.len()];
    for launched in transfers.chunk_by_mut(|a, b| a.collective == b.collective) {
        let call = CallId::new(launched[0].collective as usize);
        let (name, op_type) = (host.kind(host.call(call)).item, host.comm.op_type(call));
        let arguments = host.comm.arguments(call);
        let mut details = launched.iter().map(|transfer| host.comm.details.get(transfer.detail));
        let described = details.find(|detail| detail.plane.is_some());
        let group = naming.group(described.map(|detail| detail.group).or(arguments.map(|arguments| arguments.group)));
        let (number, is_point_to_point) = (naming.next_launch(name, group), naming.is_point_to_point(name));
        number_runs(launched, device, &mut last_runs);
        for run in launched.chunk_by_mut(|a, b| a.collective == b.collective) {
            let collective = master_span(run, device).map(|span| Collective {
                start: span.start,
                end: span.end,
                name: naming.name(name, group, number, run[0].collective),
                op_type,
                model: device.launch(&device.tasks[run[0].task as usize]).model,
                call: Some(call),
                group,
                ranks: described.map_or(0, |detail| detail.ranks),
                arguments,
                is_point_to_point,
                transfers: 0..0,
            });
            // Only side streams ran within the capture. Their tasks are still among the device's.
            let place = if collective.is_some() { collectives.len() as u32 } else { NO_ID };
            run.iter_mut().for_each(|transfer| transfer.collective = place);
            collectives.extend(collective);
        }
    }
    transfers.retain(|transfer| transfer.collective != NO_ID);
    Draft { collectives, transfers }
}

/// Sets `collective` to the number of the run, from 1, and sorts by it.
///
/// A stream runs its tasks in the order of their submission. So it has begun another run when it goes back in that
/// order or repeats a task, even if the capture lacks part of the run before.
fn number_runs(transfers: &mut [Transfer], device: &Device, last_runs: &mut [u32]) {
    transfers.sort_unstable_by_key(|transfer| (transfer.stream, transfer.task));
    for stream in transfers.chunk_by_mut(|a, b| a.stream == b.stream) {
        let (mut run, mut reached) = (1, Nanos::MIN);
        for transfer in stream {
            let task = &device.tasks[transfer.task as usize];
            let (launch, last_run) = (device.launch(task), &mut last_runs[task.launch as usize]);
            run += u32::from(*last_run == run || launch.model != NO_ID && launch.at < reached);
            (*last_run, reached, transfer.collective) = (run, launch.at, run);
        }
    }
    transfers.sort_unstable_by_key(|transfer| (transfer.collective, transfer.task));
}
