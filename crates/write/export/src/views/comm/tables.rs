//! `communication_statistic` and the `COMMUNICATION_*` tables.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_capture::comm::{Collective, Transfer, codes};
use npuprof_capture::{Device, NO_ID, Operator, Profile, Sym};
use npuprof_sink::{Table, Value, Views, columns};

use crate::views::statistics::{Spread, TypeTimes, time_columns};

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
        let device_total = by_type.values().map(|spread| spread.total as f64).sum();
        let times = |(op_type, spread)| TypeTimes { device: device.id, op_type, core: "", spread, device_total };
        sorted.extend(by_type.into_iter().map(times));
    }
    sorted.sort_by_key(|times| Reverse(times.spread.total));
    let names = columns! { |times: &TypeTimes|
        "Device_id": Integer = times.device => "The device",
        "OP Type": Text = times.op_type => "The type of collective",
    };
    Table::of(STATISTIC, sorted, names.and(time_columns()))
}

fn collective_table(device: &Device, first_id: usize) -> Table<'_> {
    let columns = columns! { |&(collective, id): &(&Collective, usize)|
        let (given, call) = (collective.arguments, collective.call.map_or(-1, |call| call.index() as i64));
        "opName": Integer = collective.name => "The collective's name",
        "startNs": Integer = collective.start => "When it began on the device",
        "endNs": Integer = collective.end => "When it ended",
        "connectionId": Integer = call => "The call that launched it, as in `CANN_API`, or -1",
        "groupName": Integer = collective.group.name => "The group of ranks that took part",
        "opId": Key = id => "The number by which its transfers refer to it",
        "relay": Integer = given.map_or(-1, |given| given.relayed.into()) => "Whether it was relayed, or -1 if unknown",
        "retry": Integer = given.map_or(-1, |given| given.retried.into()) => "Whether it was retried, or -1 if unknown",
        "dataType": Integer = given.map_or(codes::UNREPORTED.into(), |given| Value::from(given.data_type))
            => "The type of its elements, as an id in `ENUM_HCCL_DATA_TYPE`",
        "algType": Integer = given.map_or(Sym::NA, |given| given.algorithm) => "Its algorithm",
        "count": Numeric = given.map_or(Value::Int(-1), |given| given.elements.into()) => "The number of its elements, or -1",
        "opType": Integer = collective.op_type => "Its type",
        "deviceId": Integer = device.id => "The device that ran it",
        "rankSize": Integer = collective.ranks => "The number of ranks in its group",
    };
    Table::of("COMMUNICATION_OP", device.comm.all().zip(first_id..).collect::<Vec<_>>(), columns)
}

fn transfer_table(device: &Device, first_id: usize) -> Table<'_> {
    let columns = columns! { |transfer: &Transfer|
        let (collective, detail) = (device.comm.collective(transfer), device.comm.detail(transfer));
        let size = if detail.plane.is_some() { Value::Uint(detail.bytes) } else { Value::Int(-1) };
        "name": Integer = collective.name => "The collective that the task is part of",
        "globalTaskId": Integer = device.global_id(device.tasks[transfer.task as usize].launch) => "Its launch, as in `TASK`",
        "taskType": Integer = detail.name => "What it did, such as a copy or a wait for a notify",
        "planeId": Integer = detail.plane.unwrap_or(NO_ID) => "The plane that it ran on",
        "groupName": Integer = collective.group.name => "The group of ranks that took part",
        // An id keeps all 64 bits as a signed number, which a float would not.
        "notifyId": Integer = detail.notify.cast_signed() => "The notify that it signalled or waited for",
        "rdmaType": Integer = detail.rdma => "Its type of RDMA message, as an id in `ENUM_HCCL_RDMA_TYPE`",
        "srcRank": Integer = detail.local_rank => "The rank that ran it",
        "dstRank": Integer = detail.remote_rank => "The rank at the other end",
        "transportType": Integer = detail.transport => "How data travelled, as an id in `ENUM_HCCL_TRANSPORT_TYPE`",
        "size": Integer = size => "The bytes that it moved, or -1 if no record describes it",
        "dataType": Integer = detail.data_type => "The type of its elements, as an id in `ENUM_HCCL_DATA_TYPE`",
        "linkType": Integer = detail.link => "The link that it used, as an id in `ENUM_HCCL_LINK_TYPE`",
        "opId": Integer = first_id + transfer.collective as usize => "Its collective in `COMMUNICATION_OP`",
        "isMaster": Integer = u8::from(transfer.is_master) => "1 if it ran on the stream that the caller waits for",
        "bandwidth": Numeric = transfer.bandwidth * 1e9 => "Its bytes per second",
    };
    let table = Table::of("COMMUNICATION_TASK_INFO", &device.comm.transfers, columns);
    table.indexed("CommunicationTaskIndex", &["globalTaskId"])
}

fn schedule_table<'a>(profile: &'a Profile, device: &'a Device) -> Table<'a> {
    let columns = columns! { |&(launch, operator): &(u32, &Operator)|
        "name": Integer = operator.name => "The name of a kernel that schedules collectives",
        "globalTaskId": Key = device.global_id(launch) => "Its launch, as in `TASK`",
        "taskType": Integer = operator.core_name => "The kind of core that ran it",
        "opType": Integer = operator.op_type => "Its type of operator",
    };
    let row_at = move |index: usize| {
        let launch = &device.launches[index];
        Some((index as u32, profile.operator(launch).filter(|operator| device.comm.schedules(launch, operator))?))
    };
    Table::of_some("COMMUNICATION_SCHEDULE_TASK_INFO", device.launches.len(), row_at, columns)
}
