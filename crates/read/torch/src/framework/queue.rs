//! The task queue: an operator puts a task in, and another thread takes it out and launches it.

use npuprof_base::{LargeVec, Nanos, Sym, order};
use npuprof_format::torch::{Block, QueueMark, field};
use rustc_hash::FxHashMap;

use super::FrameworkFiles;

#[derive(Clone, Copy)]
struct Mark {
    time: Nanos,
    correlation: u64,
    thread: u32,
    name: Sym,
    edge: u64,
}

/// An enqueue or a dequeue.
#[derive(Clone, Copy, Debug)]
pub struct Handover {
    pub start: Nanos,
    pub end: Nanos,
    pub correlation: u64,
    pub thread: u32,
    /// `Enqueue@TASK` or `Dequeue@TASK`. An enqueue whose task was not taken out is only `Enqueue`.
    pub name: Sym,
}

#[derive(Default)]
pub struct Queue {
    /// In order of correlation id.
    pub enqueues: LargeVec<Handover>,
    /// By thread, then in order of start.
    pub dequeues: LargeVec<Handover>,
    /// The threads that take tasks out.
    pub consumers: Vec<u32>,
}

impl Queue {
    pub(super) fn read(source: &FrameworkFiles) -> Self {
        let mut marks = source.decode(|block: &Block<QueueMark>, marks| {
            let mut names = FxHashMap::default();
            marks.extend(block.records().map(|(head, fields)| {
                let label = fields.get(field::LABEL).unwrap_or_default();
                let name = *names.entry(label).or_insert_with(|| source.text(label));
                let (time, thread) = (source.time(head.time), head.thread.get() as u32);
                Mark { time, correlation: head.correlation.get(), thread, name, edge: head.edge.get() }
            }));
        });
        // Enqueues and dequeues are each nearly sorted already, so sort them apart.
        let mut taken = marks.take_where(|mark| mark.edge >= QueueMark::DEQUEUE_START);
        let (enqueues, dequeues) = rayon::join(|| pair(&mut marks), || pair(&mut taken));
        let unpaired = marks.len() + taken.len() - 2 * (enqueues.len() + dequeues.len());
        source.skip::<QueueMark>("begins or ends outside the profile", unpaired);
        Self::new(source, enqueues, dequeues)
    }

    /// From both sides in any order. A dequeue comes with the name of its task.
    pub(super) fn new(
        source: &FrameworkFiles,
        mut enqueues: LargeVec<Handover>,
        mut dequeues: LargeVec<Handover>,
    ) -> Self {
        order::sort_by_key(&mut enqueues, |enqueue| enqueue.correlation);
        order::sort_by_key(&mut dequeues, |dequeue| (dequeue.thread, dequeue.start));
        let consumers = dequeues.chunk_by(|a, b| a.thread == b.thread).map(|own| own[0].thread).collect();
        let mut queue = Self { enqueues, dequeues, consumers };
        queue.name(source);
        queue
    }

    fn name(&mut self, source: &FrameworkFiles) {
        let (strings, mut names, mut next) = (&source.reader.strings, FxHashMap::default(), 0);
        let bare = strings.intern("Enqueue");
        self.enqueues.iter_mut().for_each(|enqueue| enqueue.name = bare);
        for dequeue in &mut self.dequeues {
            let both =
                |task: &Sym| ["Enqueue", "Dequeue"].map(|side| strings.intern(&format!("{side}@{}", &strings[*task])));
            let [put, taken] = *names.entry(dequeue.name).or_insert_with_key(both);
            dequeue.name = taken;
            next = order::partition_near(&self.enqueues, next, |enqueue| enqueue.correlation < dequeue.correlation);
            if let Some(enqueue) = self.enqueues.get_mut(next).filter(|other| other.correlation == dequeue.correlation)
            {
                enqueue.name = put;
            }
        }
    }

    /// The task that a thread is launching at a time. `begun` speeds up the next search.
    pub fn dequeue_at(&self, thread: u32, time: Nanos, begun: &mut usize) -> Option<&Handover> {
        *begun =
            order::partition_near(&self.dequeues, *begun, |dequeue| (dequeue.thread, dequeue.start) <= (thread, time));
        self.dequeues[..*begun].last().filter(|dequeue| dequeue.thread == thread && time <= dequeue.end)
    }

    /// `place` speeds up the next search.
    pub(super) fn enqueue_of(&self, dequeue: &Handover, place: &mut usize) -> Option<&Handover> {
        *place = order::partition_near(&self.enqueues, *place, |enqueue| enqueue.correlation <= dequeue.correlation);
        self.enqueues[..*place].last().filter(|enqueue| enqueue.correlation == dequeue.correlation)
    }
}

/// Joins each end with the latest start of its thread and name.
fn pair(marks: &mut [Mark]) -> LargeVec<Handover> {
    order::sort_by_key(marks, |mark| mark.time);
    let (mut open, mut pairs) = (FxHashMap::<_, Option<Nanos>>::default(), LargeVec::with_capacity(marks.len() / 2));
    for &mut Mark { time, correlation, thread, name, edge } in marks {
        let start = open.entry((thread, name)).or_default();
        match edge {
            QueueMark::ENQUEUE_START | QueueMark::DEQUEUE_START => *start = Some(time),
            _ => pairs.extend(start.take().map(|start| Handover { start, end: time, correlation, thread, name })),
        }
    }
    pairs
}
