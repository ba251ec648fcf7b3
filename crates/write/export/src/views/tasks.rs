//! A device's tasks: `task_time`, `TASK`, `COMPUTE_TASK_INFO`, `MEMCPY_INFO` and the Ascend Hardware lane.

use std::collections::BTreeSet;

use npuprof_base::Sym;
use npuprof_capture::host::memcpy::{DIRECTIONS, MEMCPY, Memcpy};
use npuprof_capture::{CallId, Device, Launch, NO_ID, Profile, Site, Task};
use npuprof_sink::{Event, Lane, Process, Table, Value, Views, args, cells};
use rustc_hash::FxHashMap;

use super::api::host_to_device;
use super::session::enumeration;

pub fn hardware_process(site: &Site) -> Process {
    Process::new(site.pid, site.folder.device, "Ascend Hardware", 14)
}

/// The thread of the timeline that shows a stream.
#[inline]
pub fn stream_thread(profile: &Profile, stream: u32) -> u32 {
    profile.host.logical_streams.get(&stream).copied().unwrap_or(stream)
}

fn scheduler_type(profile: &Profile, launch: &Launch, task: &Task) -> Value<'static> {
    profile.host_type(launch).map_or(Value::Word(task.device_type.name()), Value::Sym)
}

/// The operator's name, or else the task's type.
#[inline]
pub fn task_name(profile: &Profile, launch: &Launch, task: &Task) -> Value<'static> {
    profile.operator(launch).map_or_else(|| scheduler_type(profile, launch, task), |operator| operator.name.into())
}

/// The operator's kind of core, or else the task's type.
#[inline]
pub fn task_type(profile: &Profile, launch: &Launch, task: &Task) -> Value<'static> {
    let core = profile.operator(launch).map(|operator| operator.core_name).filter(|&name| name != Sym::NA);
    core.map_or_else(|| scheduler_type(profile, launch, task), Value::Sym)
}

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    views.table(|| enumeration("ENUM_MEMCPY_OPERATION", (0..).zip(DIRECTIONS).chain([(Memcpy::OTHER, "other")])));
    views.summary(|| task_time(profile, MixedKernelTime::FirstSubtask));
    for (device, site) in profile.devices_with_sites() {
        views.table(|| task_table(profile, device, site));
        views.table(|| compute_task_info(profile, device));
        views.table(|| memcpy_info(profile, device));
        views.lane(|| lane(profile, device, site));
    }
}

/// Which time `task_time` gives for a task that has sub-tasks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MixedKernelTime {
    FirstSubtask,
    /// As CANN 8 did. It is a few microseconds longer.
    WholeTask,
}

pub fn task_time(profile: &Profile, time: MixedKernelTime) -> Table<'_> {
    // The rows of all devices are in one order of time. One device's tasks are in that order already.
    let mut merged = Vec::new();
    if profile.devices.len() > 1 {
        merged.extend(profile.devices.iter().flat_map(|device| device.tasks.iter().map(move |task| (device, task))));
        merged.sort_by_key(|(_, task)| task.start);
    }
    let tasks = profile.devices.iter().map(|device| device.tasks.len()).sum();
    let columns = "Device_id,kernel_name,kernel_type,stream_id,task_id,task_time(us),task_start(us),task_stop(us)";
    Table::new("task_time", columns.split(',')).rows(tasks, move |index, rows| {
        let (device, task) =
            merged.get(index).copied().unwrap_or_else(|| (&profile.devices[0], &profile.devices[0].tasks[index]));
        let own = device.launch(task);
        // A task with sub-tasks has one row, with the name and type of its first.
        let named = match time {
            MixedKernelTime::FirstSubtask => (!own.is_split && matches!(own.key.context, 0 | NO_ID)).then_some(task),
            MixedKernelTime::WholeTask if own.key.context != NO_ID => None,
            MixedKernelTime::WholeTask => Some(device.first_subtask(task).unwrap_or(task)),
        };
        if let Some(named) = named {
            let launch = device.launch(named);
            let (kind, key) = (task_type(profile, launch, named), launch.key);
            rows.cells(cells![device.id, launch.kernel, kind, key.stream, key.task]);
            rows.row(&[Value::Micros(task.duration()), Value::Stamp(task.start), Value::Stamp(task.end)]);
        }
    })
}

pub(super) fn empty_task_table<'a>() -> Table<'a> {
    let columns = "startNs INTEGER, endNs INTEGER, deviceId INTEGER, connectionId INTEGER, globalTaskId INTEGER, \
        globalPid INTEGER, taskType INTEGER, contextId INTEGER, streamId INTEGER, taskId INTEGER, modelId INTEGER";
    Table::typed("TASK", columns).indexed("TaskIndex", &["startNs", "globalTaskId"])
}

fn task_table<'a>(profile: &'a Profile, device: &'a Device, site: &'a Site) -> Table<'a> {
    let mut device_types = FxHashMap::default();
    for task in device.tasks.iter().filter(|task| profile.host_type(device.launch(task)).is_none()) {
        device_types.entry(task.device_type).or_insert_with(|| profile.strings.intern(task.device_type.name()));
    }
    empty_task_table().each(&device.tasks, move |task: &Task, rows| {
        let launch = device.launch(task);
        let kind = profile.host_type(launch).unwrap_or_else(|| device_types[&task.device_type]);
        rows.cells(cells![
            task.start,
            task.end,
            device.id,
            profile.connection_id(launch),
            device.global_id(task.launch)
        ]);
        rows.row(cells![site.pid, kind, launch.key.context, launch.key.stream, launch.key.task, launch.model]);
    })
}

fn compute_task_info<'a>(profile: &'a Profile, device: &'a Device) -> Table<'a> {
    let columns = "name INTEGER, globalTaskId INTEGER PRIMARY KEY, blockNum INTEGER, mixBlockNum INTEGER, taskType INTEGER, \
        opType INTEGER, inputFormats INTEGER, inputDataTypes INTEGER, inputShapes INTEGER, outputFormats INTEGER, \
        outputDataTypes INTEGER, outputShapes INTEGER, attrInfo INTEGER, opState INTEGER, hf32Eligible INTEGER, \
        gridDim INTEGER, blockDim INTEGER";
    Table::typed("COMPUTE_TASK_INFO", columns).rows(device.launches.len(), move |index, rows| {
        let launch = &device.launches[index];
        let Some(op) = profile.operator(launch).filter(|op| !device.comm.schedules(launch, op)) else { return };
        rows.cells(cells![op.name, device.global_id(index as u32), op.blocks, op.mix_blocks, op.core_name, op.op_type]);
        for tensors in [op.inputs, op.outputs] {
            rows.cells(cells![tensors.formats, tensors.data_types, tensors.shapes]);
        }
        rows.row(cells![
            if op.attributes == Sym::NA { Sym::EMPTY } else { op.attributes },
            op.state,
            op.hf32,
            op.grid_dim,
            op.block_dim
        ]);
    })
}

fn memcpy_info<'a>(profile: &'a Profile, device: &'a Device) -> Table<'a> {
    let launches = if profile.host.copies.is_empty() { 0 } else { device.launches.len() };
    Table::typed("MEMCPY_INFO", "globalTaskId NUMERIC, size NUMERIC, memcpyOperation NUMERIC").rows(
        launches,
        move |index, rows| {
            if let Some(copy) = device.launches[index].copy.map(|id| profile.host.copies.get(id)) {
                rows.row(cells![device.global_id(index as u32), copy.bytes, copy.direction]);
            }
        },
    )
}

fn lane<'a>(profile: &'a Profile, device: &'a Device, site: &Site) -> Lane<'a> {
    let (mut streams, mut last) = (BTreeSet::new(), None);
    let all = device
        .tasks
        .iter()
        .map(|task| device.launch(task).key.stream)
        .filter(|&stream| last.replace(stream) != Some(stream));
    streams.extend(all.map(|stream| stream_thread(profile, stream)));
    let lane = Lane::new("ascend", hardware_process(site))
        .threads(streams.into_iter().map(|id| (id.into(), format!("Stream {id}"))));
    let (host, arrow_from) = (&profile.host, profile.causing_calls());
    let [memcpy, simt] = [MEMCPY, "KERNEL_SIMT"].map(|name| Some(profile.strings.intern(name)));
    lane.each(&device.tasks, move |task: &Task, events| {
        let launch = device.launch(task);
        if launch.is_split {
            return;
        }
        let (thread, is_copy) = (stream_thread(profile, launch.key.stream), launch.host_type == memcpy);
        let common = args![
            "Model Id" => launch.model,
            "Task Type" => if is_copy { Value::Word(task.device_type.name()) } else { task_type(profile, launch, task) },
            "Physic Stream Id" => launch.key.stream,
            "Task Id" => launch.key.task,
            "Batch Id" => launch.round,
            "Subtask Id" => launch.key.context,
            "connection_id" => profile.connection_id(launch),
        ];
        let span = Event::span(task_name(profile, launch, task), thread, task.start, task.end);
        match (launch.copy.map(|id| host.copies.get(id)), profile.operator(launch).filter(|_| launch.host_type == simt)) {
            (Some(copy), _) => {
                let rate = if task.duration() > 0 { copy.bytes as f64 / task.duration() as f64 } else { 0.0 };
                let more = args!["size(B)" => copy.bytes, "bandwidth(GB/s)" => rate, "operation" => copy.direction_name()];
                events.add(&span.args(&[&common[..], more].concat()));
            }
            (_, Some(op)) => events.add(&span.args(&[&common[..], args!["Grid Dim" => op.grid_dim, "Block Dim" => op.block_dim]].concat())),
            _ => events.add(&span.args(common)),
        }
        if let Some(call) = arrow_from(launch) {
            events.add(&host_to_device(call, false, thread, task.start));
        } else if launch.operator.is_some() {
            // No call was reported. Readers still tell a kernel from other tasks by the end of its arrow.
            events.add(&host_to_device(CallId::new(host.calls.len()), false, thread, task.start));
        }
    })
}
