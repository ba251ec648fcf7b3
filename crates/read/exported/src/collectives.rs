//! What follows for a collective from its name, its group and its transfers.

use std::collections::BTreeMap;

use npuprof_model::{Collective, Device, Interval, LinkTraffic, Nanos, ParallelGroup, Strings, Sym, TaskKind};
use rustc_hash::{FxHashMap, FxHashSet};

const LOCAL: &str = "LOCAL";
/// An RDMA task of this size sets a notify on the other side, and carries no data.
const NOTIFY_BYTES: u64 = 4;

/// How far the rounding of durations can move the end of a transfer from that of its collective.
pub const SLACK: Nanos = 2;

/// A collective with what its name tells.
pub fn name_collective(strings: &Strings, name: &str) -> Collective {
    let op_type = Collective::type_in(name);
    Collective {
        name: strings.intern(name),
        op_type: Some(strings.intern(op_type)),
        is_point_to_point: Collective::name_is_point_to_point(op_type),
        ..Collective::default()
    }
}

/// Sets a collective's group from what an export calls it: its name, its hash, or a number that only this rank uses.
///
/// The collective's own name has the last three digits of the hash. They tell the three apart, and stand for the
/// hash where nothing else does.
pub fn set_group(collective: &mut Collective, strings: &Strings, called: &str) {
    let name = &strings[collective.name];
    let digits = name[Collective::type_in(name).len()..].split('_').nth(1);
    let called = called.trim().trim_end_matches(" Aicpu");
    if crate::recorded(called).is_some_and(|called| called.parse::<u64>().is_err()) {
        collective.group_name = Some(strings.intern(called));
        collective.group = Some(strings.intern(&ParallelGroup::key_of(called)));
    } else if called.len() > 3 {
        collective.group = Some(strings.intern(called));
    } else {
        collective.group = digits.filter(|digits| !digits.is_empty()).map(|digits| strings.intern(digits));
    }
}

/// How a task of a collective moves data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    /// It waits, or signals.
    None,
    /// A copy by SDMA over this kind of link.
    Copy(&'static str),
    /// It only sets a message going, which takes until the tasks that confirm it have ended.
    Rdma,
}

impl Movement {
    /// From HCCL's names for the task, its transport and its link.
    pub fn of(task: &[u8], transport: &[u8], link: &[u8], bytes: u64) -> Self {
        match (task, transport, link) {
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
    /// Ranks within the group.
    pub own_rank: Option<u32>,
    pub other_rank: Option<u32>,
    /// `None` at level 0, which does not describe transfers.
    pub bytes: Option<u64>,
    pub movement: Movement,
}

/// Marks the device's tasks that are transfers, and sums what its collectives moved.
pub fn add_transfers(device: &mut Device, strings: &Strings, mut transfers: Vec<Transfer>) {
    let places: FxHashSet<_> = transfers.iter().map(|transfer| (transfer.stream, transfer.span.start)).collect();
    for task in device.tasks.iter_mut().filter(|task| places.contains(&(task.stream, task.span.start))) {
        task.kind = TaskKind::Transfer;
    }
    transfers.sort_by_key(|transfer| (transfer.collective, transfer.plane, transfer.span.start));
    let mut links = FxHashMap::<(Sym, u32, u32, &str), (u64, Nanos)>::default();
    for plane in transfers.chunk_by(|a, b| (a.collective, a.plane) == (b.collective, b.plane)) {
        let Some(collective) = device.collectives.get_mut(plane[0].collective as usize) else { continue };
        describe_ranks(collective, plane);
        // A collective ends when the stream that its caller waits on is done.
        if collective.stream.is_none()
            && plane.iter().any(|transfer| (transfer.span.end - collective.span.end).abs() <= SLACK)
        {
            collective.stream = Some(plane[0].stream);
        }
        if plane[0].bytes.is_none() {
            continue;
        }
        let link_bytes = collective.link_bytes.get_or_insert(0);
        for (transfer, transport, busy) in moves(plane, collective.is_point_to_point) {
            let bytes = transfer.bytes.unwrap_or(0);
            *link_bytes = link_bytes.saturating_add(if transport == LOCAL { 0 } else { bytes });
            if let (Some(group), Some(from)) = (collective.group, transfer.own_rank) {
                let sums = links.entry((group, from, transfer.other_rank.unwrap_or(from), transport)).or_default();
                *sums = (sums.0.saturating_add(bytes), sums.1.saturating_add(busy));
            }
        }
    }
    let in_order: BTreeMap<_, _> = links
        .into_iter()
        .map(|((group, from, to, transport), (bytes, busy))| {
            let traffic = LinkTraffic { group, from, to, transport: strings.intern(transport), bytes, busy };
            ((&strings[group], from, to, transport), traffic)
        })
        .collect();
    device.traffic.extend(in_order.into_values());
}

fn describe_ranks(collective: &mut Collective, plane: &[Transfer]) {
    collective.group_rank = collective.group_rank.or_else(|| plane.iter().find_map(|transfer| transfer.own_rank));
    if collective.is_point_to_point && collective.peer.is_none() {
        let mut others = plane.iter().filter_map(|transfer| transfer.other_rank);
        collective.peer = others.find(|&rank| Some(rank) != collective.group_rank);
    }
}

/// The transfers of a plane that moved data, each with its kind of link and the time that it took.
///
/// The RDMA tasks in a row form one message, whose whole time is given to the first.
fn moves(plane: &[Transfer], is_point_to_point: bool) -> impl Iterator<Item = (&Transfer, &'static str, Nanos)> {
    let confirming = if is_point_to_point { 2 } else { 4 };
    plane.iter().enumerate().filter_map(move |(place, transfer)| match transfer.movement {
        Movement::None => None,
        Movement::Copy(transport) => Some((transfer, transport, transfer.span.duration())),
        Movement::Rdma if place > 0 && plane[place - 1].movement == Movement::Rdma => Some((transfer, "RDMA", 0)),
        Movement::Rdma => {
            let payloads = plane[place..].iter().take_while(|next| next.movement == Movement::Rdma).count();
            let last = plane.get(place + payloads + confirming - 1).or(plane.last())?;
            Some((transfer, "RDMA", (last.span.end - transfer.span.start).max(0)))
        }
    })
}
