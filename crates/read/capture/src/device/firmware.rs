//! What the scheduler's firmware logs in `ts_track`.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_format::device::{self, FirmwareRecord, TaskState, TracePoint};

use super::pairing::Edge;
use super::{DeviceType, Flip, TaskKey};
use crate::{NO_ID, Reader, Site};

const SOURCE: &str = "ts_track";

/// The device passed a point of an iteration, or a marker.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub time: Nanos,
    /// The iteration, or a marker's id.
    pub index: u64,
    pub model: u64,
    pub stream: u16,
    pub task: u16,
    pub tag: u16,
}

/// Each list is in order of time.
#[derive(Default)]
pub struct Firmware {
    pub points: Vec<Point>,
    pub flips: Vec<Flip>,
    /// The starts and ends of the tasks that the firmware runs itself.
    pub(super) edges: Vec<Edge>,
}

impl Firmware {
    pub fn read(reader: &Reader, site: &Site, has_wide_streams: bool) -> Self {
        let (mut firmware, mut others) = (Self::default(), BTreeMap::<u8, u64>::new());
        for record in reader.records(site, SOURCE, |record: &FirmwareRecord| Some(*record)) {
            let time = site.clock.time(record.ticks);
            match record.kind {
                FirmwareRecord::TRACE_POINT => {
                    let point: &TracePoint = record.body();
                    let (stream, task) = point.ids.unpack(has_wide_streams, 0);
                    let (index, model, tag) = (point.index.get(), point.model.get(), point.tag.get());
                    firmware.points.push(Point { time, index, model, stream, task, tag });
                }
                FirmwareRecord::FLIP => {
                    let flip: &device::Flip = record.body();
                    let (stream, task) = (flip.stream.get().into(), flip.task.get().into());
                    firmware.flips.push(Flip {
                        at: time,
                        stream,
                        task,
                        destroyed: flip.count.get() == device::Flip::DESTROYED,
                    });
                }
                FirmwareRecord::TASK_STATE => {
                    let state: &TaskState = record.body();
                    let (stream, task) = state.ids.unpack(has_wide_streams, 0);
                    let key = TaskKey { stream: stream.into(), task: task.into(), context: NO_ID };
                    let edge = Edge { time, key, device_type: DeviceType::AI_CPU, is_end: state.state == 2 };
                    firmware
                        .edges
                        .extend((site.chip.firmware_runs_ai_cpu && matches!(state.state, 1 | 2)).then_some(edge));
                }
                kind => *others.entry(kind).or_default() += 1,
            }
        }
        for (kind, count) in others {
            match kind {
                // These records bear no magic number, so a type of 0 is the only sign of a zero-filled part.
                0 => reader.garbage(site, SOURCE, 0, count * size_of::<FirmwareRecord>() as u64),
                1..=FirmwareRecord::FLIP => reader.skip(site, SOURCE, "no output shows this type", count),
                _ => reader.unknown_records(site, SOURCE, [(kind, count)]),
            }
        }
        firmware.points.sort_by_key(|point| point.time);
        firmware.flips.sort_by_key(|flip| flip.at);
        firmware
    }
}
