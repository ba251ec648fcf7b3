//! What a device measures beside time: the counters of its cores, of its cache and of its buses, and its frequency.

mod blocks;
mod fields;
mod finder;
mod formula;
mod fusion;
mod groups;
mod instructions;
mod kernels;
mod memory;
mod meter;
mod power;
mod records;
mod samples;
mod tally;
mod timing;

use npuprof_format::chip::{Chip, EventSet, TaskLog};
use npuprof_format::counters::FusionLog;

pub use self::blocks::{Block, BlockEdges};
pub use self::fields::{Field, by_side, metric_name, metric_title, sides};
pub use self::formula::{CoreKind, Measure, Pipe};
pub use self::fusion::FusedPart;
pub use self::instructions::{Instructions, Member, Period, PipeSpan};
use self::kernels::Kernels;
pub use self::memory::{Memory, Traffic};
pub use self::meter::{Meter, Metric, Reading};
pub use self::power::{Level, Power};
pub use self::samples::{Sample, Sampled, SampledCore};
use crate::{Device, Host, Reader, Site};

/// A task is given by its place in [`Device::tasks`].
#[derive(Default)]
pub struct Counters {
    kernels: Option<Kernels>,
    /// One for each kind of core that has samples.
    pub sampled: Vec<Sampled>,
    pub power: Power,
    pub memory: Memory,
    pub instructions: Instructions,
    pub fused: Vec<FusedPart>,
}

impl Counters {
    /// The device must still have all its tasks, as some records are matched to them by their order.
    pub(crate) fn read(reader: &Reader, site: &Site, host: &Host, device: &Device) -> Self {
        if !site.chip_is_known {
            return Self::default();
        }
        let mut counters = Self {
            power: Power::read(reader, site),
            memory: Memory::read(reader, site, host, device),
            instructions: Instructions::read(reader, site),
            fused: fusion::read(reader, site),
            ..Self::default()
        };
        match (site.folder.has(source(site)), is_sampled(site)) {
            (true, true) => counters.sampled = Sampled::read(reader, site),
            (true, false) => counters.kernels = Kernels::read(reader, site, host, device, &counters.power),
            (false, _) => {}
        }
        counters
    }

    /// Follows the removal of tasks from the device. `keep` has one flag for each task that it had.
    pub fn retain_tasks(&mut self, keep: &[bool]) {
        self.kernels.iter_mut().for_each(|kernels| kernels.retain_tasks(keep));
    }

    /// What cube cores and vector cores counted for each task, if any task has counts.
    pub fn meters(&self) -> Option<&[Meter; 2]> {
        self.kernels.as_ref().map(|kernels| &kernels.meters)
    }

    /// A task's reading for each kind of core that ran it. A core with both units counts as a cube core.
    #[inline]
    pub fn readings(&self, task: usize) -> impl Iterator<Item = Reading<'_>> {
        self.kernels.iter().flat_map(move |kernels| kernels.readings(task))
    }

    /// A task's floating-point operations and its cores' microseconds, if it has possible counts of operations.
    pub fn fops(&self, task: usize) -> Option<(f64, f64)> {
        let of_reading = |reading: Reading| {
            let metrics = reading.meter.metrics.iter().filter(|metric| metric.measure == Measure::Operations);
            Some((metrics.map(|metric| reading.value(metric)).reduce(|a, b| a + b)?, reading.micros))
        };
        let sums = self.readings(task).filter_map(of_reading).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        sums.filter(|(operations, micros)| operations.is_finite() && micros.is_finite())
    }

    /// In order of task.
    pub fn blocks(&self) -> &[BlockEdges] {
        self.kernels.as_ref().map_or(&[], |kernels| &kernels.blocks)
    }
}

/// Whether the cores were sampled at an interval, and not counted by task.
pub fn is_sampled(site: &Site) -> bool {
    ["ai_core_profiling_mode", "aiv_profiling_mode"].iter().any(|key| site.sample.text(key) == Some("sample-based"))
}

/// The source of the cores' counters that a device has, or else should have.
pub fn source(site: &Site) -> &'static str {
    let [cube, vector] = records::SOURCES_BY_KIND;
    match site.chip.has_stars() {
        true => records::SHARED_SOURCE,
        false if site.folder.has(vector) && !site.folder.has(cube) => vector,
        false => cube,
    }
}

/// The number of events in a record.
fn slots(site: &Site) -> usize {
    if site.chip.events == EventSet::SplitWide { meter::SLOTS } else { 8 }
}

/// Whether records of this type in the task log are another source's, and so not unknown.
pub(crate) fn reads_log_type(chip: &Chip, kind: u8) -> bool {
    chip.task_log == TaskLog::Stars32 && matches!(kind, FusionLog::START | FusionLog::END)
}
