//! Reduces the transfers of a collective to its times, its traffic and its links.

use npuprof_base::{Nanos, Sym};
use npuprof_capture::comm::{Collective, Detail, Piece, Transfer, codes};
use npuprof_capture::{Device, NO_ID, Profile, Task};
use rayon::prelude::*;
use serde::Serialize;

use crate::{Links, RankLink, TOTAL, Times, Traffic, Transport, Volume};

/// One rank's part in one collective, or the sum of several.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Analysis {
    #[serde(skip)]
    pub name: String,
    /// The hash of the group's name.
    #[serde(skip)]
    pub group: String,
    #[serde(rename = "Communication Time Info")]
    pub times: Times,
    #[serde(rename = "Communication Bandwidth Info")]
    pub traffic: Traffic,
    #[serde(skip)]
    pub links: Links,
}

/// The collectives whose transfers HCCL described, in order of start. At level 0 there are none.
pub fn analyse(profile: &Profile, device: &Device) -> Vec<Analysis> {
    let analyser = Analyser::new(profile, device);
    described(device).into_par_iter().with_min_len(256).map(|collective| analyser.analyse(collective)).collect()
}

pub(crate) fn described(device: &Device) -> Vec<&Collective> {
    let comm = &device.comm;
    let is_described = |collective: &&Collective| {
        comm.transfers[collective.transfers.clone()].last().is_some_and(|last| comm.detail(last).plane.is_some())
    };
    let mut collectives: Vec<_> = comm.all().filter(is_described).collect();
    collectives.sort_by_key(|collective| collective.start);
    collectives
}

impl Analysis {
    pub fn total<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self { name: TOTAL.into(), ..Self::default() };
        let add = |part: &'a Self| {
            total.times.add(&part.times);
            total.traffic.append(&part.traffic);
            part.links.0.iter().copied()
        };
        total.links = parts.into_iter().flat_map(add).collect();
        total.traffic.settle();
        total
    }
}

pub(crate) struct Analyser<'a> {
    profile: &'a Profile,
    device: &'a Device,
    copies: [Option<Sym>; 2],
    wait: Option<Sym>,
    /// Links are listed plane by plane as the vendor lists them: by start under STARS, and else by submission.
    lists_by_start: bool,
}

/// The wait or the transfer of one task, or of the tasks of one RDMA message, on one HCCL plane (stream).
enum PlaneWork<'a> {
    Move { detail: &'a Detail, transport: Transport, bytes: u128, time: Nanos },
    Wait(Nanos),
}

impl<'a> Analyser<'a> {
    pub fn new(profile: &'a Profile, device: &'a Device) -> Self {
        let find = |name| profile.strings.find(name);
        let lists_by_start = profile.session.device(device.id).is_some_and(|site| site.chip.has_stars());
        Self {
            profile,
            device,
            copies: ["Memcpy", "Reduce_Inline"].map(find),
            wait: find("Notify_Wait"),
            lists_by_start,
        }
    }

    pub fn analyse(&self, collective: &Collective) -> Analysis {
        let (comm, strings) = (&self.device.comm, &self.profile.strings);
        let (name, group) = (strings[collective.name].into(), strings[collective.group.hash].into());
        let mut analysis = Analysis { name, group, ..Analysis::default() };
        let mut planes: Vec<_> = comm.planes(collective).collect();
        planes.sort_by_key(|plane| if self.lists_by_start { plane[0].task } else { self.task(&plane[0]).launch });
        let first_master =
            |plane: &&[Transfer]| plane.iter().find(|transfer| transfer.is_master).map(|first| first.task);
        if let Some(master) = planes.iter().copied().min_by_key(|plane| first_master(plane).unwrap_or(u32::MAX)) {
            analysis.times = Times { start: collective.start, ..self.times(master) };
        }
        planes.into_iter().zip(0..).for_each(|(plane, order)| self.add_moves(&mut analysis, plane, order));
        analysis.links = analysis.links.0.into_iter().collect();
        analysis.traffic.settle();
        analysis
    }

    fn task(&self, transfer: &Transfer) -> &'a Task {
        &self.device.tasks[transfer.task as usize]
    }

    fn work_on(&self, plane: &'a [Transfer]) -> impl Iterator<Item = PlaneWork<'a>> {
        let comm = &self.device.comm;
        comm.pieces(plane).filter_map(move |piece| match piece {
            Piece::Message { payloads, last } => Some(PlaneWork::Move {
                detail: comm.detail(&plane[payloads.start]),
                transport: Transport::Rdma,
                time: (self.task(&plane[last]).end - self.task(&plane[payloads.start]).start).max(0),
                bytes: plane[payloads].iter().map(|payload| u128::from(comm.detail(payload).bytes)).sum(),
            }),
            Piece::Single(place) => {
                let (detail, time) = (comm.detail(&plane[place]), self.task(&plane[place]).duration());
                if detail.transport == codes::SDMA && self.copies.contains(&Some(detail.name)) {
                    let (transport, bytes) = (Transport::of_link(detail.link), detail.bytes.into());
                    return Some(PlaneWork::Move { detail, transport, bytes, time });
                }
                (Some(detail.name) == self.wait).then_some(PlaneWork::Wait(time))
            }
            Piece::Unconfirmed(_) => None,
        })
    }

    fn times(&self, master: &'a [Transfer]) -> Times {
        let end = master.iter().map(|transfer| self.task(transfer).end).max().unwrap_or_default();
        let mut times = Times { elapse: end - self.task(&master[0]).start, ..Times::default() };
        let mut has_moved = false;
        for work in self.work_on(master) {
            match work {
                PlaneWork::Move { transport: Transport::Local, .. } => {}
                PlaneWork::Move { time, .. } => {
                    has_moved = true;
                    times.add(&Times { transit: time, ..Times::default() });
                }
                PlaneWork::Wait(time) => times.add(&Times {
                    wait: time,
                    synchronization: if has_moved { 0 } else { time },
                    ..Times::default()
                }),
            }
        }
        times
    }

    fn add_moves(&self, analysis: &mut Analysis, plane: &'a [Transfer], plane_order: u32) {
        for work in self.work_on(plane) {
            let PlaneWork::Move { detail, transport, bytes, time } = work else { continue };
            let volume = Volume::packet(bytes, self.device.comm.exact(time), transport.large_above());
            if let Some(channel) = transport.channel() {
                analysis.traffic.add_packet(channel, volume);
            }
            let source = detail.local_rank;
            let destination = if detail.remote_rank == NO_ID { source } else { detail.remote_rank };
            if source != NO_ID {
                analysis.links.0.push(RankLink { source, destination, transport, volume, plane_order });
            }
        }
    }
}
