//! MindSpore's one file of host events, sorted into operators, queued tasks and Python calls.

use std::cmp::Reverse;

use npuprof_base::{LargeVec, Nanos, Sym, order};
use npuprof_format::torch::{Block, HostRange};
use npuprof_model::Step;
use rustc_hash::FxHashMap;

use super::{Framework, FrameworkFiles, Handover, Op, OpKind, Ops, PythonCall, Queue};

/// Put before the name of an operator, which tells it from a range of the program, as `aten::` does.
const NAMESPACE: &str = "ms::";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Operator,
    /// A range that the program opened.
    Range,
    Enqueue,
    Dequeue,
    PythonCall,
}

#[derive(Clone, Copy)]
struct Event {
    role: Role,
    name: Sym,
    thread: u32,
    flow: u64,
    start: Nanos,
    end: Nanos,
}

/// `None` if the file is missing, or has the layout of another release.
pub(super) fn read(source: &FrameworkFiles) -> Option<Framework> {
    source.first::<HostRange>()?;
    let decoded = source.decode(|block: &Block<HostRange>, events| {
        let mut names = FxHashMap::default();
        events.extend(block.records().map(|(head, fields)| {
            let text = str::from_utf8(fields.get(HostRange::NAME)?).ok()?;
            let role = role_of(&head, text)?;
            let name =
                *names.entry((role, text)).or_insert_with(|| source.reader.strings.intern(&shown_name(role, text)));
            let (thread, start) = (head.thread.get() as u32, source.time(head.start));
            Some(Event { role, name, thread, flow: head.flow.get(), start, end: source.time(head.end).max(start) })
        }));
    });
    let mut events: LargeVec<Event> = decoded.iter().copied().flatten().collect();
    source.skip::<HostRange>("MindSpore's own bookkeeping", decoded.len() - events.len());
    drop(decoded);
    order::sort_by_key(&mut events, |event| (event.start, Reverse(event.end)));
    let queue = queue(source, &events);
    let ops = operators(source, &events, &queue);
    Some(Framework { ops, queue, python: python_calls(&events), ..Framework::default() })
}

fn role_of(head: &HostRange, name: &str) -> Option<Role> {
    if head.start.get() == 0 || head.is_stage + head.is_graph_data > 0 {
        return None;
    }
    match head.module.get() {
        _ if head.is_python_call == 1 => Some(Role::PythonCall),
        _ if name == HostRange::ENQUEUE => Some(Role::Enqueue),
        _ if head.flow.get() != HostRange::NO_FLOW => Some(Role::Dequeue),
        HostRange::MODULE_PYTHON if !name.is_empty() => Some(Role::Range),
        HostRange::MODULE_EAGER | HostRange::MODULE_KERNEL if names_operator(name) => Some(Role::Operator),
        _ => None,
    }
}

/// Other events are named after a queue, a graph or a key of a cache. Their numbers differ between releases.
fn names_operator(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && !name.ends_with("_queue")
        && !name.starts_with("kernel_graph")
        && !["Default", "NoName"].contains(&name)
}

/// Python's calls get the form that PyTorch gives them, in which a cell is a module.
fn shown_name(role: Role, name: &str) -> String {
    let cell = || name.split_once("):nn.Cell.")?.1.strip_suffix(".__call__");
    match role {
        Role::Operator => format!("{NAMESPACE}{name}"),
        Role::PythonCall => cell().map_or_else(|| name.replacen("):", "): ", 1), |class| format!("nn.Module: {class}")),
        _ => name.into(),
    }
}

/// Joins each task with the latest enqueue of its number that no task has taken.
fn queue(source: &FrameworkFiles, events: &[Event]) -> Queue {
    let (mut enqueues, mut dequeues) = (LargeVec::new(), LargeVec::new());
    let (mut waiting, mut unpaired) = (FxHashMap::<u64, Vec<u64>>::default(), 0);
    for &Event { role, name, thread, flow, start, end } in events {
        let handover = |correlation| Handover { start, end, correlation, thread, name };
        if role == Role::Enqueue {
            let correlation = enqueues.len() as u64;
            waiting.entry(flow).or_default().push(correlation);
            enqueues.push(handover(correlation));
        } else if role == Role::Dequeue {
            let correlation = waiting.get_mut(&flow).and_then(Vec::pop);
            unpaired += usize::from(correlation.is_none());
            dequeues.extend(correlation.map(handover));
        }
    }
    source.skip::<HostRange>("begins or ends outside the profile", unpaired);
    Queue::new(source, enqueues, dequeues)
}

/// An operator has an event for each of its phases, on several threads. Only the outermost is kept.
fn operators(source: &FrameworkFiles, events: &[Event], queue: &Queue) -> Ops {
    let (mut all, mut kinds, mut dequeue) = (LargeVec::new(), Vec::new(), 0);
    let mut latest = FxHashMap::<(u32, Sym), (u32, Nanos)>::default();
    for &Event { role, name, thread, start, end, .. } in events {
        if !(role == Role::Range || role == Role::Operator && queue.dequeue_at(thread, start, &mut dequeue).is_none()) {
            continue;
        }
        let (kind, open_until) = latest.entry((thread, name)).or_insert_with(|| {
            kinds.push(OpKind {
                name,
                thread,
                step: Step::number_in(&source.reader.strings[name]),
                ..OpKind::default()
            });
            (kinds.len() as u32 - 1, Nanos::MIN)
        });
        if start >= *open_until {
            *open_until = end;
            all.push(Op { start, end, sequence: -1, parent: None, kind: *kind });
        }
    }
    Ops::new(all, kinds)
}

/// By thread, then in order of start.
fn python_calls(events: &[Event]) -> LargeVec<PythonCall> {
    let (mut calls, mut stacks) = (LargeVec::new(), FxHashMap::<u32, Vec<(u32, Nanos)>>::default());
    for (&Event { name, thread, start, end, .. }, id) in
        events.iter().filter(|one| one.role == Role::PythonCall).zip(1..)
    {
        let stack = stacks.entry(thread).or_default();
        while stack.pop_if(|outer| outer.1 <= start).is_some() {}
        let parent = stack.last().map_or(0, |outer| outer.0);
        stack.push((id, end));
        calls.push(PythonCall { start, end, thread, name, id, parent, module: None });
    }
    order::sort_by_key(&mut calls, |call| (call.thread, call.id));
    calls
}
