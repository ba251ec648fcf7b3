//! The blocks of device memory, and how much of it was in use over time.

use npuprof_exported::add_points;
use npuprof_model::{Allocation, Nanos, Pool, Quantity, Trace};
use rustc_hash::FxHashMap;

use crate::export::Export;
use crate::sqlite::Value;

const TIME: &str = "timestampNs|timestamp";

pub fn add(export: &Export, trace: &mut Trace) {
    export.database.scan(
        "NPU_MEM",
        ["deviceId", TIME, "type", "ddr", "hbm"],
        |&[device, time, holder, ddr, hbm]| {
            let is_own = export.text(holder).eq_ignore_ascii_case("app");
            let quantity = if is_own { Quantity::UsedByApplication } else { Quantity::UsedOnDevice };
            Some((
                export.device(device)?,
                quantity,
                (time.time()?, ddr.real().unwrap_or(0.0) + hbm.real().unwrap_or(0.0)),
            ))
        },
        |(device, quantity, point)| add_points(&mut trace.device_mut(device).series, quantity, [point]),
    );
    if export.database.has("OP_MEMORY") || export.database.has("MEMORY_RECORD") {
        add_of_framework(export, trace);
    } else {
        add_of_graph_engine(export, trace);
    }
}

/// The bytes that are allocated, and those that are reserved.
type Totals = [Option<f64>; 2];

fn add_totals(trace: &mut Trace, device: u16, pool: Pool, time: Nanos, [allocated, reserved]: Totals) {
    for (quantity, bytes) in [(Quantity::Reserved(pool), reserved), (Quantity::Allocated(pool), allocated)] {
        if let Some(bytes) = bytes {
            add_points(&mut trace.device_mut(device).series, quantity, [(time, bytes.max(0.0))]);
        }
    }
}

/// PyTorch's tables have the graph engine's blocks too.
fn add_of_framework(export: &Export, trace: &mut Trace) {
    // A block's row does not name its pool, but the record of the same moment does.
    let mut other_pools = FxHashMap::default();
    export.database.scan(
        "MEMORY_RECORD",
        ["deviceId", TIME, "component", "totalAllocated", "totalReserved"],
        |&[device, time, component, totals @ ..]| {
            let pool = match export.text(component) {
                "PTA" => Pool::Framework,
                "WORKSPACE" => Pool::Workspace,
                "GE" => Pool::GraphEngine,
                _ => return None,
            };
            Some((export.device(device)?, pool, time.time()?, totals.map(Value::real)))
        },
        |(device, pool, time, totals)| {
            other_pools.extend((pool != Pool::Framework).then_some(((device, time), pool)));
            add_totals(trace, device, pool, time, totals);
        },
    );
    export.database.scan(
        "OP_MEMORY",
        ["deviceId", "name", "size", "allocationTime", "releaseTime", "activeReleaseTime"],
        |&[device, name, size, start, end, inactive]| {
            let (device, start) = (export.device(device)?, start.time());
            let pool = start.and_then(|start| other_pools.get(&(device, start))).copied().unwrap_or(Pool::Framework);
            let end = end.time().or(inactive.time()).map(|end| end.max(start.unwrap_or(0)));
            let (bytes, operator) = (size.integer()?.unsigned_abs(), export.recorded(name));
            Some((device, Allocation { bytes, start, end, pool, operator, cause: None }))
        },
        |(device, block)| trace.device_mut(device).allocations.push(block),
    );
}

fn add_of_graph_engine(export: &Export, trace: &mut Trace) {
    let mut events = export.database.all(
        "NPU_OP_MEM",
        ["deviceId", TIME, "addr", "type", "size", "operatorName", "totalAllocate", "totalReserve"],
        |&[device, time, address, action, size, name, totals @ ..]| {
            let made =
                (export.text(action) == "allocate").then(|| (size.integer().unwrap_or(0), export.recorded(name)));
            Some((time.time()?, (export.device(device)?, address.integer()?), made, totals.map(Value::real)))
        },
    );
    events.sort_by_key(|&(time, ..)| time);
    let (pool, mut live) = (Pool::GraphEngine, FxHashMap::default());
    for (time, place @ (device, _), made, totals) in events {
        add_totals(trace, device, pool, time, totals);
        let blocks = &mut trace.device_mut(device).allocations;
        if let Some((size, operator)) = made {
            live.insert(place, blocks.len());
            blocks.push(Allocation {
                bytes: size.unsigned_abs(),
                start: Some(time),
                end: None,
                pool,
                operator,
                cause: None,
            });
        } else if let Some(block) = live.remove(&place) {
            blocks[block].end = Some(time);
        }
    }
}
