//! What PyTorch or MindSpore recorded on the host.

mod memory;
mod mindspore;
mod ops;
mod python;
mod queue;
mod source;

use npuprof_base::intervals::Interval;
use npuprof_base::{LargeVec, Nanos};
use npuprof_capture::Code;
use npuprof_format::torch::{
    Block, Collection, Head, HostRange, MemoryUsage, OpRange, PythonEvent, PythonName, QueueMark,
};

pub use self::memory::{Allocation, Memory, MemoryEvent, Totals};
pub use self::ops::{Op, OpId, OpKind, Ops, SEPARATOR};
pub use self::python::PythonCall;
pub use self::queue::{Handover, Queue};
pub(crate) use self::source::FrameworkFiles;
use crate::{Detail, folder};

const UNKNOWN_FILE: Code =
    Code::note("unknown-framework-file", "everything else was used; a newer npuprof may know this file");

/// The last one lists the parameters of modules, which no output of the analysis shows.
const KNOWN_FILES: [&str; 7] = [
    OpRange::FILE,
    QueueMark::FILE,
    MemoryUsage::FILE,
    PythonEvent::FILE,
    PythonName::FILE,
    Collection::FILE,
    "torch.param_tensor_info",
];

#[derive(Default)]
pub struct Framework {
    pub process: u32,
    pub ops: Ops,
    pub queue: Queue,
    /// By thread, then in order of start.
    pub python: LargeVec<PythonCall>,
    pub memory: Memory,
    /// The runs of Python's garbage collector.
    pub collections: LargeVec<Interval>,
}

/// Where and when Python asked for something that CANN did.
#[derive(Clone, Copy)]
pub(crate) struct PythonRequest {
    pub thread: u32,
    pub time: Nanos,
}

/// Where the last search ended. Launches come almost in order, so the next is close by.
#[derive(Default)]
pub struct Cursor {
    dequeue: usize,
    enqueue: usize,
    pub(crate) op: usize,
}

impl Framework {
    pub(crate) fn read(source: &FrameworkFiles, detail: Detail) -> Self {
        let of_mindspore = mindspore::read(source);
        let is_used = |name: &str| KNOWN_FILES.contains(&name) || name == HostRange::FILE && of_mindspore.is_some();
        for path in folder::entries(&source.folder) {
            if !folder::name_of(&path).starts_with('.') && !is_used(folder::name_of(&path)) {
                source.reader.health.find(&UNKNOWN_FILE, &path, "it was not used");
            }
        }
        of_mindspore.unwrap_or_else(|| Self::of_pytorch(source, detail))
    }

    fn of_pytorch(source: &FrameworkFiles, detail: Detail) -> Self {
        let (ops, (queue, python)) =
            rayon::join(|| Ops::read(source), || rayon::join(|| Queue::read(source), || python::read(source)));
        let mut framework = Self { process: process(source).unwrap_or(0), ops, queue, python, ..Self::default() };
        if detail != Detail::WithoutMemory {
            framework.memory = Memory::read(source, &framework.ops, &framework.queue);
        }
        framework.collections = source.decode(|block: &Block<Collection>, runs| {
            let run = |(head, _): (Collection, _)| (source.time(head.start), source.time(head.end));
            runs.extend(block.records().map(run).map(|(start, end)| Interval { start, end: end.max(start) }));
        });
        framework
    }

    pub fn is_empty(&self) -> bool {
        let queue = &self.queue;
        self.ops.all.len() + queue.enqueues.len() + queue.dequeues.len() + self.python.len() + self.memory.events.len()
            == 0
    }

    /// The origin of what a thread does at a time: the enqueue if it is emptying the queue, or else that moment.
    pub(crate) fn origin(&self, cursor: &mut Cursor, thread: u32, time: Nanos) -> Option<PythonRequest> {
        let queue = &self.queue;
        // A thread that PyTorch does not know is one of CANN's own, which a dequeue is waiting for.
        let is_foreign = queue.consumers.binary_search(&thread).is_err() && !self.ops.threads.contains_key(&thread);
        let launching = if is_foreign { &queue.consumers[..] } else { &[thread] };
        let mut consumers = launching.iter().filter(|thread| queue.consumers.binary_search(thread).is_ok());
        match consumers.find_map(|&consumer| queue.dequeue_at(consumer, time, &mut cursor.dequeue)) {
            Some(dequeue) => queue
                .enqueue_of(dequeue, &mut cursor.enqueue)
                .map(|enqueue| PythonRequest { thread: enqueue.thread, time: enqueue.start }),
            None => Some(PythonRequest { thread, time }),
        }
    }

    /// The innermost operator that caused what a thread does at a time.
    pub fn cause(&self, cursor: &mut Cursor, thread: u32, time: Nanos) -> Option<OpId> {
        self.origin(cursor, thread, time)
            .and_then(|origin| self.ops.innermost(origin.thread, origin.time, &mut cursor.op))
    }
}

fn process(source: &FrameworkFiles) -> Option<u32> {
    let id = (source.first::<OpRange>().map(|head| head.process))
        .or_else(|| Some(source.first::<QueueMark>()?.process))
        .or_else(|| Some(source.first::<PythonEvent>()?.process))
        .or_else(|| Some(source.first::<Collection>()?.process));
    id.map(|id| id.get() as u32)
}
