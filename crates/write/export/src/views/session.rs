//! The database's tables about the collection itself.

use npuprof_capture::{Profile, Site};
use npuprof_sink::{Table, Views, columns};

const SCHEMA_VERSION: [(&str, &str); 4] = [
    ("SCHEMA_VERSION", "1.2.0"),
    ("SCHEMA_VERSION_MAJOR", "1"),
    ("SCHEMA_VERSION_MINOR", "2"),
    ("SCHEMA_VERSION_MICRO", "0"),
];

/// A table that names the numbers of an enumeration, which must ascend.
pub fn enumeration<'a>(table: &str, names: impl IntoIterator<Item = (u16, &'static str)>) -> Table<'a> {
    let names: Vec<_> = names.into_iter().collect();
    let columns = columns! { |&(id, name): &(u16, &str)|
        "id": Key = id => "The number that other tables use",
        "name": Text = name => "What it stands for",
    };
    Table::of(table, names, columns)
}

pub fn metadata<'a>(entries: Vec<(String, String)>) -> Table<'a> {
    let columns = columns! { |(name, value): &(String, String)|
        "name": Text = name => "A fact about the database or the profiled program",
        "value": Text = value => "Its value",
    };
    Table::of("META_DATA", entries, columns)
}

/// A capture with no device has one row that says so.
fn devices_or_none(profile: &Profile) -> Vec<Option<&Site>> {
    let devices = &profile.session.devices;
    devices.iter().map(Some).chain(devices.is_empty().then_some(None)).collect()
}

fn id_or_none(device: Option<&Site>) -> i32 {
    device.map_or(-1, |site| site.id().into())
}

pub fn rank_device_map(profile: &Profile, rank: Option<u32>) -> Table<'_> {
    let columns = columns! { |&device: &Option<&Site>|
        "rankId": Integer = rank.map_or(-1, i64::from) => "The number of the process in its job, or -1 if that is unknown",
        "deviceId": Integer = id_or_none(device) => "A device that it used, or -1 for none",
    };
    Table::of("RANK_DEVICE_MAP", devices_or_none(profile), columns)
}

pub fn host_info(uid: u64, name: &str) -> Table<'_> {
    let columns = columns! { |_: &()|
        "hostUid": Text = uid => "A number that identifies the host",
        "hostName": Text = name => "Its name",
    };
    Table::of("HOST_INFO", [()], columns)
}

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    let session = &profile.session;
    views.table(|| metadata(SCHEMA_VERSION.map(|(name, value)| (name.into(), value.into())).into()));
    views.table(|| {
        let end = session.end.unwrap_or_else(|| profile.last_event());
        let columns = columns! { |_: &()|
            "startTimeNs": Integer = session.start => "When the collection began",
            "endTimeNs": Integer = end => "When it ended",
        };
        Table::of("SESSION_TIME_INFO", [()], columns)
    });
    views.table(|| {
        let columns = columns! { |&device: &Option<&Site>|
            let chip = device.filter(|site| site.chip_is_known).map(|site| site.chip.name);
            "id": Integer = id_or_none(device) => "The device, or -1 for none",
            "name": Text = chip.unwrap_or("UNKNOWN") => "Its chip",
        };
        Table::of("NPU_INFO", devices_or_none(profile), columns)
    });
    views.table(|| rank_device_map(profile, None));
    if let Some(Site { info, .. }) = session.sites().next() {
        views.table(|| host_info(info.number("hostUid").unwrap_or(0), info.text("hostname").unwrap_or_default()));
    }
}
