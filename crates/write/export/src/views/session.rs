//! The database's tables about the collection itself.

use npuprof_capture::Profile;
use npuprof_sink::{Table, Value, Views, cells};

const SCHEMA_VERSION: [(&str, &str); 4] = [
    ("SCHEMA_VERSION", "1.2.0"),
    ("SCHEMA_VERSION_MAJOR", "1"),
    ("SCHEMA_VERSION_MINOR", "2"),
    ("SCHEMA_VERSION_MICRO", "0"),
];

/// A table that names the numbers of an enumeration, which must ascend.
pub fn enumeration<'a>(table: &str, names: impl IntoIterator<Item = (u16, &'static str)>) -> Table<'a> {
    let names: Vec<_> = names.into_iter().collect();
    Table::typed(table, "id INTEGER PRIMARY KEY, name TEXT").each(names, |&(id, name), rows| rows.row(cells![id, name]))
}

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    let session = &profile.session;
    views.table(|| {
        Table::typed("META_DATA", "name TEXT, value TEXT")
            .each(SCHEMA_VERSION, |&(name, value), rows| rows.row(cells![name, value]))
    });
    views.table(|| {
        let table = Table::typed("SESSION_TIME_INFO", "startTimeNs INTEGER, endTimeNs INTEGER");
        let end = session.end.unwrap_or_else(|| profile.last_event());
        table.rows(1, move |_, rows| rows.row(cells![session.start, end]))
    });
    // A capture with no device has a row that says so.
    let no_device = usize::from(session.devices.is_empty());
    views.table(|| {
        let table = Table::typed("NPU_INFO", "id INTEGER, name TEXT")
            .rows(no_device, |_, rows| rows.row(cells![-1, "UNKNOWN"]));
        table.each(&session.devices, |site, rows| {
            rows.row(cells![site.id(), if site.chip_is_known { site.chip.name } else { "UNKNOWN" }])
        })
    });
    views.table(|| {
        let table = Table::typed("RANK_DEVICE_MAP", "rankId INTEGER, deviceId INTEGER")
            .rows(no_device, |_, rows| rows.row(cells![-1, -1]));
        table.each(&session.devices, |site, rows| rows.row(cells![-1, site.id()]))
    });
    views.table(|| {
        Table::typed("HOST_INFO", "hostUid TEXT, hostName TEXT").rows(1, |_, rows| {
            if let Some(site) = session.sites().next() {
                let uid = site.info.number::<u64>("hostUid").unwrap_or(0);
                rows.row(cells![uid, Value::Text(site.info.text("hostname").unwrap_or_default())]);
            }
        })
    });
}
