//! Samples of the device and the host as systems: memory, links, CPUs and calls to the operating system.
//!
//! A source is one module, with its layout, its decoding and its views, and one line in `SOURCES`.

#![forbid(unsafe_code)]

mod memory;
mod origin;
mod source;
mod time;

use npuprof_core::Profile;
use npuprof_sink::Views;
use rayon::prelude::*;

pub use memory::modules::{ModuleMemory, module_memory};
pub use memory::operators::{Allocation, MemoryEvent, allocations, memory_events};
pub use memory::used::{Holder, UsedMemory, used_memory};
use source::Source;

const SOURCES: &[Source] = &[
    memory::used::SOURCE,
    memory::modules::SOURCE,
    memory::operators::SOURCE,
];

/// Reads and checks every source, whatever is wanted, and adds the wanted views.
pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    let wanted = views.wanted;
    let each: Vec<_> = SOURCES.par_iter().map(|source| source.views(profile, wanted)).collect();
    each.into_iter().for_each(|added| views.append(added));
    views.table(memory::modules::enum_table);
}
