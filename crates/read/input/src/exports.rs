//! Makes a trace from the exported files of one run.

use std::path::{Path, PathBuf};

use npuprof_base::health::{Report, Status};
use npuprof_base::{Code, Error, Health, LATEST};
use npuprof_format::metadata::{Document, read_text};
use npuprof_model::{Fact, Interval, Nanos, Needs, ParallelGroup, Source, Strings, Trace, TraceId};
use npuprof_tables::{Table, TableKind};

use crate::discovery::{ExportedFile, Role};

pub const UNREADABLE: Code =
    Code::loss("unreadable-export", "the run's other files were used; copy or export this one again");
const EARLIER_LOSS: Code =
    Code::loss("loss-before-export", "the exported files lack it too; this file has the details");
pub const NO_GROUPS: Code =
    Code::note("unreadable-metadata", "collectives are not told apart by parallel group; copy the file again");

/// What the files can make a trace of, the richest first. There is always one.
pub fn sources_in(files: &[ExportedFile]) -> Vec<Source> {
    let source = |file: &ExportedFile| match file.role {
        Role::Database => Some(Source::Database),
        Role::Timeline | Role::Table(TableKind::Kernels) => Some(Source::Text),
        Role::Table(TableKind::OpInfo) => Some(Source::Opprof),
        Role::Kineto => Some(Source::Kineto),
        _ => None,
    };
    let mut sources: Vec<_> = files.iter().filter_map(source).collect();
    sources.sort();
    sources.dedup();
    if sources.is_empty() { vec![Source::Text] } else { sources }
}

/// From `profiler_info.json`.
pub fn collection_time(info: &Document) -> Option<Interval> {
    let nanos = |part: &str, key| {
        let part = Document(info.0.get(part)?.as_object()?.clone());
        part.number::<Nanos>(key).filter(|nanos| (1..=LATEST).contains(nanos))
    };
    let end = nanos("end_info", "collectionTimeEnd")?;
    let lasted = nanos("end_info", "MonotonicTimeEnd").zip(nanos("start_info", "start_monotonic"));
    Some(Interval { start: end - lasted.map_or(0, |(end, start)| end - start).clamp(0, end), end })
}

/// From `profiler_metadata.json`.
pub fn add_groups(trace: &mut Trace, path: &Path) {
    let read = || {
        let metadata: serde_json::Value = serde_json::from_str(&read_text(path)?)?;
        std::io::Result::Ok(metadata.get("parallel_group_info").map(ParallelGroup::all_in).transpose()?)
    };
    match read() {
        Ok(groups) => trace.groups = groups.unwrap_or_default(),
        Err(cause) => trace.health.find(&NO_GROUPS, path, format!("it is unusable: {cause}")),
    }
}

pub fn tables_in(files: &[ExportedFile]) -> Vec<Table> {
    files.iter().filter_map(|file| file.table.clone()).collect()
}

/// A finished trace from one of the [sources](sources_in), completed from the tables. Findings name files below `folder`.
pub fn load(files: &[ExportedFile], folder: &Path, id: TraceId, needs: Needs) -> Trace {
    let with = |role| files.iter().filter(move |file| file.role == role);
    let paths_of = |role| with(role).map(|file| file.path.clone()).collect::<Vec<PathBuf>>();
    let (source, health) = (id.source, Health::new(folder));
    let mut trace = Trace::new(id.clone(), Strings::default(), health.clone());
    let timeline = paths_of(if source == Source::Kineto { Role::Kineto } else { Role::Timeline });
    let outcome = match source {
        Source::Database => npuprof_database::read(&paths_of(Role::Database)[0], needs, &mut trace),
        Source::Text | Source::Kineto if !timeline.is_empty() => npuprof_timeline::read(&timeline, needs, &mut trace),
        _ => Ok(()),
    };
    if let Err(error) = outcome {
        report_failure(&health, error, folder);
        trace = Trace::new(id, Strings::default(), health);
    }
    with(Role::Damaged).for_each(|file| trace.health.find(&UNREADABLE, &file.path, &*file.fault));
    for file in with(Role::Health).filter(|health| may_describe(health, files)) {
        report_earlier_losses(&trace.health, &file.path);
    }
    if let Some(metadata) = with(Role::Metadata).next().filter(|_| trace.groups.is_empty()) {
        add_groups(&mut trace, &metadata.path);
    }
    let info = with(Role::Info).find_map(|file| Document::read(&file.path).ok());
    if info.is_some() {
        trace.has.add(Fact::Framework);
    }
    let mut tables = tables_in(files);
    if source == Source::Database && trace.devices.iter().any(|device| !device.kernels.is_empty()) {
        let has_memory = trace.devices.iter().any(|device| !device.allocations.is_empty());
        tables.retain(|table| table.kind != TableKind::Kernels && !(has_memory && table.kind.is_of_memory()));
    }
    let began = info.as_ref().and_then(collection_time).map(|time| time.start);
    let stated_start = trace.start;
    trace.start = if stated_start == 0 { began.unwrap_or(0) } else { stated_start };
    npuprof_tables::complete(&mut trace, &tables, needs);
    trace.finish();
    if stated_start == 0 {
        trace.start = trace.extent().map_or(trace.start, |extent| extent.start.min(trace.start));
    }
    trace
}

/// Turns the failure to read one file into a finding, so that the run's other files can be used.
pub fn report_failure(health: &Health, error: Error, folder: &Path) {
    match error {
        Error::Input { path, cause, .. } => health.find(&UNREADABLE, &path, cause),
        Error::Read { path, cause } => health.find(&UNREADABLE, &path, format!("it cannot be read: {cause}")),
        error => health.find(&UNREADABLE, folder, error.to_string()),
    }
}

/// A health file in a profile's `PROF_*` folder says nothing of the exports in its `ASCEND_PROFILER_OUTPUT`.
fn may_describe(health: &ExportedFile, files: &[ExportedFile]) -> bool {
    let capture = health.path.ancestors().nth(2).unwrap_or(Path::new(""));
    let mut main = files.iter().filter(|file| file.role.is_main()).peekable();
    main.peek().is_none() || main.any(|file| file.path.starts_with(capture))
}

/// What was lost from the raw data is missing from what npuprof exported of it.
fn report_earlier_losses(health: &Health, path: &Path) {
    let report = read_text(path).ok().and_then(|text| serde_json::from_str::<Report>(&text).ok());
    // An export that found nothing usable wrote none of the files that lie here.
    let report = report.filter(|report| report.status != Status::Unusable);
    if let Some(loss) = report.as_ref().and_then(|report| report.losses().next()) {
        let place = if loss.file == "." { String::new() } else { format!("{}: ", loss.file) };
        health.find(&EARLIER_LOSS, path, format!("data was lost before the export: {place}{}", loss.cause));
    }
}

/// The health of a trace, with what the files of an Ascend profile lack and how to get it.
pub fn report_of(trace: &Trace) -> Report {
    let facts = [
        (Fact::Kernels, "kernels"),
        (Fact::KernelShapes, "shapes of kernels"),
        (Fact::Counters, "counters"),
        (Fact::Launches, "launches"),
        (Fact::Operators, "operators"),
        (Fact::Allocations, "allocations"),
    ];
    let is_expected = |fact| match fact {
        _ if !matches!(trace.id.source, Source::Database | Source::Text) => false,
        Fact::KernelShapes | Fact::Counters => trace.has.contains(Fact::Kernels),
        Fact::Operators | Fact::Allocations => trace.has.contains(Fact::Framework),
        _ => true,
    };
    for (fact, name) in facts.into_iter().filter(|&(fact, _)| is_expected(fact) && !trace.has.contains(fact)) {
        let file = match fact {
            Fact::KernelShapes if trace.has.contains(Fact::KernelTypes) => "",
            Fact::KernelShapes | Fact::Counters if trace.id.source == Source::Text => {
                "the table of kernels of a run with "
            }
            Fact::Allocations if trace.id.source == Source::Text => "operator_memory.csv of a run with ",
            _ => "",
        };
        trace.health.absent(name, format!("they need {file}{}", trace.has.how_to_record(fact)));
    }
    trace.health.report()
}
