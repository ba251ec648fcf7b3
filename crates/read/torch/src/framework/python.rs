//! Python's calls, from the interpreter's entries and exits.

use npuprof_base::{Interner, LargeVec, Nanos, Strings, Sym, order};
use npuprof_capture::Code;
use npuprof_format::torch::{Block, PythonEvent, PythonName, field};
use rustc_hash::FxHashMap;

use super::FrameworkFiles;

const UNNAMED: Code = Code::loss(
    "unnamed-python-functions",
    "they are shown by number; torch_npu writes the names last, so stop the profiler before the job is killed",
);

#[derive(Clone, Copy)]
struct Edge {
    time: Nanos,
    thread: u32,
    /// The function that is entered, or `RETURN`.
    function: u32,
}

const RETURN: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Function {
    /// A function's name, or a module's class.
    name: Sym,
    /// A module's address, which tells it from the other modules of its class.
    address: Option<Sym>,
}

#[derive(Clone, Copy, Debug)]
pub struct PythonCall {
    pub start: Nanos,
    pub end: Nanos,
    pub thread: u32,
    pub name: Sym,
    /// Unique within its thread. An outermost call has the parent 0.
    pub id: u32,
    pub parent: u32,
    /// A module's number among those of its class, in order of first call.
    pub module: Option<u32>,
}

/// The calls by thread, then in order of start.
pub(super) fn read(source: &FrameworkFiles) -> LargeVec<PythonCall> {
    let (strings, functions) = (&source.reader.strings, Interner::<u64, Function>::default());
    let names = source.decode(|block: &Block<PythonName>, names| {
        let label = |fields: npuprof_format::torch::Fields| source.text(fields.get(field::LABEL).unwrap_or_default());
        names.extend(block.records().map(|(head, fields)| (head.key.get(), label(fields))));
    });
    for (key, name) in names {
        functions.intern(&key, || (key, Function::new(name, strings)));
    }
    let named = functions.values().count();
    let mut edges = source.decode(|block: &Block<PythonEvent>, edges| {
        let mut known = FxHashMap::default();
        let by_number = |key: u64| (key, Function { name: strings.intern(&key.to_string()), address: None });
        edges.extend(block.records().map(|(head, _)| {
            let function = match head.edge {
                PythonEvent::RETURN | PythonEvent::C_RETURN => RETURN,
                _ => *known.entry(head.key.get()).or_insert_with_key(|key| functions.intern(key, || by_number(*key))),
            };
            Edge { time: source.time(head.time), thread: head.thread.get() as u32, function }
        }));
    });
    let functions = functions.into_values();
    if functions.len() > named {
        let cause = format!("it lacks the names of {} functions", functions.len() - named);
        source.reader.health.find(&UNNAMED, &source.path::<PythonName>(), cause);
    }
    order::sort_by_key(&mut edges, |edge| (edge.thread, edge.time));
    let mut calls = LargeVec::with_capacity(edges.iter().filter(|edge| edge.function != RETURN).count());
    let threads = edges.chunk_by(|a, b| a.thread == b.thread);
    let unpaired = threads.map(|edges| replay(edges, &functions, strings, &mut calls)).sum();
    source.skip::<PythonEvent>("returns from a call that began before the profile", unpaired);
    calls
}

impl Function {
    fn new(name: Sym, strings: &Strings) -> Self {
        match strings[name].split_once(PythonName::MODULE_SEPARATOR) {
            Some((class, address)) => Self { name: strings.intern(class), address: Some(strings.intern(address)) },
            None => Self { name, address: None },
        }
    }
}

/// Adds the calls of one thread, and counts the returns that have none. A call that never returns ends last.
fn replay(edges: &[Edge], functions: &[Function], strings: &Strings, calls: &mut LargeVec<PythonCall>) -> usize {
    let (mut stack, mut unpaired, end) = (Vec::<usize>::new(), 0, edges[edges.len() - 1].time);
    let (mut modules, mut class_sizes) = (FxHashMap::default(), FxHashMap::<Sym, u32>::default());
    for (&Edge { time, thread, function }, id) in edges.iter().zip(0..) {
        let Some(&Function { name, address }) = functions.get(function as usize) else {
            match stack.pop() {
                Some(open) => calls[open].end = time,
                None => unpaired += 1,
            }
            continue;
        };
        let number_module = || {
            let size = class_sizes.entry(name).or_default();
            *size += 1;
            (strings.intern(&format!("nn.Module: {}_{}", &strings[name], *size - 1)), Some(*size - 1))
        };
        let (name, module) =
            address.map_or((name, None), |address| *modules.entry((name, address)).or_insert_with(number_module));
        let parent = stack.last().map_or(0, |&open| calls[open].id);
        stack.push(calls.len());
        calls.push(PythonCall { start: time, end, thread, name, id, parent, module });
    }
    unpaired
}
