//! Reads a database of Ascend's profilers into a trace: `ascend_pytorch_profiler*.db`,
//! `ascend_mindspore_profiler*.db` or `msprof_*.db`, of schema 1.0 or later.
//!
//! Tables and columns are found by name, and any may be missing. The file is only read.

#![forbid(unsafe_code)]

mod collectives;
mod counters;
mod export;
mod host;
mod markers;
mod memory;
mod samples;
mod sqlite;
mod tasks;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::Path;

use npuprof_base::{Code, Error, Health};
use npuprof_exported::{Calls, hardware};
use npuprof_model::{Fact, Nanos, Needs, ParallelGroup, Step, Trace};

use self::export::Export;
use self::sqlite::{Database, Storage};

const UNMERGED_LOG: Code = Code::loss(
    "unmerged-database-log",
    "close the program that has it open, or run: sqlite3 FILE 'PRAGMA wal_checkpoint'",
);

/// A profile has at least one of these.
const TELLING_TABLES: [&str; 5] = ["TASK", "CANN_API", "PYTORCH_API", "SESSION_TIME_INFO", "NPU_INFO"];

/// What a file says about the process that it profiles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stated {
    pub rank: Option<u32>,
    /// When the collection began.
    pub start: Option<Nanos>,
}

fn is_profile(database: &Database) -> bool {
    TELLING_TABLES.iter().any(|table| database.has(table))
}

fn open<'a>(path: &'a Path, health: &'a Health) -> Result<Option<Database<'a>>, Error> {
    let database = File::open(path).and_then(|file| Database::open(Storage::File(file), path, health));
    database.map_err(|cause| Error::Read { path: path.into(), cause })
}

/// What a file says of its process. `None` if it is no database of a profile.
///
/// A file that is cut before its list of tables counts as a profile, so that reading it says what is wrong.
pub fn sniff(path: &Path) -> Result<Option<Stated>, Error> {
    let health = Health::new(path);
    let Some(database) = open(path, &health)?.filter(|found| is_profile(found) || found.is_cut()) else {
        return Ok(None);
    };
    let ranks = database.all("RANK_DEVICE_MAP", ["rankId"], |&[rank]| rank.id());
    Ok(Some(Stated { rank: ranks.first().copied(), start: start_of(&database) }))
}

fn start_of(database: &Database) -> Option<Nanos> {
    database.all("SESSION_TIME_INFO", ["startTimeNs"], |&[start]| start.time()).first().copied()
}

/// Fills a new trace. The caller finishes it.
pub fn read(path: &Path, needs: Needs, trace: &mut Trace) -> Result<(), Error> {
    let (health, mut log) = (trace.health.clone(), path.as_os_str().to_owned());
    log.push("-wal");
    if std::fs::metadata(log).is_ok_and(|log| log.len() > 0) {
        health.find(&UNMERGED_LOG, path, "its -wal file has changes that are not yet in it, and they were not read");
    }
    read_database(open(path, &health)?, path, needs, trace)
}

/// As [`read`], from a database in memory.
pub fn read_bytes(bytes: &[u8], needs: Needs, trace: &mut Trace) -> Result<(), Error> {
    let (path, health) = (Path::new("database"), trace.health.clone());
    let database = Database::open(Storage::Memory(bytes), path, &health);
    read_database(database.map_err(|cause| Error::Read { path: path.into(), cause })?, path, needs, trace)
}

fn read_database(database: Option<Database>, path: &Path, needs: Needs, trace: &mut Trace) -> Result<(), Error> {
    const WANTED: &str = "give an ascend_pytorch_profiler*.db, ascend_mindspore_profiler*.db or msprof_*.db";
    let export = match database {
        Some(database) if is_profile(&database) => Export::new(database, trace.strings.clone()),
        Some(database) if database.is_cut() => {
            return Err(Error::input(path, "the database ends before its list of tables", "copy or export it again"));
        }
        Some(_) => return Err(Error::input(path, "this database has no table of tasks or calls", WANTED)),
        None => return Err(Error::input(path, "it is no SQLite database", WANTED)),
    };
    let read_devices = || {
        let mut tasks = tasks::read(&export);
        collectives::add(&export, &mut tasks);
        tasks.runs = Vec::new();
        counters::add(&export, needs, &mut tasks);
        tasks
    };
    let ((host, callers), tasks) = rayon::join(|| host::read(&export), read_devices);
    (trace.host, trace.ops, trace.devices) = (host, tasks.ops, tasks.devices.into_values().collect());
    let calls = Calls::of(&trace.host);
    for device in &mut trace.devices {
        calls.link(&mut device.kernels, &mut device.tasks, device.collectives.iter_mut());
        callers.link(&trace.host, device.launches_mut());
    }
    trace.markers = markers::read(&export, tasks.marker_runs);
    add_steps(&export, trace);
    samples::add_frequency(&export, trace);
    if needs.memory {
        memory::add(&export, trace);
    }
    if needs.series {
        samples::add_others(&export, trace);
    }
    describe_session(&export, trace);
    Ok(())
}

/// MindSpore marks no steps among its spans, and nor does PyTorch if it profiles only the NPU.
fn add_steps(export: &Export, trace: &mut Trace) {
    if trace.host.kinds().iter().any(|kind| Step::number_in(&trace.strings[kind.name]).is_some()) {
        return;
    }
    for device in &mut trace.devices {
        let work = device.work().filter(|(_, launched)| launched.graph.is_none());
        let requests = work.filter_map(|(ran, launched)| Some((trace.host.asked_at(launched.cause?), ran)));
        device.steps = host::steps(export, requests);
    }
}

fn describe_session(export: &Export, trace: &mut Trace) {
    let database = &export.database;
    trace.start = start_of(database).unwrap_or(0);
    if database.has("PYTORCH_API") || database.has("STEP_TIME") {
        trace.has.add(Fact::Framework);
    }
    for (id, name) in
        database.all("NPU_INFO", ["id", "name"], |&[id, name]| Some((id.device()?, name.text().into_owned())))
    {
        let device = trace.device_mut(id);
        device.hardware = hardware(Some(&name), &device.series);
    }
    let groups = database.all("META_DATA", ["name", "value"], |&[name, value]| {
        let json = (name.text() == "parallel_group_info").then(|| value.text())?;
        ParallelGroup::all_in(&mut serde_json::Deserializer::from_str(&json)).ok()
    });
    trace.groups = groups.into_iter().next().unwrap_or_default();
}
