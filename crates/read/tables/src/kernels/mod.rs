//! Kernels, collectives and steps from `kernel_details.csv` and `op_summary*.csv`.

mod counters;
mod join;
mod rounded;
mod rows;

use npuprof_base::{LATEST, units};
use npuprof_exported::name_collective;
use npuprof_model::{Collective, Counter, Device, Interval, Kernel, Launched, Needs, Op, OpId, Trace};
use rustc_hash::FxHashSet;

pub use self::counters::canonical_name;
pub use self::join::Unclaimed;
pub use self::rows::start_column;
use self::rows::{KernelRow, KernelRows, Work};
use crate::devices::DeviceIds;
use crate::steps::{self, StepTime};
use crate::{OTHER_RUN, ROUNDED_TIMES, SHORT_TABLE, Table, communication};

pub fn add(trace: &mut Trace, tables: &[&Table], needs: Needs, usual_device: u16, step_times: &[StepTime]) {
    let mut read = KernelRows::default();
    tables.iter().for_each(|table| read.read(table, trace, needs));
    let KernelRows { mut rows, counters, ops } = read;
    if rows.is_empty() {
        return;
    }
    let (ops, path) = (ops.into_values(), &tables[0].path);
    let known =
        trace.devices.iter().flat_map(|device| &device.kernels).map(|kernel| kernel.span).reduce(Interval::hull);
    match rounded::resolution(&rows) {
        Some(_) if known.is_some() => rows = rounded::with_times_of(trace, &rows, &ops),
        Some(resolution) => {
            let fault = match resolution {
                LATEST => "it has no start times".into(),
                _ => format!("its start times were rounded to {}, as by a spreadsheet", units::duration(resolution)),
            };
            let mut cause = fault + ", so its kernels were placed by their durations and waits";
            if rounded::is_rearranged(&rows) {
                cause += "; its rows seem sorted or filtered, so distrust inferred steps, tokens, layers and fusions";
            }
            trace.health.find(&ROUNDED_TIMES, path, cause);
            rounded::lay_out(&mut rows, resolution);
        }
        None => {}
    }
    let listed = rows.iter().map(|row| row.span).reduce(Interval::hull);
    if known.is_some_and(|known| listed.is_none_or(|listed| known.end < listed.start || listed.end < known.start)) {
        return trace.health.find(&OTHER_RUN, path, "its kernels ran at another time than those of the timeline");
    }

    let ids = DeviceIds::new(trace, rows.iter().map(|row| row.device), usual_device);
    rows.iter_mut().for_each(|row| row.device = Some(ids.of(row.device)));
    if !rows.is_sorted_by_key(|row| (row.device, row.span.start)) {
        rows.sort_by_key(|row| (row.device, row.span.start));
    }
    if tables.len() > 1 {
        // The export of one iteration repeats rows of the whole export.
        rows.dedup_by(|a, b| (a.device, a.span, a.stream, a.task) == (b.device, b.span, b.stream, b.task));
    }
    let first_op = trace.ops.len();
    trace.ops.extend(ops);
    let mut counters: Vec<_> =
        counters.into_iter().map(|(name, values)| Counter { name: trace.strings.intern(&name), values }).collect();
    let mut by_device = rows.chunk_by(|a, b| a.device == b.device).peekable();
    while let Some(rows) = by_device.next() {
        let id = ids.of(rows[0].device);
        let mut device = std::mem::replace(trace.device_mut(id), Device::new(id));
        join::replace_kernels(
            &mut device,
            rows.iter().filter_map(|row| kernel(row, first_op)).collect(),
            &mut trace.ops,
        );
        let unlisted = count_after_last(&device, rows, &trace.ops);
        if unlisted > 0 {
            trace.health.find(
                &SHORT_TABLE,
                path,
                format!("it ends {} before the timeline", units::counted(unlisted, "kernel")),
            );
        }
        let own = if by_device.peek().is_some() { counters.clone() } else { std::mem::take(&mut counters) };
        set_counters(&mut device, rows, own);
        let collectives = rows.iter().filter_map(|row| collective(row, trace)).collect();
        communication::merge(&mut device, collectives);
        if device.steps.is_empty() {
            device.steps = steps::around(rows.iter().filter_map(|row| Some((row.step?.into(), row.span))), step_times);
        }
        *trace.device_mut(id) = device;
    }
}

/// How many of the timeline's kernels ran after the last row, and have names that the table also has.
fn count_after_last(device: &Device, rows: &[KernelRow], ops: &[Op]) -> u64 {
    let listed = rows.iter().filter(|row| matches!(row.work, Work::Kernel(..))).count();
    let ((listed, others), last) = (device.kernels.split_at(listed), rows[rows.len() - 1].span.start);
    let name = |kernel: &Kernel| ops[kernel.op.index()].name;
    let names: FxHashSet<_> = listed.iter().filter(|_| !others.is_empty()).map(name).collect();
    others.iter().filter(|kernel| kernel.span.start > last && names.contains(&name(kernel))).count() as u64
}

fn kernel(row: &KernelRow, first_op: usize) -> Option<Kernel> {
    let Work::Kernel(op, communicates) = row.work else { return None };
    Some(Kernel {
        span: row.span,
        launched: Launched { graph: row.graph, ..Launched::default() },
        op: OpId::new(first_op + op as usize),
        stream: row.stream.unwrap_or(0),
        task: row.task,
        layer: None,
        communicates,
    })
}

fn collective(row: &KernelRow, trace: &Trace) -> Option<Collective> {
    let Work::Collective(name, op_type) = row.work else { return None };
    let plain = name_collective(&trace.strings, &trace.strings[name]);
    let launched = Launched { graph: row.graph, ..Launched::default() };
    Some(Collective { span: row.span, launched, op_type: op_type.or(plain.op_type), stream: row.stream, ..plain })
}

/// The kernels of `rows` are the device's first ones.
fn set_counters(device: &mut Device, rows: &[KernelRow], mut counters: Vec<Counter>) {
    let places = rows.iter().filter(|row| matches!(row.work, Work::Kernel(..))).map(|row| row.place as usize);
    let places: Vec<_> = places.collect();
    for counter in &mut counters {
        counter.values = places.iter().map(|&place| counter.values[place]).collect();
        counter.values.resize(device.kernels.len(), f64::NAN);
    }
    counters.retain(|counter| counter.values.iter().any(|value| !value.is_nan()));
    device.counters.all = counters;
}
