//! The devices of a job's captures as its ranks, and the choice among them by `--id`.

use std::collections::BTreeSet;

use npuprof_base::{Error, ranges};
use npuprof_capture::graph::DeviceRecords;
use npuprof_capture::{Reader, Site};

use crate::job::Member;
use crate::{QueryJob, Which};

/// What `query` calls a rank: one device, numbered by its process's rank or else by its own id.
///
/// Everywhere else a rank is a process, which may have several devices. The vendor's command fixes this meaning.
#[derive(Clone, Copy)]
pub(crate) struct DeviceRank<'a> {
    pub id: u32,
    pub reader: &'a Reader,
    pub site: &'a Site,
    pub graph: &'a DeviceRecords,
}

impl QueryJob {
    fn devices(&self) -> impl Iterator<Item = DeviceRank<'_>> {
        self.members.iter().flat_map(|Member { reader, graphs }| {
            // Several devices of one process may all bear its rank.
            let by_rank = are_distinct(reader.session.devices.iter().map(Site::rank));
            reader.session.devices.iter().zip(graphs).map(move |(site, graph)| DeviceRank {
                id: site.rank().filter(|_| by_rank).unwrap_or(site.id().into()),
                reader,
                site,
                graph,
            })
        })
    }

    /// Whether all devices have ranks of their own, or are several with no rank and ids of their own.
    pub(crate) fn is_cluster(&self) -> bool {
        let sites: Vec<_> = self.devices().map(|rank| rank.site).collect();
        match sites.iter().any(|site| site.rank().is_some()) {
            true => are_distinct(sites.iter().map(|site| site.rank())),
            false => sites.len() > 1 && are_distinct(sites.iter().map(|site| site.id())),
        }
    }

    /// The ranks that are asked for, in order. There is at least one.
    pub(crate) fn ranks(&self, which: Which) -> Result<Vec<DeviceRank<'_>>, Error> {
        let mut ranks: Vec<_> = self.devices().collect();
        ranks.sort_by_key(|rank| rank.id);
        let known = ranges(ranks.iter().map(|rank| rank.id));
        ranks.retain(|rank| which.one().is_none_or(|id| id == rank.id));
        ranks.dedup_by(|twin, kept| {
            let [twin_path, kept_path] = [&twin, &kept].map(|rank| rank.site.folder.path.display());
            if twin.id == kept.id {
                self.warn(true, format!("rank {} is duplicated: {kept_path} is used, and {twin_path} is not", kept.id));
            }
            twin.id == kept.id
        });
        match which {
            _ if known.is_empty() => Err(self.error("there is no device's folder", "copy the captures whole")),
            Which::One(id) if ranks.is_empty() => {
                Err(self.error(format!("there is no rank or device {id}"), format!("give --id one of: {known}")))
            }
            Which::All if ranks.len() > 1 => {
                self.warn_of_missing(&ranks, 0);
                Ok(ranks)
            }
            _ => Ok(ranks),
        }
    }

    /// Names the gaps among the ranks, of which there are at least `size`.
    pub(crate) fn warn_of_missing(&self, ranks: &[DeviceRank], size: u32) {
        if ranks.iter().any(|rank| rank.site.rank().is_none()) {
            return;
        }
        let mut next = 0;
        for id in ranks.iter().map(|rank| rank.id).chain([size]) {
            match id.saturating_sub(next) {
                0 => {}
                1 => self.warn(false, format!("rank {next} is missing; the others are analysed")),
                _ => self.warn(false, format!("ranks {next} to {} are missing; the others are analysed", id - 1)),
            }
            next = id.saturating_add(1);
        }
    }

    /// The rank for a question about a single one, which need not name it if there is no other.
    pub(crate) fn one_rank(&self, which: Which) -> Result<DeviceRank<'_>, Error> {
        match self.ranks(which)?[..] {
            [rank] => Ok(rank),
            ref all => {
                let ids = ranges(all.iter().map(|rank| rank.id));
                Err(self.error("this type is about one rank", format!("give --id one of: {ids}")))
            }
        }
    }
}

fn are_distinct<T: Ord>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.all(|item| seen.insert(item))
}
