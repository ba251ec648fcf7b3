//! Reads the tables that msprof and torch_npu export: kernels, step times, communication and memory.
//!
//! They make a [`Trace`] alone, or complete one that a timeline or a database began. A table is known by its columns,
//! and a column by its name. What cannot be read becomes a finding in the trace's health, and the rest is used.

#![forbid(unsafe_code)]

mod analysis_db;
mod communication;
mod devices;
mod hardware;
mod kernels;
mod memory;
mod opprof;
mod sheet;
mod steps;
mod table;
#[cfg(test)]
mod tests;

use npuprof_base::Code;
use npuprof_model::{Fact, Needs, Trace};

pub use self::table::{Table, TableKind};

const UNREADABLE: Code = Code::loss("unreadable-table", "what came before was used; copy or export the file again");
const BAD_ROW: Code =
    Code::loss("bad-row", "the other rows were used; correct or remove it, or take the file as it was exported");
const OTHER_RUN: Code =
    Code::loss("table-of-another-run", "it was left out; give it by itself, or move it to its own run");
const SHORT_TABLE: Code =
    Code::loss("short-table", "those kernels have no types or shapes; copy or export the table again");
const NO_ROWS: Code = Code::note("empty-table", "if the run had such work, export it again");
const UNKNOWN_HOLDER: Code = Code::note("unknown-memory-holder", "those rows were not used; try a newer npuprof");
pub const ROUNDED_TIMES: Code = Code::note(
    "rounded-start-times",
    "durations are exact, but overlap and idle time are estimates; for those, take the file as it was exported",
);

/// Adds what the tables of one run hold to a trace that is not yet finished, and derives what exports do not state.
pub fn complete(trace: &mut Trace, tables: &[Table], needs: Needs) {
    let of_kind = |kind| tables.iter().filter(move |table| table.kind == kind).collect::<Vec<_>>();
    let usual_device = tables.iter().find_map(|table| table.device).unwrap_or(0);
    let mut reported = communication::Reported::default();
    let mut step_times = Vec::new();
    of_kind(TableKind::StepTimes).into_iter().for_each(|table| steps::read_times(table, trace, &mut step_times));
    for table in [TableKind::Collectives, TableKind::Links].into_iter().flat_map(of_kind) {
        communication::read(table, trace, &mut reported);
    }
    for table in of_kind(TableKind::AnalysisDatabase) {
        analysis_db::fill_gaps(table, trace, &mut step_times, &mut reported);
    }
    if !step_times.is_empty() {
        trace.has.add(Fact::Framework);
    }
    kernels::add(trace, &of_kind(TableKind::Kernels), needs, usual_device, &step_times);
    opprof::add(trace, &of_kind(TableKind::OpInfo), &of_kind(TableKind::OpBlocks));
    reported.add_to(trace, usual_device);
    steps::add_stated(trace, &step_times, &reported, usual_device);
    of_kind(TableKind::Iterations).into_iter().for_each(|table| steps::add_iterations(trace, table, usual_device));
    communication::mark_unknown_time(trace);
    if needs.memory {
        memory::add(trace, &of_kind(TableKind::MemoryUse), &of_kind(TableKind::Allocations), usual_device);
    }
    communication::describe_groups(trace);
    hardware::infer(trace);
}
