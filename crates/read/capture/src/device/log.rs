//! Reads a device's task log, whichever scheduler wrote it.

use std::collections::BTreeMap;

use npuprof_base::intervals::Interval;
use npuprof_base::{LATEST, LargeVec, Nanos};
use npuprof_format::Ticks;
use npuprof_format::chip::TaskLog;
use npuprof_format::device::{HwtsLog, ShortStarsLog, StarsHeader, StarsLog};
use npuprof_format::stream::Record;
use rustc_hash::FxHashMap;

use super::pairing::{self, Edge, Run};
use super::{DeviceType, Firmware, TaskKey};
use crate::{Code, NO_ID, Reader, Site};

const CUT_BY_EDGE: Code =
    Code::note("task-at-edge", "they are left out; synchronize the device before stopping the profiler");
const HALF_LOGGED: Code =
    Code::loss("task-half-logged", "they are left out; the device dropped records, so collect less at once");

const OFF_THE_CLOCK: Code =
    Code::loss("off-the-clock", "dev_start.log, host_start.log or start_info is wrong; copy the capture again");

/// Far more than the wall clock steps or the device's clock drifts in one collection.
const CLOCK_DRIFT: Nanos = 3_600_000_000_000;

/// A device's runs, not yet linked to the host.
pub struct DeviceLog {
    /// In order of start.
    pub(super) runs: LargeVec<Run>,
    pub firmware: Firmware,
    pub has_wide_streams: bool,
    pub(crate) damage: LogDamage,
}

/// What the log itself shows to be missing.
#[derive(Default)]
pub(crate) struct LogDamage {
    /// The starts and ends that have no partner, in order of time.
    pub orphans: Vec<Edge>,
    /// From the record before lost bytes to the record after them. At the log's end it reaches to [`LATEST`].
    pub gaps: Vec<Interval>,
}

pub(crate) fn source(site: &Site) -> &'static str {
    if site.chip.has_stars() { "stars_soc" } else { "hwts" }
}

impl DeviceLog {
    pub fn read(reader: &Reader, site: &Site, has_wide_streams: bool) -> Self {
        let mut firmware = Firmware::read(reader, site, has_wide_streams);
        let mut gaps = Vec::new();
        let mut edges = read_edges(reader, site, has_wide_streams, &mut gaps);
        edges.extend(std::mem::take(&mut firmware.edges));
        let window = site.start..=site.end.map_or(Nanos::MAX, |end| end.max(site.start) + CLOCK_DRIFT);
        // If all stamps are late, the clock is wrong. If some are, those records are.
        let late = edges.iter().filter(|edge| edge.time > *window.end()).count();
        if (1..edges.len()).contains(&late) {
            edges.retain(|edge| edge.time <= *window.end());
            reader.reject_implausible(site, source(site), late as u64);
        }
        let (mut runs, mut orphans) = pairing::pair(edges);
        if runs.iter().any(|run| run.device_type.is_kernel()) && !runs.iter().any(|run| window.contains(&run.end)) {
            reader.find(&OFF_THE_CLOCK, site, source(site), "by the device's clock, no task ran during the collection");
        }
        let logged = 2 * runs.len() + orphans.len();
        runs.retain(|run| run.end >= site.start);
        orphans.retain(|edge| edge.time >= site.start);
        let early = logged - 2 * runs.len() - orphans.len();
        reader.skip_early(site, source(site), early as u64);
        report_orphans(reader, site, &runs, &orphans);
        Self { runs, firmware, has_wide_streams, damage: LogDamage { orphans, gaps } }
    }
}

fn read_edges(reader: &Reader, site: &Site, has_wide_streams: bool, gaps: &mut Vec<Interval>) -> LargeVec<Edge> {
    let edge = |ticks: Ticks, (stream, task, context), device_type, is_end| {
        Ok(Edge { time: site.clock.time(ticks), key: TaskKey { stream, task, context }, device_type, is_end })
    };
    match site.chip.task_log {
        TaskLog::Stars64 => decode(reader, site, "stars_soc", gaps, |log: &StarsLog| {
            let (stream, task) = log.ids.unpack(has_wide_streams, log.header.entry_type());
            let (context, device_type) = match log.header.kind() {
                StarsHeader::TASK_START | StarsHeader::TASK_END => (NO_ID, DeviceType::Stars(log.header.entry_type())),
                StarsHeader::SUBTASK_START | StarsHeader::SUBTASK_END => {
                    (log.context.get().into(), DeviceType::Context(log.context_type))
                }
                other => return Err(other),
            };
            edge(log.ticks, (stream.into(), task.into(), context), device_type, log.header.kind() & 1 == 1)
        }),
        TaskLog::Stars32 => decode(reader, site, "stars_soc", gaps, |log: &ShortStarsLog| match log.header.kind() {
            kind @ (StarsHeader::TASK_START | StarsHeader::TASK_END) => {
                edge(log.ticks, (0, log.task.get(), NO_ID), DeviceType::ShortStars(log.header.entry_type()), kind == 1)
            }
            other => Err(other),
        }),
        TaskLog::Hwts => {
            let convert = |log: &HwtsLog| match log.bits & 7 {
                kind @ (0 | 1) => {
                    let key = (log.stream.get(), log.task.get().into(), NO_ID);
                    edge(log.ticks, key, DeviceType::Hwts(log.entry_type), kind == 1)
                }
                other => Err(other),
            };
            let mut edges = decode(reader, site, "hwts", gaps, convert);
            edges.extend(decode(reader, site, "hwts.aiv_data", gaps, convert));
            edges
        }
    }
}

/// The edges in a source. For a record that is no start or end, `convert` returns its type as the error.
fn decode<R: Record>(
    reader: &Reader,
    site: &Site,
    source: &str,
    gaps: &mut Vec<Interval>,
    convert: impl Fn(&R) -> Result<Edge, u8> + Sync,
) -> LargeVec<Edge> {
    let (edges, decoded) = reader.decode_with_gaps(site, source, |others: &mut BTreeMap<u8, u64>, _, record| {
        convert(record).map_err(|kind| *others.entry(kind).or_default() += 1).ok()
    });
    gaps.extend(decoded.gaps.iter().map(|&place| Interval {
        start: edges[..place].last().map_or(site.start, |before| before.time),
        end: edges.get(place).map_or(LATEST, |after| after.time),
    }));
    let unknown =
        decoded.chunks.into_iter().flatten().filter(|&(kind, _)| !crate::counters::reads_log_type(site.chip, kind));
    reader.unknown_records(site, source, unknown);
    edges
}

/// A kernel with half its records is an edge effect, unless its stream logged whole tasks before and after it.
fn report_orphans(reader: &Reader, site: &Site, runs: &[Run], orphans: &[Edge]) {
    if orphans.is_empty() {
        return;
    }
    // For each stream, the first end and the last start of a whole task.
    let mut spans = FxHashMap::<u32, (Nanos, Nanos)>::default();
    for run in runs.iter().filter(|run| run.key.context == NO_ID) {
        spans.entry(run.key.stream).or_insert((run.end, 0)).1 = run.start;
    }
    let is_lost = |edge: &&Edge| {
        let amid = spans.get(&edge.key.stream).is_some_and(|&(first, last)| first <= edge.time && edge.time < last);
        // Without stream ids, the tasks before and after it may be of other streams.
        amid && edge.device_type.is_kernel() && site.chip.task_ids_wrap()
    };
    let (lost, at_edge): (Vec<&Edge>, Vec<&Edge>) = orphans.iter().partition(is_lost);
    for (code, edges) in [(&HALF_LOGGED, lost), (&CUT_BY_EDGE, at_edge)] {
        let Some(Edge { key: TaskKey { stream, task, .. }, .. }) = edges.first() else { continue };
        let ends = edges.iter().filter(|edge| edge.is_end).count() as u64;
        let starts = edges.len() as u64 - ends;
        reader.skip(site, source(site), "start with no end", starts);
        reader.skip(site, source(site), "end with no start", ends);
        let cause =
            format!("tasks with no end: {starts}, with no start: {ends}; the first is task {task} of stream {stream}");
        reader.find(code, site, source(site), cause);
    }
}
