//! Samples of the device and the host as systems: memory, links, CPUs and calls to the operating system.
//!
//! A source is one module, with its layout, its decoding and its views, and one line in `SOURCES`.

#![forbid(unsafe_code)]

mod cpu;
mod dvpp;
mod host;
mod links;
mod memory;
mod numbers;
mod procfs;
mod site_reader;
mod soc;
mod source;
mod text;
mod time;

use npuprof_capture::Profile;
use npuprof_sink::Views;

pub use memory::modules::{ModuleMemory, module_memory};
pub use memory::operators::{Allocation, MemoryEvent, allocations, memory_events};
pub use memory::used::{Holder, UsedMemory, used_memory};
pub use procfs::Process;
pub use procfs::process_cpu::{ProcessCpu, process_cpu};
pub use procfs::process_memory::{ProcessMemory, process_memory};
pub use procfs::system_cpu::{SystemCpu, system_cpu};
pub use procfs::system_memory::{SystemMemory, system_memory};
use source::Source;

const SOURCES: &[Source] = &[
    host::cpu::SOURCE,
    host::memory::SOURCE,
    host::network::SOURCE,
    host::disk::SOURCE,
    host::calls::SOURCE,
    memory::used::SOURCE,
    memory::modules::SOURCE,
    memory::operators::SOURCE,
    memory::hbm::SOURCE,
    memory::ddr::SOURCE,
    memory::llc::SOURCE,
    links::pcie::SOURCE,
    links::hccs::SOURCE,
    links::ports::NIC,
    links::ports::ROCE,
    links::netdev::SOURCE,
    links::ub::SOURCE,
    soc::UNKNOWN_TYPES,
    soc::accelerators::SOURCE,
    soc::levels::SOURCE,
    soc::transfers::SOURCE,
    soc::sio::SOURCE,
    soc::qos::SOURCE,
    dvpp::SOURCE,
    cpu::perf::SOURCE,
    cpu::scheduler::SOURCE,
    procfs::system_cpu::SOURCE,
    procfs::system_memory::SOURCE,
    procfs::process_cpu::SOURCE,
    procfs::process_memory::SOURCE,
];

/// Reads and checks every source, whatever is wanted, and adds the wanted views.
pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    views.append(Views::gather(views.wanted, SOURCES, |source, views| source.add_views(profile, views)));
    views.table(memory::modules::enum_table);
}
