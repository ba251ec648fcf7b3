//! The formulas of a metric group, bound to the events that a capture counted.

use std::collections::BTreeSet;

use npuprof_format::chip::Chip;

use super::formula::{CoreKind, Formula, Measure};
use super::groups;
use crate::{Code, Reader, Site};

/// No chip has more counters.
pub(super) const SLOTS: usize = 10;
/// Counters start and stop a little apart, so a share can be somewhat above 1.
const MOST_SHARE: f64 = 1.5;
const GIB: f64 = (1u64 << 30) as f64;

const UNKNOWN_GROUP: Code =
    Code::note("unknown-metrics", "the raw count of each event is given; a newer npuprof may know this group");
pub(super) const EVENTS_MISSING: Code =
    Code::note("events-missing", "the metrics that need them are N/A; a newer npuprof may know these events");
pub(super) const IMPOSSIBLE: Code = Code::note(
    "counter-impossible",
    "the values that depend on them are N/A; collect again, with no other profiler on the device",
);

/// What one kind of core counts.
#[derive(Debug)]
pub struct Meter {
    pub kind: CoreKind,
    /// How many such cores the device has, and their nominal frequency. Each is 0 if it is unknown.
    pub cores: u32,
    pub mhz: f64,
    pub metrics: Vec<Metric>,
    /// The user chose the events.
    pub(super) is_custom: bool,
}

#[derive(Debug)]
pub struct Metric {
    /// For a pipe it lacks the ending, `_time` or `_ratio`.
    pub name: String,
    pub measure: Measure,
    /// On chips with separate cube and vector cores, the only kind of core that has this unit.
    pub only_on: Option<CoreKind>,
    /// Whether the metric is in the text files too. The database has every metric.
    pub is_listed: bool,
    /// If the chip does not support it, its value means nothing.
    pub is_supported: bool,
    /// The slot and the weight of each event. One that was not counted has the slot [`SLOTS`].
    terms: Vec<(usize, f64)>,
    /// The slot of the event that it is divided by.
    whole: usize,
}

/// Counts of one kind of core. A value that is unknown or impossible is NaN, and so is all that follows from it.
#[derive(Clone, Copy, Debug)]
pub struct Reading<'a> {
    pub meter: &'a Meter,
    /// How long the cores worked.
    pub micros: f64,
    /// Summed over the blocks.
    pub cycles: f64,
    pub(super) micros_per_cycle: f64,
    pub(super) counts: [f64; SLOTS + 1],
}

/// A list such as `0x49,0x4a`. What is no number keeps its slot, and matches no formula.
pub(super) fn parse_events(list: &str) -> Vec<u16> {
    let event = |text: &str| {
        let text = text.trim().to_ascii_lowercase();
        text.strip_prefix("0x")
            .map_or_else(|| text.parse(), |digits| u16::from_str_radix(digits, 16))
            .unwrap_or(u16::MAX)
    };
    list.split(',').filter(|text| !text.is_empty()).map(event).collect()
}

impl Meter {
    /// The meters of cube cores and of vector cores, whose records have `slots` counts.
    pub(super) fn pair(reader: &Reader, site: &Site, slots: usize, is_sampled: bool) -> [Self; 2] {
        let info = site.device_info();
        let option = |prefix: &str, key: &str| {
            let own = site.sample.text(&format!("{prefix}_{key}"));
            own.or_else(|| site.sample.text(&format!("ai_core_{key}"))).unwrap_or_default()
        };
        [(CoreKind::Cube, "ai_core"), (CoreKind::Vector, "aiv")].map(|(kind, prefix)| {
            // Where both kinds share the columns, they must share the group.
            let group = option(if is_sampled || site.chip.has_split_cores() { prefix } else { "ai_core" }, "metrics");
            let mut events = parse_events(option(prefix, "profiling_events"));
            events.truncate(slots);
            let is_custom = group.starts_with("Custom");
            let known = if is_custom { None } else { bind_group(reader, site, is_sampled, group, &events) };
            Self {
                kind,
                cores: info.number::<u16>(&format!("{prefix}_num")).map_or(0, u32::from),
                mhz: super::power::nominal_mhz(site).unwrap_or(0.0),
                metrics: known.unwrap_or_else(|| events.iter().enumerate().map(Metric::raw).collect()),
                is_custom,
            }
        })
    }
}

fn bind_group(reader: &Reader, site: &Site, is_sampled: bool, group: &str, events: &[u16]) -> Option<Vec<Metric>> {
    let missing = |table: &[Formula]| {
        let needed = table.iter().flat_map(|formula| formula.events.iter().copied().chain(formula.measure.divisor()));
        needed.filter(|event| !events.contains(event)).collect::<BTreeSet<_>>()
    };
    let options = site.folder.path.join("sample.json");
    let Some(table) = groups::tables(site.chip.events, is_sampled, group).min_by_key(|table| missing(table).len())
    else {
        reader.health.find(&UNKNOWN_GROUP, &options, format!("the metric group {group:?} is unknown on this chip"));
        return None;
    };
    let names: Vec<_> = missing(table).iter().map(|event| format!("{event:#x}")).collect();
    if !names.is_empty() {
        reader.health.find(&EVENTS_MISSING, &options, format!("{group} lacks the events {}", names.join(", ")));
    }
    Some(table.iter().map(|formula| Metric::bind(site.chip, formula, events)).collect())
}

impl Metric {
    fn bind(chip: &Chip, formula: &Formula, events: &[u16]) -> Self {
        let slot = |wanted: u16| events.iter().position(|&event| event == wanted).unwrap_or(SLOTS);
        let weights = formula.weights.iter().chain(formula.weights.last().into_iter().cycle());
        Self {
            name: formula.name.into(),
            measure: formula.measure,
            only_on: formula.only_on,
            is_listed: formula.is_listed,
            is_supported: !chip.unsupported_metrics.contains(&formula.name),
            terms: formula.events.iter().zip(weights).map(|(&event, &weight)| (slot(event), weight)).collect(),
            whole: formula.measure.divisor().map_or(0, slot),
        }
    }

    fn raw((slot, event): (usize, &u16)) -> Self {
        Self {
            name: format!("r{event:x}"),
            measure: Measure::Count,
            only_on: None,
            is_listed: true,
            is_supported: true,
            terms: vec![(slot, 1.0)],
            whole: 0,
        }
    }

    fn was_counted(&self) -> bool {
        self.whole < SLOTS && self.terms.iter().all(|&(slot, _)| slot < SLOTS)
    }
}

#[inline]
fn ratio(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { part * 0.0 } else { part / whole }
}

/// A part of a whole, or NaN if it cannot be one.
#[inline]
pub(super) fn share(part: f64, whole: f64) -> f64 {
    Some(ratio(part, whole)).filter(|&share| share <= MOST_SHARE).unwrap_or(f64::NAN)
}

impl<'a> Reading<'a> {
    /// The reading of cores that took no part in a kernel.
    pub fn idle(meter: &'a Meter) -> Self {
        Self { meter, micros: 0.0, cycles: 0.0, micros_per_cycle: 0.0, counts: [0.0; SLOTS + 1] }
    }

    #[inline]
    fn sum(&self, metric: &Metric) -> f64 {
        metric.terms.iter().map(|&(slot, weight)| self.counts[slot] * weight).sum()
    }

    /// The value of one of its meter's metrics. For a pipe, it is the share of the cycles.
    #[inline(always)]
    pub fn value(&self, metric: &Metric) -> f64 {
        let sum = self.sum(metric);
        match metric.measure {
            Measure::Busy(_) | Measure::Share => share(sum, self.cycles),
            Measure::ShareOf(_) => share(sum, self.counts[metric.whole]),
            Measure::Per(_) => ratio(sum, self.counts[metric.whole]),
            Measure::Bandwidth if self.meter.mhz == 0.0 => f64::NAN,
            Measure::Bandwidth => ratio(sum, self.cycles) * self.meter.mhz * 1e6 / GIB,
            Measure::Volume if sum < 0.0 => f64::NAN,
            Measure::Volume => sum / 1024.0,
            Measure::Operations | Measure::Count => sum,
        }
    }

    /// How long a pipe was busy.
    #[inline]
    pub fn busy_micros(&self, pipe: &Metric) -> f64 {
        let busy = self.sum(pipe);
        if busy > self.cycles * MOST_SHARE { f64::NAN } else { busy * self.micros_per_cycle }
    }

    pub(super) fn is_doubtful(&self) -> bool {
        let is_spoilt = |metric: &Metric| self.value(metric).is_nan() && metric.was_counted() && self.meter.mhz > 0.0;
        self.cycles.is_nan() || self.meter.metrics.iter().any(is_spoilt)
    }
}
