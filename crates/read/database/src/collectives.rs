//! The collectives in `COMMUNICATION_OP`, and their transfers in `COMMUNICATION_TASK_INFO`.

use std::collections::BTreeMap;

use npuprof_exported::{Movement, Transfer, add_transfers, name_collective, recorded, set_group};
use npuprof_model::{Collective, Device, Launched, Sym};
use rustc_hash::FxHashMap;

use crate::export::Export;
use crate::tasks::{Run, Tasks};

/// The device of each collective and its place there, by its `opId`.
type Places = FxHashMap<i64, (u16, u32)>;

pub fn add(export: &Export, tasks: &mut Tasks) {
    let places = add_collectives(export, tasks);
    if places.is_empty() {
        return;
    }
    let mut runs = std::mem::take(&mut tasks.runs);
    runs.sort_by_key(|run| (run.device, run.global_id));
    for (id, transfers) in transfers(export, &places, &tasks.devices, &runs) {
        let Some(device) = tasks.devices.get_mut(&id) else { continue };
        // Only its tasks tell that a collective is part of a graph.
        for (transfer, graph) in &transfers {
            let launched = &mut device.collectives[transfer.collective as usize].launched;
            launched.graph = launched.graph.or(*graph);
        }
        add_transfers(device, &export.strings, transfers.into_iter().map(|(transfer, _)| transfer).collect());
    }
}

fn add_collectives(export: &Export, tasks: &mut Tasks) -> Places {
    let (strings, data_types) = (&export.strings, export.enumeration("ENUM_HCCL_DATA_TYPE"));
    let mut places = Places::default();
    export.database.events(
        "COMMUNICATION_OP",
        [
            "opId",
            "deviceId",
            "startNs",
            "endNs",
            "opName",
            "opType",
            "connectionId",
            "groupName",
            "retry",
            "dataType",
            "algType",
            "count",
            "rankSize",
        ],
        |&[id, device, start, end, name, op_type, call, group, retry, data_type, algorithm, count, size]| {
            let named = name_collective(strings, export.text(name));
            let mut collective = Collective {
                span: start.until(end)?,
                launched: Launched { call: call.id(), ..Launched::default() },
                op_type: export.recorded(op_type).or(named.op_type),
                group_size: size.id().filter(|&size| size > 0),
                elements: count.integer().and_then(|count| count.try_into().ok()),
                data_type: recorded(data_types.name(data_type.integer())).map(|name| strings.intern(name)),
                algorithm: export.recorded(algorithm),
                is_retried: retry.integer() == Some(1),
                ..named
            };
            set_group(&mut collective, strings, &strings[export.recorded(group).unwrap_or(Sym::EMPTY)]);
            Some((id.integer(), export.device(device)?, collective))
        },
        |(id, device, collective)| {
            let collectives = &mut tasks.devices.entry(device).or_insert_with(|| Device::new(device)).collectives;
            places.extend(id.map(|id| (id, (device, collectives.len() as u32))));
            collectives.push(collective);
        },
    );
    places
}

/// By device, each with its graph. `runs` is in order of device, global id and start.
fn transfers(
    export: &Export,
    places: &Places,
    devices: &BTreeMap<u16, Device>,
    runs: &[Run],
) -> BTreeMap<u16, Vec<(Transfer, Option<u32>)>> {
    let [transports, links] =
        ["ENUM_HCCL_TRANSPORT_TYPE", "ENUM_HCCL_LINK_TYPE"].map(|table| export.enumeration(table));
    let mut all = BTreeMap::<_, Vec<_>>::new();
    export.database.scan(
        "COMMUNICATION_TASK_INFO",
        ["opId", "globalTaskId", "taskType", "planeId", "srcRank", "dstRank", "transportType", "linkType", "size"],
        |&[op, id, name, plane, own_rank, other_rank, transport, link, size]| {
            let &(device, collective) = places.get(&op.integer()?)?;
            let (id, start) = (Some(id.id()?), devices.get(&device)?.collectives[collective as usize].span.start);
            // Of the replays of a task, its own is the first that does not end before the collective starts.
            let after = runs.partition_point(|run| (run.device, run.global_id, run.span.end) < (device, id, start));
            let is_own = |run: &&Run| (run.device, run.global_id) == (device, id);
            let run = runs.get(after).filter(is_own).or_else(|| runs[..after].last().filter(is_own))?;
            let bytes = size.integer().and_then(|bytes| bytes.try_into().ok()).unwrap_or(0);
            let names = [export.text(name), transports.name(transport.integer()), links.name(link.integer())];
            let [name, transport, link] = names.map(str::as_bytes);
            let transfer = Transfer {
                span: run.span,
                collective,
                plane: plane.id().unwrap_or(0),
                stream: run.stream,
                own_rank: own_rank.id(),
                other_rank: other_rank.id(),
                bytes,
                movement: Movement::of(name, transport, link, bytes),
            };
            Some((device, transfer, run.graph))
        },
        |(device, transfer, graph)| all.entry(device).or_default().push((transfer, graph)),
    );
    all
}
