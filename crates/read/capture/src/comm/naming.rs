//! Names that are the same on every rank: `hcom_allReduce__612_7_2` is the second run of the eighth launch in a group
//! whose hash ends in 612.

use std::fmt::Write;

use npuprof_base::Sym;
use rustc_hash::FxHashMap;

use super::{AI_CPU_KERNEL, Group};
use crate::Reader;

pub struct Naming<'a> {
    reader: &'a Reader,
    groups: FxHashMap<u64, Group>,
    /// How many launches each group has had. Kernels of the AI CPU are counted apart.
    launches: FxHashMap<(Group, bool), u32>,
    text: String,
}

impl<'a> Naming<'a> {
    pub fn new(reader: &'a Reader) -> Self {
        Self { reader, groups: FxHashMap::default(), launches: FxHashMap::default(), text: String::new() }
    }

    pub fn group(&mut self, hash: Option<u64>) -> Group {
        let Some(hash) = hash else { return Group::default() };
        *self.groups.entry(hash).or_insert_with(|| {
            let text = self.reader.number(hash);
            Group { name: self.reader.known_name(hash).unwrap_or(text), hash: text }
        })
    }

    /// The outputs show a group's fused collectives as a group of their own.
    pub fn fused(&mut self, group: Group) -> Group {
        self.text.clear();
        self.text.extend([&self.reader.strings[group.name], " Aicpu"]);
        Group { name: self.reader.strings.intern(&self.text), ..group }
    }

    /// The number of a group's next launch.
    pub fn next_launch(&mut self, name: Sym, group: Group) -> u32 {
        let count = self.launches.entry((group, self.reader.strings[name].contains(AI_CPU_KERNEL))).or_default();
        *count += 1;
        *count - 1
    }

    pub fn name(&mut self, name: Sym, group: Group, launch: u32, run: u32) -> Sym {
        let (name, hash) = (&self.reader.strings[name], &self.reader.strings[group.hash]);
        self.text.clear();
        write!(self.text, "{name}_{}_{launch}_{run}", &hash[hash.len().saturating_sub(3)..]).ok();
        self.reader.strings.intern(&self.text)
    }

    pub fn is_point_to_point(&self, name: Sym) -> bool {
        let name = self.reader.strings[name].as_bytes();
        let has = |word: &[u8]| name.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word));
        has(b"send") || has(b"receive")
    }
}
