//! `OVERLAP_ANALYSIS` and its lane.

use npuprof_base::intervals::Interval;
use npuprof_capture::Profile;
use npuprof_sink::{Event, Lane, Process, Table, Value, Views, columns};

use super::session::enumeration;

/// The names in the timeline and in the database, in order of number.
const KINDS: [(&str, &str); 4] = [
    ("Computing", "COMPUTE"),
    ("Communication", "COMMUNICATION"),
    ("Communication(Not Overlapped)", "COMM_NOT_OVERLAP_COMP"),
    ("Free", "FREE"),
];

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    views.table(|| {
        enumeration("ENUM_OVERLAP_ANALYSIS_TYPE", (0..).zip(KINDS.map(|kind| kind.1)).chain([(u16::MAX, "RESERVE")]))
    });
    if !views.wanted.timeline && !views.wanted.database {
        return;
    }
    let mut next_id = 0;
    for (device, site) in profile.devices_with_sites() {
        let sets = profile.overlap(device).sets();
        views.lane(|| {
            let lane = Lane::new("overlap_analyse", Process::new(site.pid, Some(device.id), "Overlap Analysis", 31));
            let lane = lane.threads((0..).zip(KINDS.map(|kind| kind.0.into())));
            (0u8..).zip(sets).fold(lane, |lane, (kind, set)| {
                let name = Value::Word(KINDS[usize::from(kind)].0);
                lane.each(&set[..], move |span: &Interval, events| {
                    events.add(&Event::span(name, kind, span.start, span.end))
                })
            })
        });
        for (kind, set) in (0u8..).zip(sets) {
            views.table(|| {
                let columns = columns! { |&index: &usize|
                    "id": Key = next_id + index => "The number of the row",
                    "deviceId": Integer = device.id => "The device",
                    "startNs": Numeric = set[index].start => "When the stretch of time began",
                    "endNs": Numeric = set[index].end => "When it ended",
                    "type": Integer = kind => "What the device did in it, as an id in `ENUM_OVERLAP_ANALYSIS_TYPE`",
                };
                Table::of_each("OVERLAP_ANALYSIS", set.len(), |index| index, columns)
            });
            next_id += set.len();
        }
    }
}
