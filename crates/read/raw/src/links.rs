//! What the transfers of a collective tell: its peers, its waiting, and what went over each link.

use std::collections::BTreeMap;

use npuprof_base::{Nanos, Strings, Sym};
use npuprof_capture::comm::codes::{SDMA, link};
use npuprof_capture::comm::{self, Piece, Transfer};
use npuprof_capture::{Device, NO_ID};
use npuprof_model::{Collective, LinkTraffic};

const LOCAL: &str = "LOCAL";
/// What HCCL allows for setting up a transfer, whatever its size.
const START_UP: Nanos = 600;

/// A copy or an RDMA message.
struct Move {
    from: u32,
    to: u32,
    transport: &'static str,
    bytes: u64,
    start: Nanos,
    time: Nanos,
}

/// A group's hash, the two ranks, and the transport.
type LinkKey<'a> = (&'a str, u32, u32, &'static str);

pub(crate) struct Links<'a> {
    strings: &'a Strings,
    device: &'a Device,
    copies: [Option<Sym>; 2],
    wait: Option<Sym>,
    traffic: BTreeMap<LinkKey<'a>, (u64, Nanos)>,
    /// Those of the current collective.
    moves: Vec<Move>,
}

impl<'a> Links<'a> {
    pub fn new(strings: &'a Strings, device: &'a Device) -> Self {
        let (copies, wait) = (["Memcpy", "Reduce_Inline"].map(|name| strings.find(name)), strings.find("Notify_Wait"));
        Self { strings, device, copies, wait, traffic: BTreeMap::new(), moves: Vec::new() }
    }

    /// Adds what its transfers tell to a collective. At level 0 they tell nothing.
    pub fn describe(&mut self, source: &comm::Collective, collective: &mut Collective) {
        let comm = &self.device.comm;
        let transfers = &comm.transfers[source.transfers.clone()];
        let details = || transfers.iter().map(|transfer| comm.detail(transfer));
        let Some(own) = details().map(|detail| detail.local_rank).find(|&rank| rank != NO_ID) else { return };
        collective.group_rank = Some(own);
        if source.is_point_to_point {
            let mut peers = details().map(|detail| detail.remote_rank).filter(|&peer| peer != NO_ID && peer != own);
            collective.peer = peers.next().filter(|&first| peers.all(|peer| peer == first));
        }
        self.moves.clear();
        comm.planes(source).for_each(|plane| self.add_moves(plane));
        for one in &self.moves {
            let key = (&self.strings[source.group.hash], one.from, one.to, one.transport);
            let (bytes, busy) = self.traffic.entry(key).or_default();
            (*bytes, *busy) = (bytes.saturating_add(one.bytes), busy.saturating_add(one.time));
        }
        self.moves.retain(|one| one.transport != LOCAL);
        self.moves.sort_by_key(|one| one.to);
        let on_wire =
            |link: &[Move]| link.iter().map(|one| (one.time - START_UP).max(0)).fold(0, Nanos::saturating_add);
        let busiest = self.moves.chunk_by(|a, b| a.to == b.to).map(on_wire).max().unwrap_or(0);
        collective.link_time = Some(busiest.min(source.end - source.start));
        collective.link_bytes = Some(self.moves.iter().map(|one| one.bytes).fold(0, u64::saturating_add));
        collective.first_wait = self.first_wait(transfers);
    }

    /// Without any move, as on the passive side of a send, only the first wait is surely one for the other's arrival.
    fn first_wait(&self, transfers: &[Transfer]) -> Option<Nanos> {
        let is_wait = |one: &&Transfer| one.is_master && Some(self.device.comm.detail(one).name) == self.wait;
        let waits = transfers.iter().filter(is_wait).map(|one| &self.device.tasks[one.task as usize]);
        match self.moves.iter().map(|one| one.start).min() {
            Some(moved) => {
                waits.filter(|wait| wait.end <= moved).map(|wait| wait.duration()).reduce(Nanos::saturating_add)
            }
            None => waits.min_by_key(|wait| wait.start).map(|wait| wait.duration()),
        }
    }

    fn add_moves(&mut self, plane: &[Transfer]) {
        let (comm, tasks) = (&self.device.comm, &self.device.tasks);
        for piece in comm.pieces(plane) {
            let (payloads, last, is_message) = match piece {
                Piece::Message { payloads, last } => (&plane[payloads], &plane[last], true),
                Piece::Single(place) => (&plane[place..=place], &plane[place], false),
                Piece::Unconfirmed(_) => continue,
            };
            let detail = comm.detail(&payloads[0]);
            let transport = match detail.link {
                _ if is_message => "RDMA",
                _ if detail.transport != SDMA || !self.copies.contains(&Some(detail.name)) => continue,
                link::ON_CHIP => LOCAL,
                link::HCCS | link::HCCS_SW => "HCCS",
                link::PCIE => "PCIE",
                link::SIO => "SIO",
                _ => continue,
            };
            let (from, start) = (detail.local_rank, tasks[payloads[0].task as usize].start);
            let to = if detail.remote_rank == NO_ID { from } else { detail.remote_rank };
            let bytes = payloads.iter().map(|payload| comm.detail(payload).bytes).fold(0, u64::saturating_add);
            let time = (tasks[last.task as usize].end - start).max(0);
            self.moves.extend((from != NO_ID).then_some(Move { from, to, transport, bytes, start, time }));
        }
    }

    pub fn into_traffic(self) -> Vec<LinkTraffic> {
        let link = |((group, from, to, transport), (bytes, busy)): (LinkKey, _)| {
            let [group, transport] = [group, transport].map(|text| self.strings.intern(text));
            LinkTraffic { group, from, to, transport, bytes, busy }
        };
        self.traffic.into_iter().map(link).collect()
    }
}
