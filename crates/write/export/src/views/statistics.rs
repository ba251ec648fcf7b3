//! `op_statistic` and `api_statistic`: time by kind.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use npuprof_base::{Nanos, Sym};
use npuprof_capture::host::Core;
use npuprof_capture::{Device, Profile};
use npuprof_sink::{Columns, Table, Value, Views, columns};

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

/// The runs of one type of kernel or collective on one device.
pub(super) struct TypeTimes<'a> {
    pub device: u16,
    pub op_type: &'a str,
    /// Empty for a collective.
    pub core: &'a str,
    pub spread: Spread,
    /// The time of all types on the device.
    pub device_total: f64,
}

/// The columns that end `op_statistic` and `communication_statistic`.
pub(super) fn time_columns<'a>() -> Columns<'a, TypeTimes<'a>> {
    columns! { |times: &TypeTimes<'a>|
        let spread = times.spread;
        let percent = 100.0 * spread.total as f64 / times.device_total.max(1.0);
        "Count": Integer = spread.count => "How often it ran",
        "Total Time(us)": Real = Value::Micros(spread.total) => "The time of all those runs",
        "Min Time(us)": Real = Value::Micros(spread.least) => "The shortest run",
        "Avg Time(us)": Real = Value::Rounded(spread.mean_micros(), 3) => "The mean time of a run",
        "Max Time(us)": Real = Value::Micros(spread.most) => "The longest run",
        "Ratio(%)": Real = Value::Rounded(percent, 3) => "Its share of the time in all of the device's rows",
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
        let device_total = by_type.values().map(|spread| spread.total as f64).sum();
        let times = |((op_type, core), spread)| TypeTimes { device: device.id, op_type, core, spread, device_total };
        sorted.extend(by_type.into_iter().map(times));
    }
    sorted.sort_by_key(|times| Reverse(times.spread.total));
    let graph = profile.host.graph.selected;
    let names = columns! { |times: &TypeTimes|
        "Device_id": Integer = times.device => "The device",
        "Model Name": Text = graph => "The graph whose iterations were selected",
        "OP Type": Text = times.op_type => "The type of operator",
        "Core Type": Text = times.core => "The kind of core that ran it",
    };
    let names = names.only(|column| column.name != "Model Name" || graph.is_some());
    Table::of("op_statistic", sorted, names.and(time_columns()))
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
    let columns = columns! { |&((Reverse(level), name), spread): &((Reverse<u16>, &str), Spread)|
        "Device_id": Text = "host" => "Always `host`",
        "Level": Text = level_name(level) => "The layer of CANN that reported the calls",
        "API Name": Text = name => "The function",
        "Time(us)": Real = Value::Micros(spread.total) => "The time in all its calls",
        "Count": Integer = spread.count => "How often it was called",
        "Avg(us)": Real = Value::Rounded(spread.mean_micros(), 3) => "The mean time of a call",
        "Min(us)": Real = Value::Micros(spread.least) => "The shortest call",
        "Max(us)": Real = Value::Micros(spread.most) => "The longest call",
        "Variance": Real = Value::Rounded(spread.variance(), 3) => "The variance of those times, in square microseconds",
    };
    Table::of("api_statistic", sorted, columns)
}
