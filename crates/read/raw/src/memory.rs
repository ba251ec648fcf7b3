//! The blocks and the totals of PyTorch's allocators and of the graph engine's.

use std::collections::BTreeSet;

use npuprof_base::Sym;
use npuprof_capture::Profile;
use npuprof_model::{Allocation, Host, Pool, Quantity, SpanId, Trace};
use npuprof_system::{SystemSamples, allocations};
use npuprof_torch::framework::{Memory, MemoryEvent};

use crate::series::push;

pub(crate) fn add_of_graph_engine(trace: &mut Trace, profile: &Profile) {
    let (events, pool) = (SystemSamples::of(profile).memory_events(), Pool::GraphEngine);
    let blocks = allocations(events);
    for device in &mut trace.devices {
        let id = u32::from(device.id);
        let own = || events.iter().filter(|event| event.device == id);
        push(&mut device.series, Quantity::Reserved(pool), own().map(|event| (event.time, event.reserved as f64)));
        push(&mut device.series, Quantity::Allocated(pool), own().map(|event| (event.time, event.allocated as f64)));
        device.allocations.extend(blocks.iter().filter(|block| block.made.device == id).map(|block| Allocation {
            bytes: block.made.size.unsigned_abs(),
            start: Some(block.made.time),
            end: block.released.map(|event| event.time),
            pool,
            operator: Some(block.made.operator),
            cause: None,
        }));
    }
}

pub(crate) fn add_of_framework(trace: &mut Trace, memory: &Memory) {
    let pool_of = |event: &MemoryEvent| if event.is_workspace { Pool::Workspace } else { Pool::Framework };
    let pools: BTreeSet<_> = memory.events.iter().map(|event| (event.device, pool_of(event))).collect();
    for (id, pool) in pools {
        let Ok(device) = u16::try_from(id) else { continue };
        let own = || memory.events.iter().filter(|event| event.device == id && pool_of(event) == pool);
        let series = &mut trace.device_mut(device).series;
        push(series, Quantity::Reserved(pool), own().map(|event| (event.time, event.totals.reserved.max(0) as f64)));
        push(series, Quantity::Allocated(pool), own().map(|event| (event.time, event.totals.allocated.max(0) as f64)));
    }
    for block in &memory.allocations {
        let made = memory.event(block.allocated);
        let Ok(device) = u16::try_from(made.device) else { continue };
        let operator = Some(block.op).filter(|&name| name != Sym::EMPTY);
        let allocation = Allocation {
            bytes: made.size.unsigned_abs(),
            start: Some(made.time),
            end: block.freed.or(block.inactive).map(|event| memory.event(event).time),
            pool: pool_of(made),
            operator,
            cause: cause(&trace.host, made, operator),
        };
        trace.device_mut(device).allocations.push(allocation);
    }
}

fn cause(host: &Host, made: &MemoryEvent, operator: Option<Sym>) -> Option<SpanId> {
    let innermost = host.innermost(made.thread, made.time)?;
    host.lineage(innermost).find(|&span| Some(host.kind(span).name) == operator).or(Some(innermost))
}
