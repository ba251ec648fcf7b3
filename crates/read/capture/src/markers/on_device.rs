//! Turns the points that a device passed into marks and ranges.
//!
//! Both ends of a range bear the marker's id, and a graph passes them again at each replay. So the points of one id
//! are paired two by two, in order of time.

use npuprof_base::units::agreeing;
use npuprof_format::marker::{MARK_TAG, RANGE_TAG};
use rustc_hash::FxHashMap;

use super::{DeviceMarker, Markers};
use crate::device::Point;
use crate::{Code, Device, Reader, Site};

const SOURCE: &str = "ts_track";

const HALF_RANGE: Code =
    Code::note("range-at-edge", "end each range, and synchronize the device, before stopping the profiler");

pub fn read(reader: &Reader, devices: &[Device], markers: &Markers) -> Vec<DeviceMarker> {
    let mut hosts: FxHashMap<u64, Option<u32>> = devices.iter().flat_map(points).map(|at| (at.index, None)).collect();
    if hosts.is_empty() {
        return Vec::new();
    }
    for (marker, index) in markers.host.iter().zip(0..) {
        if let Some(host) = markers.id(marker).and_then(|id| hosts.get_mut(&id)) {
            host.get_or_insert(index);
        }
    }
    let mut all = Vec::new();
    for (device, site) in devices.iter().zip(&reader.session.devices) {
        let tags_ranges = tags_ranges(site);
        let is_range = |point: &Point| match hosts[&point.index] {
            _ if point.tag == RANGE_TAG => true,
            Some(host) => markers.origin(&markers.host[host as usize]).event.is_range(),
            None => !tags_ranges,
        };
        let mut passed = pair(reader, site, device, is_range);
        reader.drop_early(site, SOURCE, &mut passed, |marker| marker.start);
        all.extend(passed.into_iter().map(|marker| DeviceMarker { host: hosts[&marker.id], ..marker }));
    }
    all.sort_by_key(|marker| (marker.host, marker.device, marker.start));
    all
}

fn points(device: &Device) -> impl Iterator<Item = &Point> {
    device.firmware.points.iter().filter(|point| matches!(point.tag, MARK_TAG | RANGE_TAG))
}

/// Whether the ends of ranges have a tag of their own, as they do from CANN 9.1.
fn tags_ranges(site: &Site) -> bool {
    let mut numbers = site.info.text("cannVersion").unwrap_or_default().split('.').map(|part| part.parse::<u32>().ok());
    (numbers.next().flatten(), numbers.next().flatten()) >= (Some(9), Some(1))
}

fn pair(reader: &Reader, site: &Site, device: &Device, is_range: impl Fn(&Point) -> bool) -> Vec<DeviceMarker> {
    let marker = |first: &Point, end| {
        let Point { time: start, index: id, stream, task, .. } = *first;
        DeviceMarker { start, end, id, host: None, model: first.model as u32, device: device.id, stream, task }
    };
    let (mut passed, mut open) = (Vec::new(), FxHashMap::<u64, &Point>::default());
    for point in points(device) {
        if !is_range(point) {
            passed.push(marker(point, point.time));
        } else if let Some(first) = open.remove(&point.index) {
            passed.push(marker(first, point.time));
        } else {
            open.insert(point.index, point);
        }
    }
    // A lone point with a mark's tag is shown as a mark: without the host's record, that is what it most likely is.
    let halves = open.values().filter(|point| point.tag == RANGE_TAG).count() as u64;
    let mut lone: Vec<_> = open.into_values().filter(|point| point.tag == MARK_TAG).collect();
    lone.sort_by_key(|point| point.index);
    passed.extend(lone.into_iter().map(|point| marker(point, point.time)));
    if halves > 0 {
        reader.skip(site, SOURCE, "one end of a range", halves);
        let cause = format!("{} only one end on the device", agreeing(halves, "range has", "ranges have"));
        reader.find(&HALF_RANGE, site, SOURCE, cause);
    }
    passed
}
