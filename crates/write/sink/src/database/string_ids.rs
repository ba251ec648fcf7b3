//! The ids of strings in a database: their places in alphabetical order, which is the same in every run.

use std::sync::atomic::{AtomicBool, Ordering};

use npuprof_base::{Strings, Sym};
use rayon::prelude::*;

use crate::{Table, columns};

pub struct StringIds<'a> {
    pub strings: &'a Strings,
    /// Each string with the index of its symbol, in order of id.
    sorted: Vec<(&'a str, usize)>,
    /// By the index of a symbol: its id, and whether a row refers to it.
    ids: Vec<(u32, AtomicBool)>,
}

impl<'a> StringIds<'a> {
    pub fn new(strings: &'a Strings) -> Self {
        let mut sorted: Vec<_> = strings.all().map(|text| text.as_str()).zip(0..).collect();
        sorted.par_sort_unstable();
        let mut ids: Vec<_> = sorted.iter().map(|_| (0, AtomicBool::new(false))).collect();
        for (&(_, index), id) in sorted.iter().zip(0..) {
            ids[index].0 = id;
        }
        Self { strings, sorted, ids }
    }

    #[inline]
    pub fn refer_to(&self, sym: Sym) -> i64 {
        let (id, used) = &self.ids[sym.index()];
        // Reading first keeps the cache line shared between cores.
        if !used.load(Ordering::Relaxed) {
            used.store(true, Ordering::Relaxed);
        }
        i64::from(*id)
    }

    /// The strings that rows have referred to.
    pub fn table(&self) -> Table<'_> {
        let if_used = |place: usize| {
            let (text, index) = self.sorted[place];
            let (id, used) = &self.ids[index];
            used.load(Ordering::Relaxed).then_some((*id, text))
        };
        let columns = columns! { |&(id, text): &(u32, &str)|
            "id": Key = id => "The number by which other tables refer to the string",
            "value": Text = text => "The string",
        };
        Table::of_some("STRING_IDS", self.sorted.len(), if_used, columns)
    }
}
