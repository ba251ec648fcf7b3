//! What the host reported about collectives, each record under the call in which it was stamped.

use std::sync::Arc;

use npuprof_base::{LargeVec, Sym, order};
use npuprof_format::comm::UnfoldingGroup;
use npuprof_format::host::{Additional, CapturedStream, Compact, NodeInfo, TransferInfo, level};
use rustc_hash::{FxHashMap, FxHashSet};

use super::detail::{Arguments, Detail, DetailId, Details};
use crate::host::{CallTree, Core, Cursor};
use crate::{CallId, Reader, Site};

pub(crate) const TRANSFERS: &str = "hccl_info";
pub(crate) const COLLECTIVES: &str = "hccl_op_info";

#[derive(Clone, Copy, Default)]
pub(super) struct Described {
    call: CallId,
    pub context: u32,
    pub detail: DetailId,
}

#[derive(Default)]
pub struct HostRecords {
    pub(super) details: Arc<Details>,
    /// Each of these three is in order of call.
    transfers: LargeVec<Described>,
    arguments: LargeVec<(CallId, Arguments)>,
    op_types: Vec<(CallId, Sym)>,
    /// The group of each stream whose AI CPU kernels unfold collectives.
    pub(super) kernel_streams: FxHashMap<u32, u64>,
    /// Each stream that runs unfolded transfers, with each group that uses it.
    pub(super) transfer_streams: FxHashSet<(u32, u64)>,
}

#[derive(Default)]
struct Chunk {
    cursor: Cursor,
    outside: u64,
    implausible: u64,
    seen: FxHashMap<Detail, DetailId>,
}

impl HostRecords {
    pub(crate) fn read(reader: &Reader, site: &Site, tree: &CallTree) -> Self {
        let mut records = Self::default();
        records.read_transfers(reader, site, tree);
        records.read_arguments(reader, site, tree);
        if site.folder.has(TRANSFERS) || site.folder.has(COLLECTIVES) {
            records.read_op_types(reader, site, tree);
        }
        records.read_unfolding_groups(reader, site);
        records
    }

    fn read_transfers(&mut self, reader: &Reader, site: &Site, tree: &CallTree) {
        let (mut transfers, chunks) = reader.decode(site, TRANSFERS, |chunk: &mut Chunk, _, record: &Additional| {
            let call = tree.innermost(&mut chunk.cursor, &record.header, level::HCCL);
            chunk.outside += u64::from(call.is_none());
            let info: &TransferInfo = record.body();
            let detail = Detail::of_host(reader, info);
            let detail = *chunk.seen.entry(detail).or_insert_with(|| self.details.add(detail));
            Some(Described { call: call?, context: info.context.get(), detail })
        });
        reader.skip(site, TRANSFERS, "outside any launch", chunks.iter().map(|chunk| chunk.outside).sum());
        order::sort_by_key(&mut transfers, |transfer| (transfer.call, transfer.context));
        self.transfers = transfers;
    }

    fn read_arguments(&mut self, reader: &Reader, site: &Site, tree: &CallTree) {
        let (mut arguments, chunks) = reader.decode(site, COLLECTIVES, |chunk: &mut Chunk, _, record: &Compact| {
            let call = tree.innermost(&mut chunk.cursor, &record.header, level::NODE);
            chunk.outside += u64::from(call.is_none());
            let arguments = Arguments::of_host(reader, record);
            chunk.implausible += u64::from(call.is_some() && arguments.is_none());
            call.zip(arguments)
        });
        reader.reject_implausible(site, COLLECTIVES, chunks.iter().map(|chunk| chunk.implausible).sum());
        reader.skip(site, COLLECTIVES, "outside any launch", chunks.iter().map(|chunk| chunk.outside).sum());
        order::sort_by_key(&mut arguments, |&(call, _)| call);
        self.arguments = arguments;
    }

    /// A collective's launch runs no kernel of its own, so no operator has its type.
    fn read_op_types(&mut self, reader: &Reader, site: &Site, tree: &CallTree) {
        type Found = (Cursor, usize, Vec<(CallId, Sym)>);
        let chunks = reader.fold(site, "node_basic_info", |(cursor, hint, found): &mut Found, _, record: &Compact| {
            let Some(call) = tree.innermost(cursor, &record.header, level::NODE) else { return };
            let info: &NodeInfo = record.body();
            *hint = order::partition_near(&self.arguments, *hint, |&(other, _)| other < call);
            let has_arguments = self.arguments.get(*hint).is_some_and(|&(other, _)| other == call);
            if has_arguments || Core(info.core.get()) == Core::COMMUNICATION {
                found.push((call, reader.name(info.op_type.get())));
            }
        });
        self.op_types = chunks.into_iter().flat_map(|(_, _, found)| found).collect();
        order::sort_by_key(&mut self.op_types, |&(call, _)| call);
    }

    fn read_unfolding_groups(&mut self, reader: &Reader, site: &Site) {
        for info in reader.records(site, "mc2_comm_info", |record: &Additional| Some(*record.body::<UnfoldingGroup>()))
        {
            self.kernel_streams.insert(info.kernel_stream.get(), info.group.get());
            let streams = info.streams.iter().take(info.count.get() as usize);
            self.transfer_streams.extend(streams.map(|stream| (stream.get(), info.group.get())));
        }
        if self.kernel_streams.is_empty() {
            return;
        }
        // A captured graph runs the same kernels on a stream of its own.
        let inherited = reader.records(site, "capture_stream_info", |record: &Compact| {
            let info: &CapturedStream = record.body();
            Some((info.stream.get().into(), *self.kernel_streams.get(&info.original_stream.get().into())?))
        });
        self.kernel_streams.extend(inherited);
    }

    /// The context ids in the `hccl_info` records of an HCCL-level call.
    pub(crate) fn contexts(&self, call: CallId) -> impl Iterator<Item = u32> {
        self.transfers_of(call, &mut 0).iter().map(|transfer| transfer.context)
    }

    /// The transfers of an HCCL-level call, in order of context. `hint` remembers the place for the next lookup.
    pub(super) fn transfers_of(&self, call: CallId, hint: &mut usize) -> &[Described] {
        *hint = order::partition_near(&self.transfers, *hint, |transfer| transfer.call < call);
        let rest = &self.transfers[*hint..];
        &rest[..order::partition_near(rest, 0, |transfer| transfer.call == call)]
    }

    pub(crate) fn arguments(&self, node: CallId) -> Option<Arguments> {
        first_of(&self.arguments, node)
    }

    pub(super) fn op_type(&self, node: CallId) -> Sym {
        first_of(&self.op_types, node).unwrap_or(Sym::NA)
    }
}

fn first_of<T: Copy>(records: &[(CallId, T)], call: CallId) -> Option<T> {
    let &(found, value) = records.get(records.partition_point(|&(other, _)| other < call))?;
    (found == call).then_some(value)
}
