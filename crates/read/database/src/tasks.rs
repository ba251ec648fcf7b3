//! The kernels and the other tasks. `TASK` has each run, and other tables tell by its `globalTaskId` what ran.

use std::collections::BTreeMap;

use npuprof_base::order;
use npuprof_exported::{Work, core_of};
use npuprof_model::{Device, Interval, Kernel, Launched, MarkerRun, Op, OpId, Sym, Task, TaskKind, Tensors};
use rustc_hash::FxHashMap;

use crate::export::Export;

/// The type of the tasks that stand for a marker's runs.
const MARKER: &str = "MsTx";

/// A row of `TASK`.
#[derive(Clone, Copy)]
pub struct Run {
    pub span: Interval,
    /// The replays of a graph share it.
    pub global_id: Option<u32>,
    pub device: u16,
    pub stream: u32,
    call: Option<u32>,
    pub graph: Option<u32>,
    task: Option<u32>,
    task_type: Sym,
    is_subtask: bool,
}

/// What the tasks that run one operator are.
#[derive(Clone, Copy)]
enum Described {
    Kernel { op: OpId, communicates: bool },
    Task(TaskKind),
}

#[derive(PartialEq, Eq, Hash)]
struct OpKey {
    /// The name, the type and the core.
    words: [Sym; 3],
    blocks: u32,
    /// The shapes, data types and formats of the inputs, then those of the outputs.
    tensors: [Sym; 6],
}

#[derive(Default)]
pub struct Tasks {
    pub ops: Vec<Op>,
    pub devices: BTreeMap<u16, Device>,
    /// In order of start.
    pub runs: Vec<Run>,
    /// The global id of each kernel of each device.
    pub kernel_ids: BTreeMap<u16, Vec<u32>>,
    /// Each with the connection id of its marker.
    pub marker_runs: Vec<(u32, MarkerRun)>,
}

pub fn read(export: &Export) -> Tasks {
    let mut tasks = Tasks::default();
    let (runs, described) = rayon::join(|| runs(export), || describe(export, &mut tasks.ops));
    // A task that is split into sub-tasks is only their frame.
    let key = |run: &Run, time| (run.device, run.stream, run.task, time);
    let mut subtasks: Vec<_> = runs.iter().filter(|run| run.is_subtask).map(|run| key(run, run.span.start)).collect();
    subtasks.sort_unstable();
    let is_split = |run: &Run| {
        let first = subtasks.get(subtasks.partition_point(|&subtask| subtask < key(run, run.span.start)));
        !run.is_subtask && first.is_some_and(|&subtask| subtask <= key(run, run.span.end))
    };
    let (marker, mut kinds, mut on_ai_cpu) =
        (export.strings.intern(MARKER), FxHashMap::default(), FxHashMap::default());
    let [ai_cpu_task, ai_cpu] = ["KERNEL_AICPU", "AI_CPU"].map(|name| export.strings.intern(name));
    for run in &runs {
        let &Run { span, stream, task, task_type: name, .. } = run;
        let launched = Launched { call: run.call, graph: run.graph, ..Launched::default() };
        let device = tasks.devices.entry(run.device).or_insert_with(|| Device::new(run.device));
        match run.global_id.and_then(|id| Some((id, *described.get(&id)?))) {
            _ if name == marker => {
                tasks.marker_runs.extend(run.call.map(|id| (id, MarkerRun { span, device: run.device, stream })));
            }
            Some((id, Described::Kernel { mut op, communicates })) => {
                // Level 0 records no kind of core, and an operator may have tasks on the AI CPU and on cores.
                if (name == ai_cpu_task || name == ai_cpu) && tasks.ops[op.index()].core.is_none() {
                    op = *on_ai_cpu.entry(op).or_insert_with(|| {
                        tasks.ops.push(Op { core: Some(ai_cpu), ..tasks.ops[op.index()].clone() });
                        OpId::new(tasks.ops.len() - 1)
                    });
                }
                device.kernels.push(Kernel { span, launched, op, stream, task, layer: None, communicates });
                tasks.kernel_ids.entry(run.device).or_default().push(id);
            }
            Some((_, Described::Task(kind))) => device.tasks.push(Task { span, launched, name, stream, kind }),
            None if is_split(run) => {}
            None => {
                let kind = *kinds.entry(name).or_insert_with(|| TaskKind::of_name(&export.strings[name]));
                device.tasks.push(Task { span, launched, name, stream, kind });
            }
        }
    }
    Tasks { runs, ..tasks }
}

fn runs(export: &Export) -> Vec<Run> {
    let mut runs = Vec::new();
    export.database.events(
        "TASK",
        [
            "startNs",
            "endNs",
            "deviceId",
            "connectionId",
            "globalTaskId",
            "taskType",
            "contextId",
            "streamId",
            "taskId",
            "modelId",
        ],
        |&[start, end, device, call, global_id, task_type, context, stream, task, graph]| {
            Some(Run {
                span: start.until(end)?,
                global_id: global_id.id(),
                device: export.device(device)?,
                stream: stream.id().unwrap_or(0),
                call: call.id(),
                graph: graph.id(),
                task: task.id(),
                task_type: export.sym(task_type),
                is_subtask: context.id().is_some(),
            })
        },
        |run| runs.push(run),
    );
    order::sort_by_key(&mut runs, |run| run.span.start);
    runs
}

/// By global id. The second table has the kernels that only set a collective's transfers going.
fn describe(export: &Export, ops: &mut Vec<Op>) -> FxHashMap<u32, Described> {
    let mut described = FxHashMap::default();
    for (table, schedules) in [("COMPUTE_TASK_INFO", false), ("COMMUNICATION_SCHEDULE_TASK_INFO", true)] {
        let mut known = FxHashMap::default();
        export.database.scan(
            table,
            [
                "globalTaskId",
                "blockNum|blockDim",
                "name",
                "opType",
                "taskType",
                "inputShapes",
                "inputDataTypes",
                "inputFormats",
                "outputShapes",
                "outputDataTypes",
                "outputFormats",
            ],
            |&[id, blocks, name, op_type, core, tensors @ ..]| {
                let words = [name, op_type, core].map(|word| export.sym(word));
                let tensors = tensors.map(|list| export.sym(list));
                Some((id.id()?, OpKey { words, blocks: blocks.id().unwrap_or(0), tensors }))
            },
            |(id, key)| {
                described.insert(id, *known.entry(key).or_insert_with_key(|key| add_op(export, key, schedules, ops)));
            },
        );
    }
    described
}

fn add_op(export: &Export, key: &OpKey, schedules: bool, ops: &mut Vec<Op>) -> Described {
    let (strings, [name, op_type, core]) = (&export.strings, key.words);
    match Work::of_operator(&strings[name], &strings[core]) {
        Work::Task(_) if schedules => return Described::Task(TaskKind::Other),
        Work::Task(kind) => return Described::Task(kind),
        Work::Kernel => {}
    }
    let lists = key.tensors.map(|list| &strings[list]);
    ops.push(Op {
        name,
        op_type: Some(op_type).filter(|&op_type| op_type != Sym::NA && op_type != Sym::EMPTY),
        core: core_of(&strings[core]).map(|core| strings.intern(core)),
        blocks: key.blocks,
        inputs: Tensors::parse(strings, lists[0], lists[1], lists[2]),
        outputs: Tensors::parse(strings, lists[3], lists[4], lists[5]),
    });
    Described::Kernel { op: OpId::new(ops.len() - 1), communicates: schedules || Op::name_communicates(&strings[name]) }
}
