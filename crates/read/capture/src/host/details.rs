//! What the framework said about each launch: its operators, their tensors and their sub-tasks.

use std::hash::BuildHasher;
use std::ops::Range;

use npuprof_base::{Interner, LargeVec, Sym, order};
use npuprof_format::host::{
    Additional, Compact, ContextIds, Header, NodeAttributes, NodeInfo, Tensor, TensorInfo, level,
};
use npuprof_format::stream::{Record, Stream};
use rustc_hash::{FxBuildHasher, FxHashMap};
use zerocopy::{FromBytes, IntoBytes};

use super::operator::{Core, Operator};
use super::{CallId, CallTree, Cursor, Tensors};
use crate::{Reader, Site};

/// A task has at most this many sub-tasks: their ids have 16 bits.
const MAX_CONTEXTS: u32 = 1 << 16;
/// Far more than any operator has.
const MAX_TENSORS: usize = 4096;

/// One record about an operator, and the call in which it was stamped.
#[derive(Clone, Copy, Default)]
pub struct Detail<T> {
    pub call: CallId,
    pub name: Sym,
    pub value: T,
}

/// Details in order of call.
pub struct ByCall<T: Copy>(LargeVec<Detail<T>>);

impl<T: Copy> ByCall<T> {
    /// The details of a call. `hint` remembers the place for the next lookup.
    pub fn of(&self, call: CallId, hint: &mut usize) -> &[Detail<T>] {
        *hint = order::partition_near(&self.0, *hint, |detail| detail.call < call);
        let rest = &self.0[*hint..];
        &rest[..order::partition_near(rest, 0, |detail| detail.call == call)]
    }
}

/// The fields of `node_basic_info` but the name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Basics {
    pub core: Core,
    op_type: u64,
    blocks: u32,
    hf32: bool,
    is_static: bool,
}

pub struct Details {
    /// Numbers in `all_basics`.
    pub basics: ByCall<u32>,
    /// Numbers in `all_tensors`.
    pub tensors: ByCall<u32>,
    pub attributes: ByCall<Sym>,
    /// The first and last of each run of context ids. Those of a node are for its operators, and those of an HCCL
    /// call for its transfers.
    pub contexts: ByCall<(u32, u32)>,
    all_basics: Interner<Basics, Basics>,
    all_tensors: Interner<Box<[u8]>, Box<[u8]>>,
}

#[derive(Default)]
struct Chunk<S> {
    cursor: Cursor,
    outside: u64,
    state: S,
}

struct DetailReader<'a> {
    reader: &'a Reader,
    site: &'a Site,
    tree: &'a CallTree<'a>,
}

impl DetailReader<'_> {
    /// Reads records that each belong to a call of their own level. Returns each chunk's state too.
    fn read<R: Record, T: Copy + Default + Send + Sync, S: Surplus<T> + Default + Send>(
        &self,
        source: &str,
        header: impl Fn(&R) -> &Header + Sync,
        each: impl Fn(&mut S, &Stream, &R, CallId) -> Option<Detail<T>> + Sync,
    ) -> ByCall<T> {
        let (mut details, chunks) = self.reader.decode(self.site, source, |chunk: &mut Chunk<S>, stream, record| {
            let level = if header(record).level.get() == level::HCCL { level::HCCL } else { level::NODE };
            let call = self.tree.innermost(&mut chunk.cursor, header(record), level);
            chunk.outside += u64::from(call.is_none());
            each(&mut chunk.state, stream, record, call?)
        });
        self.reader.skip(self.site, source, "outside any launch", chunks.iter().map(|chunk| chunk.outside).sum());
        details.extend(chunks.into_iter().flat_map(|chunk| chunk.state.surplus()));
        order::sort_by_key(&mut details, |detail| detail.call);
        ByCall(details)
    }
}

/// A chunk's state. Where one record gives several details, the state collects them.
trait Surplus<T>: Sized {
    fn surplus(self) -> Vec<Detail<T>> {
        Vec::new()
    }
}

impl<T> Surplus<T> for () {}
impl<T, K, V> Surplus<T> for FxHashMap<K, V> {}
impl<T> Surplus<T> for Vec<Detail<T>> {
    fn surplus(self) -> Self {
        self
    }
}

impl Details {
    pub fn read(reader: &Reader, site: &Site, tree: &CallTree) -> Self {
        let source = DetailReader { reader, site, tree };
        let (all_basics, all_tensors) = (Interner::default(), Interner::<Box<[u8]>, Box<[u8]>>::default());
        let detail = |call, name: u64, value| Some(Detail { call, name: reader.name(name), value });
        let basics = |seen: &mut FxHashMap<Basics, u32>, stream: &Stream, record: &Compact, call| {
            let info: &NodeInfo = record.body();
            let (core, op_type, blocks) = (Core(info.core.get()), info.op_type.get(), info.blocks.get());
            let basics = Basics { core, op_type, blocks, hf32: info.hf32.get() != 0, is_static: stream.unaging };
            let number = seen.entry(basics).or_insert_with(|| all_basics.intern(&basics, || (basics, basics)));
            detail(call, info.name.get(), *number)
        };
        let tensors = |seen: &mut FxHashMap<u64, u32>, _: &Stream, record: &Additional, call| {
            let info: &TensorInfo = record.body();
            let bytes = info.tensors[..info.tensors.len().min(info.count.get() as usize)].as_bytes();
            // The interner's lock is shared by all threads, so each chunk remembers its numbers by hash.
            let intern = || all_tensors.intern(bytes, || (bytes.into(), bytes.into()));
            let known = *seen.entry(FxBuildHasher.hash_one(bytes)).or_insert_with(intern);
            detail(call, info.name.get(), if **all_tensors.get(known) == *bytes { known } else { intern() })
        };
        let attributes = |_: &mut (), _: &Stream, record: &Compact, call| {
            let info: &NodeAttributes = record.body();
            Some(Detail { call, name: reader.name(info.name.get()), value: reader.known_name(info.attributes.get())? })
        };
        let contexts = |runs: &mut Vec<Detail<(u32, u32)>>, _: &Stream, record: &Additional, call| {
            let info: &ContextIds = record.body();
            let ids = &info.ids[..info.ids.len().min(info.count.get() as usize)];
            if record.header.level.get() != level::HCCL {
                let name = reader.name(info.name.get());
                runs.extend(ids.iter().map(|id| Detail { call, name, value: (id.get(), id.get()) }));
            } else if let [first, last] = ids {
                runs.push(Detail { call, name: Sym::NA, value: (first.get(), last.get()) });
            }
            None
        };
        let ((basics, tensors), (attributes, contexts)) = rayon::join(
            || {
                rayon::join(
                    || source.read("node_basic_info", |record: &Compact| &record.header, basics),
                    || source.read("tensor_info", |record: &Additional| &record.header, tensors),
                )
            },
            || {
                let attributes = source.read("node_attr_info", |record: &Compact| &record.header, attributes);
                (attributes, source.read("context_id_info", |record: &Additional| &record.header, contexts))
            },
        );
        Self { basics, tensors, attributes, contexts, all_basics, all_tensors }
    }

    pub fn core(&self, basics: u32) -> Core {
        self.all_basics.get(basics).core
    }

    /// One number for the tensors of two records of one operator.
    pub fn join_tensors(&self, first: u32, second: u32) -> u32 {
        let (head, tail) = (self.all_tensors.get(first), self.all_tensors.get(second));
        if head.len() > MAX_TENSORS * size_of::<Tensor>() {
            return first;
        }
        let bytes = [&head[..], tail].concat();
        self.all_tensors.intern(&bytes[..], || (bytes[..].into(), bytes[..].into()))
    }

    /// An operator as its records describe it.
    pub fn operator(&self, reader: &Reader, name: Sym, basics: u32, tensors: Option<u32>) -> Operator {
        let Basics { core, op_type, blocks, hf32, is_static } = *self.all_basics.get(basics);
        let tensors = tensors.and_then(|number| <[Tensor]>::ref_from_bytes(self.all_tensors.get(number)).ok());
        let [inputs, outputs] = Tensors::describe(tensors.unwrap_or_default(), &reader.strings);
        let state = reader.strings.intern(if is_static { "static" } else { "dynamic" });
        let hf32 = reader.strings.intern(if hf32 { "YES" } else { "NO" });
        let op_type = reader.name(op_type);
        Operator { name, op_type, core: Some(core), state, hf32, inputs, outputs, ..Operator::default() }
            .with_blocks(blocks)
    }
}

/// The ids of a run of contexts, cut to what a task can have.
pub fn context_ids((first, last): (u32, u32)) -> Range<u32> {
    first..last.saturating_add(1).min(MAX_CONTEXTS)
}
