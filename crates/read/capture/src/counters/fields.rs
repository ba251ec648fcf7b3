//! The values of a reading, under the names that the outputs give them.

use super::{Measure, Meter, Metric, Reading};
use crate::{Device, Site};

/// One value of a reading. A metric is given by its place in the meter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Time,
    Cycles,
    BusyTime(usize),
    Value(usize),
}

impl Field {
    /// The fields of a meter, with those of its metrics that are `shown`.
    pub fn all(meter: &Meter, shown: impl Fn(&Metric) -> bool) -> Vec<Self> {
        let mut fields = vec![Self::Time, Self::Cycles];
        for (place, metric) in meter.metrics.iter().enumerate().filter(|(_, metric)| shown(metric)) {
            fields.extend(matches!(metric.measure, Measure::Busy(_)).then_some(Self::BusyTime(place)));
            fields.push(Self::Value(place));
        }
        fields
    }

    /// The fields that the tables of kernels have for a meter.
    pub fn in_tables(site: &Site, meter: &Meter) -> Vec<Self> {
        let is_split = site.chip.has_split_cores();
        Self::all(meter, |metric| !is_split || metric.only_on.is_none_or(|kind| kind == meter.kind))
    }

    /// Times are in microseconds. A core that has fewer events than the columns gives NaN for the rest.
    #[inline(always)]
    pub fn of(self, reading: &Reading) -> f64 {
        let metrics = &reading.meter.metrics;
        match self {
            Self::Time => reading.micros,
            Self::Cycles => reading.cycles,
            Self::BusyTime(place) => metrics.get(place).map_or(f64::NAN, |pipe| reading.busy_micros(pipe)),
            Self::Value(place) => metrics.get(place).map_or(f64::NAN, |metric| reading.value(metric)),
        }
    }

    pub fn is_supported(self, meter: &Meter) -> bool {
        match self {
            Self::Time | Self::Cycles => true,
            Self::BusyTime(place) | Self::Value(place) => meter.metrics[place].is_supported,
        }
    }

    pub fn name(self, meter: &Meter, prefix: &str) -> String {
        match self {
            Self::Time => format!("{prefix}total_time"),
            Self::Cycles => format!("{prefix}total_cycles"),
            Self::BusyTime(place) => format!("{prefix}{}_time", meter.metrics[place].name),
            Self::Value(place) => format!("{prefix}{}", metric_name(&meter.metrics[place])),
        }
    }

    pub fn title(self, meter: &Meter, prefix: &str) -> String {
        match self {
            Self::Time => npuprof_model::Counters::CORE_TIMES[meter.kind as usize].into(),
            Self::Cycles => self.name(meter, prefix),
            Self::BusyTime(_) => self.name(meter, prefix) + "(us)",
            Self::Value(place) => format!("{prefix}{}", metric_title(&meter.metrics[place])),
        }
    }
}

/// Each meter that has its own set of columns (a side), with the prefix of those columns' names.
pub fn sides<'a>(site: &Site, meters: &'a [Meter; 2]) -> Vec<(&'a Meter, &'static str)> {
    if site.chip.has_split_cores() { meters.iter().zip(["aic_", "aiv_"]).collect() } else { vec![(&meters[0], "")] }
}

/// A task's reading for each of the `sides` sets of columns. `None` if the task has no reading at all.
#[inline(always)]
pub fn by_side(device: &Device, task: usize, sides: usize) -> Option<[Option<Reading<'_>>; 2]> {
    device.counters.kernels.as_ref()?.by_side(task, sides)
}

/// A metric's name in a database. A pipe's name ends in `_ratio`.
pub fn metric_name(metric: &Metric) -> String {
    format!("{}{}", metric.name, if matches!(metric.measure, Measure::Busy(_)) { "_ratio" } else { "" })
}

/// A metric's name in a text file, with its unit.
pub fn metric_title(metric: &Metric) -> String {
    let unit = match metric.measure {
        Measure::Bandwidth => "(GB/s)",
        Measure::Volume => "(KB)",
        _ => "",
    };
    metric_name(metric) + unit
}
