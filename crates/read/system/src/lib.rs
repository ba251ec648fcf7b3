//! Samples of the device and the host as systems: memory, links, CPUs and calls to the operating system.
//!
//! A source is one module, with its layout and its decoding, and one line in [`SystemSamples`].

#![forbid(unsafe_code)]

mod cpu;
mod dvpp;
mod host;
mod links;
mod memory;
pub mod numbers;
mod procfs;
mod site_reader;
mod soc;
mod source;
mod text;
mod time;
mod timed;

use std::sync::OnceLock;

use npuprof_capture::Profile;

pub use self::cpu::{CpuCounts, Tally, event_name};
pub use self::dvpp::DvppSample;
pub use self::host::calls::OsCall;
pub use self::host::cpu::{CpuUsage, HostCpu};
pub use self::host::disk::DiskUsage;
pub use self::host::memory::{HostMemory, MemoryUsage};
pub use self::host::network::{HostNetwork, NetworkUsage};
pub use self::links::hccs::HccsSample;
pub use self::links::netdev::NetdevPeriod;
pub use self::links::pcie::{Gauge, Pcie, PcieSample};
pub use self::links::ports::{PortSample, PortTraffic};
pub use self::links::ub::UbSample;
pub use self::memory::ddr::DdrSample;
pub use self::memory::hbm::HbmSample;
pub use self::memory::llc::{Llc, LlcSample};
pub use self::memory::modules::{ModuleMemory, module_names};
pub use self::memory::operators::{Allocation, MemoryEvent, allocations};
pub use self::memory::used::{Holder, UsedMemory};
pub use self::procfs::Process;
pub use self::procfs::process_cpu::{ProcessCpu, process_cpu};
pub use self::procfs::process_memory::{ProcessMemory, process_memory};
pub use self::procfs::system_cpu::{CpuTicks, SystemCpu, system_cpu};
pub use self::procfs::system_memory::{SystemMemory, system_memory};
pub use self::soc::accelerators::AcceleratorLevels;
pub use self::soc::is_per_die;
pub use self::soc::levels::BandwidthLevels;
pub use self::soc::qos::{Qos, QosSample};
pub use self::soc::sio::SioSample;
pub use self::soc::transfers::{ChipPort, ChipTransfer};
pub use self::source::BySite;
pub use self::timed::Timed;

/// Everything that was sampled in one capture, by source and then by folder.
///
/// A source is decoded when it is first asked for, which also reports its flaws to the profile's health. Two threads
/// that ask first at once would both count them, so call [`Self::decode_all`] before work that runs in parallel.
#[derive(Clone, Copy)]
pub struct SystemSamples<'a> {
    profile: &'a Profile,
    decoded: &'a DecodedSources,
}

/// Declares one method of [`SystemSamples`] for each source.
macro_rules! sources {
    ($($(#[$doc:meta])* $name:ident: $samples:ty = $source:expr,)+) => {
        #[derive(Default)]
        struct DecodedSources {
            $($name: OnceLock<BySite<$samples>>,)+
            all: OnceLock<()>,
        }

        impl<'a> SystemSamples<'a> {
            $($(#[$doc])* pub fn $name(self) -> &'a BySite<$samples> {
                once(&self.decoded.$name, || $source.read_sites(&self.profile.reader))
            })+

            /// Decodes every source, in parallel, so that the profile's health covers them all.
            pub fn decode_all(self) {
                once(&self.decoded.all, || {
                    rayon::scope(|scope| {
                        $(scope.spawn(|_| _ = self.$name());)+
                    });
                    soc::report_unknown_types(&self.profile.reader);
                });
            }
        }
    };
}

sources! {
    host_cpu: HostCpu = host::cpu::SOURCE,
    host_memory: HostMemory = host::memory::SOURCE,
    host_network: HostNetwork = host::network::SOURCE,
    host_disk: Timed<DiskUsage> = host::disk::SOURCE,
    os_calls: Timed<OsCall> = host::calls::SOURCE,
    /// The application's samples, then the whole device's.
    used_memory: Timed<UsedMemory> = memory::used::SOURCE,
    /// By module, then by time.
    module_memory: Timed<ModuleMemory> = memory::modules::SOURCE,
    /// The host's folder has the events of all devices, in order of time.
    engine_memory: Timed<MemoryEvent> = memory::operators::SOURCE,
    hbm: Timed<HbmSample> = memory::hbm::SOURCE,
    ddr: Vec<DdrSample> = memory::ddr::SOURCE,
    llc: Llc = memory::llc::SOURCE,
    pcie: Pcie = links::pcie::SOURCE,
    hccs: Timed<HccsSample> = links::hccs::SOURCE,
    nic: Timed<PortSample> = links::ports::NIC,
    roce: Timed<PortSample> = links::ports::ROCE,
    netdev: Vec<NetdevPeriod> = links::netdev::SOURCE,
    ub: Vec<UbSample> = links::ub::SOURCE,
    accelerators: Vec<AcceleratorLevels> = soc::accelerators::SOURCE,
    bandwidth_levels: Vec<BandwidthLevels> = soc::levels::SOURCE,
    chip_transfers: Vec<ChipTransfer> = soc::transfers::SOURCE,
    sio: Vec<SioSample> = soc::sio::SOURCE,
    qos: Qos = soc::qos::SOURCE,
    dvpp: Vec<DvppSample> = dvpp::SOURCE,
    /// The AI CPUs, then the control CPUs. Cycles are by function and module.
    device_cpus: [CpuCounts<(String, String)>; 2] = cpu::perf::SOURCE,
    /// Cycles are by address.
    scheduler_cpu: CpuCounts<u64> = cpu::scheduler::SOURCE,
    cpu_ticks: Vec<CpuTicks> = procfs::system_cpu::SOURCE,
    system_memory: Vec<SystemMemory> = procfs::system_memory::SOURCE,
    process_cpu: Vec<Process<ProcessCpu>> = procfs::process_cpu::SOURCE,
    process_memory: Vec<Process<ProcessMemory>> = procfs::process_memory::SOURCE,
}

impl<'a> SystemSamples<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let decoded = profile.system.get_or_init(|| Box::new(DecodedSources::default()));
        Self { profile, decoded: decoded.downcast_ref().expect("only this function fills `Profile::system`") }
    }

    /// What the graph engine allocated and released on all devices, in order of time.
    pub fn memory_events(self) -> &'a [MemoryEvent] {
        self.engine_memory().of_host().map_or(&[], Timed::all)
    }
}

/// Not `get_or_init`: decoding uses the thread pool, which may ask again on this very thread.
fn once<T>(cell: &OnceLock<T>, decode: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let decoded = decode();
        cell.get_or_init(|| decoded)
    })
}
