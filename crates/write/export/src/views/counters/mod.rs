//! The tables and lanes of what a device measures beside time.

mod absence;
mod instructions;
mod kernels;
mod memory;
mod parts;
mod power;
mod samples;

use npuprof_capture::counters::{Measure, Metric, Pipe, Reading};
use npuprof_capture::{Profile, Site};
use npuprof_sink::{Column, ColumnType, Process, Views};

pub(super) use self::kernels::OpCounters;

/// The decimals of a metric in a text file.
const DECIMALS: u8 = 3;

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    for (device, site) in profile.devices_with_sites() {
        kernels::add(profile, device, site, views);
        samples::add(profile, device, site, views);
        power::add(device, site, views);
        memory::add(device, views);
        parts::add(profile, device, site, views);
        instructions::add(device, site, views);
    }
    absence::explain(profile);
}

fn process(site: &Site, name: &str, sort_index: u32) -> Process {
    Process::new(site.pid, Some(site.id()), name, sort_index)
}

/// A process whose usual id may be another lane's. It then takes the `spare` index, which only host lanes use.
fn yielding_process(site: &Site, name: &str, sort_index: u32, is_taken: bool, spare: u32) -> Process {
    Process { sort_index, ..process(site, name, if is_taken { spare } else { sort_index }) }
}

/// What a metric's column means.
fn metric_meaning(metric: &Metric) -> &'static str {
    match metric.measure {
        Measure::Busy(_) => "The share of the cycles in which this pipe was busy",
        Measure::Share => "This event's share of the cycles",
        Measure::ShareOf(_) => "This event's share of the requests that could cause it",
        Measure::Per(_) => "How often this event happened for each of another",
        Measure::Bandwidth => "The bandwidth of one core on this path",
        Measure::Volume => "The data that was moved on this path",
        Measure::Operations => "The number of floating-point operations",
        Measure::Count => "How often this event happened",
    }
}

/// A value as a text file shows it.
fn as_printed(value: f64) -> f64 {
    let scale = 10f64.powi(DECIMALS.into());
    (value * scale).round() / scale
}

/// The column `memory_bound`, by the places of the three pipes that it compares among a meter's metrics.
#[derive(Clone, Copy)]
struct MemoryBound([usize; 3]);

impl MemoryBound {
    fn column() -> Column {
        Column::new(
            "memory_bound",
            ColumnType::Real,
            "The time spent loading, divided by that of the busier computing pipe",
        )
    }

    fn among<'a>(metrics: impl Iterator<Item = &'a Metric> + Clone) -> Option<Self> {
        let place = |pipe| metrics.clone().position(|metric| metric.measure == Measure::Busy(pipe));
        Some(Self([place(Pipe::Mte2)?, place(Pipe::Mac)?, place(Pipe::Vector)?]))
    }

    /// Loading against the busier kind of computing. It is made of the printed ratios, so it agrees with its row.
    fn of_shares(self, share: impl Fn(usize) -> f64) -> f64 {
        let [loading, cube, vector] = self.0.map(|place| as_printed(share(place)));
        match cube.max(vector) {
            _ if (cube + vector).is_nan() => f64::NAN,
            0.0 => 0.0,
            computing => loading / computing,
        }
    }

    fn of(self, reading: &Reading) -> f64 {
        self.of_shares(|place| reading.value(&reading.meter.metrics[place]))
    }
}
