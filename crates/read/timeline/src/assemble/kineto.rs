//! What a trace of `torch.profiler` says beside its events, and its events about memory.

use npuprof_base::{Code, LATEST};
use npuprof_exported::{Calls, add_points};
use npuprof_model::{
    Allocation, Hardware, Interval, Kernel, Nanos, ParallelGroup, Pool, Quantity, Task, TaskKind, Trace,
};
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::records::{Lane, MemoryEvent, Records};
use crate::scan::Scanner;

const BACKLOG: Code = Code::note("launched-before-profile", "they are shown as tasks, and count in no step");

/// The GPUs whose name tells the product: dense BF16 TFLOPS and GB/s of memory, as NVIDIA rates them.
const PEAKS: [(&str, f64, f64); 7] = [
    ("NVIDIA A100-SXM4-40GB", 312.0, 1555.0),
    ("NVIDIA A100-PCIE-40GB", 312.0, 1555.0),
    ("NVIDIA A100-SXM4-80GB", 312.0, 2039.0),
    ("NVIDIA A100 80GB PCIe", 312.0, 1935.0),
    ("NVIDIA H100 PCIe", 756.0, 2000.0),
    ("NVIDIA H100 80GB HBM3", 989.4, 3350.0),
    ("NVIDIA H200", 989.4, 4800.0),
];

/// Times from this one on, in 1973, count from 1970 already.
const EPOCH_TIME: Nanos = 100_000_000_000_000_000;

/// The members around `traceEvents`. An Ascend timeline has none.
#[derive(Default)]
pub struct Header {
    base_time: Nanos,
    devices: Value,
    distributed: Value,
}

impl Header {
    /// Takes the members that are whole, even if the text is not.
    pub fn add(&mut self, json: &[u8]) {
        let member = |scanner: &mut Scanner, key: &[u8]| {
            let text = scanner.value()?;
            match key {
                b"baseTimeNanoseconds" => self.base_time = crate::event::integer(text).unwrap_or(0).clamp(0, LATEST),
                b"deviceProperties" => self.devices = serde_json::from_slice(text).unwrap_or_default(),
                b"distributedInfo" => self.distributed = serde_json::from_slice(text).unwrap_or_default(),
                _ => {}
            }
            Ok(())
        };
        Scanner::new(json).object(member).ok();
    }

    pub fn rank(&self) -> Option<u32> {
        number(&self.distributed["rank"])
    }

    /// Newer versions count times from a base.
    pub(super) fn shift_to_epoch(&self, records: &mut Records) {
        if self.base_time == 0 {
            return;
        }
        let time = |time: Nanos| if time < EPOCH_TIME { (time + self.base_time).min(LATEST) } else { time };
        let span = |span: &mut Interval| {
            let start = time(span.start);
            *span = Interval { start, end: (start + span.duration()).min(LATEST) };
        };
        for on_host in &mut records.spans {
            let mut own = on_host.span();
            span(&mut own);
            (on_host.start, on_host.end) = (own.start, own.end);
        }
        records.memory.iter_mut().for_each(|event| event.time = time(event.time));
        for lane in records.lanes.values_mut() {
            lane.kernels.iter_mut().for_each(|kernel| span(&mut kernel.span));
            lane.tasks.iter_mut().for_each(|task| span(&mut task.span));
            lane.collectives.iter_mut().for_each(|(_, collective)| span(&mut collective.span));
            lane.series.iter_mut().flat_map(|series| &mut series.points).for_each(|point| point.0 = time(point.0));
        }
    }

    /// Names the GPUs and the process groups.
    pub(super) fn describe(&self, trace: &mut Trace) {
        for device in &mut trace.devices {
            let own = list(&self.devices).find(|gpu| number(&gpu["id"]) == Some(device.id.into()));
            if let Some(name) = own.and_then(|gpu| gpu["name"].as_str()).filter(|name| !name.is_empty()) {
                let peaks = PEAKS.iter().find(|(known, ..)| *known == name);
                device.hardware = Hardware {
                    name: Some(name.into()),
                    peak_flops: peaks.map(|(_, tflops, _)| tflops * 1e12),
                    peak_bandwidth: peaks.map(|(.., gigabytes)| gigabytes * 1e9),
                    ..Hardware::default()
                };
            }
        }
        trace.groups.extend(list(&self.distributed["pg_config"]).filter_map(group));
        for collective in trace.devices.iter_mut().flat_map(|device| &mut device.collectives) {
            let own = |group: &&ParallelGroup| collective.group.is_some_and(|key| trace.strings[key] == group.key);
            if let Some(group) = trace.groups.iter().find(own) {
                let place = group.ranks.iter().position(|&rank| Some(rank) == self.rank());
                collective.group_rank = place.map(|place| place as u32);
            }
        }
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn group(config: &Value) -> Option<ParallelGroup> {
    let name = config["pg_name"].as_str()?;
    let role = match config["pg_desc"].as_str() {
        Some("default_pg") => "default_group",
        None | Some("undefined") => "",
        Some(role) => role,
    };
    let ranks = list(&config["ranks"]).filter_map(number).collect();
    Some(ParallelGroup { name: name.into(), key: name.into(), role: role.into(), ranks })
}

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
    trace.health.find(&BACKLOG, &trace.id.path, format!("{count} kernels were launched before the profile began"));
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
