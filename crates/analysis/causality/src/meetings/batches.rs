//! Pairs the sends and receives whose other side is not recorded, by the moment at which they end.

use npuprof_base::Nanos;
use npuprof_base::statistics::median;
use rustc_hash::FxHashMap;

use super::align::Sequence;
use crate::Digest;

/// The two sides of a transfer end within this time of each other.
const TOGETHER: Nanos = 250_000;
const SEARCHED: usize = 4;

/// How far each worker's clock is ahead of the others', as the widest team that it is in tells.
pub(super) struct Clocks(Vec<(usize, Nanos)>);

impl Clocks {
    pub fn new(workers: usize) -> Self {
        Self(vec![(0, 0); workers])
    }

    /// From a team's calls, sorted by position and worker.
    pub fn learn(&mut self, workers: &[&Digest], members: usize, placed: &[(i64, u32, u32)]) {
        let end = |&(_, worker, call): &(i64, u32, u32)| workers[worker as usize].calls.all[call as usize].end();
        let mut ahead = FxHashMap::<u32, Vec<Nanos>>::default();
        for met in placed.chunk_by(|a, b| a.0 == b.0).filter(|met| met.len() == members).take(15) {
            met.iter().for_each(|one| ahead.entry(one.1).or_default().push(end(one) - end(&met[0])));
        }
        for (worker, differences) in ahead {
            let known = &mut self.0[worker as usize];
            if members > known.0 {
                *known = (members, median(differences));
            }
        }
    }
}

/// Each meeting as its workers and their calls.
pub(super) fn pairs(members: &[Sequence], clocks: &Clocks) -> Vec<Vec<(u32, u32)>> {
    let mut calls = Vec::new();
    for member in members {
        let (worker, (_, ahead)) = (member.worker, clocks.0[member.worker as usize]);
        let ends = (0..member.calls.len()).map(|place| member.call(place).end().saturating_sub(ahead));
        calls.extend(ends.zip(&member.calls).map(|(end, &call)| Some((end, worker, call))));
    }
    calls.sort_unstable();
    let mut met = Vec::new();
    for place in 0..calls.len() {
        let Some((end, worker, call)) = calls[place].take() else { continue };
        let is_partner =
            |(later, other, _): (Nanos, u32, u32)| other != worker && later.saturating_sub(end) <= TOGETHER;
        let partner = calls[place + 1..].iter_mut().take(SEARCHED).find(|other| other.is_some_and(is_partner));
        let partner = partner.and_then(Option::take).map(|(_, worker, call)| (worker, call));
        met.push([(worker, call)].into_iter().chain(partner).collect());
    }
    met
}
