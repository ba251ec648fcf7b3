//! A device's tasks: `task_time`, `TASK`, `COMPUTE_TASK_INFO`, `MEMCPY_INFO` and the Ascend Hardware lane.

use std::collections::BTreeSet;

use npuprof_base::{LargeVec, Nanos, Sym};
use npuprof_capture::host::memcpy::{CopyId, DIRECTIONS, MEMCPY, Memcpy};
use npuprof_capture::{CallId, Device, Launch, NO_ID, Operator, Profile, Site, Task, TaskKey};
use npuprof_sink::{Event, Lane, Process, Table, Value, Views, args, columns};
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
    let mut merged = LargeVec::new();
    if profile.devices.len() > 1 {
        merged.extend(profile.devices.iter().flat_map(|device| device.tasks.iter().map(move |task| (device, task))));
        npuprof_base::order::sort_by_key(&mut merged, |(_, task)| task.start);
    }
    let tasks = profile.devices.iter().map(|device| device.tasks.len()).sum();
    let row_at = move |index: usize| {
        let (device, task) =
            merged.get(index).copied().unwrap_or_else(|| (&profile.devices[0], &profile.devices[0].tasks[index]));
        let own = device.launch(task);
        // A task with sub-tasks has one row, with the name and type of its first.
        let named = match time {
            MixedKernelTime::FirstSubtask => (!own.is_split && matches!(own.key.context, 0 | NO_ID)).then_some(task),
            MixedKernelTime::WholeTask if own.key.context != NO_ID => None,
            MixedKernelTime::WholeTask => Some(device.first_subtask(task).unwrap_or(task)),
        };
        Some((device, task, named?))
    };
    let columns = columns! { |&(device, task, named): &(&Device, &Task, &Task)|
        let launch = device.launch(named);
        "Device_id": Integer = device.id => "The device that ran the task",
        "kernel_name": Text = launch.kernel => "The name of the kernel's binary, if the task is a kernel",
        "kernel_type": Text = task_type(profile, launch, named) => "The kind of core that ran it, or else its type",
        "stream_id": Integer = launch.key.stream => "Its stream",
        "task_id": Integer = launch.key.task => "Its number within the stream, which wraps",
        "task_time(us)": Real = Value::Micros(task.duration()) => "How long it ran",
        "task_start(us)": Time = Value::Stamp(task.start) => "When it began",
        "task_stop(us)": Time = Value::Stamp(task.end) => "When it ended",
    };
    Table::of_some("task_time", tasks, row_at, columns)
}

/// A row of `TASK`: one run of a launch, or of a marker on a stream.
pub(super) struct TaskRow {
    pub start: Nanos,
    pub end: Nanos,
    pub device: u16,
    pub connection: i64,
    pub global_id: u64,
    pub kind: Sym,
    pub key: TaskKey,
    pub model: u32,
}

pub(super) fn task_rows<'a>(pid: u32, rows: usize, row_at: impl Fn(usize) -> TaskRow + Send + Sync + 'a) -> Table<'a> {
    let columns = columns! { |task: &TaskRow|
        "startNs": Integer = task.start => "When the task began on the device",
        "endNs": Integer = task.end => "When it ended",
        "deviceId": Integer = task.device => "The device that ran it",
        "connectionId": Integer = task.connection => "The call that launched it, as in `CANN_API` or `MSTX_EVENTS`",
        "globalTaskId": Integer = task.global_id => "The number of its launch, which the runs of a graph's task share",
        "globalPid": Integer = pid => "The profiled process",
        "taskType": Integer = task.kind => "Its type",
        "contextId": Integer = task.key.context => "The sub-task, or 4294967295 for a whole task",
        "streamId": Integer = task.key.stream => "Its stream",
        "taskId": Integer = task.key.task => "Its number within the stream, which wraps",
        "modelId": Integer = task.model => "The graph that it is part of, or 4294967295 for none",
    };
    Table::of_each("TASK", rows, row_at, columns).indexed("TaskIndex", &["startNs", "globalTaskId"])
}

fn task_table<'a>(profile: &'a Profile, device: &'a Device, site: &'a Site) -> Table<'a> {
    let mut device_types = FxHashMap::default();
    for task in device.tasks.iter().filter(|task| profile.host_type(device.launch(task)).is_none()) {
        device_types.entry(task.device_type).or_insert_with(|| profile.strings.intern(task.device_type.name()));
    }
    task_rows(site.pid, device.tasks.len(), move |index| {
        let task = &device.tasks[index];
        let launch = device.launch(task);
        TaskRow {
            start: task.start,
            end: task.end,
            device: device.id,
            connection: profile.connection_id(launch),
            global_id: device.global_id(task.launch),
            kind: profile.host_type(launch).unwrap_or_else(|| device_types[&task.device_type]),
            key: launch.key,
            model: launch.model,
        }
    })
}

fn compute_task_info<'a>(profile: &'a Profile, device: &'a Device) -> Table<'a> {
    let columns = columns! { |&(launch, op): &(u32, &Operator)|
        let attributes = if op.attributes == Sym::NA { Sym::EMPTY } else { op.attributes };
        "name": Integer = op.name => "The kernel's name",
        "globalTaskId": Key = device.global_id(launch) => "Its launch, as in `TASK`",
        "blockNum": Integer = op.blocks => "The number of blocks into which its work was split",
        "mixBlockNum": Integer = op.mix_blocks => "Its blocks on the other kind of core",
        "taskType": Integer = op.core_name => "The kind of core that ran it",
        "opType": Integer = op.op_type => "Its type of operator",
        "inputFormats": Integer = op.inputs.formats => "The memory layout of each input",
        "inputDataTypes": Integer = op.inputs.data_types => "The data type of each input",
        "inputShapes": Integer = op.inputs.shapes => "The shape of each input",
        "outputFormats": Integer = op.outputs.formats => "The memory layout of each output",
        "outputDataTypes": Integer = op.outputs.data_types => "The data type of each output",
        "outputShapes": Integer = op.outputs.shapes => "The shape of each output",
        "attrInfo": Integer = attributes => "The operator's attributes",
        "opState": Integer = op.state => "Whether its shapes are static or dynamic",
        "hf32Eligible": Integer = op.hf32 => "Whether it may compute in HF32",
        "gridDim": Integer = op.grid_dim => "The shape of a SIMT kernel's grid",
        "blockDim": Integer = op.block_dim => "The shape of a SIMT kernel's blocks",
    };
    let row_at = move |index: usize| {
        let launch = &device.launches[index];
        Some((index as u32, profile.operator(launch).filter(|op| !device.comm.schedules(launch, op))?))
    };
    Table::of_some("COMPUTE_TASK_INFO", device.launches.len(), row_at, columns)
}

fn memcpy_info<'a>(profile: &'a Profile, device: &'a Device) -> Table<'a> {
    let launches = if profile.host.copies.is_empty() { 0 } else { device.launches.len() };
    let columns = columns! { |&(launch, copy): &(u32, CopyId)|
        let copy = profile.host.copies.get(copy);
        "globalTaskId": Numeric = device.global_id(launch) => "The copy's launch, as in `TASK`",
        "size": Numeric = copy.bytes => "The bytes that it copied",
        "memcpyOperation": Numeric = copy.direction => "Its direction, as an id in `ENUM_MEMCPY_OPERATION`",
    };
    Table::of_some("MEMCPY_INFO", launches, |index| Some((index as u32, device.launches[index].copy?)), columns)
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
