//! Communication between ranks.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Interval, Launched, Nanos, Strings, Sym};

/// One run of a collective, a send or a receive on one device.
#[derive(Clone, Debug, Default)]
pub struct Collective {
    pub span: Interval,
    pub launched: Launched,
    /// Such as `hcom_allReduce__612_0_1`: its type, the end of its group's hash, its number in the group, and its run.
    pub name: Sym,
    /// Such as `hcom_allReduce_`.
    pub op_type: Option<Sym>,
    /// The stream that its caller waits on.
    pub stream: Option<u32>,
    /// What tells its group from others, in the same way on every rank. For HCCL it is the hash of the name.
    pub group: Option<Sym>,
    pub group_name: Option<Sym>,
    pub group_size: Option<u32>,
    /// This device's rank within the group.
    pub group_rank: Option<u32>,
    /// For a send or a receive, the other side's rank within the group.
    pub peer: Option<u32>,
    pub elements: Option<u64>,
    pub data_type: Option<Sym>,
    pub algorithm: Option<Sym>,
    /// What it moved over links to or from other devices.
    pub link_bytes: Option<u64>,
    /// How long its busiest link carried data.
    pub link_time: Option<Nanos>,
    /// How long it waited for other ranks before it moved any data over a link.
    pub first_wait: Option<Nanos>,
    pub is_point_to_point: bool,
    /// HCCL had to run it again.
    pub is_retried: bool,
}

impl Collective {
    /// Its type, or else the one that its name tells.
    pub fn type_name<'a>(&self, strings: &'a Strings) -> &'a str {
        self.op_type.map_or_else(|| Self::type_in(&strings[self.name]), |op_type| &strings[op_type])
    }

    /// A collective's name without the three numbers that count its runs.
    pub fn type_in(name: &str) -> &str {
        let mut stem = name;
        for _ in 0..3 {
            match stem.rsplit_once('_') {
                Some((rest, number)) if number.bytes().all(|byte| byte.is_ascii_digit()) => stem = rest,
                _ => return name,
            }
        }
        stem
    }

    /// Whether a collective of this name or type is a send, a receive or a batch of them.
    pub fn name_is_point_to_point(name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        ["send", "receive", "recv"].iter().any(|word| name.contains(word))
    }
}

/// What a device moved over one link for the collectives of one group, in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkTraffic {
    /// As in [`Collective::group`].
    pub group: Sym,
    /// Ranks within the group, as `communication_matrix.json` has them.
    pub from: u32,
    pub to: u32,
    /// `HCCS`, `PCIE`, `RDMA`, `SIO` or `LOCAL`.
    pub transport: Sym,
    pub bytes: u64,
    pub busy: Nanos,
    /// How long its RDMA messages waited for the other side's confirmation, or 0 if that is not recorded.
    pub confirming: Nanos,
}

/// A group of ranks as the framework describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParallelGroup {
    /// As in [`Collective::group_name`].
    pub name: String,
    /// As in [`Collective::group`].
    pub key: String,
    /// What the framework uses it for, such as `tp`, `pp`, `dp` or `default_group`.
    pub role: String,
    /// The ranks of the job, in order of their rank within the group.
    pub ranks: Vec<u32>,
}

impl ParallelGroup {
    /// From the value of `parallel_group_info` in torch_npu's metadata, in order of name.
    pub fn all_in<'de, D: Deserializer<'de>>(info: D) -> Result<Vec<Self>, D::Error> {
        #[derive(Deserialize)]
        struct Described {
            group_name: String,
            global_ranks: Vec<u32>,
        }
        let group = |(name, described): (String, Described)| Self {
            key: Self::key_of(&name),
            name,
            role: described.group_name,
            ranks: described.global_ranks,
        };
        Ok(BTreeMap::deserialize(info)?.into_iter().map(group).collect())
    }

    /// The hash by which HCCL's records name a group, as a decimal number.
    pub fn key_of(name: &str) -> String {
        let sum = |factor: u32| name.bytes().fold(0u32, |sum, byte| sum.wrapping_mul(factor).wrapping_add(byte.into()));
        (u64::from(sum(29)) << 32 | u64::from(sum(131))).to_string()
    }
}
