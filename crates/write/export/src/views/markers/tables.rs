//! The tables of markers.

use npuprof_base::Sym;
use npuprof_capture::global_thread;
use npuprof_capture::markers::{DeviceMarker, Family, Marker, Markers};
use npuprof_capture::{NO_ID, Profile, Site};
use npuprof_sink::{Rows, Table, Value, cells};
use rustc_hash::FxHashMap;

use super::{CATEGORY, FILE};
use crate::views::tasks::empty_task_table;

/// A row for each marker, or for each of its runs on a stream.
pub fn summary(markers: &Markers) -> Table<'_> {
    let columns = "Device_id,pid,tid,category,event_type,payload_type,payload_value,Start_time(us),End_time(us),\
        message_type,message,domain,Device Start_time(us),Device End_time(us)";
    // Each run with its row and its marker. The rows between those of two runs are of the markers between theirs.
    let (mut runs, mut repeats) = (Vec::<(usize, usize, &DeviceMarker)>::new(), 0);
    for run in &markers.device {
        let Some(host) = run.host.map(|index| index as usize) else { continue };
        repeats += usize::from(runs.last().is_some_and(|&(_, last, _)| last == host));
        runs.push((host + repeats, host, run));
    }
    Table::new(FILE, columns.split(',')).rows(markers.host.len() + repeats, move |row, rows| {
        let (host, run) = match runs[..runs.partition_point(|&(own, ..)| own <= row)].last() {
            Some(&(own, host, run)) => (host + (row - own), (own == row).then_some(run)),
            None => (row, None),
        };
        summary_row(markers, &markers.host[host], run, rows);
    })
}

fn summary_row(markers: &Markers, marker: &Marker, run: Option<&DeviceMarker>, rows: &mut dyn Rows) {
    let origin = markers.origin(marker);
    let [category, payload_type, payload, message_type, domain] = match origin.family {
        Family::Mstx { domain } => [Value::NA, Value::NA, Value::NA, Value::NA, domain.into()],
        Family::Msproftx { category, payload_type, message_type } => {
            [category.into(), payload_type.into(), marker.value.into(), message_type.into(), Value::NA]
        }
    };
    let (device, event) = (run.map_or(Value::Word("host"), |run| run.device.into()), Value::Word(origin.event.name()));
    rows.cells(cells![device, origin.process, origin.thread, category, event, payload_type, payload]);
    rows.cells(cells![Value::Stamp(marker.start), Value::Stamp(marker.end), message_type, marker.message, domain]);
    rows.row(&run.map_or([Value::NA; 2], |run| [run.start, run.end].map(Value::Stamp)));
}

pub fn events<'a>(markers: &'a Markers, site: &'a Site) -> Table<'a> {
    let columns = "startNs INTEGER, endNs INTEGER, eventType INTEGER, rangeId INTEGER, category INTEGER, message INTEGER, \
        globalTid INTEGER, endGlobalTid INTEGER, domainId INTEGER, connectionId INTEGER";
    Table::typed("MSTX_EVENTS", columns).each(&markers.host, move |marker: &Marker, rows| {
        let origin = markers.origin(marker);
        let (category, domain) = match origin.family {
            Family::Mstx { domain } => (NO_ID, domain),
            Family::Msproftx { category, .. } => (category, Sym::EMPTY),
        };
        let thread = global_thread(site.pid, origin.thread);
        rows.cells(cells![marker.start, marker.end, origin.event.0, NO_ID, category, marker.message]);
        rows.row(cells![thread, thread, domain, markers.connection_id(marker)]);
    })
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
    empty_task_table().each(runs, move |&(run, global_id), rows| {
        rows.cells(cells![run.start, run.end, run.device, run.connection_id(), global_id, pid]);
        rows.row(cells![kind, NO_ID, run.stream, run.task, run.model]);
    })
}
