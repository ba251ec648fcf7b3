//! The counters of each core, when they were sampled: its totals, and how busy it was over time.

use npuprof_capture::counters::{CoreKind, Measure, Metric, Sample, Sampled};
use npuprof_capture::counters::{metric_name, metric_title};
use npuprof_capture::{Device, Profile, Site, Sym};
use npuprof_sink::{Column, ColumnType, Columns, Event, Events, Lane, Table, Value, Views, args, columns};

use super::{DECIMALS, MemoryBound, as_printed, metric_meaning, yielding_process};

const CORE_TYPE: &str = "`AIC` for a cube core, or `AIV` for a vector core";

pub(super) const SUMMARIES: [&str; 2] = ["ai_core_utilization", "ai_vector_core_utilization"];

pub(super) fn add<'a>(profile: &'a Profile, device: &'a Device, site: &'a Site, views: &mut Views<'a>) {
    for sampled in &device.counters.sampled {
        views.summary(|| summary(device.id, sampled));
        let core_type = || profile.strings.intern(["AIC", "AIV"][sampled.meter.kind as usize]);
        for core in &sampled.cores {
            views.table(|| timeline_table(device.id, sampled, core.id.into(), &core.samples, core_type()));
        }
        views.table(|| totals_table(profile, device.id, sampled, core_type()));
        if sampled.meter.kind == CoreKind::Cube {
            views.lane(|| lane(site, sampled));
        }
    }
}

/// A row for each core, and one for their average.
fn summary(device: u16, sampled: &Sampled) -> Table<'_> {
    let metrics: Vec<_> = sampled.meter.metrics.iter().filter(|metric| metric.is_listed).collect();
    let memory_bound = MemoryBound::among(metrics.iter().copied());
    let mut cores: Vec<(_, Vec<_>)> = Vec::new();
    for (id, total) in sampled.totals() {
        cores.push((Value::Numbered("Core", id.into()), metrics.iter().map(|metric| total.value(metric)).collect()));
    }
    let average = |place: usize| mean(cores.iter().map(|(_, values)| as_printed(values[place])));
    cores.push((Value::Word("Average"), (0..metrics.len()).map(average).collect()));
    let ids = columns! { |(core, _): &(Value, Vec<f64>)|
        "Device_id": Integer = device => "The device that was sampled",
        "Core ID": Text = *core => "The core, or `Average` for all",
    };
    let column = |metric: &&Metric| Column::new(metric_title(metric), ColumnType::Real, metric_meaning(metric));
    let list = metrics.iter().map(column).chain(memory_bound.map(|_| MemoryBound::column())).collect();
    let figures = Columns::computed(list, move |(_, values): &(Value, Vec<f64>), cells| {
        let bound = memory_bound.map(|bound| bound.of_shares(|place| values[place]));
        let shown =
            metrics.iter().zip(values).map(|(metric, &value)| if metric.is_supported { value } else { f64::NAN });
        cells.iter_mut().zip(shown.chain(bound)).for_each(|(cell, value)| *cell = Value::Rounded(value, DECIMALS));
    });
    Table::of(SUMMARIES[sampled.meter.kind as usize], cores, ids.and(figures))
}

/// Of the values that are known.
fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.filter(|value| value.is_finite()).fold((0.0, 0.0), |(sum, n), value| (sum + value, n + 1.0));
    sum / count
}

fn timeline_table<'a>(
    device: u16,
    sampled: &'a Sampled,
    core: u32,
    samples: &'a [Sample],
    core_type: Sym,
) -> Table<'a> {
    let columns = columns! { |sample: &Sample|
        let cycles = sample.cycles.is_finite().then_some(sample.cycles as u64);
        "deviceId": Integer = device => "The device that was sampled",
        "timestampNs": Integer = sample.time => "When the sample was taken",
        "totalCycle": Integer = cycles => "The cycles that the core worked since the sample before",
        "usage": Numeric = sample.percent_busy => "Their percentage of that period",
        "freq": Numeric = sampled.meter.mhz => "The core's clock in MHz",
        "coreId": Integer = core => "The core",
        "coreType": Integer = core_type => CORE_TYPE,
    };
    Table::of("SAMPLE_PMU_TIMELINE", samples, columns)
}

/// Times are in nanoseconds here, and bandwidths in bytes per second.
fn totals_table<'a>(profile: &Profile, device: u16, sampled: &'a Sampled, core_type: Sym) -> Table<'a> {
    let name =
        |metric: &Metric| if metric.measure == Measure::Volume { metric_title(metric) } else { metric_name(metric) };
    let mut values = Vec::new();
    for (core, total) in sampled.totals() {
        values.push((profile.strings.intern("total_time"), total.micros * 1000.0, u32::from(core)));
        values.extend(sampled.meter.metrics.iter().map(|metric| {
            let scale = if metric.measure == Measure::Bandwidth { f64::from(1 << 30) } else { 1.0 };
            (profile.strings.intern(&name(metric)), total.value(metric) * scale, u32::from(core))
        }));
    }
    let columns = columns! { |&(name, value, core): &(Sym, f64, u32)|
        "deviceId": Integer = device => "The device that was sampled",
        "metric": Integer = name => "The metric",
        "value": Numeric = value => "Its value over the whole capture",
        "coreId": Integer = core => "The core",
        "coreType": Integer = core_type => CORE_TYPE,
    };
    Table::of("SAMPLE_PMU_SUMMARY", values, columns)
}

fn lane<'a>(site: &Site, sampled: &'a Sampled) -> Lane<'a> {
    fn point(name: Value, time: i64, percent: f64, events: &mut dyn Events) {
        if percent.is_finite() {
            events.add(&Event::counter(name, time).args(args!["Utilization(%)" => Value::Rounded(percent, 6)]));
        }
    }
    let process = yielding_process(site, "AI Core Utilization", 20, site.folder.has("hccs"), 11);
    let lane = sampled.cores.iter().fold(Lane::new("ai_core_utilization", process), |lane, core| {
        let name = Value::Numbered("Core ", core.id.into());
        lane.each(&core.samples, move |sample, events| point(name, sample.time, sample.percent_busy, events))
    });
    // Cores are sampled together, so their n-th samples are of one interval.
    let rounds = sampled.cores.iter().map(|core| core.samples.len()).min().unwrap_or(0);
    lane.events(rounds, move |round, events| {
        let samples = sampled.cores.iter().map(|core| &core.samples[round]);
        let average = mean(samples.map(|sample: &Sample| sample.percent_busy));
        point(Value::Word("Average"), sampled.cores[0].samples[round].time, average, events);
    })
}
