//! The Communication lane: for each group a thread of collectives, and below it one of transfers for each plane.

use std::collections::BTreeSet;

use npuprof_capture::comm::{Collective, Phase, Transfer, codes};
use npuprof_capture::{Device, NO_ID, Profile, Site, Sym};
use npuprof_sink::{Event, Events, Lane, Process, Value, Views, args};
use rustc_hash::FxHashMap;

use crate::views::{hardware_process, host_to_device, stream_thread};

/// Where the timeline shows a device's collectives.
#[derive(Clone)]
pub struct Layout {
    pub process: Process,
    /// By the group's name.
    groups: FxHashMap<Sym, i64>,
    threads: Vec<(i64, String)>,
}

impl Layout {
    pub fn of(profile: &Profile, device: &Device) -> Self {
        let mut layouts = profile.devices.iter().zip(Self::all(profile));
        layouts.find(|(other, _)| other.id == device.id).expect("the device is one of the profile's").1
    }

    /// One for each device. The numbers of threads run on from one to the next.
    fn all(profile: &Profile) -> impl Iterator<Item = Self> {
        let mut next_thread = 0;
        profile.devices_with_sites().map(move |(device, site)| Self::new(profile, device, site, &mut next_thread))
    }

    fn new(profile: &Profile, device: &Device, site: &Site, next_thread: &mut i64) -> Self {
        let (comm, mut names, mut planes) = (&device.comm, Vec::new(), FxHashMap::<Sym, BTreeSet<u32>>::default());
        for collective in comm.fused.iter().chain(&comm.collectives) {
            let own = planes.entry(collective.group.name).or_insert_with(|| {
                names.push(collective.group.name);
                BTreeSet::new()
            });
            own.extend(comm.planes(collective).map(|plane| comm.detail(&plane[0]).plane.unwrap_or(0)));
        }
        let process = Process::new(site.pid, site.folder.device, "Communication", 16);
        let mut layout = Self { process, groups: FxHashMap::default(), threads: Vec::new() };
        for name in names {
            let group = if name == Sym::NA { String::new() } else { format!("Group {} ", &profile.strings[name]) };
            layout.groups.insert(name, *next_thread);
            layout.threads.push((*next_thread, group + "Communication"));
            let of_plane = |&plane: &u32| (*next_thread + 1 + i64::from(plane), format!("Plane {plane}"));
            layout.threads.extend(planes[&name].iter().map(of_plane));
            *next_thread = layout.threads.last().map_or(0, |(last, _)| last + 1);
        }
        layout
    }

    #[inline]
    pub fn thread_of(&self, collective: &Collective) -> i64 {
        self.groups[&collective.group.name]
    }
}

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    if !views.wanted.timeline {
        return;
    }
    for ((device, site), layout) in profile.devices_with_sites().zip(Layout::all(profile)) {
        views.lane(|| lane(device, site, layout));
        views.lane(|| phases(profile, device, site));
    }
}

fn lane<'a>(device: &'a Device, site: &Site, mut layout: Layout) -> Lane<'a> {
    let lane = Lane::new("communication", layout.process.clone()).threads(std::mem::take(&mut layout.threads));
    let collectives: Vec<_> = device.comm.all().map(|collective| (collective, layout.thread_of(collective))).collect();
    let transfers = if site.is_level_0() { &[] } else { &device.comm.transfers[..] };
    lane.each(collectives, |&(collective, thread), events| add_collective(collective, thread, events))
        .each(transfers, move |transfer: &Transfer, events| add_transfer(device, &layout, transfer, events))
}

fn add_collective(collective: &Collective, thread: i64, events: &mut dyn Events) {
    let given = collective.arguments;
    let data_type = codes::DATA_TYPES.name(given.map_or(codes::UNREPORTED, |given| given.data_type));
    let answer = |is_so| Value::Word(if is_so { "yes" } else { "no" });
    events.add(&Event::span(collective.name, thread, collective.start, collective.end).args(args![
        "rank_size" => collective.ranks,
        "connection_id" => collective.call.map_or(-1, |call| call.index() as i64),
        "model id" => collective.model,
        "data_type" => Value::Word(&data_type),
        "alg_type" => given.map_or(Sym::NA, |given| given.algorithm),
        "count" => given.map_or(NO_ID.into(), |given| given.elements),
        "relay" => answer(given.is_some_and(|given| given.relayed)),
        "retry" => answer(given.is_some_and(|given| given.retried)),
    ]));
    if let Some(call) = collective.call {
        events.add(&host_to_device(call, false, thread, collective.start));
    }
}

fn add_transfer(device: &Device, layout: &Layout, transfer: &Transfer, events: &mut dyn Events) {
    let (collective, detail) = (device.comm.collective(transfer), device.comm.detail(transfer));
    let Some(plane) = detail.plane else { return };
    let (task, thread) = (&device.tasks[transfer.task as usize], layout.thread_of(collective) + 1 + i64::from(plane));
    let key = device.launch(task).key;
    events.add(&Event::span(detail.name, thread, task.start, task.end).args(args![
        "notify_id" => Value::Numbered("", detail.notify),
        "duration estimated(us)" => detail.estimated_micros(),
        "stream id" => transfer.stream,
        "task id" => key.task,
        "context id" => key.context,
        "task type" => detail.name,
        "src rank" => detail.local_rank,
        "dst rank" => detail.remote_rank,
        "transport type" => Value::Word(&codes::TRANSPORTS.name(detail.transport)),
        "size(Byte)" => detail.bytes,
        "data type" => Value::Word(&codes::DATA_TYPES.name(detail.data_type)),
        "link type" => Value::Word(&codes::LINKS.name(detail.link)),
        "bandwidth(GB/s)" => transfer.bandwidth,
        "model id" => collective.model,
    ]));
}

/// The rounds of fused operators, under their kernels in the Ascend Hardware lane.
fn phases<'a>(profile: &'a Profile, device: &'a Device, site: &Site) -> Lane<'a> {
    Lane::new("ascend", hardware_process(site)).each(&device.comm.phases, move |phase: &Phase, events| {
        let (name, thread) = (Value::Numbered(phase.name, phase.round.into()), stream_thread(profile, phase.stream));
        let span = Event::span(name, thread, phase.start, phase.end);
        events.add(&span.args(args!["Physic Stream Id" => phase.stream, "Task Id" => phase.task]));
    })
}
