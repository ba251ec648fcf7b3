//! The small files beside `data/`. Collectors differ in whether they quote numbers, so both forms are read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::Ticks;
use crate::layout::Folder;

/// Real metadata files have a few kilobytes.
const MAX_METADATA_BYTES: u64 = 16 << 20;

/// A JSON object whose keys vary with the collector's version.
#[derive(Clone, Debug, Default)]
pub struct Document(pub Map<String, Value>);

impl Document {
    pub fn read(path: &Path) -> io::Result<Self> {
        let text = read_text(path)?;
        serde_json::from_str(text.trim_end_matches('\0')).map(Self).map_err(io::Error::other)
    }

    /// The text under `key`, unless it is absent or empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    /// The number under `key`, quoted or not. Tools that rewrite JSON may have turned an integer into `20.0`.
    pub fn number<N: std::str::FromStr>(&self, key: &str) -> Option<N> {
        let written = match self.0.get(key)? {
            Value::String(text) => text.trim().to_owned(),
            Value::Number(number) => number.to_string(),
            _ => return None,
        };
        let whole = written.split_once('.').filter(|(_, decimals)| decimals.bytes().all(|digit| digit == b'0'));
        whole.map_or(&*written, |(whole, _)| whole).parse().ok()
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.text(key) == Some("on")
    }

    /// The last object of the list under `key`, as in `CPU` and `DeviceInfo`.
    pub fn last_of(&self, key: &str) -> Option<Self> {
        self.0.get(key)?.as_array()?.last()?.as_object().cloned().map(Self)
    }
}

/// `start_info` or `end_info`: the wall clock and the monotonic clock, read together.
#[derive(Clone, Debug)]
pub struct WallClockReading {
    pub epoch_micros: u64,
    pub monotonic_nanos: u64,
}

/// `host_start.log` or `dev_start.log`: a monotonic clock and a tick counter, read together.
#[derive(Clone, Copy, Debug)]
pub struct ClockReading {
    pub monotonic_nanos: u64,
    pub ticks: Ticks,
    /// The host's ticks that passed before the device was read.
    pub lag_ticks: u64,
}

/// A metadata file that is absent or cannot be understood.
#[derive(Debug)]
pub struct Unusable {
    pub path: PathBuf,
    /// `None` when the file is absent.
    pub cause: Option<String>,
}

/// Every metadata file of one folder.
#[derive(Debug)]
pub struct Metadata {
    pub info: Result<Document, Unusable>,
    pub sample: Result<Document, Unusable>,
    pub start: Result<WallClockReading, Unusable>,
    pub end: Result<WallClockReading, Unusable>,
    pub host_clock: Result<ClockReading, Unusable>,
    /// Only a device's folder has one.
    pub device_clock: Result<ClockReading, Unusable>,
}

impl Metadata {
    pub fn read(folder: &Folder) -> Self {
        Self {
            info: parse(folder, "info.json", Document::read),
            sample: parse(folder, "sample.json", Document::read),
            start: parse(folder, "start_info", |path| moment(path, "collectionTimeBegin")),
            end: parse(folder, "end_info", |path| moment(path, "collectionTimeEnd")),
            host_clock: parse(folder, "host_start.log", clock_reading),
            device_clock: parse(folder, "dev_start.log", clock_reading),
        }
    }
}

fn parse<T>(folder: &Folder, name: &str, read: impl Fn(&Path) -> io::Result<T>) -> Result<T, Unusable> {
    let path = locate(folder, name);
    read(&path).map_err(|error| {
        let cause = (error.kind() != io::ErrorKind::NotFound).then(|| error.to_string());
        Unusable { path, cause }
    })
}

/// A device's files end in its id, which is another than the folder's if that was renamed.
fn locate(folder: &Folder, name: &str) -> PathBuf {
    let plain = folder.path.join(name);
    let usual = folder.device.map_or_else(|| plain.clone(), |id| folder.path.join(format!("{name}.{id}")));
    if usual.exists() {
        return usual;
    }
    let numbered = |path: &PathBuf| {
        let file = path.file_name().and_then(|file| file.to_str()).and_then(|file| file.strip_prefix(name));
        file.is_some_and(|rest| rest.is_empty() || rest.strip_prefix('.').is_some_and(|id| id.parse::<u16>().is_ok()))
    };
    let entries = fs::read_dir(&folder.path).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(numbered).min().unwrap_or(if name == "sample.json" {
        plain
    } else {
        usual
    })
}

/// A small text file, without a byte-order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    // Opening a named pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_METADATA_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_METADATA_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_METADATA_BYTES >> 20)));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

fn lacks(key: &str) -> io::Error {
    io::Error::other(format!("it has no usable {key}"))
}

fn moment(path: &Path, wall_clock: &str) -> io::Result<WallClockReading> {
    // Larger values would not be nanoseconds that fit in 62 bits.
    let document = Document::read(path)?;
    let below = |key: &str, limit: u64| document.number(key).filter(|&value| value < limit).ok_or_else(|| lacks(key));
    Ok(WallClockReading {
        epoch_micros: below(wall_clock, (1 << 62) / 1000)?,
        monotonic_nanos: below("clockMonotonicRaw", 1 << 62)?,
    })
}

/// The number after `key:` on the last line that has it.
fn field(text: &str, key: &str) -> Option<u64> {
    let mut pairs = text.lines().rev().filter_map(|line| line.split_once(':'));
    pairs.find(|(name, _)| name.trim() == key)?.1.trim().parse().ok()
}

fn clock_reading(path: &Path) -> io::Result<ClockReading> {
    let text = read_text(path)?;
    // A file that was cut inside its last number would still parse, so check its size.
    let declared = declared_size(&path.with_added_extension("done"));
    if !text.ends_with('\n') && declared.is_some_and(|bytes| bytes > text.len() as u64 + 1) {
        return Err(io::Error::other("it is shorter than its .done file says"));
    }
    let monotonic = field(&text, "clock_monotonic_raw").filter(|&nanos| nanos < 1 << 62);
    Ok(ClockReading {
        monotonic_nanos: monotonic.ok_or_else(|| lacks("clock_monotonic_raw"))?,
        ticks: field(&text, "cntvct").ok_or_else(|| lacks("cntvct"))?.into(),
        lag_ticks: field(&text, "cntvct_diff").unwrap_or(0),
    })
}

/// The size that a `.done` file gives for its slice.
pub(crate) fn declared_size(done: &Path) -> Option<u64> {
    field(&read_text(done).ok()?, "filesize")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_may_be_quoted_or_have_decimals_that_are_all_zero() {
        let written = r#"{"a": 20, "b": "20", "c": 20.0, "d": " 20.00", "e": 2e1, "f": 20.5, "g": "20.0.1"}"#;
        let info = Document(serde_json::from_str(written).unwrap());
        assert_eq!(["a", "b", "c", "d", "e"].map(|key| info.number::<u32>(key)), [Some(20); 5]);
        assert_eq!(["f", "g"].map(|key| info.number::<u32>(key)), [None; 2]);
        assert_eq!(["c", "f"].map(|key| info.number::<f64>(key)), [Some(20.0), Some(20.5)]);
    }
}
