//! What a trace of `torch.profiler` says beside its events: its time base, its GPUs and its process groups.

use npuprof_base::LATEST;
use npuprof_model::{Hardware, Interval, Nanos, ParallelGroup, Trace};
use serde_json::Value;

use crate::records::Records;
use crate::scan::Scanner;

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

/// As in events, it may be quoted or have a point.
fn number(value: &Value) -> Option<u32> {
    crate::event::integer(value.to_string().trim_matches('"').as_bytes())?.try_into().ok()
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
