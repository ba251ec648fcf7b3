//! The tree of modules, with the siblings of one class folded into one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_attribution::class_of;
use serde::Serialize;

use crate::summary::ModuleTime;

#[derive(Debug, Serialize)]
pub struct FoldedModule {
    /// The instance's name, or the class of several.
    pub name: String,
    /// How many instances it stands for, in all.
    pub instances: usize,
    /// The sum of those. Its path is that of the first.
    #[serde(flatten)]
    pub time: ModuleTime,
    /// The one with the most device time first.
    pub children: Vec<Self>,
}

impl FoldedModule {
    /// The roots.
    pub fn tree(modules: &[ModuleTime]) -> Vec<Self> {
        fold(modules.iter().map(|module| (&*module.path, module)).collect())
    }
}

/// Each module comes with what is left of its path below the level at hand.
fn fold(modules: Vec<(&str, &ModuleTime)>) -> Vec<FoldedModule> {
    let mut classes = BTreeMap::<&str, (Vec<(&str, &ModuleTime)>, Vec<_>)>::new();
    for (rest, module) in modules {
        match rest.split_once('/') {
            Some((name, below)) => classes.entry(class_of(name)).or_default().1.push((below, module)),
            None => classes.entry(class_of(rest)).or_default().0.push((rest, module)),
        }
    }
    let mut folded = Vec::new();
    for (class, (own, below)) in classes {
        let mut time = ModuleTime {
            path: own.first().map(|(_, first)| first.path.clone()).unwrap_or_default(),
            ..ModuleTime::default()
        };
        own.iter().for_each(|(_, module)| time.absorb(module));
        let name = if let [(name, _)] = own[..] { name } else { class };
        folded.push(FoldedModule { name: name.into(), instances: own.len(), time, children: fold(below) });
    }
    folded.sort_by_key(|module| Reverse((module.time.device_ns, module.time.host_ns)));
    folded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alike_layers_become_one_line_with_their_sum() {
        let times = [
            ("Net_0", 9),
            ("Net_0/Head_0", 2),
            ("Net_0/Layer_0", 3),
            ("Net_0/Layer_0/Linear_0", 1),
            ("Net_0/Layer_1", 4),
            ("Net_0/Layer_1/Linear_1", 2),
        ];
        let tree = FoldedModule::tree(&times.map(|(path, device_ns)| ModuleTime {
            path: path.into(),
            device_ns,
            ..ModuleTime::default()
        }));
        let line = |module: &FoldedModule| (module.name.clone(), module.instances, module.time.device_ns);
        let lines = [&tree[0], &tree[0].children[0], &tree[0].children[0].children[0], &tree[0].children[1]].map(line);
        assert_eq!(
            lines,
            [("Net_0".into(), 1, 9), ("Layer".into(), 2, 7), ("Linear".into(), 2, 3), ("Head_0".into(), 1, 2)]
        );
    }
}
