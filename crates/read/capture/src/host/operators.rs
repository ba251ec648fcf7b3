//! Builds each distinct operator once, from the records that describe it.

use npuprof_base::{Interner, Sym};
use rustc_hash::FxHashMap;

use super::details::Details;
use super::operator::{Core, Operator, OperatorId};
use super::task_types::TaskType;
use crate::Reader;

/// Where an operator's description comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Description {
    /// The records of a launch.
    Reported { name: Sym, basics: Option<u32>, tensors: Option<u32>, attributes: Sym },
    /// A captured graph.
    Captured(OperatorId),
    /// Nothing but the name of the kernel's binary.
    Kernel(Sym),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub description: Description,
    pub task_type: TaskType,
    /// The launch dimensions from the runtime's task record. They override the framework's number of blocks.
    pub geometry: Option<[u16; 6]>,
    /// The name of the HCCL call that launched it.
    pub transfer: Option<Sym>,
}

pub struct Operators<'a> {
    reader: &'a Reader,
    details: &'a Details,
    is_level_0: bool,
    all: Interner<Operator, Operator>,
    by_recipe: Interner<Recipe, Option<OperatorId>>,
}

/// One thread's cache of the operators that it has built.
pub type Known = FxHashMap<Recipe, Option<OperatorId>>;

impl<'a> Operators<'a> {
    pub fn new(reader: &'a Reader, details: &'a Details, is_level_0: bool) -> Self {
        Self { reader, details, is_level_0, all: Interner::default(), by_recipe: Interner::default() }
    }

    pub fn add(&self, operator: Operator) -> OperatorId {
        OperatorId::new(self.all.intern(&operator, || (operator, operator)) as usize)
    }

    pub fn get(&self, known: &mut Known, recipe: Recipe) -> Option<OperatorId> {
        let build = || (recipe, self.build(recipe).map(|operator| self.add(operator.completed(&self.reader.strings))));
        *known.entry(recipe).or_insert_with(|| *self.by_recipe.get(self.by_recipe.intern(&recipe, build)))
    }

    fn build(&self, Recipe { description, task_type, geometry, transfer }: Recipe) -> Option<Operator> {
        let named = |name| Operator { name, ..Operator::default() };
        let mut operator = match description {
            Description::Reported { name, basics: Some(basics), tensors, attributes } => {
                Operator { attributes, ..self.details.operator(self.reader, name, basics, tensors) }
            }
            // The kernel did run, so it keeps its row although nothing but its name was reported.
            Description::Reported { name, .. } => Operator { core: task_type.core, ..named(name) },
            Description::Captured(id) => *self.all.get(id.index() as u32),
            Description::Kernel(Sym::NA) => return None,
            Description::Kernel(name) => Operator { op_type: name, core: task_type.core, ..named(name) },
        };
        if self.is_level_0 {
            operator = named(operator.name);
        } else if let Some(name) = transfer {
            let core = match task_type.core {
                Some(Core::AI_CPU) => Some(Core::HCCL_AI_CPU),
                Some(Core::CUBE) => Some(Core::COMMUNICATION),
                _ => operator.core,
            };
            operator = Operator { name, core, ..operator };
        } else if (task_type.core, operator.core) == (Some(Core::AI_CPU), Some(Core::COMMUNICATION)) {
            operator.core = Some(Core::AI_CPU);
        }
        let dimensions = |[x, y, z]: [u16; 3]| self.reader.strings.intern(&format!("{x},{y},{z}"));
        Some(match geometry {
            Some([x, y, z, i, j, k]) if task_type.is_simt => {
                Operator { grid_dim: dimensions([x, y, z]), block_dim: dimensions([i, j, k]), ..operator }
            }
            Some([blocks, _, ratio, ..]) => operator.with_blocks(u32::from(blocks) | u32::from(ratio) << 16),
            None => operator,
        })
    }

    pub fn name(&self, id: OperatorId) -> Sym {
        self.all.get(id.index() as u32).name
    }

    pub fn into_all(self) -> Vec<Operator> {
        self.all.into_values()
    }
}
