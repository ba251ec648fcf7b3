//! What a replay has to assume, in the sentences that end the answer of `whatif`.

use std::collections::BTreeSet;

use npuprof_base::ranges;

use crate::{GroupTimes, JobGraph};

impl JobGraph<'_> {
    pub(crate) fn limits(&self, groups: &[GroupTimes]) -> Vec<String> {
        let ranks_where = |is_so: &dyn Fn(&crate::Digest) -> bool| {
            self.ranks_of((0..self.workers.len()).filter(|&place| is_so(self.workers[place])))
        };
        let present = ranks_where(&|_| true);
        let missing: BTreeSet<_> =
            groups.iter().flat_map(|group| &group.ranks).filter(|rank| present.binary_search(rank).is_err()).collect();
        let cases = [
            (
                ranks_where(&|worker| worker.graph.as_ref().is_some_and(|graph| !graph.has_launches)),
                "No launches are recorded for {}, so all idle time counts as the host's work. A host that is just ahead of the device is not seen, so gains from faster kernels are upper bounds. The run's timeline, database or raw data would tell.",
            ),
            (
                ranks_where(&|worker| worker.graph.is_none()),
                "No kernels are recorded for {}, which the replay takes to change as the others do.",
            ),
            (
                missing.into_iter().copied().collect(),
                "There is no profile of {}, which the replay takes to change as the others do.",
            ),
            (
                ranks_where(&|worker| {
                    worker.graph.as_ref().is_some_and(|graph| graph.steps.len() < worker.steps as usize)
                }),
                "To bound the memory, only some steps of {} are replayed. Choose others with --step.",
            ),
        ];
        let unnamed = groups.iter().filter(|group| group.size > group.ranks.len()).max_by_key(|group| group.size).map(|group| {
            let (known, size) = (group.ranks.len(), group.size);
            format!("Only {known} of the {size} ranks of a {} group are profiled. The replay takes the others to change as they do.", group.role)
        });
        let unsplit = groups.iter().any(|group| group.unsplit).then(|| {
            "Much of the communication may be waiting for ranks that are not profiled, which faster links would not shorten.".to_owned()
        });
        let unknown_links = (!groups.is_empty() && !self.has_links()).then(|| {
            "The single transfers are not recorded, so nearly all of a collective's transfer counts as time on links. Gains from faster links are upper bounds.".to_owned()
        });
        let mut graphs = self.workers.iter().filter_map(|worker| worker.graph.as_ref());
        let replays = graphs.any(|graph| graph.has_replays_in_modules).then(|| {
            "The kernels of a replayed graph count towards the module that replays it, and not towards those inside it.".to_owned()
        });
        let describe = |(ranks, text): (Vec<u32>, &str)| {
            text.replace(
                "{}",
                &format!("rank{} {}", if ranks.len() > 1 { "s" } else { "" }, ranges(ranks.iter().copied())),
            )
        };
        cases
            .into_iter()
            .filter(|(ranks, _)| !ranks.is_empty())
            .map(describe)
            .chain(unnamed)
            .chain(unsplit)
            .chain(unknown_links)
            .chain(replays)
            .collect()
    }
}
