//! What a rank moved over each kind of link, on all streams.

use std::ops::Index;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{millis, ratio};

/// Data that was moved, and how long that took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Volume {
    pub bytes: u128,
    /// In nanoseconds.
    pub time: f64,
    pub packets: u64,
    /// The number of packets that are large enough to saturate their link.
    pub large_packets: u64,
}

impl Volume {
    pub(crate) fn packet(bytes: u128, time: f64, large_above: u128) -> Self {
        Self { bytes, time, packets: 1, large_packets: (bytes > large_above).into() }
    }

    pub fn add(&mut self, other: &Self) {
        self.bytes += other.bytes;
        self.time += other.time;
        self.packets += other.packets;
        self.large_packets += other.large_packets;
    }

    pub fn megabytes(&self) -> f64 {
        self.bytes as f64 / 1e6
    }

    pub fn millis(&self) -> f64 {
        millis(self.time)
    }

    /// In GB/s.
    pub fn bandwidth(&self) -> f64 {
        ratio(self.bytes as f64, self.time)
    }

    pub fn large_packet_ratio(&self) -> f64 {
        ratio(self.large_packets as f64, self.packets as f64)
    }

    /// The share of a link's nominal GB/s. Readers of the documents know an unknown one by a negative share.
    pub(crate) fn utilization(&self, nominal: Option<f64>) -> f64 {
        ratio(self.bandwidth(), nominal.unwrap_or(-1.0))
    }

    pub(crate) fn serialize_entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        map.serialize_entry("Transit Size(MB)", &self.megabytes())?;
        map.serialize_entry("Transit Time(ms)", &self.millis())?;
        map.serialize_entry("Bandwidth(GB/s)", &self.bandwidth())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Rdma,
    Hccs,
    Pcie,
    /// The sum of all but RDMA, with the links that have no channel of their own.
    Sdma,
    Sio,
}

impl Channel {
    pub const ALL: [Self; 5] = [Self::Rdma, Self::Hccs, Self::Pcie, Self::Sdma, Self::Sio];

    pub fn name(self) -> &'static str {
        ["RDMA", "HCCS", "PCIE", "SDMA", "SIO"][self as usize]
    }
}

/// The packets of one size.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub bytes: u128,
    pub count: u64,
    /// In nanoseconds.
    pub time: f64,
}

impl Size {
    pub fn megabytes(&self) -> f64 {
        self.bytes as f64 / 1e6
    }

    /// Its megabytes as Python prints them, since readers match these keys as text.
    pub fn key(&self) -> String {
        format!("{:?}", self.megabytes()).replace("e-", "e-0")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Load {
    pub volume: Volume,
    /// In order of size.
    pub sizes: Vec<Size>,
}

impl Load {
    /// Merges the entries that have the same packet size.
    fn settle(&mut self) {
        self.sizes.sort_by_key(|size| size.bytes);
        self.sizes.dedup_by(|next, kept| {
            let is_same = next.bytes == kept.bytes;
            if is_same {
                (kept.count, kept.time) = (kept.count + next.count, kept.time + next.time);
            }
            is_same
        });
        self.sizes.shrink_to_fit();
    }
}

#[derive(Clone, Debug, Default)]
pub struct Traffic([Load; 5]);

impl Index<Channel> for Traffic {
    type Output = Load;

    fn index(&self, channel: Channel) -> &Load {
        &self.0[channel as usize]
    }
}

impl Traffic {
    /// [`Self::settle`] must follow this and [`Self::append`].
    pub(crate) fn add_packet(&mut self, channel: Channel, packet: Volume) {
        self.0[channel as usize].sizes.push(Size { bytes: packet.bytes, count: 1, time: packet.time });
        if channel != Channel::Sdma {
            self.0[channel as usize].volume.add(&packet);
        }
        if channel != Channel::Rdma {
            self.0[Channel::Sdma as usize].volume.add(&Volume { large_packets: 0, ..packet });
        }
    }

    pub(crate) fn append(&mut self, other: &Self) {
        for (load, other) in self.0.iter_mut().zip(&other.0) {
            load.volume.add(&other.volume);
            load.sizes.extend(&other.sizes);
        }
    }

    pub(crate) fn settle(&mut self) {
        self.0.iter_mut().for_each(Load::settle);
    }
}

impl Serialize for Traffic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Channel::ALL.map(|channel| (channel.name(), &self[channel])))
    }
}

impl Serialize for Load {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Sizes<'a>(&'a [Size]);
        impl Serialize for Sizes<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().map(|size| (size.key(), (size.count, millis(size.time)))))
            }
        }
        let mut map = serializer.serialize_map(None)?;
        self.volume.serialize_entries(&mut map)?;
        map.serialize_entry("Large Packet Ratio", &self.volume.large_packet_ratio())?;
        map.serialize_entry("Size Distribution", &Sizes(&self.sizes))?;
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_spelled_as_in_python() {
        let keys = [0, 4, 64, 100, 1_818_624, 2_000_000].map(|bytes| Size { bytes, count: 1, time: 0.0 }.key());
        assert_eq!(keys, ["0.0", "4e-06", "6.4e-05", "0.0001", "1.818624", "2.0"]);
    }
}
