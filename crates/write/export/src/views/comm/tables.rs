//! `communication_statistic` and the `COMMUNICATION_*` tables.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_capture::comm::{Transfer, codes};
use npuprof_capture::{Device, NO_ID, Profile, Sym};
use npuprof_sink::{Table, Value, Views, cells};

use crate::views::Spread;

const STATISTIC: &str = "communication_statistic";

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    let mut collectives = profile.devices.iter().flat_map(|device| &device.comm.collectives);
    let is_level_0 = profile.session.sites().any(|site| site.is_level_0());
    if !is_level_0 && collectives.any(|collective| collective.op_type != Sym::NA) {
        views.summary(|| statistic(profile));
    }
    let mut first_id = 0;
    for device in &profile.devices {
        views.table(|| collective_table(device, first_id));
        views.table(|| transfer_table(device, first_id));
        views.table(|| schedule_table(profile, device));
        first_id += device.comm.all().count();
    }
}

fn statistic(profile: &Profile) -> Table<'_> {
    let mut sorted = Vec::new();
    for device in &profile.devices {
        let mut by_type = BTreeMap::<_, Spread>::new();
        for collective in &device.comm.collectives {
            by_type.entry(&profile.strings[collective.op_type]).or_default().add(collective.end - collective.start);
        }
        let total: f64 = by_type.values().map(|spread| spread.total as f64).sum();
        sorted.extend(by_type.into_iter().map(|(op_type, spread)| (device.id, total, op_type, spread)));
    }
    sorted.sort_by_key(|(.., spread)| Reverse(spread.total));
    let columns = "Device_id,OP Type,Count,Total Time(us),Min Time(us),Avg Time(us),Max Time(us),Ratio(%)";
    Table::new(STATISTIC, columns.split(',')).each(sorted, |&(device, total, op_type, spread), rows| {
        let share = 100.0 * spread.total as f64 / total.max(1.0);
        rows.cells(cells![device, op_type, spread.count, Value::Micros(spread.total), Value::Micros(spread.least)]);
        rows.row(&[Value::Rounded(spread.mean_micros(), 3), Value::Micros(spread.most), Value::Rounded(share, 3)]);
    })
}

fn collective_table(device: &Device, first_id: usize) -> Table<'_> {
    let columns = "opName INTEGER, startNs INTEGER, endNs INTEGER, connectionId INTEGER, groupName INTEGER, \
        opId INTEGER PRIMARY KEY, relay INTEGER, retry INTEGER, dataType INTEGER, algType INTEGER, count NUMERIC, \
        opType INTEGER, deviceId INTEGER, rankSize INTEGER";
    let numbered: Vec<_> = device.comm.all().zip(first_id..).collect();
    Table::typed("COMMUNICATION_OP", columns).each(numbered, move |&(collective, id), rows| {
        let call = collective.call.map_or(-1, |call| call.index() as i64);
        rows.cells(cells![collective.name, collective.start, collective.end, call, collective.group.name, id]);
        match collective.arguments {
            Some(given) => {
                let (relayed, retried) = (u8::from(given.relayed), u8::from(given.retried));
                rows.cells(cells![relayed, retried, given.data_type, given.algorithm, given.elements]);
            }
            None => rows.cells(cells![-1, -1, codes::UNREPORTED, Sym::NA, -1]),
        }
        rows.row(cells![collective.op_type, device.id, collective.ranks]);
    })
}

fn transfer_table(device: &Device, first_id: usize) -> Table<'_> {
    let columns = "name INTEGER, globalTaskId INTEGER, taskType INTEGER, planeId INTEGER, groupName INTEGER, \
        notifyId INTEGER, rdmaType INTEGER, srcRank INTEGER, dstRank INTEGER, transportType INTEGER, size INTEGER, \
        dataType INTEGER, linkType INTEGER, opId INTEGER, isMaster INTEGER, bandwidth NUMERIC";
    let table = Table::typed("COMMUNICATION_TASK_INFO", columns).indexed("CommunicationTaskIndex", &["globalTaskId"]);
    table.each(&device.comm.transfers, move |transfer: &Transfer, rows| {
        let (collective, detail) = (device.comm.collective(transfer), device.comm.detail(transfer));
        let (task, plane) = (device.global_id(device.tasks[transfer.task as usize].launch), detail.plane);
        rows.cells(cells![collective.name, task, detail.name, plane.unwrap_or(NO_ID), collective.group.name]);
        // An id keeps all 64 bits as a signed number, which a float would not.
        rows.cells(cells![detail.notify.cast_signed(), detail.rdma, detail.local_rank, detail.remote_rank]);
        let size = if plane.is_some() { Value::Uint(detail.bytes) } else { Value::Int(-1) };
        rows.cells(cells![detail.transport, size, detail.data_type, detail.link]);
        let id = first_id + transfer.collective as usize;
        rows.row(cells![id, u8::from(transfer.is_master), transfer.bandwidth * 1e9]);
    })
}

fn schedule_table<'a>(profile: &'a Profile, device: &'a Device) -> Table<'a> {
    let columns = "name INTEGER, globalTaskId INTEGER PRIMARY KEY, taskType INTEGER, opType INTEGER";
    Table::typed("COMMUNICATION_SCHEDULE_TASK_INFO", columns).rows(device.launches.len(), move |index, rows| {
        let launch = &device.launches[index];
        if let Some(operator) = profile.operator(launch).filter(|operator| device.comm.schedules(launch, operator)) {
            rows.row(cells![operator.name, device.global_id(index as u32), operator.core_name, operator.op_type]);
        }
    })
}
