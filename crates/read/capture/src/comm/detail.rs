//! What HCCL says about a collective and about each of its transfers.

use npuprof_base::{Interner, Sym};
use npuprof_format::comm::{TransferHead, TransferTypes};
use npuprof_format::host::{CollectiveInfo, Compact, ShortCollectiveInfo, TransferInfo};
use npuprof_format::plausible::is_element_count;

use super::codes::{self, Number, UNREPORTED};
use crate::{NO_ID, Reader};

/// The arguments of a collective.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arguments {
    pub relayed: bool,
    pub retried: bool,
    pub data_type: Number,
    pub algorithm: Sym,
    pub elements: u64,
    /// The hash of the group's name.
    pub group: u64,
}

/// The algorithms of a [`ShortCollectiveInfo`], from number 1 on.
const ALGORITHMS: [&str; 8] = ["MESH", "RING", "NB", "HD", "NHR", "PIPELINE", "PAIRWISE", "STAR"];

/// Such as `MESH-RING`. `None` if a phase has an unknown number.
fn algorithm_name(packed: u16) -> Option<String> {
    let numbers = (0..4).map(|phase| usize::from(packed >> (4 * phase) & 15)).take_while(|&number| number != 0);
    let mut names = numbers.map(|number| ALGORITHMS.get(number - 1).copied()).collect::<Option<Vec<_>>>()?;
    names.reverse();
    Some(if names.is_empty() { "NONE".into() } else { names.join("-") })
}

impl Arguments {
    /// From a record of `hccl_op_info` in either layout. `None` if it fits neither.
    ///
    /// The right layout has a group that the dictionary knows. Without one, the count decides: the wrong layout takes
    /// part of a hash for it.
    pub(super) fn of_host(reader: &Reader, record: &Compact) -> Option<Self> {
        let (long, short): (&CollectiveInfo, &ShortCollectiveInfo) = (record.body(), record.body());
        let is_known = |group: u64| group != 0 && reader.known_name(group).is_some();
        let has_short_group = || is_known(short.group.get());
        if is_known(long.group.get()) || is_element_count(long.count) && !has_short_group() {
            return Some(Self::new(reader, long));
        }
        let (name, ShortCollectiveInfo { flags, data_type, algorithms, count, group }) =
            (algorithm_name(short.algorithms.get()), *short);
        let fits = has_short_group() || name.is_some() && is_element_count(count);
        fits.then(|| Self {
            algorithm: reader.strings.intern(&name.unwrap_or_else(|| algorithms.to_string())),
            ..Self::new(reader, &CollectiveInfo { flags, data_type, algorithm: 0.into(), count, group })
        })
    }

    pub(super) fn new(reader: &Reader, info: &CollectiveInfo) -> Self {
        let algorithm = info.algorithm.get();
        Self {
            relayed: info.flags & 1 != 0,
            retried: info.flags & 2 != 0,
            data_type: info.data_type.into(),
            algorithm: reader.known_name(algorithm).unwrap_or_else(|| reader.number(algorithm)),
            elements: info.count.get(),
            group: info.group.get(),
        }
    }
}

/// What a transfer does. A job repeats the same few, so equal ones are stored once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Detail {
    /// Such as `Memcpy` or `Notify_Wait`.
    pub name: Sym,
    /// The hash of the group's name.
    pub group: u64,
    pub local_rank: u32,
    /// [`NO_ID`] if it involves no other rank.
    pub remote_rank: u32,
    pub ranks: u32,
    /// Which of the collective's parallel sequences it is in. There is none if HCCL did not describe it.
    pub plane: Option<u32>,
    pub notify: u64,
    pub bytes: u64,
    pub data_type: Number,
    pub link: Number,
    pub transport: Number,
    pub rdma: Number,
    estimate_bits: u64,
}

impl Detail {
    /// The detail of a transfer that HCCL did not describe, as at level 0.
    const UNKNOWN: Self = Self {
        name: Sym::NA,
        group: 0,
        local_rank: NO_ID,
        remote_rank: NO_ID,
        ranks: 0,
        plane: None,
        notify: u64::MAX,
        bytes: 0,
        data_type: UNREPORTED,
        link: UNREPORTED,
        transport: UNREPORTED,
        rdma: UNREPORTED,
        estimate_bits: 0,
    };

    pub(super) fn of_host(reader: &Reader, info: &TransferInfo) -> Self {
        Self {
            name: reader.name(info.name.get()),
            group: info.group.get(),
            local_rank: info.local_rank.get(),
            remote_rank: info.remote_rank.get(),
            ranks: info.ranks.get(),
            plane: Some(info.plane.get()).filter(|&plane| plane != NO_ID),
            notify: info.notify.get(),
            bytes: info.bytes.get(),
            data_type: codes::number(info.data_type.get()),
            link: codes::number(info.link.get()),
            transport: codes::number(info.transport.get()),
            rdma: codes::number(info.rdma.get()),
            estimate_bits: info.estimated_micros.get().to_bits(),
        }
    }

    /// From a record of the AI CPU or a DPU.
    pub(super) fn of_device(reader: &Reader, head: &TransferHead, types: &TransferTypes, plane: u16) -> Self {
        Self {
            name: reader.name(head.name.get()),
            group: head.group.get(),
            local_rank: head.local_rank.get(),
            remote_rank: head.remote_rank.get(),
            ranks: head.ranks.get(),
            plane: Some(plane.into()),
            notify: head.notify.get(),
            bytes: head.bytes.get(),
            data_type: types.data_type.into(),
            link: types.link.into(),
            transport: types.transport.into(),
            rdma: types.rdma.into(),
            estimate_bits: head.estimated_micros.get().to_bits(),
        }
    }

    pub(super) fn on_plane(self, plane: u32) -> Self {
        Self { plane: self.plane.and(Some(plane)), ..self }
    }

    /// How long HCCL expected it to take.
    pub fn estimated_micros(&self) -> f64 {
        f64::from_bits(self.estimate_bits)
    }
}

/// A detail's place in [`Details`]. The default is that of a transfer that HCCL did not describe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DetailId(u32);

pub struct Details(Interner<Detail, Detail>);

impl Default for Details {
    fn default() -> Self {
        let details = Self(Interner::default());
        details.add(Detail::UNKNOWN);
        details
    }
}

impl Details {
    pub fn add(&self, detail: Detail) -> DetailId {
        DetailId(self.0.intern(&detail, || (detail, detail)))
    }

    #[inline]
    pub fn get(&self, id: DetailId) -> &Detail {
        self.0.get(id.0)
    }
}
