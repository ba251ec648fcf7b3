//! What happened on the host: calls, and the tasks and operators that they launched.

mod calls;
mod captured;
mod details;
mod launches;
pub mod memcpy;
mod operator;
mod operators;
mod task_types;
mod tensors;
mod tree;

use npuprof_base::{LargeVec, Nanos};
use npuprof_format::host::{Additional, Compact, LogicalStream, level};
use rustc_hash::FxHashMap;

pub use self::calls::{Call, CallId, CallKind, LEVELS};
use self::captured::CapturedGraphs;
use self::details::Details;
use self::launches::Linker;
pub use self::launches::Submitted;
use self::memcpy::Copies;
pub use self::operator::{Core, Operator, OperatorId};
use self::operators::Operators;
pub use self::tensors::Tensors;
pub use self::tree::{CallTree, Cursor, Enclosing};
use crate::{Reader, Site, comm, graph};

#[derive(Default)]
pub struct Host {
    /// In order of start. Outputs list only those that are [shown](Self::shown).
    pub calls: LargeVec<Call>,
    pub kinds: Vec<CallKind>,
    hidden: Vec<bool>,
    pub operators: Vec<Operator>,
    pub copies: Copies,
    /// The stream of a graph that each physical stream serves.
    pub logical_streams: FxHashMap<u32, u32>,
    pub comm: comm::HostRecords,
    pub graph: graph::HostRecords,
}

/// Whether the devices' records have stream ids of 15 bits, not 11.
pub fn has_wide_streams(reader: &Reader) -> bool {
    let flags = |site| reader.records(site, "expand_stream_spec", |record: &Compact| Some(record.body[0] != 0));
    reader.session.host.as_ref().is_some_and(|site| flags(site).contains(&true))
}

impl Host {
    /// The host, and what it gave to each device.
    pub(crate) fn read(reader: &Reader, site: &Site) -> (Self, FxHashMap<u16, Submitted>) {
        let ((calls, kinds), captured) =
            rayon::join(|| calls::read(reader, site), || CapturedGraphs::read(reader, site));
        let tree = CallTree::new(&calls, &kinds);
        let (details, (comm, graph)) = rayon::join(
            || Details::read(reader, site, &tree),
            || (comm::HostRecords::read(reader, site, &tree), graph::HostRecords::read(reader, site, &tree)),
        );
        let (operators, mut copies) = (Operators::new(reader, &details, site.is_level_0()), Copies::read(reader, site));
        let linker = Linker {
            reader,
            site,
            tree: &tree,
            details: &details,
            operators: &operators,
            captured: &captured,
            comm: &comm,
        };
        let submitted = linker.read(&mut copies);
        let operators = operators.into_all();
        let calls = calls.map_in_place(|Call { start, end, thread, kind }| {
            let start = site.clock.time(start);
            Call { start, end: site.clock.time(end).max(start), thread, kind }
        });
        let hidden = vec![false; calls.len()];
        let logical_streams = logical_streams(reader, site);
        let mut host = Self { calls, kinds, hidden, operators, copies, logical_streams, comm, graph };
        let early = host.hide_calls_before(reader.session.start, reader);
        reader.skip_early(site, calls::SOURCE, early);
        (host, submitted)
    }

    /// Loading a model is shown however long ago it was, because it explains the model's tasks.
    fn hide_calls_before(&mut self, start: Nanos, reader: &Reader) -> u64 {
        let (mut loading_until, mut count) = (FxHashMap::<u32, Nanos>::default(), 0);
        for (call, hidden) in self.calls.iter().zip(&mut self.hidden).take_while(|(call, _)| call.start < start) {
            let kind = &self.kinds[call.kind as usize];
            let until = loading_until.entry(call.thread).or_insert(-1);
            if kind.level == level::MODEL && &reader.strings[kind.name] == "ModelLoad" {
                *until = call.end.max(*until);
            }
            *hidden = call.end < start && call.end > *until;
            count += u64::from(*hidden);
        }
        count
    }

    /// Hides the calls that are not `wanted`. Launches still refer to them.
    pub fn retain_shown(&mut self, wanted: impl Fn(&Call) -> bool) {
        for (call, hidden) in self.calls.iter().zip(&mut self.hidden) {
            *hidden |= !wanted(call);
        }
    }

    /// The call at an index, unless it lies outside what is exported.
    #[inline]
    pub fn shown(&self, index: usize) -> Option<&Call> {
        (!self.hidden[index]).then(|| &self.calls[index])
    }

    pub fn shown_calls(&self) -> impl Iterator<Item = (CallId, &Call)> {
        (0..self.calls.len()).filter_map(|index| Some((CallId::new(index), self.shown(index)?)))
    }

    #[inline]
    pub fn call(&self, id: CallId) -> &Call {
        &self.calls[id.index()]
    }

    #[inline]
    pub fn kind(&self, call: &Call) -> &CallKind {
        &self.kinds[call.kind_index()]
    }

    #[inline]
    pub fn operator(&self, id: OperatorId) -> &Operator {
        &self.operators[id.index()]
    }
}

impl Call {
    /// Its kind's place in [`Host::kinds`], which differs from run to run.
    #[inline]
    pub fn kind_index(&self) -> usize {
        self.kind as usize
    }
}

fn logical_streams(reader: &Reader, site: &Site) -> FxHashMap<u32, u32> {
    let mut logical = FxHashMap::default();
    for info in reader.records(site, "logic_stream_info", |record: &Additional| Some(*record.body::<LogicalStream>())) {
        let physical = info.physical.iter().take(info.count.get() as usize);
        logical.extend(physical.map(|stream| (stream.get(), info.logical.get())));
    }
    logical
}
