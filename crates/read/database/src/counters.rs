//! The counters of the kernels. `TASK_PMU_INFO` has a row for each counter of each run.

use npuprof_base::LargeVec;
use npuprof_model::{Counter, Counters, Needs};
use rustc_hash::FxHashMap;

use crate::export::Export;
use crate::tasks::Tasks;

/// The table also has these counters of units that the core lacks, which no table of kernels shows.
const ABSENT_UNITS: [&str; 14] = [
    "aic_vec",
    "aic_ub_read_bw(",
    "aic_ub_write_bw(",
    "aic_ub_read_bw_vector",
    "aic_ub_write_bw_vector",
    "aic_l0c_read_bw(",
    "aic_l0c_write_bw(",
    "aiv_mac",
    "aiv_mte1",
    "aiv_fixpipe",
    "aiv_cube",
    "aiv_l1_",
    "aiv_l0a_",
    "aiv_l0b_",
];

/// A counter's column in `op_summary`, and the factor to that column's unit.
fn column_of(name: &str) -> (String, f64) {
    match name {
        "total_time" | "aic_total_time" => ("aicore_time(us)".into(), 1e-3),
        "aiv_total_time" => ("aiv_time(us)".into(), 1e-3),
        _ if name.ends_with("_time") => (format!("{name}(us)"), 1e-3),
        _ if name.contains("_bw") => (format!("{name}(GB/s)"), 1.0),
        _ if name.ends_with("_datas") => (format!("{name}(KB)"), 1.0),
        _ => (name.into(), 1.0),
    }
}

fn is_wanted(column: &str, needs: Needs) -> bool {
    let is_absent = ABSENT_UNITS.iter().any(|start| column.starts_with(start))
        || column.starts_with("aiv_") && column.contains("_cube");
    !is_absent && (needs.all_counters || Counters::is_basic(column))
}

/// Numbers the kernels of all devices in one sequence, and links the replays of each global id in order of time.
struct Runs {
    /// By global id.
    first: FxHashMap<u32, u32>,
    next: Vec<Option<u32>>,
}

impl Runs {
    fn of(tasks: &Tasks) -> Self {
        let ids: Vec<u32> = tasks.kernel_ids.values().flatten().copied().collect();
        let mut first = FxHashMap::with_capacity_and_hasher(ids.len(), Default::default());
        let mut next = vec![None; ids.len()];
        for (place, &id) in ids.iter().enumerate().rev() {
            next[place] = first.insert(id, place as u32);
        }
        Self { first, next }
    }
}

#[derive(Clone, Default)]
struct Column {
    /// For each run.
    values: LargeVec<f64>,
    /// For each kernel's first run, its latest replay that has a value. It stays empty unless kernels are replayed.
    reached: Vec<u32>,
}

impl Column {
    /// The values of one global id belong to its runs in order.
    #[inline]
    fn add(&mut self, runs: &Runs, first: u32, value: f64) {
        if self.values.is_empty() {
            self.values = LargeVec::filled(f64::NAN, runs.next.len());
        }
        if self.values[first as usize].is_nan() {
            self.values[first as usize] = value;
            return;
        }
        if self.reached.is_empty() {
            self.reached = (0..runs.next.len() as u32).collect();
        }
        let reached = &mut self.reached[first as usize];
        if let Some(replay) = runs.next[*reached as usize] {
            *reached = replay;
            self.values[replay as usize] = value;
        }
    }
}

pub fn add(export: &Export, needs: Needs, tasks: &mut Tasks) {
    if !export.database.has("TASK_PMU_INFO") {
        return;
    }
    // Which strings name counters only shows in the rows, so each that may is given a number.
    let could_be_counter = |name: &str| name.len() < 64 && !name.contains([' ', '"', ';', ':', '@']);
    let candidates = export.dictionary().filter(|(_, name)| could_be_counter(name));
    let candidates: Vec<_> = candidates
        .map(|(id, name)| (id, column_of(name)))
        .filter(|(_, (column, _))| is_wanted(column, needs))
        .collect();
    let numbers: FxHashMap<i64, (u32, f64)> =
        candidates.iter().zip(0..).map(|((id, (_, factor)), number)| (*id, (number, *factor))).collect();

    let runs = Runs::of(tasks);
    let (mut columns, mut in_order) = (vec![Column::default(); candidates.len()], Vec::new());
    let mut latest = (u32::MAX, None);
    export.database.scan(
        "TASK_PMU_INFO",
        ["globalTaskId", "name", "value"],
        |&[id, name, value]| {
            let &(number, factor) = numbers.get(&name.integer()?)?;
            Some((id.id()?, number, value.real()? * factor))
        },
        |(id, number, value)| {
            if latest.0 != id {
                latest = (id, runs.first.get(&id).copied());
            }
            let (Some(first), column) = (latest.1, &mut columns[number as usize]) else { return };
            if column.values.is_empty() {
                in_order.push(number as usize);
            }
            column.add(&runs, first, value);
        },
    );
    let named = |number: usize| (candidates[number].1.0.as_str(), std::mem::take(&mut columns[number]).values);
    let mut columns: Vec<_> = in_order.into_iter().map(named).collect();
    clear_unused_cores(&mut columns, runs.next.len());
    let mut first = runs.next.len();
    for device in tasks.devices.values_mut().rev().filter(|device| !device.kernels.is_empty()) {
        first -= device.kernels.len();
        let own = |(name, values): &mut (&str, LargeVec<f64>)| Counter {
            name: export.strings.intern(name),
            values: if first == 0 { std::mem::take(values) } else { values.split_off(first) },
        };
        device.counters.all = columns.iter_mut().map(own).collect();
    }
}

/// The table has zeros for a kind of core that a kernel never used.
fn clear_unused_cores(columns: &mut [(&str, LargeVec<f64>)], kernels: usize) {
    for is_vector in [false, true] {
        let mut side: Vec<_> = columns.iter_mut().filter(|(name, _)| name.starts_with("aiv_") == is_vector).collect();
        let mut is_used = vec![false; kernels];
        for (_, values) in &side {
            is_used.iter_mut().zip(values).for_each(|(is_used, &value)| *is_used |= value > 0.0);
        }
        for (_, values) in &mut side {
            values
                .iter_mut()
                .zip(&is_used)
                .for_each(|(value, &is_used)| *value = if is_used { *value } else { f64::NAN });
        }
    }
}
