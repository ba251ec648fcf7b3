//! Turns events into records. What an event is follows from its category and its arguments.

mod ascend;
mod framework;
mod gpu;
mod memo;

use npuprof_base::Interner;
use npuprof_exported::Work;
use npuprof_model::{HostBuilder, Interval, Needs, Op, OpId, Quantity, SpanKindId, Strings, Sym};

use self::memo::Memo;
use crate::event::{Arg, Event};
use crate::records::{Arrow, ArrowEnd, Records};
use crate::scan::unescape;

/// What the collectors of all threads add to.
pub struct Shared {
    pub strings: Strings,
    pub host: HostBuilder,
    pub ops: Interner<Op, Op>,
    pub needs: Needs,
}

impl Shared {
    fn op(&self, op: Op) -> OpId {
        OpId::new(self.ops.intern(&op, || (op.clone(), op.clone())) as usize)
    }

    fn intern(&self, raw: &[u8]) -> Sym {
        self.strings.intern(&unescape(raw))
    }
}

/// What the events of one name on a stream have in common.
#[derive(Clone, Copy)]
struct Named {
    work: Work,
    name: Sym,
    /// The op of a kernel, and whether it carries out a collective.
    op: Option<(OpId, bool)>,
}

pub struct Collector<'a> {
    shared: &'a Shared,
    records: Records,
    kinds: Memo<SpanKindId>,
    names: Memo<Named>,
    quantities: Memo<Option<(Quantity, f64)>>,
}

impl<'a> Collector<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Self { shared, records: Records::default(), kinds: Memo::new(), names: Memo::new(), quantities: Memo::new() }
    }

    /// The records since it was last called.
    pub fn take(&mut self) -> Records {
        std::mem::take(&mut self.records)
    }

    pub fn add(&mut self, event: &Event) {
        self.records.events += 1;
        let has_time = match event.phase {
            b"X" if ascend::is_derived(event) => return,
            b"X" => event.span().map(|span| self.add_span(event, span)),
            b"s" | b"f" => self.add_arrow(event),
            b"C" => event.time().map(|time| self.add_samples(event, time)),
            b"i" | b"I" if event.name == b"[memory]" => event.time().map(|time| self.add_memory_event(event, time)),
            b"M" => return self.add_metadata(event),
            _ => return,
        };
        self.records.bad_times += u64::from(has_time.is_none());
    }

    fn add_span(&mut self, event: &Event, span: Interval) {
        match event.category {
            b"" => self.add_cann_span(event, span),
            b"cpu_op" | b"user_annotation" | b"Operator" => self.add_operator(event, span),
            b"python_function" => self.add_python(event, span),
            b"enqueue" | b"dequeue" | b"GC" => self.add_queue_or_collection(event, span),
            b"cuda_runtime" | b"cuda_driver" | b"Runtime" => self.add_gpu_call(event, span),
            b"kernel" | b"Kernel" | b"gpu_memset" | b"Memset" => self.add_gpu_kernel(event, span),
            b"gpu_memcpy" | b"Memcpy" => self.add_gpu_copy(event, span),
            b"Iteration Time" => self.add_iteration(event, span),
            b"gpu_user_annotation" | b"cuda_sync" | b"Trace" | b"overhead" => {}
            _ => self.add_cann_span(event, span),
        }
    }

    /// `None` if its time is not valid.
    fn add_arrow(&mut self, event: &Event) -> Option<()> {
        let arrow = match event.category {
            b"HostToDevice" => Arrow::Call,
            b"async_npu" => Arrow::Operator,
            b"MsTx" => Arrow::Marker,
            _ => return Some(()),
        };
        let end = ArrowEnd { id: event.arrow_id(), time: event.time()?, thread: event.thread() };
        match event.phase {
            b"s" => self.records.arrow_starts[arrow as usize].push(end),
            _ => self.records.lane(event.process()).arrow_ends[arrow as usize].push(end),
        }
        Some(())
    }

    fn add_metadata(&mut self, event: &Event) {
        let lane = self.records.lane(event.process());
        match event.name {
            b"process_name" => lane.name = Some(event.text(Arg::Name).into()),
            b"process_labels" => lane.label = Some(event.text(Arg::Labels).into()),
            b"process_sort_index" => lane.sort_index = event.integer(Arg::SortIndex),
            b"thread_name" => lane.thread_names.push((event.thread(), event.text(Arg::Name).into())),
            _ => {}
        }
    }
}
