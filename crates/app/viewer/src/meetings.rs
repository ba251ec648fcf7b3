//! Which collectives of different ranks are one and the same, and what that tells of the ranks' clocks.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use npuprof_base::statistics::median;
use npuprof_causality::{Digest, JobGraph, Options};
use npuprof_model::{Interval, Nanos, Trace};
use npuprof_tracks::Item;
use serde::Serialize;

use crate::Job;
use crate::spot::{Located, Spot};

const MAX_PEERS: usize = 32;

/// One device of one rank.
pub(crate) struct Participant {
    capture: u32,
    device: usize,
    digest: Digest,
    collectives: Vec<Interval>,
}

impl Participant {
    pub fn all_of(trace: &Trace) -> impl Iterator<Item = Self> {
        trace.devices.iter().enumerate().filter(|(_, device)| !device.collectives.is_empty()).map(|(place, device)| {
            let mut digest = Digest::of(trace, device, &[], &Options::default());
            digest.drop_graph();
            Self {
                capture: trace.id.capture,
                device: place,
                digest,
                collectives: device.collectives.iter().map(|one| one.span).collect(),
            }
        })
    }
}

/// One device's part in a collective.
struct Member {
    meeting: u32,
    capture: u32,
    device: u16,
    /// A place in the device's collectives.
    collective: u32,
    span: Interval,
    waited: Nanos,
    is_last: bool,
}

pub(crate) struct Meetings {
    /// In order of meeting and capture.
    members: Vec<Member>,
    /// What to add to each rank's times.
    shifts: BTreeMap<u32, Nanos>,
}

#[derive(Serialize)]
pub(crate) struct Peers {
    members: Vec<Peer>,
    note: Option<String>,
}

#[derive(Serialize)]
struct Peer {
    #[serde(flatten)]
    spot: Spot,
    waited_ns: Nanos,
    is_last: bool,
}

impl Meetings {
    pub fn among(participants: Vec<Participant>) -> Self {
        let (graph, mut members) = (JobGraph::new(participants.iter().map(|one| &one.digest).collect()), Vec::new());
        for (worker, Participant { capture, device, collectives, .. }) in participants.iter().enumerate() {
            members.extend(graph.attendance(worker).filter(|part| part.members > 1).map(|part| Member {
                meeting: part.meeting as u32,
                capture: *capture,
                device: *device as u16,
                collective: part.collective as u32,
                span: collectives[part.collective],
                waited: part.wait,
                is_last: part.last == Some(worker),
            }));
        }
        members.sort_by_key(|member| member.meeting);
        Self { shifts: shifts(&members), members }
    }

    /// `None` if the rank shares no collective.
    pub fn shift(&self, capture: u32) -> Option<Nanos> {
        self.shifts.get(&capture).copied()
    }
}

/// Ranks leave a collective together, so the median difference of their ends is that of their clocks. Ranks that
/// never meet are tied through those that meet both, and the first rank keeps its times.
fn shifts(members: &[Member]) -> BTreeMap<u32, Nanos> {
    let mut differences = BTreeMap::<(u32, u32), Vec<Nanos>>::new();
    for met in members.chunk_by(|a, b| a.meeting == b.meeting) {
        for other in &met[1..] {
            differences.entry((met[0].capture, other.capture)).or_default().push(met[0].span.end - other.span.end);
        }
    }
    let mut neighbours = BTreeMap::<u32, Vec<(u32, Nanos)>>::new();
    for ((first, other), differences) in differences {
        let difference = median(differences);
        neighbours.entry(first).or_default().push((other, difference));
        neighbours.entry(other).or_default().push((first, -difference));
    }
    let mut shifts = BTreeMap::new();
    for &root in neighbours.keys() {
        let mut open = VecDeque::from([(root, 0 as Nanos)]);
        while let Some((capture, shift)) = open.pop_front() {
            if let Entry::Vacant(free) = shifts.entry(capture) {
                free.insert(shift);
                open.extend(
                    neighbours[&capture].iter().map(|&(other, difference)| (other, shift.saturating_add(difference))),
                );
            }
        }
    }
    shifts
}

/// The same collective on each rank. Above the limit, the ranks that came latest are listed.
pub(crate) fn peers(job: &Job, capture: u32, device: usize, item: Item) -> Option<Peers> {
    let Item::Collective(collective) = item else { return None };
    let only_note = |note: &str| Some(Peers { members: Vec::new(), note: Some(note.into()) });
    let Some(Meetings { members, .. }) = job.answers.meetings_if_known() else {
        return only_note("The other ranks are still being read.");
    };
    let is_own = |member: &Member| {
        (member.capture, usize::from(member.device), member.collective) == (capture, device, collective)
    };
    let Some(own) = members.iter().find(|member| is_own(member)) else {
        return only_note("No other rank of this profile took part.");
    };
    let later = &members[members.partition_point(|member| member.meeting < own.meeting)..];
    let mut met: Vec<_> = later.iter().take_while(|member| member.meeting == own.meeting).collect();
    let note = match met.len() {
        count if count > MAX_PEERS => Some(format!("Of {count} ranks, these waited least.")),
        _ => met.iter().all(|member| !member.is_last).then(|| "The rank that came last is not in this profile.".into()),
    };
    met.sort_by_key(|member| (!is_own(member), member.waited));
    met.truncate(MAX_PEERS);
    met.sort_by_key(|member| member.capture);
    let peer = |member: &Member| {
        let located = Located {
            start: member.span.start,
            device: Some(member.device.into()),
            item: Item::Collective(member.collective),
        };
        let spot = Spot::among(&job.outline(member.capture).ok()?.tracks, member.capture, located, job.origin())?;
        Some(Peer { spot, waited_ns: member.waited, is_last: member.is_last })
    };
    Some(Peers { members: met.into_iter().filter_map(peer).collect(), note })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_are_tied_through_a_rank_that_meets_both() {
        let ends = [(0, 0, 10), (0, 1, 110), (1, 0, 20), (1, 1, 120), (2, 0, 30), (2, 1, 999), (3, 1, 150), (3, 2, 20)];
        let members = ends.map(|(meeting, capture, end)| Member {
            meeting,
            capture,
            device: 0,
            collective: 0,
            span: Interval { start: 0, end },
            waited: 0,
            is_last: false,
        });
        assert_eq!(shifts(&members), BTreeMap::from([(0, 0), (1, -100), (2, 30)]));
    }
}
