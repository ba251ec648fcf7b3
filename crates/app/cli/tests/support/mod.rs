//! Runs the command and reads what it writes. Each test binary uses some of this.

#![allow(dead_code)]

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}

pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_npuprof"));
    command.env_remove("NPUPROF_COMPAT").env_remove("ASCEND_WORK_PATH");
    command
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!stderr.contains("panicked"), "{stderr}");
    Ran { code: output.status.code().unwrap_or(-1), stdout, stderr }
}

/// Runs a line of words in which `DIR` stands for `dir`, also after `=`.
pub fn npuprof(line: &str, dir: &Path) -> Ran {
    let word = |word: &str| word.split("DIR").map(OsStr::new).collect::<Vec<_>>().join(dir.as_os_str());
    finish(command().args(line.split_whitespace().map(word)))
}

/// One row, by column name.
pub type Row = BTreeMap<String, String>;

/// The fields have no trailing tab.
#[track_caller]
pub fn read_csv(path: &Path) -> Vec<Row> {
    let mut reader = csv::Reader::from_path(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let names = reader.headers().unwrap().clone();
    let fields = |record: csv::StringRecord| {
        names.iter().zip(&record).map(|(name, field)| (name.into(), field.trim_end_matches('\t').into())).collect()
    };
    reader.records().map(|record| fields(record.unwrap())).collect()
}

#[track_caller]
pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))).unwrap()
}

/// The rows of a query as text, with `NULL` for null.
#[track_caller]
pub fn select(database: &Path, sql: &str) -> Vec<Vec<String>> {
    use rusqlite::types::ValueRef::*;
    let connection =
        rusqlite::Connection::open_with_flags(database, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let mut statement = connection.prepare(sql).unwrap();
    let columns = statement.column_count();
    let text = |row: &rusqlite::Row, column| match row.get_ref_unwrap(column) {
        Null => "NULL".into(),
        Integer(value) => value.to_string(),
        Real(value) => value.to_string(),
        Text(bytes) | Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
    };
    let rows = statement.query_map([], |row| Ok((0..columns).map(|column| text(row, column)).collect())).unwrap();
    rows.map(Result::unwrap).collect()
}

/// Microseconds as an output writes them, in nanoseconds.
#[track_caller]
pub fn nanos(micros: &str) -> i64 {
    let (whole, part) = micros.split_once('.').unwrap_or((micros, ""));
    format!("{whole}{part:0<3.3}").parse().unwrap()
}

/// The outputs in a capture's folder, or in the one given to `-o`.
pub struct Exported(pub PathBuf);

/// Exports a capture in place, and expects exit code 0.
#[track_caller]
pub fn export(capture: &Path) -> Exported {
    npuprof("export DIR", capture).exits(0);
    Exported(capture.into())
}

impl Exported {
    /// The latest `{stem}_{time}.{extension}`.
    pub fn find(&self, stem: &str, extension: &str) -> Option<PathBuf> {
        let folder = if extension == "db" { self.0.clone() } else { self.0.join("mindstudio_profiler_output") };
        let is_it = |path: &PathBuf| {
            let own_stem = path.file_stem().and_then(OsStr::to_str).and_then(|name| name.rsplit_once('_'));
            own_stem.is_some_and(|(own, _)| own == stem) && path.extension() == Some(extension.as_ref())
        };
        fs::read_dir(folder).ok()?.map(|entry| entry.unwrap().path()).filter(is_it).max()
    }

    #[track_caller]
    pub fn file(&self, stem: &str, extension: &str) -> PathBuf {
        self.find(stem, extension).unwrap_or_else(|| panic!("no {stem}_*.{extension} in {}", self.0.display()))
    }

    #[track_caller]
    pub fn csv(&self, stem: &str) -> Vec<Row> {
        read_csv(&self.file(stem, "csv"))
    }

    #[track_caller]
    pub fn select(&self, sql: &str) -> Vec<Vec<String>> {
        select(&self.file("msprof", "db"), sql)
    }

    /// The events of one phase, such as `X` or `C`, in the lanes of one name.
    #[track_caller]
    pub fn events(&self, lane: &str, phase: &str) -> Vec<Value> {
        let Value::Array(mut events) = read_json(&self.file("msprof", "json")) else {
            panic!("the timeline is no array")
        };
        let names_lane = |event: &&Value| event["name"] == "process_name" && event["args"]["name"] == lane;
        let processes: Vec<_> = events.iter().filter(names_lane).map(|event| event["pid"].clone()).collect();
        events.retain(|event| event["ph"] == phase && processes.contains(&event["pid"]));
        events
    }

    #[track_caller]
    pub fn health(&self) -> Value {
        let beside_text = self.0.join("mindstudio_profiler_output/capture_health.json");
        read_json(&if beside_text.exists() { beside_text } else { self.0.join("capture_health.json") })
    }

    /// The codes of the findings.
    #[track_caller]
    pub fn codes(&self) -> Vec<String> {
        self.health()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["code"].as_str().unwrap().into())
            .collect()
    }
}

/// A path in the reference material, which is not part of the project. Tests that need it are `#[ignore]`d.
pub fn reference(path: &str) -> PathBuf {
    let captures = std::env::var_os("NPUPROF_CAPTURES").expect("NPUPROF_CAPTURES names the reference captures");
    Path::new(&captures).with_file_name(path)
}

/// The raw data of one of the reference captures.
pub fn captured_case(name: &str) -> PathBuf {
    reference("captures").join(name).join("capture")
}

/// The files of one of the reference profiles that have no raw data.
pub fn exported_case(name: &str) -> PathBuf {
    reference("exports").join(name).join("input")
}

/// A path from the project's root.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..").join(path)
}

/// A file in `tests/stored`.
pub fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name)
}

/// Every file below a folder, in order of path.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}
