//! The memory of a device over the selected time, from whichever sources recorded it, and the holders of its peak.

use std::cmp::Reverse;

use npuprof_allocations::{DeviceMemory, Memory};
use npuprof_insight::{By, Scope, Selection};
use npuprof_model::{Fact, Interval, Intervals, Nanos, Quantity, Series, Trace};
use serde_json::{Value, json};

const MAX_DEVICES: usize = 16;
const MAX_HOLDERS: usize = 30;
/// Each has its lowest, its highest and its last point.
const MAX_STRETCHES: Nanos = 250;

/// A time and a number of bytes.
type Point = (Nanos, u64);

pub(crate) struct MemoryUse {
    capture: u32,
    device: u16,
    name: String,
    axis: Interval,
    curves: Vec<Thinned>,
    /// The peak that `npuprof memory` gives, or else that of the first curve.
    peak: Point,
    /// For each grouping, names with their bytes.
    holders: Vec<(&'static str, Vec<(String, u64)>)>,
}

struct Thinned {
    name: String,
    points: Vec<Point>,
    peak: Point,
}

/// What tells most about the program's own tensors comes first.
fn priority(quantity: Quantity) -> impl Ord {
    match quantity {
        Quantity::Allocated(pool) => (0, Some(pool)),
        Quantity::Reserved(pool) => (1, Some(pool)),
        Quantity::UsedByApplication => (2, None),
        _ => (3, None),
    }
}

/// The selected windows, or else the time in which the job worked or allocated. Samplers run far longer than that.
fn windows_of(scope: &Scope, series: &[&Series]) -> Intervals {
    let extent =
        |series: &&Series| Some(Interval { start: series.points.first()?.0, end: series.points.last()?.0 + 1 });
    let logged = series.iter().filter(|series| matches!(series.quantity, Quantity::Allocated(_))).filter_map(extent);
    let job = logged.chain(scope.device.extent()).reduce(Interval::hull);
    let whole = || job.or_else(|| series.iter().filter_map(extent).reduce(Interval::hull)).into_iter().collect();
    scope.host_windows().unwrap_or_else(whole)
}

/// The points in a window, after the value that holds when it opens.
fn within(series: &Series, window: Interval) -> impl Iterator<Item = Point> {
    let (before, later) = series.points.split_at(series.points.partition_point(|&(time, _)| time < window.start));
    let held = before.last().map(|&(_, size)| (window.start, size));
    let inside = later.iter().copied().take_while(move |&(time, _)| time < window.end);
    held.into_iter().chain(inside).map(|(time, size)| (time, size as u64))
}

/// A few hundred points, among them the first at which the peak is reached.
fn thinned(points: &[Point], axis: Interval) -> Vec<Point> {
    let stretch = |point: &Point| (point.0 - axis.start) / (axis.duration() / MAX_STRETCHES + 1);
    let extremes = |points: &[Point]| {
        let places = || 0..points.len();
        let lowest = places().min_by_key(|&place| points[place].1);
        let mut kept = [lowest, places().min_by_key(|&place| Reverse(points[place].1)), places().last()];
        kept.sort();
        kept.map(|place| place.map(|place| points[place]))
    };
    let mut kept: Vec<_> = points.chunk_by(|a, b| stretch(a) == stretch(b)).flat_map(extremes).flatten().collect();
    kept.dedup();
    kept
}

fn holders_of(answer: &DeviceMemory) -> Vec<(String, u64)> {
    let (listed, rest) = answer.holders.split_at(answer.holders.len().min(MAX_HOLDERS));
    let mut rows: Vec<_> = listed.iter().map(|holder| (holder.name.clone(), holder.bytes)).collect();
    rows.push((
        format!("({} others)", rest.len()),
        rest.iter().fold(0, |sum, holder| holder.bytes.saturating_add(sum)),
    ));
    rows.insert(0, ("(allocated before profiling)".into(), answer.untracked_bytes));
    rows.retain(|&(_, bytes)| bytes > 0);
    rows
}

impl MemoryUse {
    pub fn all_of(trace: &Trace, selection: &Selection, scopes: &[Scope]) -> Vec<Self> {
        let is_possible = |by: &By| {
            trace.has.contains(Fact::Allocations)
                && (*by == By::Operator || by.needs().is_some_and(|fact| trace.has.contains(fact)))
        };
        let groupings = [By::Operator, By::Module, By::Line].into_iter().filter(is_possible);
        let answers: Vec<_> = groupings.map(|by| Memory::of(trace, selection, by)).collect();
        scopes.iter().filter_map(|scope| Self::of(scope, &answers)).collect()
    }

    fn of(scope: &Scope, answers: &[Memory]) -> Option<Self> {
        let Scope { trace, device, .. } = *scope;
        let mut series: Vec<_> = device.series.iter().filter(|series| series.quantity.is_memory()).collect();
        series.sort_by_key(|series| priority(series.quantity));
        let windows = windows_of(scope, &series);
        let axis = windows.first()?.hull(*windows.last()?);
        let curve = |series: &Series| {
            let points = thinned(&windows.iter().flat_map(|&window| within(series, window)).collect::<Vec<_>>(), axis);
            let peak = points.iter().copied().min_by_key(|&(_, size)| Reverse(size))?;
            Some(Thinned { name: series.quantity.name(&trace.strings).into(), points, peak })
        };
        let curves: Vec<_> = series.into_iter().filter_map(curve).collect();
        let name = format!("{}, device {}", crate::label_of(&trace.id), device.id);
        let own = answers.iter().filter_map(|answer| {
            Some((answer.by, answer.devices.iter().find(|one| one.device == device.id && one.pool.is_some())?))
        });
        let peak = own
            .clone()
            .map(|(_, own)| (own.at_ns, own.peak_bytes))
            .chain(curves.first().map(|curve| curve.peak))
            .next()?;
        let holders = own.map(|(by, own)| (by.name(), holders_of(own))).collect();
        Some(Self { capture: trace.id.capture, device: device.id, name, axis, curves, peak, holders })
    }

    pub fn to_json(&self, origin: Nanos) -> Value {
        let relative = |(time, size): Point| (time - origin, size);
        let curves = self.curves.iter().map(|Thinned { name, points, peak }| {
            json!({ "name": name, "points": points.iter().copied().map(relative).collect::<Vec<_>>(), "peak": relative(*peak) })
        });
        json!({
            "name": self.name,
            "capture": self.capture,
            "from": self.axis.start - origin,
            "to": self.axis.end - origin,
            "curves": curves.collect::<Value>(),
            "peak": relative(self.peak),
            "holders": self.holders,
        })
    }
}

pub(crate) fn keep_highest(all: &mut Vec<MemoryUse>) {
    all.sort_by_key(|one| (Reverse(one.peak.1), one.capture, one.device));
    all.truncate(MAX_DEVICES);
}
