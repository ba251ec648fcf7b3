//! How the profile was taken, from `profiler_info.json` or else from the capture.

use std::path::Path;

use npuprof_base::LATEST;
use npuprof_capture::session::{PLAUSIBLE_MHZ, stated_host_mhz};
use npuprof_capture::{Clock, Code, Reader};
use npuprof_format::metadata::{Document, WallClockReading};
use serde_json::Value;

use crate::folder;

const NO_INFO: Code = Code::loss(
    "no-profiler-info",
    "what is there was used; torch_npu writes this file last, so stop the profiler before the job is killed",
);
const NO_CLOCK: Code =
    Code::loss("no-framework-clock", "the order of events holds, but do not rely on their times or durations");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Markers only.
    None,
    Zero,
    One,
    Two,
}

pub struct Settings {
    pub level: Level,
    pub rank: Option<u32>,
    /// The profiler was told to export the database alone.
    pub database_only: bool,
    /// The activities that were asked for, as far as that is known.
    pub wants_cpu: bool,
    pub wants_npu: bool,
    /// `profile_memory` was on.
    pub wants_memory: bool,
    /// The first number of the release of CANN, such as 8.
    pub cann_release: Option<u32>,
    /// For the stamps in `FRAMEWORK/`.
    pub(crate) clock: Clock,
}

impl Settings {
    pub(crate) fn read(folder: &Path, reader: &Reader) -> Self {
        let info = read_info(folder, reader);
        let config = |pointer| info.as_ref()?.0.get("config")?.pointer(pointer);
        let level = match config("/experimental_config/_profiler_level").and_then(Value::as_str) {
            Some("Level_none") => Level::None,
            Some("Level0") => Level::Zero,
            Some("Level1") => Level::One,
            Some("Level2") => Level::Two,
            _ if reader.session.sites().any(|site| site.is_level_0()) => Level::Zero,
            _ => Level::Two,
        };
        let rank = match &info {
            Some(info) => info.number("rank_id").or_else(|| mindspore_rank(info)),
            None => reader.session.sites().find_map(|site| site.rank()),
        };
        let (types, activities) = (config("/experimental_config/_export_type"), config("/common_config/activities"));
        let clock = clock(&info.clone().unwrap_or_default(), reader).unwrap_or_else(|| {
            reader.health.find(&NO_CLOCK, folder, "nothing tells what its time stamps count");
            Clock::monotonic(&WallClockReading { epoch_micros: 0, monotonic_nanos: 0 })
        });
        Self {
            level,
            rank,
            database_only: lists(types, "db") && !lists(types, "text"),
            wants_cpu: lists(activities, "ProfilerActivity.CPU"),
            wants_npu: lists(activities, "ProfilerActivity.NPU"),
            wants_memory: config("/common_config/profile_memory") == Some(&Value::Bool(true)),
            cann_release: info.as_ref().and_then(|info| info.text("cann_version")?.split('.').next()?.parse().ok()),
            clock,
        }
    }
}

fn read_info(folder: &Path, reader: &Reader) -> Option<Document> {
    let (path, cause) = match folder::info_file(folder).map(|path| (Document::read(&path), path)) {
        Some((Ok(info), _)) => return Some(info),
        Some((Err(cause), path)) => (path, format!("it is unusable: {cause}")),
        None => (folder.join("profiler_info.json"), "it is missing, so the profiler did not stop properly".into()),
    };
    reader.health.find(&NO_INFO, &path, cause);
    None
}

fn mindspore_rank(info: &Document) -> Option<u32> {
    Document(info.0.get("ms_profiler_info")?.as_object()?.clone()).number("rank_id")
}

/// Whether a setting is this word, or a list that has it.
fn lists(setting: Option<&Value>, word: &str) -> bool {
    setting.is_some_and(|value| value == word || value.as_array().is_some_and(|all| all.iter().any(|one| one == word)))
}

/// The capture's host clock where it counts the same ticks, so that a launch lies inside the operator that made it.
fn clock(info: &Document, reader: &Reader) -> Option<Clock> {
    let part = |key| Document(info.0.get(key).and_then(Value::as_object).cloned().unwrap_or_default());
    let (start, end) = (part("start_info"), part("end_info"));
    let nanos = |part: &Document, key| part.number::<u64>(key).filter(|&nanos| nanos <= LATEST as u64);
    let host = reader.session.host.as_ref();
    let wall = reader.session.sites().next().map(|site| site.clock).or_else(|| {
        let (epoch, monotonic) = (nanos(&end, "collectionTimeEnd")?, nanos(&end, "MonotonicTimeEnd")?);
        Some(Clock::monotonic(&WallClockReading {
            epoch_micros: epoch / 1000,
            monotonic_nanos: monotonic.saturating_sub(epoch % 1000),
        }))
    })?;
    let began = nanos(&start, "start_monotonic");
    let host_counts = host.is_some_and(|site| site.host_reading.is_some() && stated_host_mhz(&site.info).is_some());
    let own = || {
        let mhz = start.number::<f64>("freq").filter(|mhz| PLAUSIBLE_MHZ.contains(mhz))?;
        Some(wall.counting(start.number::<u64>("start_cnt")?.into(), began? as i64, mhz))
    };
    match start.0.get("syscnt_enable").and_then(Value::as_bool) {
        Some(false) => Some(wall.counting(began.unwrap_or(0).into(), began.unwrap_or(0) as i64, 1000.0)),
        Some(true) if !host_counts => own().or(host.map(|site| site.clock)),
        _ => host.map(|site| site.clock),
    }
}
