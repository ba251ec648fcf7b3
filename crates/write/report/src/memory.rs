//! The memory of devices over time, from whichever sources recorded it.

use std::cmp::Reverse;

use npuprof_base::Nanos;
use npuprof_insight::{Scope, Top};
use serde_json::{Value, json};

const MAX_DEVICES: usize = 16;
/// Each has its lowest and its highest point.
const MAX_STRETCHES: Nanos = 300;

/// The curves of one device.
pub(super) struct Series {
    /// The rank, its repeat and the device.
    owner: (u32, u32, u16),
    curves: Vec<(String, Vec<Point>)>,
}

/// A time and a number of bytes.
type Point = (Nanos, u64);

pub(super) fn of(scopes: &[Scope]) -> Vec<Series> {
    let of_device = |scope: &Scope| {
        let (trace, series) = (scope.trace, scope.device.series.iter().filter(|series| series.quantity.is_memory()));
        let curves = series.map(|series| {
            let points = series.points.iter().map(|&(time, bytes)| (time, bytes as u64)).collect();
            (series.quantity.name(&trace.strings).to_owned(), thinned(points, scope))
        });
        let curves: Vec<_> = curves.filter(|(_, points)| !points.is_empty()).collect();
        (!curves.is_empty()).then_some(Series { owner: (trace.id.rank, trace.id.repeat, scope.device.id), curves })
    };
    scopes.iter().filter_map(of_device).collect()
}

/// A few hundred points from the first selected moment to the last, among them every peak.
fn thinned(mut points: Vec<Point>, scope: &Scope) -> Vec<Point> {
    if let Some(windows) = &scope.windows {
        let edges = windows.first().zip(windows.last());
        points.retain(|(time, _)| edges.is_some_and(|(first, last)| (first.start..last.end).contains(time)));
    }
    points.sort_by_key(|&(time, _)| time);
    let Some((&(start, _), &last)) = points.first().zip(points.last()) else { return points };
    let stretch = |point: &Point| (point.0 - start) / ((last.0 - start) / MAX_STRETCHES + 1);
    let extremes = |points: &[Point]| {
        let by_bytes = |point: &&Point| point.1;
        let mut both = [points.iter().min_by_key(by_bytes).copied(), points.iter().max_by_key(by_bytes).copied()];
        both.sort();
        both.into_iter().flatten()
    };
    let mut kept: Vec<_> = points.chunk_by(|a, b| stretch(a) == stretch(b)).flat_map(extremes).chain([last]).collect();
    kept.dedup();
    kept
}

pub(super) fn keep_highest(all: &mut Vec<Series>) {
    let peak = |series: &Series| series.curves.iter().flat_map(|(_, points)| points).map(|point| point.1).max();
    all.sort_by_cached_key(|series| (Reverse(peak(series)), series.owner));
    all.truncate(MAX_DEVICES);
}

pub(super) fn charts(all: Vec<Series>, top: &Top) -> Value {
    let first_point = || all.iter().flat_map(|series| &series.curves).map(|(_, points)| points[0].0).min();
    let origin = if top.devices.is_empty() { first_point().unwrap_or(0) } else { top.start_ns };
    let chart = |Series { owner: (rank, _, device), curves }: &Series| {
        let curves = curves.iter().map(|(name, points)| {
            let points: Vec<_> = points.iter().map(|&(time, bytes)| (time - origin, bytes)).collect();
            json!({ "name": name, "points": points })
        });
        json!({ "name": format!("Rank {rank}, device {device}"), "curves": curves.collect::<Value>() })
    };
    all.iter().map(chart).collect()
}
