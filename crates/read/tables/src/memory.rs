//! Allocations from `operator_memory.csv`, and memory in use from `memory_record.csv` and `npu_mem.csv`.

use npuprof_base::LATEST;
use npuprof_model::{Allocation, Nanos, Pool, Quantity, Series, SpanId, Sym, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::devices::{self, DeviceIds};
use crate::sheet::{Column, Row};
use crate::{Table, UNKNOWN_HOLDER};

/// The search for an allocation's operator passes over at most this many calls of the same name.
const MAX_SKIPPED: usize = 16;

pub fn add(trace: &mut Trace, uses: &[&Table], allocations: &[&Table], usual_device: u16) {
    uses.iter().for_each(|table| add_series(trace, table, usual_device));
    allocations.iter().for_each(|table| add_allocations(trace, table, usual_device));
    link_to_operators(trace);
}

fn is_of_host(row: &Row, device: Option<Column>) -> bool {
    row.cell(device).is_some_and(|device| device.eq_ignore_ascii_case(b"cpu"))
}

/// Replaces the series that a timeline gave, which has them rounded.
fn add_series(trace: &mut Trace, table: &Table, usual_device: u16) {
    let Some(sheet) = table.sheet(&trace.health) else { return };
    let header = &sheet.header;
    let (device, holder, time) =
        (devices::column(header), header.column(&["component", "event"]), header.time(&["timestamp"]));
    let (allocated, reserved) = (header.size(&["totalallocated"]), header.size(&["totalreserved", "memory"]));
    let rows = sheet.collect(|row| {
        let of_pool = |pool| [Some(Quantity::Allocated(pool)), Some(Quantity::Reserved(pool))];
        let is_held_by = |name: &str| row.cell(holder).is_some_and(|cell| cell.eq_ignore_ascii_case(name.as_bytes()));
        let holders = [
            ("PTA", of_pool(Pool::Framework)),
            ("MindSpore", of_pool(Pool::Framework)),
            ("GE", of_pool(Pool::GraphEngine)),
            ("WORKSPACE", of_pool(Pool::Workspace)),
            ("APP", [None, Some(Quantity::UsedByApplication)]),
            ("Device", [None, Some(Quantity::UsedOnDevice)]),
        ];
        let Some((_, [first, second])) = holders.into_iter().find(|(name, _)| is_held_by(name)) else {
            // A row such as `PTA+GE` is the sum of two others.
            if let Some(name) = row.text(holder).filter(|name| !name.contains('+')) {
                trace.health.find(&UNKNOWN_HOLDER, &table.path, format!("it has rows about {name:.40}"));
            }
            return Ok(None);
        };
        if is_of_host(row, device) {
            return Ok(None);
        }
        let values = [first.zip(row.bytes(allocated)?), second.zip(row.bytes(reserved)?)];
        Ok(Some((row.device(device)?.or(table.device), row.required_nanos(time)?, values)))
    });
    let ids = DeviceIds::new(trace, rows.iter().map(|&(device, ..)| device), usual_device);
    let mut replaced = FxHashSet::default();
    for (id, time, values) in rows {
        let device = trace.device_mut(ids.of(id));
        for (quantity, value) in values.into_iter().flatten() {
            if replaced.insert((device.id, quantity)) {
                device.series.retain(|series| series.quantity != quantity);
                device.series.push(Series { quantity, points: Vec::new() });
            }
            device
                .series
                .iter_mut()
                .filter(|series| series.quantity == quantity)
                .for_each(|series| series.points.push((time, value)));
        }
    }
}

fn add_allocations(trace: &mut Trace, table: &Table, usual_device: u16) {
    let Some(sheet) = table.sheet(&trace.health) else { return };
    let header = &sheet.header;
    let (device, name, size) = (devices::column(header), header.column(&["name"]), header.size(&["size"]));
    let [made, released, duration] = ["allocationtime", "releasetime", "duration"].map(|stem| header.time(&[stem]));
    let rows = sheet.collect(|row| {
        let (name, start) = (row.text(name), row.nanos(made)?);
        let of_engine = name.as_deref().and_then(|name| name.strip_prefix("cann::"));
        // msprof's table has only the graph engine's blocks, and a duration of 0 for one that was never released.
        let end = match released {
            Some(_) => row.nanos(released)?,
            None => {
                start.zip(row.nanos(duration)?.filter(|&time| time > 0)).map(|(start, time)| (start + time).min(LATEST))
            }
        };
        let bytes = Some(row.bytes(size)?.ok_or_else(|| row.lack(size))?)
            .filter(|_| start.or(end).is_some() && !is_of_host(row, device));
        let allocation = bytes.map(|bytes| Allocation {
            bytes: bytes.abs() as u64,
            start,
            end: end.map(|end| end.max(start.unwrap_or(0))),
            pool: if released.is_none() || of_engine.is_some() { Pool::GraphEngine } else { Pool::Framework },
            operator: of_engine.or(name.as_deref()).map(|name| trace.strings.intern(name)),
            cause: None,
        });
        Ok(allocation.zip(Some(row.device(device)?.or(table.device))))
    });
    let ids = DeviceIds::new(trace, rows.iter().map(|&(_, device)| device), usual_device);
    let series = trace.devices.iter().flat_map(|device| &device.series);
    let of_workspaces = series.filter(|series| series.quantity == Quantity::Allocated(Pool::Workspace));
    let workspace_times: FxHashSet<Nanos> =
        of_workspaces.flat_map(|series| &series.points).map(|&(time, _)| time).collect();
    let mut replaced = FxHashSet::default();
    for (mut allocation, id) in rows {
        if allocation.start.is_some_and(|start| workspace_times.contains(&start)) {
            allocation.pool = Pool::Workspace;
        }
        let device = trace.device_mut(ids.of(id));
        if replaced.insert(device.id) {
            device.allocations.clear();
        }
        device.allocations.push(allocation);
    }
}

/// The table names the operator. Its call is the innermost one of that name that was open.
fn link_to_operators(trace: &mut Trace) {
    let is_unlinked = |allocation: &Allocation| allocation.cause.is_none() && allocation.start.is_some();
    let unlinked =
        trace.devices.iter().flat_map(|device| &device.allocations).filter(|allocation| is_unlinked(allocation));
    let mut calls: FxHashMap<Sym, Vec<SpanId>> =
        unlinked.filter_map(|allocation| Some((allocation.operator?, Vec::new()))).collect();
    let host = &trace.host;
    for id in (0..host.spans().len()).map(SpanId::new).filter(|&id| host.kind(id).category.is_operator()) {
        if let Some(calls) = calls.get_mut(&host.kind(id).name) {
            calls.push(id);
        }
    }
    let call_of = |allocation: &Allocation| {
        let (time, calls) = (allocation.start?, calls.get(&allocation.operator?)?);
        let begun = &calls[..calls.partition_point(|&id| host.span(id).start <= time)];
        begun.iter().rev().take(MAX_SKIPPED).copied().find(|&id| host.span(id).end >= time)
    };
    for allocation in trace.devices.iter_mut().flat_map(|device| &mut device.allocations) {
        allocation.cause = allocation.cause.or_else(|| call_of(allocation));
    }
}
