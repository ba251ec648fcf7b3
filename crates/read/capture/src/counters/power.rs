//! The frequency and the voltage of the cores over time.

use std::ops::RangeInclusive;

use npuprof_base::Nanos;
use npuprof_format::chip::FrequencyLog;
use npuprof_format::counters::{DieSample, PowerChanges};

use super::meter::IMPOSSIBLE;
use crate::{Reader, Site};

const FREQUENCY_SOURCE: &str = "lpmFreqConv";
/// The stream that newer collectors write in place of `lpmFreqConv`. It also has voltages.
const INFO_SOURCE: &str = "lpmInfoConv";
const DIE_SOURCE: &str = "stars_soc_profile";
/// In MHz or mV.
const POSSIBLE: RangeInclusive<f64> = 1.0..=10_000.0;

/// A frequency in MHz or a voltage in mV, from a time on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub time: Nanos,
    pub value: f64,
    /// `None` if it holds for the whole chip.
    pub die: Option<u8>,
}

/// Each list is in order of time.
#[derive(Default)]
pub struct Power {
    pub frequency: Vec<Level>,
    pub core_voltage: Vec<Level>,
    pub bus_voltage: Vec<Level>,
    /// The changes of frequency as they were logged, also those before the collection.
    pub(super) changes: Vec<Level>,
    pub(super) is_from_info: bool,
}

pub(super) fn nominal_mhz(site: &Site) -> Option<f64> {
    site.device_info().number("aic_frequency").filter(|mhz| POSSIBLE.contains(mhz))
}

impl Power {
    pub(super) fn read(reader: &Reader, site: &Site) -> Self {
        let [old, ..] = read_changes(reader, site, FREQUENCY_SOURCE);
        let [new, core, bus] = read_changes(reader, site, INFO_SOURCE);
        let is_from_info = old.is_empty();
        let changes = if is_from_info { new } else { old };
        let frequency = match site.chip.frequency_log {
            FrequencyLog::None => Vec::new(),
            FrequencyLog::Changes => frequencies(site, &changes),
            FrequencyLog::Samples => read_dies(reader, site),
        };
        let [core_voltage, bus_voltage] = [core, bus].map(|changes| until_end(site, from_start(site, None, &changes)));
        Self { frequency, core_voltage, bus_voltage, changes, is_from_info }
    }
}

/// The changes of frequency, of the cores' voltage and of the bus's.
fn read_changes(reader: &Reader, site: &Site, source: &str) -> [Vec<Level>; 3] {
    let (mut all, mut unknown): ([Vec<Level>; 3], _) = (Default::default(), Vec::new());
    for record in reader.records(site, source, |record: &PowerChanges| Some(*record)) {
        let quantity = if source == INFO_SOURCE { record.quantity.get() } else { PowerChanges::FREQUENCY };
        let Some(levels) = all.get_mut(quantity as usize) else {
            unknown.push((quantity, 1));
            continue;
        };
        levels.extend(record.changes.iter().take(record.count.get() as usize).map(|change| Level {
            time: site.clock.time(change.ticks),
            value: change.value.get().into(),
            die: None,
        }));
    }
    reader.unknown_records(site, source, unknown);
    all.map(|levels| possible(reader, site, source, levels))
}

fn read_dies(reader: &Reader, site: &Site) -> Vec<Level> {
    let levels = reader.records(site, DIE_SOURCE, |sample: &DieSample| {
        let (time, die) = (site.clock.time(sample.ticks), Some(sample.header.entry_type()));
        (sample.header.kind() == DieSample::KIND).then_some(Level { time, value: sample.mhz.get().into(), die })
    });
    possible(reader, site, DIE_SOURCE, levels)
}

fn possible(reader: &Reader, site: &Site, source: &str, mut levels: Vec<Level>) -> Vec<Level> {
    let impossible = levels.extract_if(.., |level| !POSSIBLE.contains(&level.value)).count();
    if impossible > 0 {
        reader.find(&IMPOSSIBLE, site, source, format!("{impossible} frequencies or voltages cannot be true"));
    }
    levels.sort_by_key(|level| level.time);
    levels
}

/// The nominal frequency holds from the start of the collection until the device's own log begins.
fn frequencies(site: &Site, changes: &[Level]) -> Vec<Level> {
    let nominal = nominal_mhz(site);
    let mut levels = if changes.is_empty() { Vec::new() } else { from_start(site, nominal, changes) };
    let before = levels.drain(..levels.partition_point(|level| level.time < site.start)).next_back();
    let first = before.map(|level| level.value).or(nominal);
    levels.splice(..0, first.map(|value| Level { time: site.start, value, die: None }));
    until_end(site, levels)
}

/// The level when the device began to collect, and the changes after that.
fn from_start(site: &Site, unchanged: Option<f64>, changes: &[Level]) -> Vec<Level> {
    let time = site.first_reading();
    let (before, after) = changes.split_at(changes.partition_point(|change| change.time < time));
    let first = before.last().map(|change| change.value).or(unchanged);
    first.map(|value| Level { time, value, die: None }).into_iter().chain(after.iter().copied()).collect()
}

fn until_end(site: &Site, mut levels: Vec<Level>) -> Vec<Level> {
    if let Some(time) = site.end {
        let place = levels.partition_point(|level| level.time <= time);
        let last = levels[..place].last().map(|&level| Level { time, ..level });
        levels.splice(place..place, last);
    }
    levels
}
