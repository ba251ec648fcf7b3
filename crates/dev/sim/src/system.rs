//! Samples of the device and the host as systems: memory, links and CPUs.

mod device;
mod host;
mod procfs;
mod soc;

use crate::{Capture, MS, SECOND, Step, Time};

/// The time between samples, as with the collector's default options.
pub const PERIOD: Time = 20 * MS;

/// What the machine is doing. Every source shows some of it, so it is the ground truth of all.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// Bytes read and written per second, in each stack or controller of memory and each class of traffic.
    pub memory_rates: [u64; 2],
    /// Bytes sent and received per second on each link, in packets of [`Load::PACKET_BYTES`].
    pub link_rates: [u64; 2],
    /// What the application holds on the device and on the host.
    pub used_bytes: u64,
    /// Of the CPUs' and engines' time, and of the cache's lookups that hit.
    pub busy_percent: u64,
}

impl Load {
    /// One packet in 100 has an error, and one in 200 is dropped.
    pub const PACKET_BYTES: u64 = 1024;
    /// What the device uses beside the application.
    pub const SYSTEM_BYTES: u64 = 3 << 30;
}

impl Default for Load {
    fn default() -> Self {
        Self {
            memory_rates: [6400 << 20, 1600 << 20],
            link_rates: [1000 << 20, 250 << 20],
            used_bytes: 2 << 30,
            busy_percent: 50,
        }
    }
}

/// Takes one sample of some sources.
struct Sampler<'a> {
    capture: &'a mut Capture,
    load: Load,
    time: Time,
    period: Time,
}

impl Sampler<'_> {
    /// What a rate comes to in one period.
    fn in_period(&self, rate: u64) -> u64 {
        (u128::from(rate) * self.period as u128 / SECOND as u128) as u64
    }

    /// What a rate has come to since a second before the capture began.
    fn so_far(&self, rate: u64) -> u64 {
        (u128::from(rate) * (SECOND + self.time) as u128 / SECOND as u128) as u64
    }

    fn switch_on(&mut self, keys: &str) {
        keys.split(' ').for_each(|key| self.capture.set(key, "on"));
    }
}

/// Numbers as a row of a text file.
fn row(numbers: impl IntoIterator<Item = u64>) -> String {
    numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(" ")
}

/// Takes `samples` samples, one [`PERIOD`] apart, of every source that the current device's chip has.
///
/// The layouts are those of the `version` in [`Capture::info`].
pub fn sample_device(capture: &mut Capture, load: Load, samples: i64) {
    for time in (1..=samples).map(|number| number * PERIOD) {
        capture.reach(time);
        let mut sampler = Sampler { capture, load, time, period: PERIOD };
        sampler.memory();
        sampler.links();
        sampler.soc();
        sampler.engines();
        sampler.system(false);
    }
}

/// Takes `samples` samples, one [`PERIOD`] apart, of every source of the host.
pub fn sample_host(capture: &mut Capture, load: Load, samples: i64) {
    for time in (1..=samples).map(|number| number * PERIOD) {
        capture.reach(time);
        let mut sampler = Sampler { capture, load, time, period: PERIOD };
        sampler.process();
        sampler.system(true);
    }
}

/// The graph engine allocates `size` bytes for an operator, or releases them if that is negative.
/// `totals` are what its pool has allocated and reserved afterwards.
pub fn operator_memory(capture: &mut Capture, time: Time, operator: &str, address: u64, size: i64, totals: [u64; 2]) {
    let body = [address, size as u64, capture.hash(operator), totals[0], totals[1], capture.device().into()];
    capture.set("taskMemory", "on");
    let level = npuprof_format::host::level::NODE;
    capture.report("aging.additional.task_memory_info", level, time, &body.map(npuprof_format::U64::new));
}

/// Samples the device's memory during a step of a [`Job`](crate::Job), whose kernels set the load.
pub fn sample_step(capture: &mut Capture, step: &Step) {
    const PERIOD: Time = 2 * MS;
    for time in (step.span.start / PERIOD + 1..=step.span.end / PERIOD).map(|number| number * PERIOD) {
        let overlaps = step.kernels().map(|(task, _)| task.run.end.min(time) - task.run.start.max(time - PERIOD));
        let busy_percent = (overlaps.filter(|&overlap| overlap > 0).sum::<Time>() * 100 / PERIOD).min(100) as u64;
        // Activations grow through a step, beside the weights, and are freed at its end.
        let activations = ((time - step.span.start) * 512 / step.span.duration()) as u64;
        let memory_rates = [2400 << 20, 600 << 20].map(|rate| rate * busy_percent);
        let load = Load { memory_rates, used_bytes: (14 << 30) + (activations << 21), busy_percent, ..Load::default() };
        Sampler { capture, load, time, period: PERIOD }.memory();
    }
}
