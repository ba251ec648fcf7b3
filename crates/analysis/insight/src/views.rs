//! The documented views of a rank, declared once for SQL, Parquet and Arrow.
//!
//! Every capture gives the same columns. A cell is null, an integer, a real or text, and its symbols are the profile's.

use npuprof_base::intervals::{Interval, Intervals};
use npuprof_base::{Nanos, Sym};
use npuprof_capture::comm::codes::DATA_TYPES;
use npuprof_capture::counters::Pipe;
use npuprof_capture::markers::Family;
use npuprof_capture::{Device, NO_ID, Profile};
use npuprof_export::views::level_name;
use npuprof_sink::{Rows, Table, Value, cells};

use crate::{Rank, Step};

pub(crate) const PIPES: [Pipe; 7] =
    [Pipe::Vector, Pipe::Mac, Pipe::Scalar, Pipe::Mte1, Pipe::Mte2, Pipe::Mte3, Pipe::Fixpipe];

pub struct View {
    pub name: &'static str,
    /// As SQL declares them.
    pub columns: &'static str,
    fill: for<'a> fn(Table<'a>, &'a Rank) -> Table<'a>,
}

pub static VIEWS: [View; 5] = [
    View {
        name: "kernels",
        columns: "rank INTEGER, device INTEGER, stream INTEGER, step INTEGER, name TEXT, type TEXT, core TEXT, \
            start_ns INTEGER, end_ns INTEGER, duration_ns INTEGER, task INTEGER, model INTEGER, call_id INTEGER, \
            blocks INTEGER, input_shapes TEXT, input_types TEXT, input_formats TEXT, output_shapes TEXT, \
            output_types TEXT, output_formats TEXT, bound TEXT, vec_ratio REAL, mac_ratio REAL, scalar_ratio REAL, \
            mte1_ratio REAL, mte2_ratio REAL, mte3_ratio REAL, fixpipe_ratio REAL",
        fill: kernels,
    },
    View {
        name: "api_calls",
        columns: "rank INTEGER, thread INTEGER, step INTEGER, name TEXT, level TEXT, start_ns INTEGER, \
            end_ns INTEGER, duration_ns INTEGER, call_id INTEGER",
        fill: api_calls,
    },
    View {
        name: "markers",
        columns: "rank INTEGER, thread INTEGER, step INTEGER, name TEXT, domain TEXT, kind TEXT, start_ns INTEGER, \
            end_ns INTEGER, duration_ns INTEGER, device INTEGER, stream INTEGER, device_start_ns INTEGER, \
            device_end_ns INTEGER",
        fill: markers,
    },
    View {
        name: "collectives",
        columns: "rank INTEGER, device INTEGER, stream INTEGER, step INTEGER, name TEXT, type TEXT, start_ns INTEGER, \
            end_ns INTEGER, duration_ns INTEGER, exposed_ns INTEGER, group_name TEXT, group_size INTEGER, \
            elements INTEGER, data_type TEXT, algorithm TEXT, model INTEGER, call_id INTEGER",
        fill: collectives,
    },
    View {
        name: "steps",
        columns: "rank INTEGER, device INTEGER, step INTEGER, start_ns INTEGER, end_ns INTEGER, duration_ns INTEGER, \
            computing_ns INTEGER, communication_ns INTEGER, exposed_ns INTEGER, idle_ns INTEGER, \
            host_start_ns INTEGER, host_end_ns INTEGER",
        fill: steps,
    },
];

impl View {
    /// Its columns, with no rows.
    pub fn empty<'a>(&self) -> Table<'a> {
        Table::typed(self.name, self.columns).even_if_empty()
    }

    pub fn table<'a>(&self, rank: &'a Rank) -> Table<'a> {
        (self.fill)(self.empty(), rank)
    }

    /// Its name and those of its columns, for a message.
    pub fn outline(&self) -> String {
        let columns: Vec<_> = self.empty().columns.into_iter().map(|column| column.name).collect();
        format!("{}: {}", self.name, columns.join(", "))
    }
}

pub(crate) fn known(text: Sym) -> Option<Sym> {
    (text != Sym::NA).then_some(text)
}

fn model(id: u32) -> Option<u32> {
    (id != NO_ID).then_some(id)
}

/// One that no column could hold comes from a damaged record.
fn integer(number: impl TryInto<i64>) -> Option<i64> {
    number.try_into().ok()
}

fn step(steps: &[Step], time: Nanos) -> Option<i64> {
    integer(Step::at(steps, time)?)
}

fn times(rows: &mut dyn Rows, start: Nanos, end: Nanos) {
    rows.cells(cells![start, end, end - start]);
}

pub(crate) fn time_within(set: &Intervals, window: Interval) -> Nanos {
    set.within(window).map(|part| part.duration()).sum()
}

/// A list of shapes without the quotes that the vendor's tables put around it.
pub(crate) fn shapes(profile: &Profile, list: Sym) -> Option<&str> {
    Some(profile.strings[known(list)?].trim_matches('"'))
}

/// The share of its cycles that each of [`PIPES`] was busy. Of a kernel on both kinds of core, it is the greater one.
pub(crate) fn pipe_ratios(device: &Device, task: usize) -> [Option<f64>; PIPES.len()] {
    let mut ratios = [None; PIPES.len()];
    for (pipe, share) in device.counters.readings(task).flat_map(|reading| reading.pipes()) {
        ratios[pipe as usize] = Some(share.max(ratios[pipe as usize].unwrap_or(0.0)));
    }
    ratios
}

fn kernels<'a>(table: Table<'a>, rank: &'a Rank) -> Table<'a> {
    let profile = rank.profile();
    rank.devices().fold(table, |table, (device, steps)| {
        table.rows(device.tasks.len(), move |index, rows| {
            let task = &device.tasks[index];
            let (Some(op), launch) = (profile.kernel(device, task), device.launch(task)) else { return };
            rows.cells(cells![rank.id(), device.id, launch.key.stream, step(steps, task.start)]);
            rows.cells(cells![op.name, known(op.op_type), known(op.core_name)]);
            times(rows, task.start, task.end);
            let call = launch.call.and_then(|call| integer(call.index()));
            rows.cells(cells![launch.key.task, model(launch.model), call, op.blocks]);
            for tensors in [op.inputs, op.outputs] {
                rows.cells(cells![shapes(profile, tensors.shapes), known(tensors.data_types), known(tensors.formats)]);
            }
            rows.cells(cells![device.counters.bound(index).map(|bound| bound.pipe.name())]);
            rows.row(&pipe_ratios(device, index).map(Value::from));
        })
    })
}

fn api_calls<'a>(table: Table<'a>, rank: &'a Rank) -> Table<'a> {
    let (host, steps) = (&rank.profile().host, rank.host_steps());
    table.rows(host.calls.len(), move |index, rows| {
        let Some(call) = host.shown(index) else { return };
        let kind = host.kind(call);
        let level = match level_name(kind.level) {
            Value::Numbered(..) => rank.profile().number(kind.level.into()).into(),
            name => name,
        };
        rows.cells(cells![rank.id(), call.thread, step(&steps, call.start), kind.name, level]);
        times(rows, call.start, call.end);
        rows.row(cells![integer(index)]);
    })
}

/// A marker has one row for each of its runs on a stream, or one if it has none.
fn markers<'a>(table: Table<'a>, rank: &'a Rank) -> Table<'a> {
    let (markers, steps) = (&rank.profile().markers, rank.host_steps());
    let most_runs = markers.device.chunk_by(|a, b| a.host == b.host).map(<[_]>::len).max().unwrap_or(1);
    table.groups(markers.host.len(), most_runs, move |index, rows| {
        let (marker, runs) = (&markers.host[index], markers.on_device(index));
        let origin = markers.origin(marker);
        let domain = if let Family::Mstx { domain } = origin.family { known(domain) } else { None };
        let kind = Value::Word(if origin.event.is_range() || marker.start < marker.end { "range" } else { "mark" });
        for run in runs.iter().map(Some).chain(runs.is_empty().then_some(None)) {
            rows.cells(cells![rank.id(), origin.thread, step(&steps, marker.start), marker.message, domain, kind]);
            times(rows, marker.start, marker.end);
            match run {
                Some(run) => rows.row(cells![run.device, run.stream, run.start, run.end]),
                None => rows.row(&[Value::Null; 4]),
            }
        }
    })
}

fn collectives<'a>(table: Table<'a>, rank: &'a Rank) -> Table<'a> {
    rank.devices().fold(table, |table, (device, steps)| {
        let exposed = &rank.profile().overlap(device).exposed;
        table.each(device.comm.all().collect::<Vec<_>>(), move |one, rows| {
            rows.cells(cells![rank.id(), device.id, device.comm.master_stream(one), step(steps, one.start)]);
            rows.cells(cells![one.name, known(one.op_type)]);
            times(rows, one.start, one.end);
            let (span, size) = (one.span(), (one.ranks > 0).then_some(one.ranks));
            rows.cells(cells![time_within(exposed, span), known(one.group.name), size]);
            match one.arguments {
                Some(given) => {
                    let data_type = DATA_TYPES.name(given.data_type);
                    rows.cells(cells![integer(given.elements), &*data_type, known(given.algorithm)]);
                }
                None => rows.cells(&[Value::Null; 3]),
            }
            rows.row(cells![model(one.model), one.call.and_then(|call| integer(call.index()))]);
        })
    })
}

fn steps<'a>(table: Table<'a>, rank: &'a Rank) -> Table<'a> {
    rank.devices().fold(table, |table, (device, steps)| {
        let overlap = rank.profile().overlap(device);
        table.each(steps, move |&Step { id, window, host }, rows| {
            let [computing, communication, exposed] =
                [&overlap.computing, &overlap.communicating, &overlap.exposed].map(|set| time_within(set, window));
            rows.cells(cells![rank.id(), device.id, integer(id)]);
            times(rows, window.start, window.end);
            rows.cells(cells![computing, communication, exposed, window.duration() - computing - exposed]);
            rows.row(cells![host.map(|span| span.start), host.map(|span| span.end)]);
        })
    })
}
