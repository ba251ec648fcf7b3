//! What was sampled or logged over time.

use npuprof_capture::Profile;
use npuprof_model::{Nanos, Needs, Quantity, Series, Strings, Trace};
use npuprof_system::numbers::{MEGABYTE, grouped};
use npuprof_system::{Holder, SystemSamples, Timed, UbSample};

pub(crate) fn add(trace: &mut Trace, profile: &Profile, needs: Needs) {
    let samples = SystemSamples::of(profile);
    for (device, source) in trace.devices.iter_mut().zip(&profile.devices) {
        let of_first_die = source.counters.power.frequency.iter().filter(|level| level.die.unwrap_or(0) == 0);
        push(&mut device.series, Quantity::Frequency, of_first_die.map(|level| (level.time, level.value)));
        if needs.memory {
            let used = samples.used_memory().of_device(device.id).map_or(&[][..], Timed::all);
            for (holder, quantity) in
                [(Holder::Device, Quantity::UsedOnDevice), (Holder::Application, Quantity::UsedByApplication)]
            {
                let theirs = used.iter().filter(|used| used.holder == holder);
                push(&mut device.series, quantity, theirs.map(|used| (used.time, used.total() as f64)));
            }
        }
        if needs.series {
            let mut named = NamedSeries { all: &mut device.series, strings: &profile.strings };
            named.add_memory_traffic(samples, device.id);
            named.add_link_traffic(samples, device.id);
        }
    }
    if needs.series {
        NamedSeries { all: &mut trace.series, strings: &profile.strings }.add_host_usage(samples);
    }
}

/// The series that the model knows only by name.
struct NamedSeries<'a> {
    all: &'a mut Vec<Series>,
    strings: &'a Strings,
}

impl NamedSeries<'_> {
    fn add(&mut self, name: &str, points: impl Iterator<Item = (Nanos, f64)>) {
        push(self.all, Quantity::Other(self.strings.intern(name)), points);
    }

    /// Adds rates that are each stamped with the end of their period. In a series a value holds from its point on,
    /// so each moves to the time of the sample before it, and the last is repeated to close its period.
    fn add_rates(&mut self, name: &str, rates: impl Iterator<Item = (Nanos, f64)>) {
        let rates: Vec<_> = rates.collect();
        let periods = rates.array_windows().map(|&[(start, _), (_, rate)]| (start, rate));
        self.add(name, periods.chain(rates.last().copied().filter(|_| rates.len() > 1)));
    }

    fn add_memory_traffic(&mut self, samples: SystemSamples, device: u16) {
        let hbm = samples.hbm().of_device(device).map_or(&[][..], Timed::captured);
        let ddr = samples.ddr().of_device(device).map_or(&[][..], Vec::as_slice);
        for (way, name) in ["read", "write"].into_iter().enumerate() {
            let own: Vec<_> = hbm.iter().filter(|sample| usize::from(sample.is_write) == way).collect();
            let stacks = grouped(&own, |sample| sample.stack);
            // The stacks are sampled one after another, so their n-th samples are of one period.
            let rounds = 0..stacks.values().map(Vec::len).min().unwrap_or(0);
            let total = |round: usize| {
                let of_stacks = stacks.values().map(|samples| samples[round]);
                of_stacks.fold((0, 0.0), |(time, rate), sample| (sample.time.max(time), rate + sample.rate))
            };
            self.add_rates(&format!("HBM {name} (MB/s)"), rounds.map(total));
            self.add_rates(&format!("DDR {name} (MB/s)"), ddr.iter().map(|sample| (sample.time, sample.rates[way])));
        }
    }

    fn add_link_traffic(&mut self, samples: SystemSamples, device: u16) {
        let hccs = samples.hccs().of_device(device).map_or(&[][..], Timed::captured);
        self.add_rates("HCCS received (MB/s)", hccs.iter().map(|sample| (sample.time, sample.received)));
        self.add_rates("HCCS sent (MB/s)", hccs.iter().map(|sample| (sample.time, sample.sent)));
        let ub = samples.ub().of_device(device).map_or(&[][..], Vec::as_slice);
        for (port, samples) in grouped(ub, |sample| sample.port) {
            let rates = |rate: fn(&UbSample) -> u64| samples.iter().map(move |of| (of.time, rate(of) as f64));
            self.add_rates(&format!("UB port {port} received (MB/s)"), rates(|sample| sample.received));
            self.add_rates(&format!("UB port {port} sent (MB/s)"), rates(|sample| sample.sent));
        }
        for (link, all) in [("NIC", samples.nic()), ("RoCE", samples.roce())] {
            let all = all.of_device(device).map_or(&[][..], Timed::captured);
            for (port, samples) in grouped(all, |sample| sample.port) {
                for (way, name) in ["received", "sent"].into_iter().enumerate() {
                    let rates = samples.iter().map(|sample| (sample.time, sample.ways[way].byte_rate / MEGABYTE));
                    self.add_rates(&format!("{link} port {port} {name} (MB/s)"), rates);
                }
            }
        }
    }

    /// These samples are already stamped with the start of their period.
    fn add_host_usage(&mut self, samples: SystemSamples) {
        if let Some(cpu) = samples.host_cpu().of_host() {
            let averages = cpu.usage.captured().iter().filter(|usage| usage.cpu.is_none());
            let cpus = cpu.cpus.map_or(0.0, f64::from);
            self.add("Host CPU (% of one CPU)", averages.map(|usage| (usage.time, usage.percent * cpus)));
        }
        if let Some(memory) = samples.host_memory().of_host() {
            let megabytes = |percent: f64| percent / 100.0 * memory.total_kilobytes as f64 / 1024.0;
            let usage = memory.usage.captured().iter();
            self.add("Host memory (MB)", usage.map(|usage| (usage.time, megabytes(usage.percent))));
        }
    }
}

/// Adds a series, unless it has no point.
pub(crate) fn push(all: &mut Vec<Series>, quantity: Quantity, points: impl Iterator<Item = (Nanos, f64)>) {
    all.extend(Some(Series { quantity, points: points.collect() }).filter(|series| !series.points.is_empty()));
}
