//! The framework in the database: `PYTORCH_API` with its connections and call chains, `GC_RECORD` and `STEP_TIME`.

use npuprof_base::intervals::Interval;
use npuprof_base::{Nanos, Sym, order};
use npuprof_capture::global_thread;
use npuprof_format::host::level;
use npuprof_sink::{Rows, Table, Value, Views, cells};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use npuprof_torch::framework::{Handover, OpId, PythonCall, SEPARATOR};
use npuprof_torch::{Step, TorchProfile};

const OP: u16 = 50_001;
const QUEUE: u16 = 50_002;
const PYTHON: u16 = 50_003;
/// No row has the last type: an operator that sets a marker is an operator like any other.
pub const TYPES: [(u16, &str); 4] = [(OP, "op"), (QUEUE, "queue"), (PYTHON, "trace"), (50_004, "mstx")];

/// Connections within the framework are numbered from here, clear of CANN's.
const FIRST_CONNECTION: u64 = 5 << 28;

/// The stacks, each once, in order of first use.
#[derive(Default)]
struct Chains {
    /// By the place of an operator's kind.
    of_kind: Vec<Option<u32>>,
    /// The chain, a frame and its depth.
    frames: Vec<(u32, Sym, u32)>,
}

impl Chains {
    fn new(torch: &TorchProfile) -> Self {
        let (ops, strings) = (&torch.framework.ops, &torch.profile.strings);
        let (mut of_kind, mut frames, mut known) = (vec![None; ops.kinds.len()], Vec::new(), FxHashMap::default());
        for op in &ops.all {
            let (Some(stack), chain @ None) = (recorded(ops.kind(op).stack), &mut of_kind[op.kind as usize]) else {
                continue;
            };
            let next = known.len() as u32;
            *chain = Some(*known.entry(stack).or_insert_with(|| {
                frames.extend(
                    strings[stack].split(SEPARATOR).zip(0..).map(|(frame, depth)| (next, strings.intern(frame), depth)),
                );
                next
            }));
        }
        Self { of_kind, frames }
    }
}

fn recorded(text: Option<Sym>) -> Option<Sym> {
    text.filter(|&text| text != Sym::EMPTY)
}

/// By the place of an operator's kind: whether it only sets a marker.
fn marker_kinds(torch: &TorchProfile) -> Vec<bool> {
    torch.framework.ops.kinds.iter().map(|kind| torch.profile.strings[kind.name].starts_with("mstx_")).collect()
}

/// What each operator is connected to, in order of operator: its launches, its markers and its other direction.
fn connections(torch: &TorchProfile, is_marker: &[bool]) -> Vec<(OpId, u64)> {
    let (framework, host) = (&torch.framework, &torch.profile.host);
    let (ops, launch) = (&framework.ops, torch.profile.strings.find("launch"));
    let cause = |thread, time, sets_marker| {
        ops.lineage(framework.cause(thread, time)).find(|&id| is_marker[ops.op(id).kind as usize] == sets_marker)
    };
    let of_call = |index| {
        let call = host
            .shown(index)
            .filter(|call| host.kind(call).level == level::NODE && Some(host.kind(call).name) == launch)?;
        Some((cause(call.thread, call.start, false)?, index as u64))
    };
    let mut all: Vec<_> = (0..host.calls.len()).into_par_iter().filter_map(of_call).collect();
    let markers = &torch.profile.markers;
    all.extend(markers.host.iter().filter_map(|marker| {
        let thread = markers.origin(marker).thread;
        framework.queue.dequeue_at(thread, marker.start).filter(|dequeue| marker.end <= dequeue.end)?;
        Some((cause(thread, marker.start, true)?, markers.connection_id(marker)))
    }));
    let after_queue = framework.queue.enqueues.last().map_or(FIRST_CONNECTION, |last| queue_connection(last) + 1);
    let pairs = ops.autograd_pairs(|op| op.end).into_iter().zip(after_queue..);
    all.extend(pairs.flat_map(|(pair, connection)| pair.map(|op| (op, connection))));
    order::sort_by_key(&mut all, |&connection| connection);
    all
}

fn queue_connection(handover: &Handover) -> u64 {
    FIRST_CONNECTION + handover.correlation % (1 << 62)
}

pub fn add<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    if !views.wanted.database {
        return;
    }
    let (framework, is_marker) = (&torch.framework, marker_kinds(torch));
    let (connections, Chains { of_kind, frames }) =
        rayon::join(|| connections(torch, &is_marker), || Chains::new(torch));
    let mut is_connected = vec![false; framework.ops.all.len()];
    connections.iter().for_each(|(op, _)| is_connected[op.index()] = true);
    views.table(|| calls(torch, is_connected, of_kind));
    views.table(|| {
        let table = Table::typed("CONNECTION_IDS", "id INTEGER, connectionId INTEGER");
        let table =
            table.each(connections, |&(op, connection): &(OpId, u64), rows| rows.row(cells![op.index(), connection]));
        queue_sides(torch).into_iter().fold(table, |table, (first_id, side)| {
            table
                .rows(side.len(), move |index, rows| rows.row(cells![first_id + index, queue_connection(&side[index])]))
        })
    });
    views.table(|| {
        let table = Table::typed("PYTORCH_CALLCHAINS", "id INTEGER, stack INTEGER, stackDepth INTEGER");
        table.each(frames, |&(chain, frame, depth), rows| rows.row(cells![chain, frame, depth]))
    });
    views.table(|| {
        let table = Table::typed("GC_RECORD", "startNs INTEGER, endNs INTEGER, globalTid INTEGER");
        table.each(&framework.collections, move |run: &Interval, rows| {
            rows.row(cells![run.start, run.end, global_thread(framework.process, framework.process)]);
        })
    });
    views.table(|| {
        let table = Table::typed("STEP_TIME", "id INTEGER, startNs INTEGER, endNs INTEGER");
        table.each(&torch.steps, |step: &Step, rows| rows.row(cells![step.id, step.host.start, step.host.end]))
    });
}

/// The enqueues and the dequeues, each with the first of their ids in `CONNECTION_IDS`. The operators' come before.
fn queue_sides(torch: &TorchProfile) -> [(usize, &[Handover]); 2] {
    let (queue, ops) = (&torch.framework.queue, torch.framework.ops.all.len());
    [(ops, &queue.enqueues), (ops + queue.enqueues.len(), &queue.dequeues)]
}

fn calls(torch: &TorchProfile, is_connected: Vec<bool>, chains: Vec<Option<u32>>) -> Table<'_> {
    let columns = "startNs TEXT, endNs TEXT, globalTid INTEGER, connectionId INTEGER, name INTEGER, \
        sequenceNumber INTEGER, fwdThreadId INTEGER, inputDtypes INTEGER, inputShapes INTEGER, callchainId INTEGER, \
        type INTEGER";
    let begin = move |rows: &mut dyn Rows, [start, end]: [Nanos; 2], thread, connection: Option<usize>, name: Sym| {
        rows.cells(cells![start, end, global_thread(torch.framework.process, thread), connection, name]);
    };
    let end_plain = |rows: &mut dyn Rows, kind: u16| {
        rows.row(&[Value::Null, Value::Null, Value::Null, Value::Null, Value::Null, kind.into()]);
    };
    let table = Table::typed("PYTORCH_API", columns).each(&torch.framework.python, move |call: &PythonCall, rows| {
        begin(rows, [call.start, call.end], call.thread, None, call.name);
        end_plain(rows, PYTHON);
    });
    let table = queue_sides(torch).into_iter().fold(table, |table, (first_id, side)| {
        table.rows(side.len(), move |index, rows| {
            let Handover { start, end, thread, name, .. } = side[index];
            begin(rows, [start, end], thread, Some(first_id + index), name);
            end_plain(rows, QUEUE);
        })
    });
    let ops = &torch.framework.ops;
    table.rows(ops.all.len(), move |index, rows| {
        let op = &ops.all[index];
        let kind = ops.kind(op);
        begin(rows, [op.start, op.end], kind.thread, is_connected[index].then_some(index), kind.name);
        rows.cells(cells![op.sequence, kind.forward_thread, recorded(kind.input_types), recorded(kind.input_shapes)]);
        rows.row(cells![chains[op.kind as usize], OP]);
    })
}
