//! The tree of `nn.Module` instances, from the nesting of their calls.

use npuprof_model::{Strings, Sym};
use rustc_hash::FxHashMap;

npuprof_model::index_type! {
    /// A place in [`Attribution::modules`](crate::Attribution::modules).
    ModuleId
}

/// No model is this deep. Calls that never return would otherwise give paths of quadratic length.
const MAX_DEPTH: usize = 64;

/// An instance that several modules call is listed under each.
#[derive(Clone, Debug)]
pub struct Module {
    pub parent: Option<ModuleId>,
    /// Such as `Linear_0`.
    pub name: Sym,
    /// The names from the root, joined by `/`.
    pub path: String,
    depth: usize,
}

/// `Linear` for `Linear_0`.
pub fn class_of(name: &str) -> &str {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    name.rsplit_once('_').filter(|(_, number)| is_number(number)).map_or(name, |(class, _)| class)
}

#[derive(Default)]
pub(crate) struct ModuleTree {
    pub modules: Vec<Module>,
    children: FxHashMap<(Option<ModuleId>, Sym), ModuleId>,
}

impl ModuleTree {
    /// The module of this name that `parent` calls.
    pub fn enter(&mut self, parent: Option<ModuleId>, name: Sym, strings: &Strings) -> ModuleId {
        *self.children.entry((parent, name)).or_insert_with(|| {
            let (path, depth) = match parent.map(|id| (id, &self.modules[id.index()])) {
                Some((id, outer)) if outer.name == name || outer.depth == MAX_DEPTH => return id,
                Some((_, outer)) => (format!("{}/{}", outer.path, &strings[name]), outer.depth + 1),
                None => (strings[name].to_owned(), 0),
            };
            self.modules.push(Module { parent, name, path, depth });
            ModuleId::new(self.modules.len() - 1)
        })
    }
}
