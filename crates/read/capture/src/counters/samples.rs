//! The counters of each core, when they were sampled at an interval.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_format::counters::Sample as SampleRecord;

use super::formula::CoreKind;
use super::meter::{IMPOSSIBLE, Meter, Reading};
use super::records::{SHARED_SOURCE, SOURCES_BY_KIND};
use super::tally::{Counts, Doubts};
use super::timing::most_cycles;
use crate::{Reader, Site};

const DEFAULT_INTERVAL_MILLIS: u32 = 10;

/// What was sampled on one kind of core.
pub struct Sampled {
    pub meter: Meter,
    /// In order of id.
    pub cores: Vec<SampledCore>,
}

pub struct SampledCore {
    pub id: u8,
    /// In order of time.
    pub samples: Vec<Sample>,
    total: Counts,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub time: Nanos,
    /// The cycles that the core worked since the sample before, and their share of that time in percent.
    /// Both are NaN if the count is impossible.
    pub cycles: f64,
    pub percent_busy: f64,
}

/// By whether it is a vector core and by id: the times and counts of its samples.
type Raw = BTreeMap<(bool, u8), Vec<(Nanos, Counts)>>;

impl Sampled {
    pub(super) fn read(reader: &Reader, site: &Site) -> Vec<Self> {
        let mut raw = Raw::new();
        if site.chip.has_stars() {
            read_source(reader, site, SHARED_SOURCE, &mut raw, |core| core > site.chip.last_cube_core);
        } else {
            for (source, on_vector) in SOURCES_BY_KIND.into_iter().zip([false, true]) {
                read_source(reader, site, source, &mut raw, |_| on_vector);
            }
        }
        let meters = Meter::pair(reader, site, super::slots(site), true);
        let mut kinds = Vec::from(meters.map(|meter| Self { meter, cores: Vec::new() }));
        for ((on_vector, id), samples) in raw {
            let kind = &mut kinds[usize::from(on_vector)];
            kind.cores.push(SampledCore::new(site, &kind.meter, id, samples));
        }
        kinds.retain(|kind| !kind.cores.is_empty());
        let samples = kinds.iter().flat_map(|kind| &kind.cores).flat_map(|core| &core.samples);
        let left_out = samples.filter(|sample| sample.cycles.is_nan()).count();
        let doubtful = kinds.iter().flat_map(Self::totals).filter(|(_, total)| total.is_doubtful()).count();
        for (count, what) in [(left_out, "samples have a count"), (doubtful, "cores have a total")] {
            if count > 0 {
                reader.find(&IMPOSSIBLE, site, super::source(site), format!("{count} {what} that cannot be true"));
            }
        }
        kinds
    }

    /// Each core's id, with the sum of those of its samples that can be true.
    pub fn totals(&self) -> impl Iterator<Item = (u8, Reading<'_>)> {
        self.cores.iter().map(|core| {
            let micros = core.total.cycles() / self.meter.mhz;
            (core.id, core.total.reading(&self.meter, Doubts::default(), micros, false))
        })
    }
}

impl SampledCore {
    fn new(site: &Site, meter: &Meter, id: u8, mut raw: Vec<(Nanos, Counts)>) -> Self {
        let option = if meter.kind == CoreKind::Cube { "aicore_sampling_interval" } else { "aiv_sampling_interval" };
        let millis = site.sample.number::<u32>(option).filter(|&millis| millis > 0).unwrap_or(DEFAULT_INTERVAL_MILLIS);
        raw.sort_by_key(|&(time, _)| time);
        raw.dedup_by_key(|&mut (time, _)| time);
        let (mut total, mut previous) = (Counts::default(), None);
        let sample = |(time, counts): (Nanos, Counts)| {
            // Nothing says when counting began, so the first sample is taken to cover the interval that was asked for.
            let asked = Nanos::from(millis) * 1_000_000;
            let interval = previous.replace(time).map_or(asked, |previous| time - previous);
            let is_possible = counts.doubts(most_cycles(meter, 1, interval.max(asked))) == Doubts::default();
            if is_possible {
                total.add(&counts);
            }
            let cycles = if is_possible { counts.cycles() } else { f64::NAN };
            Sample { time, cycles, percent_busy: cycles * 1000.0 / (meter.mhz * interval as f64) * 100.0 }
        };
        Self { id, samples: raw.into_iter().map(sample).collect(), total }
    }
}

fn read_source(reader: &Reader, site: &Site, source: &str, raw: &mut Raw, is_vector: impl Fn(u8) -> bool) {
    let chunks = match super::slots(site) {
        8 => decode::<8>(reader, site, source, |nanos| site.time_of_uptime(nanos)),
        _ => decode::<10>(reader, site, source, |ticks| site.clock.time(ticks.into())),
    };
    let mut padding = 0;
    for sample in chunks.into_iter().flatten() {
        match sample {
            Some((core, time, counts)) => raw.entry((is_vector(core), core)).or_default().push((time, counts)),
            None => padding += 1,
        }
    }
    reader.skip(site, source, "padding", padding);
}

fn decode<const EVENTS: usize>(
    reader: &Reader,
    site: &Site,
    source: &str,
    time: impl Fn(u64) -> Nanos + Sync,
) -> Vec<Vec<Option<(u8, Nanos, Counts)>>> {
    reader.fold(site, source, |samples: &mut Vec<_>, _, record: &SampleRecord<EVENTS>| {
        let sample = (record.core, time(record.time.get()), Counts::new(record.cycles, &record.events));
        samples.push((record.mode != 0).then_some(sample));
    })
}
