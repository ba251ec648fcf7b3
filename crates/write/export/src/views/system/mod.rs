//! The tables and lanes of the samples that were taken of the device and the host as systems.

mod allocations;
mod bandwidth;
mod cpus;
mod dvpp;
mod host;
mod links;
mod network;
mod pcie;
mod procfs;
mod soc;
mod used_memory;

use npuprof_capture::{Profile, Site, Sym};
use npuprof_sink::{Columns, Lane, Process, Table, Value, Views, columns};
use npuprof_system::numbers::MEGABYTE;
use npuprof_system::{BySite, SystemSamples, module_names};
use rustc_hash::FxHashMap;

use super::session::enumeration;

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    let (samples, mut all) = (SystemSamples::of(profile), EachSite { profile, views });
    all.add(samples.host_cpu(), host::cpu);
    all.add(samples.host_memory(), host::memory);
    all.add(samples.host_network(), host::network);
    all.add(samples.host_disk(), host::disk);
    all.add(samples.os_calls(), host::calls);
    all.add(samples.used_memory(), used_memory::by_holder);
    all.add(samples.module_memory(), used_memory::by_module);
    all.add(samples.engine_memory(), allocations::add);
    all.add(samples.hbm(), bandwidth::hbm);
    all.add(samples.ddr(), bandwidth::ddr);
    all.add(samples.llc(), bandwidth::llc);
    all.add(samples.pcie(), pcie::add);
    all.add(samples.hccs(), links::hccs);
    all.add(samples.nic(), network::nic);
    all.add(samples.roce(), network::roce);
    all.add(samples.netdev(), network::card_totals);
    all.add(samples.ub(), links::ub);
    all.add(samples.accelerators(), soc::accelerators);
    all.add(samples.bandwidth_levels(), soc::bandwidth_levels);
    all.add(samples.chip_transfers(), soc::transfers);
    all.add(samples.sio(), soc::sio);
    all.add(samples.qos(), soc::qos);
    all.add(samples.dvpp(), dvpp::add);
    all.add(samples.device_cpus(), cpus::ai_and_control);
    all.add(samples.scheduler_cpu(), cpus::scheduler);
    all.add(samples.cpu_ticks(), procfs::system_cpu);
    all.add(samples.system_memory(), procfs::system_memory);
    all.add(samples.process_cpu(), procfs::process_cpu);
    all.add(samples.process_memory(), procfs::process_memory);
    views.table(|| enumeration("ENUM_MODULE", module_names()));
}

struct EachSite<'a, 'v> {
    profile: &'a Profile,
    views: &'v mut Views<'a>,
}

impl<'a> EachSite<'a, '_> {
    /// Adds the views of one source for each folder that has it.
    fn add<T: std::borrow::Borrow<S>, S: ?Sized + 'a>(
        &mut self,
        samples: &'a BySite<T>,
        add: fn(SampledSite<'a>, &'a S, &mut Views<'a>),
    ) {
        for (site, samples) in samples.with_sites(&self.profile.session) {
            add(SampledSite { profile: self.profile, site }, samples.borrow(), self.views);
        }
    }
}

/// The host or the device that some samples are of.
#[derive(Clone, Copy)]
struct SampledSite<'a> {
    profile: &'a Profile,
    site: &'a Site,
}

impl<'a> SampledSite<'a> {
    fn id(self) -> u16 {
        self.site.id()
    }

    fn intern(self, text: &str) -> Sym {
        self.profile.strings.intern(text)
    }

    /// The names of each unit's counters, made once and not for every sample.
    fn names<const N: usize>(
        self,
        units: impl Iterator<Item = u32>,
        names: impl Fn(u32) -> [String; N],
    ) -> FxHashMap<u32, [Sym; N]> {
        let mut known = FxHashMap::default();
        for unit in units {
            known.entry(unit).or_insert_with(|| names(unit).map(|name| self.intern(&name)));
        }
        known
    }

    /// A summary with `Device_id` and then `columns`.
    fn summary<R: 'a>(
        self,
        name: &str,
        rows: impl AsRef<[R]> + Send + Sync + 'a,
        columns: Columns<'a, R>,
    ) -> Table<'a> {
        let label = self.site.folder.device.map_or(Value::Word("host"), Value::from);
        let device = columns! { |_: &R|
            "Device_id": Numeric = label => "The device that was sampled, or `host`",
        };
        Table::of(name, rows, device.and(columns))
    }

    fn lane(self, switch: &'static str, name: &str, sort_index: u32) -> Lane<'a> {
        Lane::new(switch, Process::new(self.site.pid, self.site.folder.device, name, sort_index))
    }
}

const DEVICE: &str = "The device that was sampled";
const SAMPLED_AT: &str = "When the sample was taken";

/// A cell with three decimals.
fn rounded(value: f64) -> Value<'static> {
    Value::Rounded(value, 3)
}

/// A rate in MB/s as the whole bytes per second that the database holds.
fn bytes(megabytes: f64) -> u64 {
    (megabytes * MEGABYTE) as u64
}
