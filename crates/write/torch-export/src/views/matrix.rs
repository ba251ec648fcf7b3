//! The links of many collectives, reduced to the fastest, a typical and the slowest use of each, and the sum.

use std::collections::BTreeMap;
use std::sync::Arc;

use npuprof_comm_analysis::{Analysis, RankLink};
use serde::{Serialize, Serializer};

/// A collective is filed under the one of these that comes first in its name, so a `reduceScatter` is a `reduce`.
const TYPES: [&str; 10] = [
    "send",
    "reduce",
    "invalid",
    "broadcast",
    "allreduce",
    "receive",
    "allgather",
    "scatter",
    "alltoall",
    "batchsendrecv",
];

#[derive(Serialize)]
pub struct Entry<'a> {
    #[serde(flatten)]
    pub link: RankLink,
    /// A sum has none.
    #[serde(rename = "Op Name", skip_serializing_if = "Option::is_none")]
    pub op: Option<&'a str>,
}

/// By a title such as `allreduce-top1`, and the group.
pub struct Matrix<'a>(BTreeMap<(String, &'a str), Vec<Entry<'a>>>);

fn type_of(name: &str) -> &str {
    let lower = name.to_ascii_lowercase();
    let first = TYPES.into_iter().filter_map(|kind| Some((lower.find(kind)?, kind))).min();
    first.map_or_else(|| name.split_once("__").map_or(name, |(kind, _)| kind), |(_, kind)| kind)
}

impl<'a> Matrix<'a> {
    pub fn new(collectives: &'a [Analysis]) -> Self {
        let mut uses = BTreeMap::<_, Vec<(&RankLink, &str)>>::new();
        for Analysis { name, group, links, .. } in collectives {
            let kind = type_of(name);
            for link in &links.0 {
                uses.entry((kind, group.as_str(), link.source, link.destination)).or_default().push((link, name));
            }
        }
        let mut matrix = BTreeMap::<_, Vec<_>>::new();
        for ((kind, group, ..), mut uses) in uses {
            uses.sort_by(|a, b| b.0.volume.bandwidth().total_cmp(&a.0.volume.bandwidth()));
            let mut add = |rank, entry| matrix.entry((format!("{kind}-{rank}"), group)).or_default().push(entry);
            let slowest = ["bottom1", "bottom2", "bottom3"].into_iter().zip(uses.iter().rev());
            for (rank, &(&link, op)) in
                [("top1", &uses[0]), ("middle", &uses[uses.len() / 2])].into_iter().chain(slowest)
            {
                add(rank, Entry { link, op: Some(op) });
            }
            let mut link = *uses[0].0;
            uses[1..].iter().for_each(|(other, _)| link.volume.add(&other.volume));
            add("total", Entry { link, op: None });
        }
        Self(matrix)
    }

    /// Each with its title and group.
    pub fn into_entries(self) -> impl Iterator<Item = (Arc<str>, &'a str, Entry<'a>)> {
        self.0.into_iter().flat_map(|((title, group), entries)| {
            let title = Arc::<str>::from(title);
            entries.into_iter().map(move |entry| (title.clone(), group, entry))
        })
    }
}

impl Serialize for Matrix<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|((title, group), entries)| {
            let by_link =
                entries.iter().map(|entry| (format!("{}-{}", entry.link.source, entry.link.destination), entry));
            (format!("{title}@{group}"), by_link.collect::<BTreeMap<_, _>>())
        }))
    }
}
