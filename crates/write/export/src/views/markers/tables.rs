//! The tables of markers.

use npuprof_base::Sym;
use npuprof_capture::global_thread;
use npuprof_capture::markers::{DeviceMarker, Family, Marker, Markers};
use npuprof_capture::{NO_ID, Profile, Site, TaskKey};
use npuprof_sink::{Columns, Table, Value, columns};
use rustc_hash::FxHashMap;

use super::{CATEGORY, FILE};
use crate::views::tasks::{TaskRow, task_rows};

/// A row for each marker, or for each of its runs on a stream.
pub fn summary(markers: &Markers) -> Table<'_> {
    // Each run with its row and its marker. The rows between those of two runs are of the markers between theirs.
    let (mut runs, mut repeats) = (Vec::<(usize, usize, &DeviceMarker)>::new(), 0);
    for run in &markers.device {
        let Some(host) = run.host.map(|index| index as usize) else { continue };
        repeats += usize::from(runs.last().is_some_and(|&(_, last, _)| last == host));
        runs.push((host + repeats, host, run));
    }
    let row_at = move |row: usize| {
        let (host, run) = match runs[..runs.partition_point(|&(own, ..)| own <= row)].last() {
            Some(&(own, host, run)) => (host + (row - own), (own == row).then_some(run)),
            None => (row, None),
        };
        (&markers.host[host], run)
    };
    Table::of_each(FILE, markers.host.len() + repeats, row_at, summary_columns(markers))
}

fn summary_columns(markers: &Markers) -> Columns<'_, (&Marker, Option<&DeviceMarker>)> {
    columns! { |&(marker, run): &(&Marker, Option<&DeviceMarker>)|
        let origin = markers.origin(marker);
        let [category, payload_type, payload, message_type, domain] = match origin.family {
            Family::Mstx { domain } => [Value::NA, Value::NA, Value::NA, Value::NA, domain.into()],
            Family::Msproftx { category, payload_type, message_type } => {
                [category.into(), payload_type.into(), marker.value.into(), message_type.into(), Value::NA]
            }
        };
        let [device_start, device_end] = run.map_or([Value::NA; 2], |run| [run.start, run.end].map(Value::Stamp));
        "Device_id": Numeric = run.map_or(Value::Word("host"), |run| run.device.into()) => "The device that ran it, or `host`",
        "pid": Integer = origin.process => "The process that set the marker",
        "tid": Integer = origin.thread => "The thread that set it",
        "category": Integer = category => "The category that the program gave it",
        "event_type": Text = Value::Word(origin.event.name()) => "Whether it is a mark or a range, and how it was set",
        "payload_type": Integer = payload_type => "The type of its payload",
        "payload_value": Numeric = payload => "Its payload",
        "Start_time(us)": Time = Value::Stamp(marker.start) => "When it began on the host",
        "End_time(us)": Time = Value::Stamp(marker.end) => "When it ended on the host",
        "message_type": Integer = message_type => "The type of its message",
        "message": Text = marker.message => "Its message",
        "domain": Text = domain => "Its domain",
        "Device Start_time(us)": Time = device_start => "When it began on its stream",
        "Device End_time(us)": Time = device_end => "When it ended on its stream",
    }
}

pub fn events<'a>(markers: &'a Markers, site: &'a Site) -> Table<'a> {
    let columns = columns! { |marker: &Marker|
        let origin = markers.origin(marker);
        let (category, domain) = match origin.family {
            Family::Mstx { domain } => (NO_ID, domain),
            Family::Msproftx { category, .. } => (category, Sym::EMPTY),
        };
        let thread = global_thread(site.pid, origin.thread);
        "startNs": Integer = marker.start => "When the marker began on the host",
        "endNs": Integer = marker.end => "When it ended",
        "eventType": Integer = origin.event.0 => "Its type, as an id in `ENUM_MSTX_EVENT_TYPE`",
        "rangeId": Integer = NO_ID => "Reserved, and always 4294967295",
        "category": Integer = category => "The category that the program gave it",
        "message": Integer = marker.message => "Its message",
        "globalTid": Integer = thread => "The process and the thread that set it",
        "endGlobalTid": Integer = thread => "The same, because the thread that ended it is not recorded",
        "domainId": Integer = domain => "Its domain",
        "connectionId": Integer = markers.connection_id(marker) => "The number by which its runs in `TASK` refer to it",
    };
    Table::of("MSTX_EVENTS", &markers.host, columns)
}

/// Their global ids follow those of all launches. The replays of a marker share one.
pub fn tasks(profile: &Profile) -> Table<'_> {
    let first_id = profile.devices.iter().map(|device| device.launches.len()).sum::<usize>();
    let (mut ids, kind) = (FxHashMap::default(), profile.strings.intern(CATEGORY));
    let with_id = |run| {
        let (&DeviceMarker { device, stream, task, id, .. }, next) = (run, first_id + ids.len());
        (run, *ids.entry((device, stream, task, id)).or_insert(next))
    };
    let runs: Vec<(&DeviceMarker, usize)> = profile.markers.device.iter().map(with_id).collect();
    let pid = profile.session.sites().next().map_or(0, |site| site.pid);
    task_rows(pid, runs.len(), move |index| {
        let (run, global_id) = runs[index];
        TaskRow {
            start: run.start,
            end: run.end,
            device: run.device,
            connection: run.connection_id() as i64,
            global_id: global_id as u64,
            kind,
            key: TaskKey { stream: run.stream.into(), task: run.task.into(), context: NO_ID },
            model: run.model,
        }
    })
}
