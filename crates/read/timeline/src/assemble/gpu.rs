//! What only a GPU's trace has: kernels from before the profile began, and events about memory.

use npuprof_base::Code;
use npuprof_base::units::agreeing;
use npuprof_exported::{Calls, add_points};
use npuprof_model::{Allocation, Kernel, Pool, Quantity, Task, TaskKind, Trace};
use rustc_hash::FxHashMap;

use crate::records::{Lane, MemoryEvent};

const BACKLOG: Code = Code::note("launched-before-profile", "they are shown as tasks, and count in no step");

/// Makes tasks of the kernels that a GPU still had to run when the profile began. The ids of calls only rise, so
/// theirs are below all that were recorded.
pub(super) fn set_backlog_aside(lane: &mut Lane, calls: &Calls, trace: &Trace) {
    let is_earlier =
        |kernel: &Kernel| kernel.launched.call.zip(calls.least_id()).is_some_and(|(own, least)| own < least);
    let count = lane.kernels.iter().filter(|kernel| is_earlier(kernel)).count();
    if count == 0 || count == lane.kernels.len() {
        return;
    }
    lane.tasks.extend(lane.kernels.take_where(is_earlier).into_iter().map(|kernel| {
        let Kernel { span, launched, stream, .. } = kernel;
        Task { span, launched, name: trace.op(&kernel).name, stream, kind: TaskKind::Backlog }
    }));
    let cause = format!("{} launched before the profile began", agreeing(count, "kernel was", "kernels were"));
    trace.health.find(&BACKLOG, &trace.id.path, cause);
}

/// Pairs each release with the allocation at its address.
pub(super) fn add_allocations(mut events: Vec<MemoryEvent>, trace: &mut Trace) {
    events.sort_by_key(|event| event.time);
    let mut live = FxHashMap::default();
    for event in events {
        let host = &trace.host;
        let innermost = host.innermost(event.thread, event.time);
        let operator = innermost.and_then(|span| host.lineage(span).find(|&id| host.kind(id).category.is_operator()));
        let (cause, operator) = (operator.or(innermost), operator.map(|id| host.kind(id).name));
        let (device, pool) = (trace.device_mut(event.device), Pool::Framework);
        let block =
            Allocation { bytes: event.bytes.unsigned_abs(), start: None, end: None, pool, operator: None, cause: None };
        if event.bytes > 0 {
            live.insert((event.device, event.address), device.allocations.len());
            device.allocations.push(Allocation { start: Some(event.time), operator, cause, ..block });
        } else if let Some(place) = live.remove(&(event.device, event.address)) {
            device.allocations[place].end = Some(event.time);
        } else if event.bytes < 0 {
            device.allocations.push(Allocation { end: Some(event.time), ..block });
        }
        for (quantity, bytes) in
            [(Quantity::Allocated(pool), event.allocated), (Quantity::Reserved(pool), event.reserved)]
        {
            bytes.into_iter().for_each(|bytes| add_points(&mut device.series, quantity, [(event.time, bytes as f64)]));
        }
    }
}
