//! `op_statistic` and `api_statistic`: time by kind.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_base::{Nanos, Sym};
use npuprof_capture::host::Core;
use npuprof_capture::{Device, Profile};
use npuprof_sink::{Table, Value, Views, cells};

use super::api::level_name;

/// The count, sum and extremes of durations.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub count: u64,
    pub total: Nanos,
    pub least: Nanos,
    pub most: Nanos,
    squares: f64,
}

impl Default for Spread {
    fn default() -> Self {
        Self { count: 0, total: 0, least: Nanos::MAX, most: 0, squares: 0.0 }
    }
}

impl Spread {
    #[inline]
    pub fn add(&mut self, duration: Nanos) {
        self.merge(&Self {
            count: 1,
            total: duration,
            least: duration,
            most: duration,
            squares: (duration as f64).powi(2),
        });
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        (self.least, self.most) = (self.least.min(other.least), self.most.max(other.most));
        self.squares += other.squares;
    }

    pub fn mean_micros(&self) -> f64 {
        self.total as f64 / self.count as f64 / 1e3
    }

    /// In square microseconds.
    fn variance(&self) -> f64 {
        (self.squares / self.count as f64 / 1e6 - self.mean_micros().powi(2)).max(0.0)
    }
}

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    views.summary(|| op_statistic(profile));
    views.summary(|| api_statistic(profile));
}

/// By operator type and kind of core.
fn kernel_times<'a>(profile: &'a Profile, device: &Device) -> BTreeMap<(&'a str, &'a str), Spread> {
    let mut by_operator = vec![Spread::default(); profile.host.operators.len()];
    for task in &device.tasks {
        if let Some(id) = device.launch(task).operator {
            by_operator[id.index()].add(task.duration());
        }
    }
    let mut by_type = BTreeMap::<_, Spread>::new();
    for (op, spread) in profile.host.operators.iter().zip(&by_operator).filter(|(_, spread)| spread.count > 0) {
        if op.op_type != Sym::NA && !op.is_auxiliary && op.core != Some(Core::COMMUNICATION) {
            by_type.entry((&profile.strings[op.op_type], &profile.strings[op.core_name])).or_default().merge(spread);
        }
    }
    by_type
}

fn op_statistic(profile: &Profile) -> Table<'_> {
    let mut sorted = Vec::new();
    for device in &profile.devices {
        let by_type = kernel_times(profile, device);
        let total: f64 = by_type.values().map(|spread| spread.total as f64).sum();
        sorted.extend(by_type.into_iter().map(|(key, spread)| (device, total, key, spread)));
    }
    sorted.sort_by_key(|(.., spread)| Reverse(spread.total));
    // The iterations of one graph have a column for its name.
    let graph = profile.host.graph.selected.map(Value::Sym);
    let columns = "OP Type,Core Type,Count,Total Time(us),Min Time(us),Avg Time(us),Max Time(us),Ratio(%)";
    let columns = ["Device_id"].into_iter().chain(graph.map(|_| "Model Name")).chain(columns.split(','));
    Table::new("op_statistic", columns).each(sorted, move |&(device, total, (op_type, core), spread), rows| {
        let (mean, share) = (spread.mean_micros(), 100.0 * spread.total as f64 / total.max(1.0));
        rows.cells(cells![device.id]);
        rows.cells(graph.as_slice());
        rows.cells(cells![op_type, core, spread.count, Value::Micros(spread.total), Value::Micros(spread.least)]);
        rows.row(&[Value::Rounded(mean, 3), Value::Micros(spread.most), Value::Rounded(share, 3)]);
    })
}

fn api_statistic(profile: &Profile) -> Table<'_> {
    let host = &profile.host;
    // Kinds are numbered by chance, so they are grouped before any floats are added up.
    let mut groups = BTreeMap::new();
    let group = |kind: &npuprof_capture::host::CallKind| {
        let next = groups.len();
        *groups.entry((Reverse(kind.level), &profile.strings[kind.name])).or_insert(next)
    };
    let group_of: Vec<_> = host.kinds.iter().map(group).collect();
    let mut spreads = vec![Spread::default(); groups.len()];
    host.shown_calls().for_each(|(_, call)| spreads[group_of[call.kind_index()]].add(call.end - call.start));
    let sorted: Vec<_> =
        groups.into_iter().map(|(key, group)| (key, spreads[group])).filter(|(_, spread)| spread.count > 0).collect();
    let columns = "Device_id,Level,API Name,Time(us),Count,Avg(us),Min(us),Max(us),Variance";
    Table::new("api_statistic", columns.split(',')).each(sorted, |&((Reverse(level), name), spread), rows| {
        rows.cells(cells![
            "host",
            level_name(level),
            name,
            Value::Micros(spread.total),
            spread.count,
            Value::Rounded(spread.mean_micros(), 3)
        ]);
        rows.row(&[Value::Micros(spread.least), Value::Micros(spread.most), Value::Rounded(spread.variance(), 3)]);
    })
}
