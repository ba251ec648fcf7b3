//! The memory of devices over time, from whichever sources recorded it.

use std::cmp::Reverse;

use npuprof_base::Nanos;
use npuprof_system::{Holder, SystemSamples, Timed};
use serde_json::{Value, json};

use crate::{Rank, Scope, Top};

const MAX_DEVICES: usize = 16;
/// Each has its lowest and its highest point.
const MAX_STRETCHES: Nanos = 300;

/// The curves of one device.
pub(super) struct Series {
    /// The rank, its repeat and the device.
    owner: (u32, u32, u16),
    curves: Vec<(&'static str, Vec<Point>)>,
}

/// A time and a number of bytes.
type Point = (Nanos, u64);

pub(super) fn of(rank: &Rank, scopes: &[Scope]) -> Vec<Series> {
    let (profile, bytes) = (rank.profile(), |bytes: i64| bytes.max(0) as u64);
    let (torch, engine) = (
        rank.torch().map_or(&[][..], |torch| &torch.framework.memory.events),
        SystemSamples::of(profile).memory_events(),
    );
    let of_device = |scope: &Scope| {
        let id = scope.device.id;
        let samples = SystemSamples::of(profile).used_memory().of_device(id).map_or(&[][..], Timed::all);
        let used = |holder| {
            samples.iter().filter(|used| used.holder == holder).map(|used| (used.time, used.total())).collect()
        };
        let torch = || torch.iter().filter(|event| !event.is_workspace && i32::from(event.device) == i32::from(id));
        let engine = || engine.iter().filter(|event| event.device == u32::from(id));
        let curves = [
            ("Whole device", used(Holder::Device)),
            ("Application", used(Holder::Application)),
            ("PyTorch reserved", torch().map(|event| (event.time, bytes(event.totals.reserved))).collect()),
            ("PyTorch allocated", torch().map(|event| (event.time, bytes(event.totals.allocated))).collect()),
            ("Graph engine reserved", engine().map(|event| (event.time, event.reserved)).collect()),
            ("Graph engine allocated", engine().map(|event| (event.time, event.allocated)).collect()),
        ];
        let thinned = curves.into_iter().map(|(name, points)| (name, thinned(points, scope)));
        let curves: Vec<_> = thinned.filter(|(_, points)| !points.is_empty()).collect();
        (!curves.is_empty()).then_some(Series { owner: (rank.id(), rank.input.repeat, id), curves })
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
