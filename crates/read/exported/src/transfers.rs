//! What the transfers of a collective tell: its peer, its waiting, and what went over each link.

use std::collections::BTreeMap;

use npuprof_base::statistics::total;
use npuprof_model::{Collective, Device, Interval, LinkTraffic, Nanos, Strings, TaskKind};
use rustc_hash::FxHashSet;

/// How far the rounding of durations can move the end of a transfer from that of its collective.
pub const SLACK: Nanos = 2;
const LOCAL: &str = "LOCAL";
/// An RDMA task of this size sets a notify on the other side, and carries no data.
const NOTIFY_BYTES: u64 = 4;
/// What HCCL allows for setting up a transfer, whatever its size.
const START_UP: Nanos = 600;

/// What a task of a collective does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    None,
    Wait,
    /// A copy by SDMA over this kind of link.
    Copy(&'static str),
    /// It only sets a message going, which takes until the tasks that confirm it have ended.
    Rdma,
}

impl Movement {
    /// From HCCL's names for the task, its transport and its link.
    pub fn of(task: &[u8], transport: &[u8], link: &[u8], bytes: u64) -> Self {
        match (task, transport, link) {
            (b"Notify_Wait", ..) => Self::Wait,
            (b"RDMASend", ..) if bytes > NOTIFY_BYTES => Self::Rdma,
            (b"Memcpy" | b"Reduce_Inline", b"SDMA", b"ON_CHIP") => Self::Copy(LOCAL),
            (b"Memcpy" | b"Reduce_Inline", b"SDMA", b"HCCS" | b"HCCS_SW") => Self::Copy("HCCS"),
            (b"Memcpy" | b"Reduce_Inline", b"SDMA", b"PCIE") => Self::Copy("PCIE"),
            (b"Memcpy" | b"Reduce_Inline", b"SDMA", b"SIO") => Self::Copy("SIO"),
            _ => Self::None,
        }
    }
}

/// One task of a collective.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub span: Interval,
    /// A place in the device's collectives.
    pub collective: u32,
    /// What tells the collective's streams apart.
    pub plane: u32,
    pub stream: u32,
    /// Ranks within the group. Level 0 records neither.
    pub own_rank: Option<u32>,
    pub other_rank: Option<u32>,
    pub bytes: u64,
    pub movement: Movement,
}

/// Marks the device's tasks that are transfers, and describes its collectives by them.
pub fn add_transfers(device: &mut Device, strings: &Strings, mut transfers: Vec<Transfer>) {
    let places: FxHashSet<_> = transfers.iter().map(|transfer| (transfer.stream, transfer.span.start)).collect();
    for task in device.tasks.iter_mut().filter(|task| places.contains(&(task.stream, task.span.start))) {
        task.kind = TaskKind::Transfer;
    }
    transfers.sort_by_key(|transfer| (transfer.collective, transfer.plane, transfer.span.start));
    let mut links = Links::new(strings);
    for own in transfers.chunk_by(|a, b| a.collective == b.collective) {
        let Some(collective) = device.collectives.get_mut(own[0].collective as usize) else { continue };
        // A collective ends when the stream that its caller waits on is done.
        let last = own.iter().find(|transfer| (transfer.span.end - collective.span.end).abs() <= SLACK);
        collective.stream = collective.stream.or(last.map(|transfer| transfer.stream));
        links.describe(collective, own);
    }
    device.traffic.extend(links.into_traffic());
}

/// A copy or an RDMA message.
struct Move {
    from: u32,
    to: u32,
    transport: &'static str,
    bytes: u64,
    span: Interval,
    /// The wait for the other side's confirmation, with which an RDMA message ends.
    confirming: Nanos,
}

/// An RDMA message lasts until it is confirmed, so in a ring it also waits for a late rank. Of the equal messages of one
/// collective, the fastest shows what the link itself needs.
fn shorten_to_fastest(moves: &mut [Move]) {
    let mut messages: Vec<_> = moves.iter_mut().filter(|one| one.transport == "RDMA").collect();
    messages.sort_by_key(|one| (one.to, one.bytes, one.span.duration()));
    for alike in messages.chunk_by_mut(|a, b| (a.to, a.bytes) == (b.to, b.bytes)) {
        let fastest = alike[0].span.duration();
        alike.iter_mut().for_each(|one| one.span.end = one.span.start + fastest);
    }
}

/// How long one link carried data. Its moves are in order of start, and those of different planes may overlap.
fn on_wire(link: &[Move]) -> Nanos {
    let mut reached = Nanos::MIN;
    total(link.iter().map(|one| {
        let start = one.span.start.saturating_add(START_UP).max(reached);
        reached = reached.max(one.span.end);
        one.span.end.saturating_sub(start).max(0)
    }))
}

/// A group's hash, the two ranks, and the transport.
type LinkKey<'a> = (&'a str, u32, u32, &'static str);

/// Sums the traffic of a device's collectives.
pub struct Links<'a> {
    strings: &'a Strings,
    traffic: BTreeMap<LinkKey<'a>, (u64, Nanos, Nanos)>,
    /// The moves of the collective that is being described.
    moves: Vec<Move>,
}

impl<'a> Links<'a> {
    pub fn new(strings: &'a Strings) -> Self {
        Self { strings, traffic: BTreeMap::new(), moves: Vec::new() }
    }

    /// Adds to a collective what its transfers tell. They are in order of plane and start.
    pub fn describe(&mut self, collective: &mut Collective, transfers: &[Transfer]) {
        let Some(own) = transfers.iter().find_map(|transfer| transfer.own_rank) else { return };
        collective.group_rank = Some(own);
        if collective.is_point_to_point {
            let mut peers = transfers.iter().filter_map(|transfer| transfer.other_rank).filter(|&peer| peer != own);
            collective.peer = peers.next().filter(|&first| peers.all(|peer| peer == first));
        }
        self.moves.clear();
        for plane in transfers.chunk_by(|a, b| a.plane == b.plane) {
            self.add_moves(plane, collective.is_point_to_point);
        }
        shorten_to_fastest(&mut self.moves);
        let group = &self.strings[collective.group.unwrap_or_default()];
        for one in &self.moves {
            let (bytes, busy, confirming) = self.traffic.entry((group, one.from, one.to, one.transport)).or_default();
            (*bytes, *busy) = (bytes.saturating_add(one.bytes), busy.saturating_add(one.span.duration()));
            *confirming = confirming.saturating_add(one.confirming);
        }
        self.moves.retain(|one| one.transport != LOCAL);
        self.moves.sort_by_key(|one| (one.to, one.span.start));
        let busiest = self.moves.chunk_by(|a, b| a.to == b.to).map(on_wire).max().unwrap_or(0);
        collective.link_time = Some(busiest.min(collective.span.duration()));
        collective.link_bytes = Some(self.moves.iter().map(|one| one.bytes).fold(0, u64::saturating_add));
        collective.first_wait = self.first_wait(transfers, collective.stream);
    }

    /// Without any move, as on the passive side of a send, only the first wait is surely one for the other's arrival.
    fn first_wait(&self, transfers: &[Transfer], main_stream: Option<u32>) -> Option<Nanos> {
        let is_wait = |one: &&Transfer| one.movement == Movement::Wait && Some(one.stream) == main_stream;
        let waits = transfers.iter().filter(is_wait).map(|one| one.span);
        match self.moves.iter().map(|one| one.span.start).min() {
            Some(moved) => {
                waits.filter(|wait| wait.end <= moved + SLACK).map(|wait| wait.duration()).reduce(Nanos::saturating_add)
            }
            None => waits.min_by_key(|wait| wait.start).map(|wait| wait.duration()),
        }
    }

    /// The RDMA tasks in a row form one message. One whose confirmation is not in the profile is left out.
    fn add_moves(&mut self, mut plane: &[Transfer], is_point_to_point: bool) {
        while let [first, ..] = plane {
            let payloads = plane.iter().take_while(|transfer| transfer.movement == Movement::Rdma).count();
            let confirming = if is_point_to_point { 2 } else { 4 };
            let (transport, carrying, length) = match first.movement {
                Movement::Rdma if payloads + confirming > plane.len() => (None, 0, payloads),
                Movement::Rdma => (Some("RDMA"), payloads, payloads + confirming),
                Movement::Copy(transport) => (Some(transport), 1, 1),
                Movement::None | Movement::Wait => (None, 0, 1),
            };
            if let Some((transport, from)) = transport.zip(first.own_rank) {
                let bytes = plane[..carrying].iter().map(|payload| payload.bytes).fold(0, u64::saturating_add);
                let (last, to) = (plane[length - 1], first.other_rank.unwrap_or(from));
                let confirming = if last.movement == Movement::Wait { last.span.duration() } else { 0 };
                self.moves.push(Move { from, to, transport, bytes, span: first.span.hull(last.span), confirming });
            }
            plane = &plane[length..];
        }
    }

    pub fn into_traffic(self) -> Vec<LinkTraffic> {
        let link = |((group, from, to, transport), (bytes, busy, confirming)): (LinkKey, _)| {
            let [group, transport] = [group, transport].map(|text| self.strings.intern(text));
            LinkTraffic { group, from, to, transport, bytes, busy, confirming }
        };
        self.traffic.into_iter().map(link).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved(transport: &'static str, bytes: u64, start: Nanos, end: Nanos) -> Move {
        Move { from: 0, to: 1, transport, bytes, span: Interval { start, end }, confirming: 0 }
    }

    #[test]
    fn a_message_that_waited_for_a_late_rank_does_not_make_its_link_slow() {
        let one = |(transport, bytes, end)| moved(transport, bytes, 0, end);
        let mut moves = [("RDMA", 8, 900), ("RDMA", 8, 100), ("RDMA", 16, 200), ("HCCS", 8, 300)].map(one);
        shorten_to_fastest(&mut moves);
        assert_eq!(moves.map(|one| one.span.duration()), [100, 100, 200, 300]);
    }

    #[test]
    fn copies_that_share_a_link_at_the_same_time_count_once() {
        let copy = |(start, end)| moved("HCCS", 8, start, end);
        let moves = [(0, 9000), (1000, 4000), (8000, 12_000), (20_000, 30_000)].map(copy);
        assert_eq!(on_wire(&moves), 22_000 - 2 * START_UP);
    }
}
