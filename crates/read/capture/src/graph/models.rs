//! What the graph engine says about a model as it loads it.

use npuprof_format::graph::{self, FusionInfo, GraphIds};
use npuprof_format::host::{Additional, level};
use rustc_hash::FxHashMap;

use crate::host::{CallTree, Cursor};
use crate::{NO_ID, Reader, Site, Sym};

/// An operator that the compiler made of several.
pub struct Fusion {
    pub model: u32,
    pub name: Sym,
    /// Their names, with `;` between them.
    pub originals: String,
    /// Of the inputs, outputs, weights and workspace, and their sum.
    pub bytes: [u64; 5],
}

/// Memory that a static graph plans for an operator.
pub struct StaticMemory {
    /// `None` for the whole graph.
    pub operator: Option<Sym>,
    /// The operator of a dynamic graph that this graph serves.
    pub parent: Option<Sym>,
    pub graph: u32,
    pub first_node: u64,
    /// [`NO_ID`] if it is in use to the graph's end.
    pub last_node: u64,
    pub bytes: i64,
}

#[derive(Default)]
pub struct HostRecords {
    pub model_names: FxHashMap<u32, Sym>,
    pub fusions: Vec<Fusion>,
    pub static_memory: Vec<StaticMemory>,
    /// The name of the graph to which a [`Selection`](super::Selection) narrowed the profile.
    pub selected: Option<Sym>,
}

impl HostRecords {
    pub(crate) fn read(reader: &Reader, site: &Site, tree: &CallTree) -> Self {
        let name = |hash: u64| (hash != 0).then(|| reader.name(hash));
        let model_name = |record: &Additional| {
            let ids: &GraphIds = record.body();
            Some((ids.model.get(), name(ids.name.get())?))
        };
        let memory = |record: &Additional| {
            let plan: &graph::StaticMemory = record.body();
            let last_node = plan.last_node.get();
            Some(StaticMemory {
                operator: name(plan.name.get()),
                parent: name(plan.parent.get()),
                graph: plan.graph.get(),
                first_node: plan.first_node.get(),
                last_node: if last_node == graph::StaticMemory::TO_THE_END { NO_ID.into() } else { last_node },
                bytes: plan.bytes.get(),
            })
        };
        Self {
            model_names: reader.records(site, "graph_id_map", model_name).into_iter().collect(),
            fusions: reader.records(site, "fusion_op_info", |record| Some(fusion(reader, tree, record))),
            static_memory: reader.records(site, "static_op_mem", memory),
            selected: None,
        }
    }
}

fn fusion(reader: &Reader, tree: &CallTree, record: &Additional) -> Fusion {
    let info: &FusionInfo = record.body();
    let load = tree.innermost(&mut Cursor::default(), &record.header, level::MODEL);
    let originals = info.originals.iter().take(info.count.get() as usize);
    Fusion {
        model: load.map_or(NO_ID, |call| tree.kind(call).item_number as u32),
        name: reader.name(info.name.get()),
        originals: originals.map(|hash| &reader.strings[reader.name(hash.get())]).collect::<Vec<_>>().join(";"),
        bytes: info.bytes.map(|bytes| bytes.get()),
    }
}
