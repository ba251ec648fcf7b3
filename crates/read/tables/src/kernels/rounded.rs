//! Start times that a spreadsheet rounded. It keeps 15 digits or, as `1.76425E+15`, six, and a start time has 19.

use std::collections::VecDeque;

use npuprof_base::{LATEST, LargeVec};
use npuprof_model::{Interval, Nanos, Op, Sym, Trace};
use rustc_hash::FxHashMap;

use super::rows::{KernelRow, Work};

/// Smaller times have too few digits to lose any: they were made by hand, or count from the start of the run.
const LEAST_LONG_TIME: Nanos = 100_000_000_000_000_000;
/// Exports round their times, so rows that disagree by less do not contradict each other.
const SLACK: Nanos = 100;
/// Copies and events take task ids too, so those of two neighbouring kernels may differ by this much.
const USUAL_ID_STEP: u32 = 8;

/// Kernels of one lane cannot overlap.
fn lane(row: &KernelRow) -> (Option<u16>, Option<u32>, bool) {
    (row.device, row.stream, matches!(row.work, Work::Collective(..)))
}

/// The power of ten to which all start times were rounded, if they were. It is [`LATEST`] where there are none.
pub fn resolution(rows: &[KernelRow]) -> Option<Nanos> {
    if rows.iter().all(|row| row.span.start == 0) {
        return (rows.len() > 1).then_some(LATEST);
    }
    let divides_all =
        |unit: &Nanos| rows.iter().all(|row| row.span.start % unit == 0 && row.span.start >= LEAST_LONG_TIME);
    let unit = (3..=18).map(|power| (10 as Nanos).pow(power)).take_while(divides_all).last()?;
    let contradicts = |pair: &[KernelRow]| {
        let gap = pair[1].span.start - pair[0].span.end;
        let overlaps = lane(&pair[0]) == lane(&pair[1]) && pair[0].span.overlap(pair[1].span) > SLACK;
        overlaps || pair[1].wait > 0 && (gap - pair[1].wait).abs() > SLACK
    };
    (unit >= 1_000_000_000_000 || rows.windows(2).any(contradicts)).then_some(unit)
}

/// Whether the rows were sorted or filtered. As exported, most have about the next task id of their stream.
pub fn is_rearranged(rows: &[KernelRow]) -> bool {
    let (mut last_ids, mut pairs, mut jumps) = (FxHashMap::default(), 0, 0);
    for (row, id) in rows.iter().filter_map(|row| Some((row, row.task?))) {
        if let Some(last) = last_ids.insert(lane(row), id) {
            pairs += 1;
            jumps += usize::from(id.wrapping_sub(last) > USUAL_ID_STEP);
        }
    }
    4 * jumps > pairs
}

/// Starts each row its wait after the one before it, as near to its rounded time as that allows.
pub fn lay_out(rows: &mut [KernelRow], resolution: Nanos) {
    rows.sort_by_key(|row| (row.device, row.step.filter(|_| resolution > 1_000_000), row.span.start));
    for rows in rows.chunk_by_mut(|a, b| a.device == b.device) {
        let (mut before, mut lane_ends) = (None, FxHashMap::default());
        for row in rows {
            let (rounded, duration) = (row.span.start, row.span.duration());
            let waited = before.map_or(rounded, |end: Nanos| end + row.wait);
            let lane_end = lane_ends.entry(lane(row)).or_insert(0);
            let start = waited.clamp(rounded - resolution, rounded + resolution).max(*lane_end).min(LATEST - duration);
            row.span = Interval { start, end: start + duration };
            (before, *lane_end) = (Some(row.span.end), row.span.end);
        }
    }
}

/// Gives each row the times of the trace's kernel of the same name and duration, and drops the others.
pub fn with_times_of(trace: &Trace, rows: &[KernelRow], ops: &[Op]) -> LargeVec<KernelRow> {
    let mut spans = FxHashMap::<(Sym, Nanos), VecDeque<Interval>>::default();
    let mut kernels: Vec<_> = trace.devices.iter().flat_map(|device| &device.kernels).collect();
    kernels.sort_by_key(|kernel| kernel.span.start);
    for kernel in kernels {
        spans.entry((trace.op(kernel).name, kernel.span.duration())).or_default().push_back(kernel.span);
    }
    let timed = |row: &KernelRow| {
        let Work::Kernel(op, _) = row.work else { return None };
        let (name, duration) = (ops[op as usize].name, row.span.duration());
        let span = [0, 1, -1].into_iter().find_map(|off| spans.get_mut(&(name, duration + off))?.pop_front())?;
        Some(KernelRow { span, ..*row })
    };
    rows.iter().filter_map(timed).collect()
}
