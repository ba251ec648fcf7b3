//! The host's calls: `CANN_API`, and the CANN lane with the start of each arrow to a device.

use std::collections::BTreeSet;

use npuprof_base::{Nanos, Sym};
use npuprof_capture::global_thread;
use npuprof_capture::host::memcpy::MEMCPY;
use npuprof_capture::host::{Call, CallKind, LEVELS};
use npuprof_capture::{CallId, Profile, Site};
use npuprof_format::host::level;
use npuprof_sink::{Event, Lane, Phase, Process, Table, Value, Views, args, columns};

use super::session::enumeration;

pub fn level_name(level: u16) -> Value<'static> {
    LEVELS.iter().find(|known| known.0 == level).map_or(Value::Numbered("", level.into()), |known| Value::Word(known.1))
}

/// The start or the end of the arrow from a call to what it launched.
pub fn host_to_device(call: CallId, is_start: bool, thread: impl Into<i64>, time: Nanos) -> Event<'static> {
    let number = (call.index() as u64) << 32;
    const CATEGORY: &str = "HostToDevice";
    let id = Value::Numbered("", number);
    let phase = if is_start { Phase::FlowStart { id } } else { Phase::FlowEnd { id } };
    Event::new(phase, Value::Numbered(CATEGORY, number), thread, time).category(CATEGORY)
}

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    views.table(|| enumeration("ENUM_API_TYPE", LEVELS.map(|(number, name, _)| (number, name))));
    let Some(site) = &profile.session.host else { return };
    let host = &profile.host;
    views.table(|| {
        let columns = columns! { |&(index, call): &(usize, &Call)|
            let kind = host.kind(call);
            "startNs": Integer = call.start => "When the call began",
            "endNs": Integer = call.end => "When it returned",
            "type": Integer = kind.level => "The layer of CANN that reported it, as its id in `ENUM_API_TYPE`",
            "globalTid": Integer = global_thread(site.pid, call.thread) => "The process and the thread that called",
            "connectionId": Key = index => "The number by which the tasks that it launched refer to it",
            "name": Integer = kind.name => "The function",
        };
        Table::of_some("CANN_API", host.calls.len(), |index| Some((index, host.shown(index)?)), columns)
    });
    views.lane(|| lane(profile, site));
}

/// Its first part is the calls, and its second the arrows.
fn lane<'a>(profile: &'a Profile, site: &Site) -> Lane<'a> {
    let (host, strings) = (&profile.host, &profile.strings);
    let title = |kind: &CallKind| {
        let prefix = LEVELS.iter().find(|known| known.0 == kind.level).map_or("Api", |known| known.2);
        strings.intern(&format!("{prefix}@{}", &strings[kind.name]))
    };
    let titles: Vec<Sym> = host.kinds.iter().map(title).collect();
    let (mut threads, mut last) = (BTreeSet::new(), None);
    threads
        .extend(host.shown_calls().map(|(_, call)| call.thread).filter(|&thread| last.replace(thread) != Some(thread)));
    let (launches_work, is_event) = (launching_calls(profile), profile.event_calls());
    let lane = Lane::new("cann", Process::new(site.pid, None, "CANN", 7));
    let calls = if threads.is_empty() { 0 } else { host.calls.len() };
    let lane = lane.threads(threads.into_iter().map(|id| (id.into(), format!("Thread {id}"))));
    let lane = lane.events(calls, move |index, events| {
        let Some(call) = host.shown(index) else { return };
        let kind = host.kind(call);
        let function = if kind.level == level::ACL { kind.name.into() } else { Value::Word("0") };
        events.add(&Event::span(titles[call.kind_index()], call.thread, call.start, call.end).args(args![
            "Thread Id" => call.thread,
            "Mode" => kind.mode,
            "level" => level_name(kind.level),
            "id" => function,
            "item_id" => kind.item,
            "connection_id" => index,
        ]));
    });
    lane.events(calls, move |index, events| {
        let Some(call) = host.shown(index) else { return };
        let kind = host.kind(call);
        if kind.level == level::NODE || launches_work[index] || is_event(kind) {
            events.add(&host_to_device(CallId::new(index), true, call.thread, call.start));
        }
    })
}

/// For each call, whether it launched a kernel or a copy.
fn launching_calls(profile: &Profile) -> Vec<bool> {
    let (mut launching, memcpy) = (vec![false; profile.host.calls.len()], profile.strings.find(MEMCPY));
    for launch in profile.devices.iter().flat_map(|device| &device.launches) {
        if let Some(call) = launch.call.filter(|_| launch.operator.is_some() || launch.host_type == memcpy) {
            launching[call.index()] = true;
        }
    }
    launching
}
