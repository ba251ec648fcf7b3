//! The user's marks and ranges.

mod messages;
mod on_device;
mod on_host;

use npuprof_base::LargeVec;

use crate::{Device, Nanos, Reader, Sym};

/// The connection id of a marker that has no id. The others count on from it.
const FIRST_CONNECTION: u64 = 4_000_000_000;

/// The number of a kind of marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MarkerEvent(pub u32);

impl MarkerEvent {
    /// By number.
    pub const NAMES: [&str; 4] = ["marker", "push/pop", "start/end", "marker_ex"];

    pub fn name(self) -> &'static str {
        Self::NAMES.get(self.0 as usize).unwrap_or(&"")
    }

    pub fn is_range(self) -> bool {
        matches!(self.0, 1 | 2)
    }
}

/// The interface through which a marker was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Mstx { domain: Sym },
    Msproftx { category: u32, payload_type: i32, message_type: i32 },
}

/// The thread and the call that set a marker. Many markers share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MarkerOrigin {
    pub process: u32,
    pub thread: u32,
    pub event: MarkerEvent,
    pub family: Family,
}

/// A mark or range on a thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marker {
    pub start: Nanos,
    pub end: Nanos,
    /// The id of an mstx marker, or the payload of an msproftx one.
    pub value: u64,
    pub message: Sym,
    origin: u32,
}

/// A mark or range on a stream. One in a graph is passed again at each replay.
#[derive(Clone, Copy, Debug)]
pub struct DeviceMarker {
    pub start: Nanos,
    pub end: Nanos,
    pub id: u64,
    /// Its place in [`Markers::host`], unless the host's record is lost.
    pub host: Option<u32>,
    pub model: u32,
    pub device: u16,
    pub stream: u16,
    pub task: u16,
}

impl DeviceMarker {
    pub fn connection_id(&self) -> u64 {
        connection_id(self.id)
    }
}

#[derive(Default)]
pub struct Markers {
    /// In order of start.
    pub host: LargeVec<Marker>,
    /// In order of their markers on the host, then of device and time.
    pub device: Vec<DeviceMarker>,
    origins: Vec<MarkerOrigin>,
}

impl Markers {
    pub(crate) fn read(reader: &Reader, devices: &[Device]) -> Self {
        let (host, origins) = reader.session.host.as_ref().map(|site| on_host::read(reader, site)).unwrap_or_default();
        let mut markers = Self { host, origins, device: Vec::new() };
        markers.device = on_device::read(reader, devices, &markers);
        markers
    }

    #[inline]
    pub fn origin(&self, marker: &Marker) -> &MarkerOrigin {
        &self.origins[marker.origin as usize]
    }

    /// The threads that made markers, in order.
    pub fn threads(&self) -> std::collections::BTreeSet<u32> {
        self.origins.iter().map(|origin| origin.thread).collect()
    }

    /// `None` for a marker of msproftx, because only mstx has this field.
    #[inline]
    pub fn id(&self, marker: &Marker) -> Option<u64> {
        matches!(self.origin(marker).family, Family::Mstx { .. }).then_some(marker.value)
    }

    /// The connection id, by which the outputs link a marker to its runs on a stream.
    #[inline]
    pub fn connection_id(&self, marker: &Marker) -> u64 {
        self.id(marker).map_or(FIRST_CONNECTION, connection_id)
    }

    /// The runs on a stream of the marker at `index` in [`Self::host`].
    #[inline]
    pub fn on_device(&self, index: usize) -> &[DeviceMarker] {
        let host = Some(index as u32);
        let rest = &self.device[self.device.partition_point(|marker| marker.host < host)..];
        &rest[..npuprof_base::order::partition_near(rest, 0, |marker| marker.host == host)]
    }

    pub fn message(&self, marker: &DeviceMarker) -> Sym {
        marker.host.map_or(Sym::NA, |index| self.host[index as usize].message)
    }
}

fn connection_id(id: u64) -> u64 {
    id.wrapping_add(FIRST_CONNECTION + 1)
}
