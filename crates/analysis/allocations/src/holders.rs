//! Live blocks, summed by the operator, module or line that allocated them.

use std::cmp::Reverse;

use npuprof_attribution::{Attribution, LineId, ModuleId};
use npuprof_insight::By;
use npuprof_insight::summary::UNATTRIBUTED;
use npuprof_model::{Allocation, Nanos, Sym, Trace};
use rustc_hash::FxHashMap;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Holder {
    pub name: String,
    pub bytes: u64,
    pub blocks: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Operator(Sym),
    Module(ModuleId),
    Line(LineId),
}

pub(crate) struct Holders<'a> {
    trace: &'a Trace,
    attribution: &'a Attribution<'a>,
    /// Those that were allocated while profiling, in order of allocation, each with its start.
    blocks: Vec<(Nanos, &'a Allocation, Option<Owner>)>,
}

impl<'a> Holders<'a> {
    pub fn new(
        trace: &'a Trace,
        attribution: &'a Attribution,
        by: By,
        blocks: impl Iterator<Item = &'a Allocation>,
    ) -> Self {
        let owner = |block: &Allocation| match by {
            By::Module => attribution.module(block.cause?).map(Owner::Module),
            By::Line => attribution.line_id(block.cause?).map(Owner::Line),
            _ => block.operator.map(Owner::Operator),
        };
        Self {
            trace,
            attribution,
            blocks: blocks.filter_map(|block| Some((block.start?, block, owner(block)))).collect(),
        }
    }

    fn begun(&self, time: Nanos) -> &[(Nanos, &'a Allocation, Option<Owner>)] {
        &self.blocks[..self.blocks.partition_point(|&(start, ..)| start <= time)]
    }

    /// The bytes and the number of the blocks that each owner has at a time.
    fn sums(&self, time: Nanos) -> FxHashMap<Option<Owner>, (u64, u64)> {
        let mut sums = FxHashMap::<_, (u64, u64)>::default();
        for (_, block, owner) in self.begun(time).iter().filter(|(_, block, _)| block.end.is_none_or(|end| end > time))
        {
            let (bytes, blocks) = sums.entry(*owner).or_default();
            (*bytes, *blocks) = (bytes.saturating_add(block.bytes), *blocks + 1);
        }
        sums
    }

    fn named(&self, sums: impl Iterator<Item = (Option<Owner>, (u64, u64))>) -> Vec<Holder> {
        let name = |owner| match owner {
            Some(Owner::Operator(name)) => self.trace.strings[name].into(),
            Some(Owner::Module(module)) => self.attribution.modules()[module.index()].path.clone(),
            Some(Owner::Line(line)) => self.attribution.line_text(line),
            None => UNATTRIBUTED.into(),
        };
        let mut holders: Vec<_> =
            sums.map(|(owner, (bytes, blocks))| Holder { name: name(owner), bytes, blocks }).collect();
        holders.sort_by(|a, b| (Reverse(a.bytes), &a.name).cmp(&(Reverse(b.bytes), &b.name)));
        holders
    }

    /// The greatest first.
    pub fn at(&self, time: Nanos) -> Vec<Holder> {
        self.named(self.sums(time).into_iter())
    }

    /// The operator and the line of the last block that was allocated by a time.
    pub fn latest_owner(&self, time: Nanos) -> (Option<String>, Option<String>) {
        let Some((_, block, _)) = self.begun(time).last() else { return (None, None) };
        let line = block.cause.and_then(|cause| self.attribution.line_id(cause));
        (block.operator.map(|name| self.trace.strings[name].into()), line.map(|line| self.attribution.line_text(line)))
    }

    /// Those that hold more at the middle step's end than at the first's, and more again at the last's.
    ///
    /// Two steps cannot tell a leak from a cache that fills once, so it takes three.
    pub fn growing(&self, step_ends: &[Nanos]) -> Vec<Holder> {
        let [first, _, .., last] = *step_ends else { return Vec::new() };
        let ([early, middle, late], steps) =
            ([first, step_ends[step_ends.len() / 2], last].map(|time| self.sums(time)), step_ends.len() as u64 - 1);
        self.named(late.into_iter().filter_map(|(owner, (bytes, blocks))| {
            let [early, middle] = [&early, &middle].map(|sums| sums.get(&owner).copied().unwrap_or_default());
            (early.0 < middle.0 && middle.0 < bytes)
                .then(|| (owner, ((bytes - early.0) / steps, blocks.saturating_sub(early.1) / steps)))
        }))
    }
}
