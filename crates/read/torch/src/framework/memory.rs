//! What torch_npu's allocators did, and for which operator.

use npuprof_base::{LargeVec, Nanos, Strings, Sym, order};
use npuprof_format::torch::{Block, MemoryUsage};
use rustc_hash::FxHashMap;

use super::{Cursor, FrameworkFiles, Ops, Queue};

/// Operators that only allocate. Their memory is charged to the operator around them.
const ALLOCATING_OPS: [&str; 2] = ["empty_tensor", "malloc_workspace"];

/// An allocator's totals in bytes, after an allocation or a release.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub allocated: i64,
    pub reserved: i64,
    pub active: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct MemoryEvent {
    pub time: Nanos,
    pub size: i64,
    pub totals: Totals,
    pub stream: i64,
    pub device: i16,
    pub is_workspace: bool,
    pub thread: u32,
    address: i64,
    action: u8,
    is_own_allocator: bool,
}

/// The life of one block, as places in [`Memory::events`].
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    /// Empty if no operator was running.
    pub op: Sym,
    pub allocated: u32,
    pub freed: Option<u32>,
    /// When no stream used it any more.
    pub inactive: Option<u32>,
}

#[derive(Default)]
pub struct Memory {
    /// The events on NPUs, in order of time.
    pub events: LargeVec<MemoryEvent>,
    pub allocations: LargeVec<Allocation>,
}

impl Memory {
    pub(super) fn read(source: &FrameworkFiles, ops: &Ops, queue: &Queue) -> Self {
        // torch_npu counts the devices that the process sees, and the capture those of the machine.
        let only_device = if let [site] = &source.reader.session.devices[..] { Some(site.id() as i16) } else { None };
        let mut events = source.decode(|block: &Block<MemoryUsage>, events| {
            let on_npu = block.records().map(|(head, _)| head).filter(|head| head.device_type == MemoryUsage::NPU);
            events.extend(on_npu.map(|head| MemoryEvent {
                time: source.time(head.time),
                size: head.size.get(),
                totals: Totals {
                    allocated: head.allocated.get(),
                    reserved: head.reserved.get(),
                    active: head.active.get(),
                },
                stream: head.stream.get(),
                device: only_device.unwrap_or(head.device.into()),
                is_workspace: head.component == 1,
                address: head.address.get(),
                thread: head.thread.get() as u32,
                action: head.action,
                is_own_allocator: head.allocator == 0,
            }));
            source.skip::<MemoryUsage>("not on an NPU", block.count - events.len());
        });
        order::sort_by_key(&mut events, |event| event.time);
        let mut cursor = Cursor::default();
        let allocations = follow(&events, |event| owner(event, &mut cursor, ops, queue, &source.reader.strings));
        Self { events, allocations }
    }

    pub fn event(&self, place: u32) -> &MemoryEvent {
        &self.events[place as usize]
    }
}

/// Follows each address from its allocation to its release.
fn follow(events: &[MemoryEvent], mut owner: impl FnMut(&MemoryEvent) -> Option<Sym>) -> LargeVec<Allocation> {
    let (mut live, mut allocations) = (FxHashMap::default(), LargeVec::<Allocation>::new());
    for (event, place) in events.iter().zip(0..).filter(|(event, _)| event.is_own_allocator) {
        let block = (event.device, event.address);
        if event.action == MemoryUsage::ALLOCATE {
            live.insert(block, allocations.len());
            let op = owner(event).unwrap_or(Sym::EMPTY);
            allocations.push(Allocation { op, allocated: place, freed: None, inactive: None });
        } else if let Some(&index) = live.get(&block) {
            let allocation = &mut allocations[index];
            let slot = if event.action == MemoryUsage::FREE { &mut allocation.freed } else { &mut allocation.inactive };
            let is_repeated = *slot.get_or_insert(place) != place;
            if is_repeated || allocation.freed.and(allocation.inactive).is_some() {
                live.remove(&block);
            }
        }
    }
    allocations
}

/// The operator that needed the memory. A queued task allocates its workspace long after its operator has returned.
fn owner(event: &MemoryEvent, cursor: &mut Cursor, ops: &Ops, queue: &Queue, strings: &Strings) -> Option<Sym> {
    let mut names =
        |thread, time| ops.lineage(ops.innermost(thread, time, &mut cursor.op)).map(|id| ops.kind(ops.op(id)).name);
    match queue.dequeue_at(event.thread, event.time, &mut cursor.dequeue) {
        Some(dequeue) => {
            let enqueue = queue.enqueue_of(dequeue, &mut cursor.enqueue)?;
            names(enqueue.thread, enqueue.start)
                .find(|&name| ["aten", "npu", "atb::"].iter().any(|prefix| strings[name].starts_with(prefix)))
        }
        None => names(event.thread, event.time).find(|&name| !ALLOCATING_OPS.contains(&&strings[name])),
    }
}
