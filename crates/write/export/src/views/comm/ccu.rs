//! `ccu_mission`, `ccu_channel`, the `CCU` table and its lane.

use std::sync::Arc;

use npuprof_capture::comm::ccu::{Ccu, Mission, Programs, Sample};
use npuprof_capture::comm::codes;
use npuprof_capture::{Device, Nanos, Profile, Site, Sym};
use npuprof_sink::{Event, Lane, Process, Table, Value, Views, args, columns};
use rustc_hash::FxHashMap;

use super::{Arguments, arguments_text};

const MIB: f64 = (1 << 20) as f64;
/// What a channel's delay is measured with.
const PACKET_BYTES: f64 = 4096.0;

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    let programs = Arc::new(Programs::read(&profile.reader));
    for (device, site) in profile.devices_with_sites() {
        let Some(ccu) = Ccu::read(&profile.reader, site, device) else { continue };
        let unit = DeviceCcu { ccu: Arc::new(ccu), programs: programs.clone(), site };
        views.summary(|| missions(device, unit.ccu.clone()));
        views.summary(|| channels(device, site, unit.ccu.clone()));
        views.table(|| unit.table(profile, device));
        views.lane(|| unit.lane());
    }
}

/// A wait has a row for each rank.
fn missions(device: &Device, ccu: Arc<Ccu>) -> Table<'_> {
    let count = ccu.missions.len();
    let columns = {
        let ccu = ccu.clone();
        columns! { |&(index, rank, delay): &(usize, usize, Nanos)|
            let mission = &ccu.missions[index];
            let start = mission.looped.map_or(Value::NA, |(start, _)| Value::Stamp(start));
            let duration = mission.looped.map_or(0, |(start, end)| end - start);
            "Device_id": Integer = device.id => "The device",
            "Stream ID": Integer = mission.stream => "The stream of the task that gave the CCU this mission",
            "Task Id": Integer = mission.task => "That task",
            "Instruction ID": Integer = mission.loop_instruction => "The instruction of its loop",
            "Instruction Start Time(us)": Time = start => "When the loop began",
            "Instruction Duration(us)": Real = Value::Micros(duration) => "How long the loop took",
            "Notify Instruction ID": Integer = mission.wait_instruction => "The instruction of its wait",
            "Notify Rank ID": Integer = rank => "The rank that it waited for",
            "Notify Duration(us)": Real = Value::Micros(delay) => "How long it waited for that rank",
        }
    };
    let rows_at = move |index: usize, add_row: &mut dyn FnMut(_)| {
        let delays = ccu.missions[index].waited.as_ref().map_or(&[0][..], |(_, delays)| delays);
        delays.iter().enumerate().rev().for_each(|(rank, &delay)| add_row((index, rank, delay.into())));
    };
    Table::of_groups("ccu_mission", count, 16, rows_at, columns)
}

fn channels<'a>(device: &'a Device, site: &'a Site, ccu: Arc<Ccu>) -> Table<'a> {
    let rate = move |ticks: u32| {
        let bytes = if ticks > 0 { PACKET_BYTES * site.clock.mhz() * 1e6 / f64::from(ticks) } else { 0.0 };
        Value::Rounded(bytes / MIB, 3)
    };
    let columns = columns! { |sample: &Sample|
        "Device_id": Integer = device.id => "The device",
        "Channel Id": Integer = sample.channel => "The CCU's channel",
        "Timestamp(us)": Time = Value::Stamp(sample.time) => "When the sample was taken",
        "Max Bandwidth(MB/s)": Real = rate(sample.least) => "The rate that follows from its shortest delay",
        "Min Bandwidth(MB/s)": Real = rate(sample.most) => "The rate that follows from its longest delay",
        "Avg Bandwidth(MB/s)": Real = rate(sample.mean) => "The rate that follows from its mean delay",
    };
    Table::of_each("ccu_channel", ccu.samples.len(), move |index| ccu.samples[index], columns)
}

/// One device's CCU.
struct DeviceCcu<'a> {
    ccu: Arc<Ccu>,
    programs: Arc<Programs>,
    site: &'a Site,
}

/// What the timeline shows of a mission: its wait, or else its loop.
#[derive(Clone, Copy)]
struct MissionSpan {
    name: &'static str,
    start: Nanos,
    end: Nanos,
}

/// Arguments that only some events have, gathered without the heap.
struct Gathered<'a>([(Value<'a>, Value<'a>); 9], usize);

impl<'a> Gathered<'a> {
    fn add(&mut self, more: &Arguments<'a>) {
        self.0[self.1..][..more.len()].copy_from_slice(more);
        self.1 += more.len();
    }
}

impl<'a> DeviceCcu<'a> {
    /// `bandwidth` is the key of that argument, and the bytes in its unit.
    fn describe(&self, mission: &Mission, bandwidth: (&str, f64), then: impl FnOnce(MissionSpan, &Arguments)) {
        let looped = self.programs.loop_of(mission);
        let reduction = looped.and_then(|looped| looped.reduction).map(|[operation, input, output]| {
            [codes::CCU_REDUCTIONS.name(operation), codes::DATA_TYPES.name(input), codes::DATA_TYPES.name(output)]
        });
        let mut all = Gathered([(Value::Null, Value::Null); 9], 0);
        all.add(args!["Physic Stream Id" => mission.stream, "Task Id" => mission.task]);
        let activity = if let Some((start, end, rank)) = mission.wait() {
            all.add(args!["Notify Instruction ID" => mission.wait_instruction, "Notify Rank ID" => rank]);
            if let Some(wait) = self.programs.wait_of(mission) {
                all.add(args!["Die Id" => wait.die, "Mask" => wait.mask]);
                if let Some((channel, delay)) = self.ccu.slowest_channel(wait, end) {
                    all.add(args!["Maximum Delay Channel" => channel, "Maximum Channel Delay" => delay]);
                }
            }
            MissionSpan { name: "Wait", start, end }
        } else {
            let Some((start, end)) = mission.looped else { return };
            all.add(args!["Instruction ID" => mission.loop_instruction]);
            if let Some(looped) = looped {
                all.add(args!["Die Id" => looped.die, "Data Size" => looped.bytes]);
                if end > start {
                    let rate = looped.bytes as f64 * 1e9 / (end - start) as f64;
                    all.add(&[(Value::Word(bandwidth.0), Value::Real(rate / bandwidth.1))]);
                }
            }
            if let Some([operation, input, output]) = &reduction {
                let (operation, input, output) = (Value::Word(operation), Value::Word(input), Value::Word(output));
                all.add(args!["Reduce Op Type" => operation, "Input Data Type" => input, "Output Data Type" => output]);
            }
            MissionSpan { name: "LoopGroup", start, end }
        };
        if activity.start >= self.site.start {
            then(activity, &all.0[..all.1]);
        }
    }

    fn table(&self, profile: &Profile, device: &'a Device) -> Table<'a> {
        let launches: FxHashMap<_, _> = device.launches.iter().map(|launch| launch.key.task).zip(0..).collect();
        let (mut described, mut text) = (Vec::new(), Vec::new());
        for mission in &self.ccu.missions {
            let id = launches.get(&mission.task).map_or(-1, |&launch| device.global_id(launch) as i64);
            self.describe(mission, ("Bandwidth (B/s)", 1.0), |MissionSpan { name, start, end }, arguments| {
                let arguments = arguments_text(profile, arguments, &mut text);
                described.push((id, profile.strings.intern(name), start, end, arguments));
            });
        }
        let columns = columns! { |&(id, name, start, end, arguments): &(i64, Sym, Nanos, Nanos, Sym)|
            "deviceId": Numeric = device.id => "The device",
            "globalTaskId": Numeric = id => "The launch that gave the CCU this mission, as in `TASK`, or -1",
            "name": Numeric = name => "`Wait` or `LoopGroup`",
            "startNs": Numeric = start => "When it began",
            "endNs": Numeric = end => "When it ended",
            "args": Numeric = arguments => "Its details, as a JSON array of keys and values in turn",
        };
        Table::of("CCU", described, columns)
    }

    fn lane(self) -> Lane<'a> {
        let process = Process::new(self.site.pid, self.site.folder.device, "CCU", 30);
        let lane = Lane::new("ccu", process).threads([(0, "Communication".into())]);
        lane.events(self.ccu.missions.len(), move |index, events| {
            self.describe(&self.ccu.missions[index], ("Bandwidth (MB/s)", MIB), |activity, arguments| {
                events.add(&Event::span(Value::Word(activity.name), 0, activity.start, activity.end).args(arguments));
            });
        })
    }
}
