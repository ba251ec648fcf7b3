//! The program's marks and ranges.

use npuprof_capture::Profile;
use npuprof_capture::markers::{self as raw, DeviceMarker, Family};
use npuprof_model::{Interval, Marker, MarkerRun};

use crate::device::known;

pub(crate) fn of(profile: &Profile) -> Vec<Marker> {
    let markers = &profile.markers;
    let run = |run: &DeviceMarker| MarkerRun {
        span: Interval { start: run.start, end: run.end.max(run.start) },
        device: run.device,
        stream: run.stream.into(),
    };
    let describe = |(index, marker): (usize, &raw::Marker)| {
        let origin = markers.origin(marker);
        Marker {
            span: Interval { start: marker.start, end: marker.end.max(marker.start) },
            name: marker.message,
            domain: if let Family::Mstx { domain } = origin.family { known(domain) } else { None },
            thread: origin.thread,
            is_range: origin.event.is_range() || marker.start < marker.end,
            runs: markers.on_device(index).iter().map(run).collect(),
        }
    };
    markers.host.iter().enumerate().map(describe).collect()
}
