//! `analysis.db`, which has the step times and the communication files as tables.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use npuprof_base::parse_decimal;
use npuprof_base::units::agreeing;
use npuprof_model::Trace;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};

use crate::Table;
use crate::communication::{Reported, step_number};
use crate::steps::StepTime;

const STEPS: &str = "StepTraceTime";
const TIMES: &str = "CommAnalyzerTime";

/// Opens it as immutable, so that SQLite takes no lock and writes no file beside it.
fn open(path: &Path) -> rusqlite::Result<Connection> {
    let escaped: Vec<_> = path.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02X}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{}?immutable=1", escaped.concat()), flags)
}

/// A view does not count, because reading one might never end.
fn has_table(database: &Connection, name: &str) -> rusqlite::Result<bool> {
    database.prepare("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?")?.exists([name])
}

/// A database with a dictionary of strings is the main one of a profile. npuprof gives `analysis.db` an empty one.
pub fn is_one(path: &Path) -> bool {
    let has_any = |database: Connection| {
        let has = |name| has_table(&database, name).unwrap_or(false);
        let has_strings = || database.prepare("SELECT 1 FROM STRING_IDS")?.exists([]);
        (has(STEPS) || has(TIMES)) && !(has("STRING_IDS") && has_strings().unwrap_or(true))
    };
    open(path).is_ok_and(has_any)
}

fn text(row: &Row, column: &str) -> String {
    match row.get_ref(column) {
        Ok(ValueRef::Text(text)) => String::from_utf8_lossy(text).into(),
        Ok(ValueRef::Integer(number)) => number.to_string(),
        Ok(ValueRef::Real(number)) => number.to_string(),
        _ => String::new(),
    }
}

/// A number times ten to the power of `scale`.
fn scaled(row: &Row, column: &str, scale: i32) -> Option<i64> {
    parse_decimal(text(row, column).trim().as_bytes(), scale)
}

struct Reader {
    database: Connection,
    rows: u64,
    skipped: u64,
}

impl Reader {
    /// `take` returns `None` for a row that it does not understand.
    fn each(&mut self, table: &str, mut take: impl FnMut(&Row) -> Option<()>) -> rusqlite::Result<()> {
        if has_table(&self.database, table)? {
            let mut statement = self.database.prepare(&format!("SELECT * FROM {table}"))?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                self.rows += 1;
                self.skipped += u64::from(take(row).is_none());
            }
        }
        Ok(())
    }

    fn steps(&mut self, times: &mut Vec<StepTime>) -> rusqlite::Result<()> {
        self.each(STEPS, |row| {
            let time = StepTime {
                device: text(row, "deviceId").parse().ok(),
                id: text(row, "step").parse().ok(),
                computing: scaled(row, "computing", 3)?,
                communication: scaled(row, "communication", 3)?,
                exposed: scaled(row, "communication_not_overlapped", 3)?,
                free: scaled(row, "free", 3)?,
                preparing: scaled(row, "preparing", 3).unwrap_or(0),
            };
            time.is_plausible().then(|| times.push(time))
        })
    }

    fn collectives(&mut self, trace: &Trace, reported: &mut Reported) -> rusqlite::Result<()> {
        let key = |row: &Row| ["hccl_op_name", "group_name", "step"].map(|column| text(row, column));
        // A transport's size is repeated for each size of packet.
        let mut sizes = BTreeMap::<_, BTreeMap<String, u64>>::new();
        self.each("CommAnalyzerBandwidth", |row| {
            let bytes = scaled(row, "transit_size", 6)? as u64;
            sizes.entry(key(row)).or_default().insert(text(row, "transport_type"), bytes);
            Some(())
        })?;
        self.each(TIMES, |row| {
            let key @ [name, group, step] = &key(row);
            if !name.starts_with("Total") {
                let span = (scaled(row, "start_timestamp", 3)?, scaled(row, "elapse_time", 6)?);
                let sizes = sizes.get(key).into_iter().flatten().map(|(transport, &bytes)| (&**transport, bytes));
                let group = Some(&**group).filter(|group| !group.is_empty());
                reported.add_collective(&trace.strings, (name, group), step_number(step), span, sizes);
            }
            Some(())
        })
    }

    fn links(&mut self, reported: &mut Reported) -> rusqlite::Result<()> {
        self.each("CommAnalyzerMatrix", |row| {
            let [title, group, from, to, transport] =
                ["hccl_op_name", "group_name", "src_rank", "dst_rank", "transport_type"]
                    .map(|column| text(row, column));
            let (bytes, busy) = (scaled(row, "transit_size", 6)? as u64, scaled(row, "transit_time", 6)?);
            // The vendor writes a rank that it does not know as -1.
            if let (Ok(from), Ok(to)) = (from.parse(), to.parse()) {
                reported.add_link(&title, &group, (from, to), &transport, bytes, busy);
            }
            Some(())
        })
    }
}

/// Reads whichever of step times, collectives and links the text files did not give.
pub fn fill_gaps(table: &Table, trace: &Trace, times: &mut Vec<StepTime>, reported: &mut Reported) {
    let mut read = || -> rusqlite::Result<_> {
        let mut reader = Reader { database: open(&table.path)?, rows: 0, skipped: 0 };
        if times.is_empty() {
            reader.steps(times)?;
        }
        if reported.collectives.is_empty() {
            reader.collectives(trace, reported)?;
        }
        if !reported.has_links() {
            reader.links(reported)?;
        }
        Ok((reader.rows, reader.skipped))
    };
    match read() {
        Ok((0, _)) => {}
        Ok((rows, skipped)) => {
            table.count(&trace.health, table.path.metadata().map_or(0, |file| file.len()), rows, skipped);
            if skipped > 0 {
                let cause = format!("{} a time or a size", agreeing(skipped, "row lacks", "rows lack"));
                trace.health.find(&crate::BAD_ROW, &table.path, cause);
            }
        }
        Err(cause) => table.unreadable(&trace.health, cause),
    }
}
