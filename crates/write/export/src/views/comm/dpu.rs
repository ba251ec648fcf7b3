//! `DPU_TASK`, and a lane for each DPU.

use std::collections::{BTreeMap, BTreeSet};

use npuprof_capture::comm::codes;
use npuprof_capture::comm::dpu::{self, DpuTask};
use npuprof_capture::{Profile, Site, Sym};
use npuprof_sink::{Event, Lane, Process, Table, Value, Views, args, columns};

use super::{Arguments, arguments_text};

/// Above the id of any task of an NPU.
const FIRST_GLOBAL_ID: u64 = 1 << 60;

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    let Some(site) = &profile.session.host else { return };
    let tasks = dpu::tasks(&profile.reader);
    views.table(|| table(profile, &tasks));
    let mut devices = BTreeMap::<u16, Vec<_>>::new();
    tasks.into_iter().for_each(|task| devices.entry(task.device).or_default().push(task));
    devices.into_iter().for_each(|(device, tasks)| views.lane(|| lane(site, device, tasks)));
}

/// `bandwidth` is the key of that argument, and its units in one GB/s.
fn with_arguments<T>(task: &DpuTask, bandwidth: (&str, f64), then: impl FnOnce(&Arguments) -> T) -> T {
    let [thread, stream, id] =
        *args!["Thread Id" => task.thread, "Physic Stream Id" => task.stream, "Task Id" => task.task];
    let Some(transfer) = &task.transfer else {
        return then(&[thread, stream, id, (Value::Word("Task Type"), Value::Word("AI_CPU"))]);
    };
    let (detail, duration) = (&transfer.detail, task.end - task.start);
    let rate = if duration > 0 { detail.bytes as f64 / duration as f64 } else { 0.0 };
    let (word, text) = (Value::Word, |key, value| (Value::Word(key), value));
    then(&[
        thread,
        stream,
        id,
        text("OP Type", word(&codes::REDUCTIONS.name(transfer.reduction))),
        text("AI CPU Device Id", transfer.npu.into()),
        text("AI CPU Task Id", transfer.ai_cpu_task.into()),
        text("Group Name", transfer.group.into()),
        text("Plane Id", detail.plane.into()),
        text("Notify Id", Value::Numbered("", detail.notify)),
        text("Duration Estimated(us)", detail.estimated_micros().into()),
        text("Rank Size", detail.ranks.into()),
        text("Src Rank", detail.local_rank.into()),
        text("Dst Rank", detail.remote_rank.into()),
        text("Transport Type", word(&codes::TRANSPORTS.name(detail.transport))),
        text("Size(Byte)", detail.bytes.into()),
        text(bandwidth.0, (rate * bandwidth.1).into()),
        text("Data Type", word(&codes::DATA_TYPES.name(detail.data_type))),
        text("Link Type", word(&codes::LINKS.name(detail.link))),
        text("Rdma Type", word(&codes::RDMA_TYPES.name(detail.rdma))),
    ])
}

fn table<'a>(profile: &Profile, tasks: &[DpuTask]) -> Table<'a> {
    let mut text = Vec::new();
    let described = |task: &DpuTask| {
        (
            *task,
            with_arguments(task, ("Bandwidth(B/s)", 1e9), |arguments| arguments_text(profile, arguments, &mut text)),
        )
    };
    let columns = columns! { |&(task, arguments): &(DpuTask, Sym)|
        let id = u64::from(task.device) << 48 | u64::from(task.stream) << 32 | u64::from(task.task);
        "dpuDeviceId": Integer = task.device => "The DPU",
        "globalTid": Numeric = task.thread => "The thread that launched the task",
        "startNs": Numeric = task.start => "When it began",
        "endNs": Numeric = task.end => "When it ended",
        "globalTaskId": Numeric = FIRST_GLOBAL_ID | id => "A number made of its DPU, stream and id",
        "streamId": Numeric = task.stream => "Its stream",
        "taskId": Numeric = task.task => "Its number within the stream",
        "opName": Numeric = task.name => "Its name",
        "args": Numeric = arguments => "Its details, as a JSON array of keys and values in turn",
    };
    Table::of("DPU_TASK", tasks.iter().map(described).collect::<Vec<_>>(), columns)
}

fn lane<'a>(site: &Site, device: u16, tasks: Vec<DpuTask>) -> Lane<'a> {
    let process = Process { label: format!("DPU {device}"), ..Process::new(site.pid, Some(device), "CANN", 8) };
    let streams: BTreeSet<_> = tasks.iter().map(|task| task.stream).collect();
    let lane = Lane::new("dpu", process).threads(streams.into_iter().map(|id| (id.into(), format!("Stream {id}"))));
    lane.each(tasks, |task: &DpuTask, events| {
        let span = Event::span(task.name, task.stream, task.start, task.end);
        with_arguments(task, ("Bandwidth(GB/s)", 1.0), |arguments| events.add(&span.args(arguments)));
    })
}
