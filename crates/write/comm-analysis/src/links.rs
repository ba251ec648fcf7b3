//! The matrix: what went from each rank to each other.

use npuprof_capture::comm::codes::{Number, link};
use rustc_hash::FxHashMap;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{Channel, Volume};

/// Numbered as in the answers to queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Hccs = 0,
    Pcie = 1,
    Rdma = 2,
    /// Within one device.
    Local = 3,
    Sio = 4,
    Unknown = -1,
}

impl Transport {
    pub(crate) const KNOWN: [Self; 5] = [Self::Hccs, Self::Pcie, Self::Rdma, Self::Local, Self::Sio];

    /// The transport of an SDMA copy.
    pub(crate) fn of_link(number: Number) -> Self {
        match number {
            link::ON_CHIP => Self::Local,
            link::HCCS | link::HCCS_SW => Self::Hccs,
            link::PCIE => Self::Pcie,
            link::SIO => Self::Sio,
            _ => Self::Unknown,
        }
    }

    pub fn name(self) -> Option<&'static str> {
        ["HCCS", "PCIE", "RDMA", "LOCAL", "SIO"].get(self as usize).copied()
    }

    /// There is none for data that stays on the device.
    pub(crate) fn channel(self) -> Option<Channel> {
        match self {
            Self::Hccs => Some(Channel::Hccs),
            Self::Pcie => Some(Channel::Pcie),
            Self::Rdma => Some(Channel::Rdma),
            Self::Sio => Some(Channel::Sio),
            Self::Unknown => Some(Channel::Sdma),
            Self::Local => None,
        }
    }

    /// A packet of more bytes is long enough to fill the link.
    pub(crate) fn large_above(self) -> u128 {
        match self {
            Self::Hccs | Self::Pcie | Self::Sio => 32_000_000,
            Self::Rdma => 500_000,
            Self::Local | Self::Unknown => 0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RankLink {
    pub source: u32,
    pub destination: u32,
    pub transport: Transport,
    pub volume: Volume,
    /// How many of its collective's planes come before the one that first used it.
    pub(crate) plane_order: u32,
}

/// In order of first use, plane by plane.
#[derive(Clone, Debug, Default)]
pub struct Links(pub Vec<RankLink>);

/// One link for each pair of ranks, with the sum of what went over it.
impl FromIterator<RankLink> for Links {
    fn from_iter<I: IntoIterator<Item = RankLink>>(links: I) -> Self {
        let (mut merged, mut places) = (Vec::<RankLink>::new(), FxHashMap::default());
        for link in links {
            let place = *places.entry((link.source, link.destination)).or_insert(merged.len());
            match merged.get_mut(place) {
                Some(known) => {
                    known.transport = link.transport;
                    known.volume.add(&link.volume);
                }
                None => merged.push(link),
            }
        }
        merged.shrink_to_fit();
        Self(merged)
    }
}

impl Serialize for RankLink {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("Transport Type", &self.transport.name())?;
        self.volume.serialize_entries(&mut map)?;
        map.end()
    }
}

impl Serialize for Links {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|link| (format!("{}-{}", link.source, link.destination), link)))
    }
}
