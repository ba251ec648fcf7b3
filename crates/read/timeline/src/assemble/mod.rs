//! Puts the records of a whole timeline together into a trace.

mod arrows;
mod collectives;
mod gpu;
mod iterations;
mod kineto;

use npuprof_base::LargeVec;
use npuprof_exported::{Calls, add_points, hardware};
use npuprof_model::{Category, Frame, HostSpan, Series, SpanKind, Step, Trace};

pub use self::kineto::Header;
use crate::collect::Shared;
use crate::records::{Lane, Records};

/// The events of these lanes look like tasks, but are a DPU's or the parts of another task.
const NO_STREAMS: [&str; 2] = ["CANN", "Fusion Task"];
const COLLECTIVES: [&str; 2] = ["Communication", "HCCL"];
/// The lanes of frameworks whose operators have no category.
const FRAMEWORKS: [&str; 2] = ["MindSpore", "Python"];
/// A lane's id has its device in the last five bits, or this number if the lane is the host's.
const HOST: u64 = 31;

/// The least id that packs a process id, a sort index and a device. Smaller ones are plain numbers.
const LEAST_PACKED: u64 = 1 << 10;

/// A lane with its device, which is `None` for the host.
type Placed = (Option<u16>, Lane);

pub fn assemble(mut records: Records, shared: Shared, header: &Header, trace: &mut Trace) {
    header.shift_to_epoch(&mut records);
    let mut by_id: Vec<_> = records.lanes.into_iter().collect();
    // A device's tasks must be there before the collectives that claim some of them.
    by_id.sort_by_key(|(id, lane)| (!lane.transfers.is_empty(), *id));
    let mut lanes: Vec<Placed> = by_id.into_iter().map(|(id, lane)| (device_of(id, &lane), lane)).collect();
    for (_, lane) in &mut lanes {
        explain(lane, &shared, &mut records.spans);
    }
    trace.ops = shared.ops.into_values();
    trace.markers = records.markers;
    trace.host = shared.host.build(records.spans);

    let arrows = arrows::ArrowStarts::new(records.arrow_starts);
    arrows.add_marker_runs(&lanes, &mut trace.markers);
    iterations::add_steps(&lanes, trace);
    let calls = Calls::of(&trace.host);
    for (_, lane) in &mut lanes {
        arrows.find_causes(lane, &calls, &trace.host);
        if lane.gpu.is_some() {
            gpu::set_backlog_aside(lane, &calls, trace);
        }
    }
    lanes.into_iter().for_each(|(device, lane)| add_lane(device, lane, trace));
    // Some versions write the lane of the clock twice.
    for Series { points, .. } in trace.devices.iter_mut().flat_map(|device| &mut device.series).chain(&mut trace.series)
    {
        points.sort_by_key(|&(time, _)| time);
        points.dedup();
    }

    trace.devices.iter_mut().for_each(|device| device.hardware = hardware(None, &device.series));
    header.describe(trace);
    gpu::add_allocations(records.memory, trace);
}

/// Newer exports label a lane `NPU 3`. Older ones only pack the device into the lane's id, below its sort index.
fn device_of(id: u64, lane: &Lane) -> Option<u16> {
    let label = lane.label.as_deref().unwrap_or_default();
    let is_packed =
        id >= LEAST_PACKED && lane.sort_index.is_none_or(|index| index.cast_unsigned() % 32 == (id >> 5) % 32);
    match label.strip_prefix("NPU").map(|number| number.trim().parse()) {
        _ if lane.gpu.is_some() => lane.gpu,
        Some(Ok(device)) => Some(device),
        _ if label == "CPU" || is_packed && id % 32 == HOST => None,
        _ => Some(if is_packed { (id % 32) as u16 } else { 0 }),
    }
}

/// Uses the name of a lane, if it has one, to drop what only looked like work and to find what did not.
fn explain(lane: &mut Lane, shared: &Shared, spans: &mut LargeVec<HostSpan>) {
    let Some(name) = lane.name.clone().filter(|_| lane.gpu.is_none()) else { return };
    if NO_STREAMS.contains(&name.as_str()) {
        (lane.kernels, lane.tasks, lane.collectives) = Default::default();
    }
    if COLLECTIVES.contains(&name.as_str()) {
        collectives::find_unexplained(lane, &shared.strings);
    }
    if FRAMEWORKS.contains(&name.as_str()) {
        spans.extend(lane.unexplained.drain(..).map(|event| {
            let category = match &shared.strings[event.name] {
                name if Step::number_in(name).is_some() => Category::Annotation,
                name if Frame::parse(&shared.strings, name).is_some() => Category::Python,
                _ => Category::Operator,
            };
            let kind = SpanKind { category, name: event.name, thread: event.thread, ..SpanKind::default() };
            HostSpan::new(shared.host.kind(&kind), event.span.start, event.span.end, None)
        }));
    }
}

fn add_lane(device: Option<u16>, mut lane: Lane, trace: &mut Trace) {
    let series = std::mem::take(&mut lane.series);
    let has_work = !(lane.kernels.is_empty() && lane.tasks.is_empty() && lane.collectives.is_empty());
    if !has_work && (device.is_none() || series.is_empty()) {
        return series.into_iter().for_each(|series| add_points(&mut trace.series, series.quantity, series.points));
    }
    let strings = trace.strings.clone();
    let device = trace.device_mut(device.unwrap_or(0));
    series.into_iter().for_each(|series| add_points(&mut device.series, series.quantity, series.points));
    take_over(&mut device.kernels, &mut lane.kernels);
    take_over(&mut device.tasks, &mut lane.tasks);
    collectives::add(lane, device, &strings);
}

/// Appends, and copies nothing if the list was empty.
fn take_over<T: Copy>(all: &mut LargeVec<T>, more: &mut LargeVec<T>) {
    if all.is_empty() { std::mem::swap(all, more) } else { all.extend_from_slice(&std::mem::take(more)) }
}
