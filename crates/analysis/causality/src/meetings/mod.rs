//! Which calls on different ranks are one collective, and who waited in it.
//!
//! Devices leave a collective together, so the one that spends least time in it came last, and each of the others
//! waited by the difference. That needs no common clock.
//!
//! ```text
//! rank 0   ├──── waits ────┼─ transfer ─┤
//! rank 1        ├─ waits ──┼─ transfer ─┤
//! rank 2                   ├─ transfer ─┤
//! ```
//!
//! Behind a slow link a device stays longer although it did not wait. Where the source has the single transfers,
//! they correct for that.

mod align;
mod batches;

use std::collections::BTreeMap;

use npuprof_base::Nanos;

use self::align::Sequence;
use crate::Digest;
use crate::digest::Call;

/// Even the last to come spends up to this long on the signals with which a collective begins and ends.
const NO_WAIT: Nanos = 100_000;

/// One device's call in a meeting.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub worker: u32,
    pub call: u32,
    pub wait: Nanos,
}

/// Each call is in exactly one meeting, alone if its partners are not in the profile.
#[derive(Default)]
pub(crate) struct Meetings {
    parts: Vec<Part>,
    /// Where each meeting's parts end.
    ends: Vec<u32>,
    lasts: Vec<Option<u32>>,
    /// Whether all of each meeting's members are in the profile.
    pub is_whole: Vec<bool>,
    /// What even the last of them waited.
    pub least_waits: Vec<Nanos>,
    /// For each worker and call, its meeting and its part.
    places: Vec<Vec<(u32, u32)>>,
}

/// Calls whose order is the same on all ranks that make them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Channel {
    Collectives,
    /// Sends and receives between two ranks of a team.
    Pair(u32, u32),
    /// Sends and receives whose other side is not recorded.
    Unaddressed,
}

impl Meetings {
    pub fn among(workers: &[&Digest]) -> Self {
        let places = workers.iter().map(|worker| vec![(0, 0); worker.calls.all.len()]).collect();
        let mut meetings = Self { places, ..Self::default() };
        let (mut unaddressed, mut clocks) = (Vec::new(), batches::Clocks::new(workers.len()));
        for ((.., channel), members) in channels(workers) {
            if channel == Channel::Unaddressed && members.len() > 1 && !align::mirror_each_other(&members) {
                unaddressed.push(members);
                continue;
            }
            let mut placed = align::positions(&members);
            placed.sort_unstable();
            for met in placed.chunk_by(|a, b| a.0 == b.0) {
                meetings.add(workers, met.iter().map(|&(_, worker, call)| (worker, call)));
            }
            if channel == Channel::Collectives {
                clocks.learn(workers, members.len(), &placed);
            }
        }
        for met in unaddressed.iter().flat_map(|members| batches::pairs(members, &clocks)) {
            meetings.add(workers, met.into_iter());
        }
        meetings
    }

    fn add(&mut self, workers: &[&Digest], members: impl Iterator<Item = (u32, u32)>) {
        let first = self.parts.len();
        for (worker, call) in members {
            self.places[worker as usize][call as usize] = (self.ends.len() as u32, self.parts.len() as u32);
            self.parts.push(Part { worker, call, wait: 0 });
        }
        self.ends.push(self.parts.len() as u32);
        let parts = &mut self.parts[first..];
        let call = |part: &Part| &workers[part.worker as usize].calls.all[part.call as usize];
        set_waits(parts, call);
        let (calls, one) = (&workers[parts[0].worker as usize].calls, call(&parts[0]));
        let team = calls.team(one);
        let size = if calls.kind(one).is_point_to_point { 2 } else { team.size.unwrap_or(team.least_size.max(2)) };
        let is_whole = parts.len() >= size as usize;
        let for_absent = if is_whole {
            0
        } else {
            parts.iter().map(|part| surely_waited(call(part)) - part.wait).min().unwrap_or(0)
        };
        parts.iter_mut().for_each(|part| part.wait += for_absent.max(0));
        let last = parts.iter().min_by_key(|part| part.wait).filter(|last| parts.len() > 1 && last.wait <= NO_WAIT);
        self.lasts.push(last.map(|last| last.worker));
        self.is_whole.push(is_whole);
        self.least_waits.push(for_absent.max(0));
    }

    /// The worker that came last, unless it was alone or waited for one that is not in the profile.
    pub fn last(&self, meeting: usize) -> Option<usize> {
        self.lasts[meeting].map(|worker| worker as usize)
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn parts(&self, meeting: usize) -> &[Part] {
        let start = meeting.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.parts[start as usize..self.ends[meeting] as usize]
    }

    pub fn all(&self) -> impl Iterator<Item = &[Part]> {
        (0..self.count()).map(|meeting| self.parts(meeting))
    }

    /// A call's meeting, and its part in it.
    pub fn of(&self, worker: usize, call: u32) -> (usize, &Part) {
        let (meeting, part) = self.places[worker][call as usize];
        (meeting as usize, &self.parts[part as usize])
    }
}

/// What a call's own transfers show of its waiting. In a ring, a rank also waits while its neighbour's link is busy.
fn surely_waited(call: &Call) -> Nanos {
    let beyond_links = call.link_time().filter(|&link| link > 0).map(|link| call.duration - link - link - NO_WAIT);
    call.first_wait().max(beyond_links).unwrap_or(0).max(0)
}

fn set_waits<'a>(parts: &mut [Part], call: impl Fn(&Part) -> &'a Call) {
    let blocked = |call: &Call| Some(call.duration - call.link_time()?);
    let least = |time: &dyn Fn(&Call) -> Option<Nanos>| parts.iter().map(|part| time(call(part))).min().flatten();
    let (shortest, least_blocked, least_first) =
        (least(&|call| Some(call.duration)).unwrap_or(0), least(&blocked), least(&Call::first_wait));
    for part in parts.iter_mut() {
        let call = call(part);
        let beyond = |own: Option<Nanos>, least: Option<Nanos>| Some(own? - least?);
        let longer = (call.duration - shortest).min(beyond(blocked(call), least_blocked).unwrap_or(Nanos::MAX));
        let wait = longer.max(beyond(call.first_wait(), least_first).unwrap_or(0));
        part.wait = wait.min(blocked(call).unwrap_or(call.duration));
    }
    let least = parts.iter().map(|part| part.wait).min().unwrap_or(0);
    parts.iter_mut().for_each(|part| part.wait -= least);
}

/// By job, repeat, team and channel.
fn channels<'a>(workers: &[&'a Digest]) -> BTreeMap<(u32, u32, &'a str, Channel), Vec<Sequence<'a>>> {
    let mut channels = BTreeMap::<_, Vec<_>>::new();
    for (worker, &digest) in (0..).zip(workers) {
        let mut own = BTreeMap::<_, Vec<u32>>::new();
        for (place, call) in (0..).zip(&digest.calls.all) {
            let (kind, team) = (digest.calls.kind(call), digest.calls.team(call));
            let channel = match (team.size, team.own_rank.zip(kind.peer)) {
                _ if !kind.is_point_to_point => Channel::Collectives,
                (Some(2), _) => Channel::Pair(0, 1),
                (_, Some((own, peer))) => Channel::Pair(own.min(peer), own.max(peer)),
                _ => Channel::Unaddressed,
            };
            own.entry((kind.team, channel)).or_default().push(place);
        }
        for ((team, channel), calls) in own {
            let team = &digest.calls.teams[team as usize];
            // A team of one has the same name on ranks that it does not connect.
            let job = if team.size == Some(1) { u32::MAX - worker } else { digest.job };
            channels.entry((job, digest.repeat, &*team.key, channel)).or_default().push(Sequence {
                worker,
                digest,
                calls,
            });
        }
    }
    channels
}
