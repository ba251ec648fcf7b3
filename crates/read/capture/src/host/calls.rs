//! The calls that CANN's layers reported on the host.

use std::cmp::Reverse;

use npuprof_base::units::agreeing;
use npuprof_base::{Interner, LargeVec, Nanos, Sym, order};
use npuprof_format::Ticks;
use npuprof_format::host::{ApiCall, level};
use rustc_hash::FxHashMap;

use crate::{Code, Reader, Site};

pub(super) const SOURCE: &str = "api_event";

const NEGATIVE_DURATION: Code = Code::note("negative-duration", "they are given a duration of 0; a clock stepped back");

/// Each level's number, its name, and the prefix of its calls in the timeline.
pub const LEVELS: [(u16, &str, &str); 5] = [
    (level::RUNTIME, "runtime", "Runtime"),
    (level::HCCL, "communication", "Communication"),
    (level::NODE, "node", "Node"),
    (level::MODEL, "model", "Model"),
    (level::ACL, "acl", "AscendCL"),
];

npuprof_model::index_type! {
    /// A call's place among all calls. The outputs call it the connection id.
    CallId
}

impl Default for CallId {
    fn default() -> Self {
        Self::new(0)
    }
}

/// While records are matched to the calls around them, `Time` is still [`Ticks`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Call<Time = Nanos> {
    pub start: Time,
    pub end: Time,
    pub thread: u32,
    pub(super) kind: u32,
}

/// The fields that all calls of one function on one operator or model have in common.
#[derive(Debug)]
pub struct CallKind {
    pub level: u16,
    pub name: Sym,
    /// The family of an ACL function, or else the name of the call's type.
    pub mode: Sym,
    /// The operator that it launches, or a number as text.
    pub item: Sym,
    /// At the model level, the model's id and the number of the request.
    pub item_number: u64,
    pub request: u32,
}

/// The level, type, item and request.
type KindKey = (u16, u32, u64, u32);

/// One edge of a call that was reported in two records.
struct Edge {
    key: (KindKey, u32),
    ticks: Ticks,
    kind: u32,
}

#[derive(Default)]
struct Chunk {
    kinds: FxHashMap<KindKey, u32>,
    edges: Vec<Edge>,
    untimed: u64,
    reversed: u64,
}

/// The calls in order of start, outer ones first, and their kinds.
pub(super) fn read(reader: &Reader, site: &Site) -> (LargeVec<Call<Ticks>>, Vec<CallKind>) {
    let kinds = Interner::<KindKey, CallKind>::default();
    let (mut calls, chunks) = reader.decode(site, SOURCE, |chunk: &mut Chunk, _, record: &ApiCall| {
        let header = &record.header;
        let (start, thread) = (header.ticks, header.thread.get());
        if start == Ticks::UNSET {
            chunk.untimed += 1;
            return None;
        }
        let (level, is_edge) = (header.level.get(), record.end_ticks == ApiCall::EVENT);
        let request = if level == level::MODEL || is_edge { header.length.get() } else { 0 };
        let key = (level, header.kind.get(), record.item.get(), request);
        let kind = *chunk.kinds.entry(key).or_insert_with(|| kinds.intern(&key, || (key, describe(reader, key))));
        if is_edge {
            chunk.edges.push(Edge { key: (key, thread), ticks: start, kind });
            return None;
        }
        let end = record.end_ticks;
        chunk.reversed += u64::from(end < start);
        Some(Call { start, end: end.max(start), thread, kind })
    });
    reader.skip(site, SOURCE, "no time stamp", chunks.iter().map(|chunk| chunk.untimed).sum());
    let reversed: u64 = chunks.iter().map(|chunk| chunk.reversed).sum();
    if reversed > 0 {
        let cause = agreeing(reversed, "call ends before it begins", "calls end before they begin");
        reader.find(&NEGATIVE_DURATION, site, SOURCE, cause);
    }
    let (mut paired, unpaired) = pair(chunks.into_iter().flat_map(|chunk| chunk.edges).collect());
    reader.skip(site, SOURCE, "begins or ends outside the capture", unpaired);
    order::sort_by_key(&mut calls, outer_first);
    paired.sort_by_key(outer_first);
    merge(&mut calls, &paired);
    (calls, kinds.into_values())
}

fn outer_first(call: &Call<Ticks>) -> (Ticks, Reverse<Ticks>) {
    (call.start, Reverse(call.end))
}

/// The calls that the edges make, and the number of edges left over.
fn pair(mut edges: Vec<Edge>) -> (Vec<Call<Ticks>>, u64) {
    edges.sort_by_key(|edge| edge.ticks);
    let (mut open, mut calls) = (FxHashMap::default(), Vec::new());
    for Edge { key, ticks, kind } in edges {
        match open.remove(&key) {
            Some(start) => calls.push(Call { start, end: ticks, thread: key.1, kind }),
            None => drop(open.insert(key, ticks)),
        }
    }
    (calls, open.len() as u64)
}

/// Merges a few sorted calls into many, in place.
fn merge(calls: &mut LargeVec<Call<Ticks>>, few: &[Call<Ticks>]) {
    let mut unmoved = calls.len();
    calls.reserve_exact(few.len());
    calls.extend_from_slice(few);
    for (before, call) in few.iter().enumerate().rev() {
        let place = calls[..unmoved].partition_point(|other| outer_first(other) < outer_first(call));
        calls.copy_within(place..unmoved, place + before + 1);
        calls[place + before] = *call;
        unmoved = place;
    }
}

fn describe(reader: &Reader, (level, kind, item_number, request): KindKey) -> CallKind {
    let type_name = reader.type_name(level, kind.into());
    let mode = match acl_family(kind >> 16) {
        _ if level != level::ACL => type_name,
        Some(family) => reader.strings.intern(family),
        None => reader.number((kind >> 16).into()),
    };
    let is_step = level == level::NODE && &reader.strings[type_name] == "step_info";
    let item = match level {
        level::NODE | level::HCCL if !is_step && item_number != 0 => reader.name(item_number),
        level::MODEL | level::NODE => reader.number(item_number),
        _ => reader.known_name(item_number).filter(|_| item_number != 0).unwrap_or_else(|| reader.number(item_number)),
    };
    CallKind { level, name: if level == level::HCCL { item } else { type_name }, mode, item, item_number, request }
}

fn acl_family(number: u32) -> Option<&'static str> {
    Some(match number {
        1 => "ACL_OP",
        2 => "ACL_MODEL",
        3 => "ACL_RTS",
        4 => "ACL_OTHERS",
        5 => "ACL_NN",
        6 => "ACL_ASCENDC",
        7 => "HOST_HCCL",
        9 => "ACL_DVPP",
        10 => "ACL_GRAPH",
        11 => "ACL_ATB",
        _ => return None,
    })
}
