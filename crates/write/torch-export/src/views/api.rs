//! The framework in the database: `PYTORCH_API` with its connections and call chains, `GC_RECORD` and `STEP_TIME`.

use npuprof_base::intervals::Interval;
use npuprof_base::{Nanos, Sym, order};
use npuprof_capture::global_thread;
use npuprof_format::host::level;
use npuprof_model::Step;
use npuprof_sink::{Table, Views, columns};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use npuprof_torch::TorchProfile;
use npuprof_torch::framework::{Cursor, Handover, OpId, PythonCall, SEPARATOR};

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
    let cause = |cursor: &mut Cursor, thread, time, sets_marker| {
        ops.lineage(framework.cause(cursor, thread, time))
            .find(|&id| is_marker[ops.op(id).kind as usize] == sets_marker)
    };
    let of_call = |cursor: &mut Cursor, index| {
        let call = host
            .shown(index)
            .filter(|call| host.kind(call).level == level::NODE && Some(host.kind(call).name) == launch)?;
        Some((cause(cursor, call.thread, call.start, false)?, index as u64))
    };
    let mut all: Vec<_> =
        (0..host.calls.len()).into_par_iter().map_init(Cursor::default, of_call).flatten_iter().collect();
    let (markers, mut cursor, mut dequeue) = (&torch.profile.markers, Cursor::default(), 0);
    all.extend(markers.host.iter().filter_map(|marker| {
        let thread = markers.origin(marker).thread;
        framework.queue.dequeue_at(thread, marker.start, &mut dequeue).filter(|dequeue| marker.end <= dequeue.end)?;
        Some((cause(&mut cursor, thread, marker.start, true)?, markers.connection_id(marker)))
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
        const NAME: &str = "CONNECTION_IDS";
        let columns = columns! { |&(id, connection): &(usize, u64)|
            "id": Integer = id => "The `connectionId` of a row in `PYTORCH_API`",
            "connectionId": Integer = connection => "A number that it shares with a launch, a marker or another such row",
        };
        let count = connections.len();
        let of_op = move |index: usize| (connections[index].0.index(), connections[index].1);
        queue_sides(torch).into_iter().fold(Table::of_each(NAME, count, of_op, columns.clone()), |table, (first_id, side)| {
            let of_task = move |index: usize| (first_id + index, queue_connection(&side[index]));
            table.followed_by(Table::of_each(NAME, side.len(), of_task, columns.clone()))
        })
    });
    views.table(|| {
        let columns = columns! { |&(chain, frame, depth): &(u32, Sym, u32)|
            "id": Integer = chain => "The `callchainId` by which `PYTORCH_API` refers to a stack",
            "stack": Integer = frame => "One of its frames",
            "stackDepth": Integer = depth => "That frame's place, counted from the innermost",
        };
        Table::of("PYTORCH_CALLCHAINS", frames, columns)
    });
    views.table(|| {
        let columns = columns! { |run: &Interval|
            "startNs": Integer = run.start => "When Python's garbage collector began a run",
            "endNs": Integer = run.end => "When it ended",
            "globalTid": Integer = global_thread(framework.process, framework.process) => "The process and its main thread",
        };
        Table::of("GC_RECORD", &framework.collections, columns)
    });
    views.table(|| {
        let columns = columns! { |step: &Step|
            "id": Integer = step.id => "The number of the step",
            "startNs": Integer = step.host.map(|host| host.start) => "When the host began it",
            "endNs": Integer = step.host.map(|host| host.end) => "When the host ended it",
        };
        Table::of("STEP_TIME", &torch.steps, columns)
    });
}

/// The enqueues and the dequeues, each with the first of their ids in `CONNECTION_IDS`. The operators' come before.
fn queue_sides(torch: &TorchProfile) -> [(usize, &[Handover]); 2] {
    let (queue, ops) = (&torch.framework.queue, torch.framework.ops.all.len());
    [(ops, &queue.enqueues), (ops + queue.enqueues.len(), &queue.dequeues)]
}

/// A row of `PYTORCH_API`: a Python call, an enqueue, a dequeue or an operator.
#[derive(Default)]
struct ApiRow {
    start: Nanos,
    end: Nanos,
    thread: u32,
    name: Sym,
    kind: u16,
    connection: Option<usize>,
    sequence: Option<i64>,
    forward_thread: Option<u64>,
    input_types: Option<Sym>,
    input_shapes: Option<Sym>,
    chain: Option<u32>,
}

fn calls(torch: &TorchProfile, is_connected: Vec<bool>, chains: Vec<Option<u32>>) -> Table<'_> {
    const NAME: &str = "PYTORCH_API";
    let (framework, ops) = (&torch.framework, &torch.framework.ops);
    let columns = columns! { |row: &ApiRow|
        "startNs": Text = row.start => "When the call began",
        "endNs": Text = row.end => "When it ended",
        "globalTid": Integer = global_thread(framework.process, row.thread) => "The process and the thread that called",
        "connectionId": Integer = row.connection => "Its id in `CONNECTION_IDS`, if it is connected to something",
        "name": Integer = row.name => "The operator or the function",
        "sequenceNumber": Integer = row.sequence => "The number that a forward operator shares with its backward one",
        "fwdThreadId": Integer = row.forward_thread => "For a backward operator, the thread of the forward one",
        "inputDtypes": Integer = row.input_types => "The data type of each input",
        "inputShapes": Integer = row.input_shapes => "The shape of each input",
        "callchainId": Integer = row.chain => "Its stack in `PYTORCH_CALLCHAINS`",
        "type": Integer = row.kind => "The kind of call, as an id in `ENUM_API_TYPE`",
    };
    let of_python = |index: usize| {
        let PythonCall { start, end, thread, name, .. } = framework.python[index];
        ApiRow { start, end, thread, name, kind: PYTHON, ..ApiRow::default() }
    };
    let mut table = Table::of_each(NAME, framework.python.len(), of_python, columns.clone());
    for (first_id, side) in queue_sides(torch) {
        let of_task = move |index: usize| {
            let Handover { start, end, thread, name, .. } = side[index];
            ApiRow { start, end, thread, name, kind: QUEUE, connection: Some(first_id + index), ..ApiRow::default() }
        };
        table = table.followed_by(Table::of_each(NAME, side.len(), of_task, columns.clone()));
    }
    let of_operator = move |index: usize| {
        let op = &ops.all[index];
        let kind = ops.kind(op);
        ApiRow {
            start: op.start,
            end: op.end,
            thread: kind.thread,
            name: kind.name,
            kind: OP,
            connection: is_connected[index].then_some(index),
            sequence: Some(op.sequence),
            forward_thread: Some(kind.forward_thread),
            input_types: recorded(kind.input_types),
            input_shapes: recorded(kind.input_shapes),
            chain: chains[op.kind as usize],
        }
    };
    table.followed_by(Table::of_each(NAME, ops.all.len(), of_operator, columns))
}
