//! Runs npuprof and reads what it wrote.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use crate::support::{Exported, Ran, Row, command, finish, nanos, read_csv, read_json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_npuprof");
pub const OUTPUT_FOLDER: &str = "mindstudio_profiler_output";

/// npuprof after a shell has run `setup`, which sets limits or a mask. A hang ends with code 124.
pub fn npuprof_after(setup: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{setup}; exec timeout 120 \"$0\" \"$@\""), BINARY]);
    command
}

/// A kernel as every output shows it. Times are nanoseconds, and the start counts from 1970.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kernel {
    pub start: i64,
    pub duration: i64,
    pub stream: i64,
    pub task: i64,
    pub name: String,
}

/// A finished run, and the folder that it wrote to.
#[derive(Debug)]
pub struct Export {
    pub folder: PathBuf,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Export {
    pub fn of(capture: &Path) -> Self {
        Self::with(capture, &[])
    }

    pub fn with(capture: &Path, options: &[&str]) -> Self {
        Self::by(command().arg("export").arg(capture).args(options), capture)
    }

    pub fn by(command: &mut Command, folder: &Path) -> Self {
        Self::ended(finish(command), folder)
    }

    pub fn ended(Ran { code, stdout, stderr }: Ran, folder: &Path) -> Self {
        Self { folder: folder.into(), code, stdout, stderr }
    }

    /// The same run's outputs in another folder.
    pub fn at(&self, folder: &Path) -> Self {
        Self { folder: folder.into(), code: self.code, stdout: self.stdout.clone(), stderr: self.stderr.clone() }
    }

    /// Asserts that nothing was lost, and that the findings are exactly these notes.
    #[track_caller]
    pub fn complete(self, notes: &[&str]) -> Self {
        assert_eq!(self.code, 0, "{self:#?}");
        assert_eq!(self.health()["status"], "complete");
        let findings = self.findings();
        let codes: BTreeSet<_> = findings.iter().map(|finding| finding["code"].as_str().unwrap()).collect();
        assert_eq!(codes, notes.iter().copied().collect(), "{}", self.health()["findings"]);
        self
    }

    /// Asserts that a loss of this kind in this file was reported, to the user and in the health. Returns its offset.
    #[track_caller]
    pub fn lost(&self, code: &str, file: &str) -> Option<u64> {
        assert_eq!(self.code, 3, "{self:#?}");
        assert_eq!(self.health()["status"], "partial");
        assert!(self.stderr.contains(file) && self.stderr.contains("help:"), "{}", self.stderr);
        let findings = self.findings();
        let fits = |finding: &&Value| finding["code"] == code && finding["file"].as_str().unwrap().contains(file);
        findings.iter().find(fits).unwrap_or_else(|| panic!("no {code} in {file}: {findings:#?}"))["offset"].as_u64()
    }

    /// Removes the outputs, which an export after damage would keep beside its own.
    pub fn discard(self) {
        self.files("msprof", "db").into_iter().for_each(|database| fs::remove_file(database).unwrap());
        fs::remove_dir_all(self.folder.join(OUTPUT_FOLDER)).unwrap();
    }

    pub fn health(&self) -> Value {
        Exported(self.folder.clone()).health()
    }

    fn findings(&self) -> Vec<Value> {
        self.health()["findings"].as_array().unwrap().clone()
    }

    /// The files `NAME_DATE.EXTENSION` and their slices, in order.
    pub fn files(&self, name: &str, extension: &str) -> Vec<PathBuf> {
        let is_wanted = |path: &PathBuf| {
            let stem = path.file_stem().unwrap().to_string_lossy();
            let rest = stem.strip_prefix(name).map(|rest| rest.replace("slice", ""));
            path.extension().is_some_and(|found| found == extension)
                && rest.is_some_and(|rest| rest.chars().all(|letter| letter == '_' || letter.is_ascii_digit()))
        };
        let entries =
            [self.folder.join(OUTPUT_FOLDER), self.folder.clone()].into_iter().flat_map(fs::read_dir).flatten();
        let found: BTreeSet<_> = entries.map(|entry| entry.unwrap().path()).filter(is_wanted).collect();
        found.into_iter().collect()
    }

    #[track_caller]
    fn only(&self, name: &str, extension: &str) -> Option<PathBuf> {
        let mut files = self.files(name, extension);
        assert!(files.len() <= 1, "{files:?}");
        files.pop()
    }

    /// A table that was not written has no rows.
    pub fn table(&self, name: &str) -> Vec<Row> {
        self.only(name, "csv").map(|path| read_csv(&path)).unwrap_or_default()
    }

    pub fn timeline(&self) -> Vec<Value> {
        self.only("msprof", "json").map(|path| serde_json::from_value(read_json(&path)).unwrap()).unwrap_or_default()
    }

    /// The timeline's events under a process such as `CANN`.
    pub fn lane(&self, process: &str) -> Vec<Value> {
        let mut events = self.timeline();
        let names_it = |event: &&Value| event["name"] == "process_name" && event["args"]["name"] == process;
        let pids: Vec<_> = events.iter().filter(names_it).map(|event| event["pid"].clone()).collect();
        events.retain(|event| event["ph"] != "M" && pids.contains(&event["pid"]));
        events
    }

    fn database(&self) -> Connection {
        let path = self.only("msprof", "db").unwrap_or_else(|| panic!("no database: {self:#?}"));
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap()
    }

    /// The rows of a query, as tuples.
    pub fn select<T>(&self, query: &str) -> Vec<T>
    where
        T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
    {
        let database = self.database();
        let mut statement = database.prepare(query).unwrap();
        statement.query_map([], |row| T::try_from(row)).unwrap().map(Result::unwrap).collect()
    }

    /// The kernels of `op_summary` in order of start, once the other outputs are seen to agree with it.
    #[track_caller]
    pub fn kernels(&self) -> Vec<Kernel> {
        let mut rows = self.table("op_summary");
        rows.retain(|row| row["Task Type"] != "COMMUNICATION");
        let summary =
            kernels_in(&rows, ["Task Start Time(us)", "Task Duration(us)", "Stream ID", "Task ID", "Op Name"]);
        let columns = ["task_start(us)", "task_time(us)", "stream_id", "task_id", "kernel_name"];
        let tasks = kernels_in(&self.table("task_time"), columns);
        // `task_time` names the kernel's binary, not its operator.
        let nameless =
            |kernels: &[Kernel]| sorted(kernels.iter().map(|kernel| Kernel { name: String::new(), ..*kernel }));
        assert_shows("task_time", &nameless(&tasks), &nameless(&summary));
        assert_shows("the timeline", &self.drawn(), &summary);
        assert_shows("the database", &self.stored(), &summary);
        summary
    }

    fn drawn(&self) -> Vec<Kernel> {
        let kernel = |event: &Value| {
            Some(Kernel {
                task: event["args"]["Task Id"].as_i64()?,
                stream: event["args"]["Physic Stream Id"].as_i64()?,
                start: nanos_of(&event["ts"]),
                duration: nanos_of(&event["dur"]),
                name: event["name"].as_str()?.into(),
            })
        };
        sorted(self.lane("Ascend Hardware").iter().filter_map(kernel))
    }

    fn stored(&self) -> Vec<Kernel> {
        assert_eq!(self.select::<(String,)>("PRAGMA integrity_check"), [("ok".into(),)]);
        if self.select::<(String,)>("SELECT name FROM sqlite_master WHERE name IN ('TASK', 'COMPUTE_TASK_INFO')").len()
            < 2
        {
            return Vec::new();
        }
        let query = "SELECT startNs, endNs - startNs, streamId, taskId, value
            FROM TASK JOIN COMPUTE_TASK_INFO USING (globalTaskId) JOIN STRING_IDS ON id = name";
        let kernel = |(start, duration, stream, task, name)| Kernel { start, duration, stream, task, name };
        sorted(self.select(query).into_iter().map(kernel))
    }
}

#[track_caller]
fn assert_shows(output: &str, tasks: &[Kernel], kernels: &[Kernel]) {
    assert_eq!(tasks.iter().find(|task| task.duration < 0), None, "in {output}");
    let lacking = kernels.iter().find(|kernel| tasks.binary_search(kernel).is_err());
    assert_eq!(lacking, None, "{output} lacks a kernel of op_summary");
}

fn kernels_in(rows: &[Row], [start, duration, stream, task, name]: [&str; 5]) -> Vec<Kernel> {
    sorted(rows.iter().map(|row| Kernel {
        start: nanos(&row[start]),
        duration: nanos(&row[duration]),
        stream: row[stream].parse().unwrap(),
        task: row[task].parse().unwrap(),
        name: row[name].clone(),
    }))
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

/// A time in a timeline, where it is text or a number.
pub fn nanos_of(micros: &Value) -> i64 {
    micros.as_str().map_or_else(|| nanos(&micros.to_string()), nanos)
}
