//! A device's part in collectives, in a form that needs no trace.

use std::hash::BuildHasher;

use npuprof_base::Nanos;
use npuprof_model::{Collective, Device, Interval, Step, StepPhase, Trace};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::kernels_in;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Calls {
    pub teams: Vec<Team>,
    pub kinds: Vec<CallKind>,
    /// In order of start.
    pub all: Vec<Call>,
    pub links: Vec<LinkUse>,
    /// Its position in its pipeline, if the framework tells it.
    pub stage: Option<u32>,
}

/// A communicator, as one of its members knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Team {
    pub key: String,
    /// As the framework names it.
    pub role: Option<String>,
    /// In order of their rank within it. Empty if the framework does not tell them.
    pub ranks: Vec<u32>,
    pub size: Option<u32>,
    /// Where the size is not recorded, the far ends of links show that it is at least this.
    pub least_size: u32,
    pub own_rank: Option<u32>,
    /// It reduces in a forward pass: in serving, or before a third of a step's kernels have run.
    pub reduces_early: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CallKind {
    pub team: u32,
    /// Such as `allReduce`.
    pub op: String,
    pub is_point_to_point: bool,
    pub peer: Option<u32>,
    /// What it moves over this device's links.
    pub bytes: Option<u64>,
    pub is_retried: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "PackedCall", into = "PackedCall")]
pub(crate) struct Call {
    pub start: Nanos,
    pub duration: Nanos,
    link_time: Nanos,
    first_wait: Nanos,
    /// A hash of its name.
    pub name: u32,
    pub kind: u32,
    /// Its place among the device's collectives.
    pub place: u32,
    /// Its step, counted from the digest's first by their numbers.
    pub step: u32,
}

type PackedCall = ([Nanos; 4], [u32; 4]);

impl From<PackedCall> for Call {
    fn from(([start, duration, link_time, first_wait], [name, kind, place, step]): PackedCall) -> Self {
        Self { start, duration, link_time, first_wait, name, kind, place, step }
    }
}

impl From<Call> for PackedCall {
    fn from(Call { start, duration, link_time, first_wait, name, kind, place, step }: Call) -> Self {
        ([start, duration, link_time, first_wait], [name, kind, place, step])
    }
}

impl Call {
    const UNKNOWN: Nanos = -1;

    pub fn end(&self) -> Nanos {
        self.start + self.duration
    }

    pub fn link_time(&self) -> Option<Nanos> {
        (self.link_time >= 0).then_some(self.link_time.min(self.duration))
    }

    pub fn first_wait(&self) -> Option<Nanos> {
        (self.first_wait >= 0).then_some(self.first_wait.min(self.duration))
    }
}

/// What went from this device to one other in the whole profile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LinkUse {
    pub team: u32,
    /// Ranks within the team.
    pub from: u32,
    pub to: u32,
    pub transport: String,
    pub bytes: u64,
    pub busy: Nanos,
    pub confirming: Nanos,
}

impl Calls {
    /// Those that start in the steps, and their places among the device's collectives.
    pub fn of(trace: &Trace, device: &Device, steps: &[Step]) -> (Self, Vec<usize>) {
        let (strings, first_step) = (&trace.strings, steps.first().map_or(0, |step| step.id));
        let (mut calls, mut kinds) = (Self::default(), FxHashMap::default());
        for (place, one) in (0..).zip(&device.collectives) {
            let Some(step) = Step::at(steps, one.span.start) else { continue };
            let name = &strings[one.name];
            let (team, op) = (calls.team_of(trace, one), short_type(one.op_type.map_or(name, |op| &strings[op])));
            let bytes = one.link_bytes.or_else(|| bus_bytes(trace, one, op, calls.teams[team as usize].size?));
            if op.contains("educe") && !calls.teams[team as usize].reduces_early {
                let before = kernels_in(device, Interval { end: one.span.start, ..step.window }).len();
                let all = kernels_in(device, step.window).len();
                calls.teams[team as usize].reduces_early =
                    (1..all / 3).contains(&before) || step.phase != StepPhase::Step;
            }
            let Collective { peer, is_retried, is_point_to_point, .. } = *one;
            let kind = *kinds.entry((team, op, peer, bytes, is_retried)).or_insert_with(|| {
                calls.kinds.push(CallKind { team, op: op.into(), is_point_to_point, peer, bytes, is_retried });
                calls.kinds.len() as u32 - 1
            });
            let [link_time, first_wait] = [one.link_time, one.first_wait].map(|time| time.unwrap_or(Call::UNKNOWN));
            let (name, step) = ((FxBuildHasher.hash_one(name) >> 16) as u32, step.id.saturating_sub(first_step) as u32);
            let (start, duration) = (one.span.start, one.span.duration());
            calls.all.push(Call { start, duration, link_time, first_wait, name, kind, place, step });
        }
        for link in device.traffic.iter().filter(|link| link.from != link.to && &strings[link.transport] != "LOCAL") {
            let Some(team) = calls.teams.iter().position(|team| team.key == strings[link.group]) else { continue };
            calls.teams[team].least_size = calls.teams[team].least_size.max(link.to.max(link.from).saturating_add(1));
            let (team, transport) = (team as u32, strings[link.transport].into());
            calls.links.push(LinkUse {
                team,
                from: link.from,
                to: link.to,
                transport,
                bytes: link.bytes,
                busy: link.busy,
                confirming: link.confirming,
            });
        }
        calls.estimate_link_times();
        let pipeline = trace.groups.iter().find(|group| group.role == "pp" && group.ranks.len() > 1);
        calls.stage =
            pipeline.and_then(|group| Some(group.ranks.iter().position(|&rank| rank == trace.id.rank)? as u32));
        let places = calls.all.iter().map(|call| call.place as usize).collect();
        (calls, places)
    }

    /// Where only a group's traffic is recorded, each call gets a share of the busiest link's time by its bytes.
    fn estimate_link_times(&mut self) {
        let mut totals = vec![(0u64, 0); self.teams.len()];
        for link in &self.links {
            let (bytes, busiest) = &mut totals[link.team as usize];
            (*bytes, *busiest) = (bytes.saturating_add(link.bytes), link.busy.max(*busiest));
        }
        for call in self.all.iter_mut().filter(|call| call.link_time == Call::UNKNOWN) {
            let kind = &self.kinds[call.kind as usize];
            if let (Some(own), (all @ 1.., busiest)) = (kind.bytes, totals[kind.team as usize]) {
                call.link_time = (busiest as f64 * own as f64 / all as f64) as Nanos;
            }
        }
    }

    fn team_of(&mut self, trace: &Trace, one: &Collective) -> u32 {
        // With no record of the group, the end of its hash in the collective's name has to do.
        let name = &trace.strings[one.name];
        let in_name = || name[Collective::type_in(name).len()..].split('_').nth(1).unwrap_or_default();
        let key = one.group.map_or_else(in_name, |group| &trace.strings[group]);
        let place = self.teams.iter().position(|team| team.key == key).unwrap_or_else(|| {
            let mut fitting = trace.groups.iter().filter(|group| match one.group {
                Some(_) => group.key == key,
                None => !key.is_empty() && group.key.ends_with(key),
            });
            let group = fitting.next().filter(|_| fitting.next().is_none());
            let ranks = group.map(|group| group.ranks.clone()).unwrap_or_default();
            let own_rank = ranks.iter().position(|&rank| rank == trace.id.rank).map(|own| own as u32);
            let (role, size) = (group.map(|group| group.role.clone()), group.map(|_| ranks.len() as u32));
            self.teams.push(Team { key: key.into(), role, ranks, size, least_size: 0, own_rank, reduces_early: false });
            self.teams.len() - 1
        });
        let team = &mut self.teams[place];
        (team.size, team.own_rank) = (team.size.or(one.group_size), team.own_rank.or(one.group_rank));
        place as u32
    }

    pub fn kind(&self, call: &Call) -> &CallKind {
        &self.kinds[call.kind as usize]
    }

    pub fn team(&self, call: &Call) -> &Team {
        &self.teams[self.kind(call).team as usize]
    }
}

/// `allReduce` for `hcom_allReduce__612_0_1`.
fn short_type(name: &str) -> &str {
    Collective::type_in(name).trim_start_matches("hcom_").trim_end_matches('_')
}

/// What a ring would move over one link, as nccl-tests and hccl_test count it.
fn bus_bytes(trace: &Trace, one: &Collective, op: &str, size: u32) -> Option<u64> {
    let data_type = trace.strings[one.data_type?].to_ascii_uppercase();
    let widths = [("16", 2), ("HALF", 2), ("64", 8), ("DOUBLE", 8), ("LONG", 8), ("8", 1), ("BYTE", 1), ("BOOL", 1)];
    let width = widths.into_iter().find(|(word, _)| data_type.contains(word)).map_or(4, |(_, width)| width);
    let (bytes, size, op) = (one.elements?.checked_mul(width)?, u64::from(size.max(1)), op.to_ascii_lowercase());
    match op.replace('_', "").as_str() {
        op if op.contains("allreduce") => Some(bytes.checked_mul(2 * (size - 1))? / size),
        op if ["allgather", "reducescatter", "alltoall"].iter().any(|word| op.contains(word)) => {
            bytes.checked_mul(size - 1)
        }
        _ => Some(bytes),
    }
}
