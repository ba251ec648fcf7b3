//! Collectives with their groups and bytes, and the traffic on each link.

mod groups;
mod json;

use std::collections::BTreeMap;

use npuprof_base::LATEST;
use npuprof_exported::name_collective;
use npuprof_model::{Collective, Device, Interval, LinkTraffic, Nanos, Strings, Trace};
use rustc_hash::FxHashMap;

pub use self::groups::describe_groups;
pub use self::json::{first_start, read};
use crate::devices::DeviceIds;
use crate::kernels::Unclaimed;

/// The group, the ranks at both ends, and the transport.
type LinkKey = (String, (u32, u32), String);

/// What the communication files or `analysis.db` report.
#[derive(Default)]
pub struct Reported {
    /// Each with its step.
    pub collectives: Vec<(Option<u64>, Collective)>,
    /// The bytes and the busy time of each link.
    links: BTreeMap<LinkKey, (u64, Nanos)>,
    entries: u64,
}

/// From `step13`.
pub fn step_number(label: &str) -> Option<u64> {
    label.strip_prefix("step")?.parse().ok()
}

impl Reported {
    pub fn has_links(&self) -> bool {
        !self.links.is_empty()
    }

    /// `sizes` has the bytes of each transport.
    pub fn add_collective<'a>(
        &mut self,
        strings: &Strings,
        (name, group): (&str, Option<&str>),
        step: Option<u64>,
        (start, duration): (Nanos, Nanos),
        sizes: impl Iterator<Item = (&'a str, u64)>,
    ) {
        let (mut between_nodes, mut sdma, mut parts_of_sdma) = (0u64, 0, 0u64);
        for (transport, bytes) in sizes {
            match transport {
                "SDMA" => sdma = bytes,
                "HCCS" | "PCIE" | "SIO" => parts_of_sdma = parts_of_sdma.saturating_add(bytes),
                "LOCAL" => {}
                _ => between_nodes = between_nodes.saturating_add(bytes),
            }
        }
        let span = Interval { start, end: (start + duration).min(LATEST) };
        let plain = Collective { span, ..name_collective(strings, name) };
        let link_bytes = Some(between_nodes.saturating_add(sdma.max(parts_of_sdma)));
        self.collectives
            .push((step, Collective { group: group.map(|group| strings.intern(group)), link_bytes, ..plain }));
        self.entries += 1;
    }

    /// torch_npu lists the sum of each type of collective, and some samples that are also in the sum.
    pub fn add_link(&mut self, title: &str, group: &str, ends: (u32, u32), transport: &str, bytes: u64, busy: Nanos) {
        self.entries += 1;
        let is_sample =
            |(_, place): (&str, &str)| ["top", "middle", "bottom"].iter().any(|word| place.starts_with(word));
        if !title.starts_with("Total") && !title.rsplit_once('-').is_some_and(is_sample) {
            let sum = self.links.entry((group.into(), ends, transport.into())).or_default();
            *sum = (sum.0.saturating_add(bytes), (sum.1 + busy).min(LATEST));
        }
    }

    pub fn add_to(&self, trace: &mut Trace, usual_device: u16) {
        if self.collectives.is_empty() && self.links.is_empty() {
            return;
        }
        let strings = trace.strings.clone();
        let mut new: Vec<_> = self.collectives.iter().map(|(_, collective)| collective.clone()).collect();
        // The files do not name the device, so each collective goes to the one that has it already.
        for device in &mut trace.devices {
            new = complete(device, new, false);
        }
        let communicating = trace.devices.iter().find(|device| !device.collectives.is_empty()).map(|device| device.id);
        let id = communicating.unwrap_or_else(|| DeviceIds::new(trace, [], usual_device).of(None));
        let device = trace.device_mut(id);
        device.collectives.extend(new);
        if device.traffic.is_empty() {
            device.traffic.extend(self.links.iter().map(|((group, (from, to), transport), &(bytes, busy))| {
                LinkTraffic {
                    group: strings.intern(group),
                    from: *from,
                    to: *to,
                    transport: strings.intern(transport),
                    bytes,
                    busy,
                    confirming: 0,
                }
            }));
        }
    }
}

/// Marks the time of a device that has only collectives as unknown: between them it may have computed or been idle.
pub fn mark_unknown_time(trace: &mut Trace) {
    let has_only_collectives =
        |device: &&mut Device| device.kernels.is_empty() && device.tasks.is_empty() && device.steps.is_empty();
    for device in trace.devices.iter_mut().filter(has_only_collectives) {
        device.holes.extend(device.extent());
    }
}

/// Adds the collectives that a device lacks, and completes those that it has.
pub fn merge(device: &mut Device, new: Vec<Collective>) {
    let lacking = complete(device, new, true);
    device.collectives.extend(lacking);
}

/// Returns those of `new` that the device does not have under the same name, or else at the same time.
/// With `has_types`, their types were stated and not only cut from their names.
fn complete(device: &mut Device, mut new: Vec<Collective>, has_types: bool) -> Vec<Collective> {
    new.sort_by_key(|collective| collective.span.start);
    let mut by_name = FxHashMap::default();
    for (place, known) in device.collectives.iter().enumerate() {
        by_name.entry(known.name).and_modify(|only| *only = None).or_insert(Some(place));
    }
    let mut by_time = Unclaimed::new(0..device.collectives.len(), |&place| device.collectives[place].span);
    let mut is_named = vec![false; device.collectives.len()];
    let mut named: Vec<_> = new.iter().map(|collective| by_name.get(&collective.name).copied().flatten()).collect();
    named.iter().flatten().for_each(|&place| is_named[place] = true);
    for (found, collective) in named.iter_mut().zip(&new).filter(|(found, _)| found.is_none()) {
        *found = by_time.claim(collective.span.start, |&place| !is_named[place]);
    }
    let absorb = |(found, collective): (Option<usize>, Collective)| {
        let Some(known) = found.map(|place| &mut device.collectives[place]) else { return Some(collective) };
        known.op_type = collective.op_type.filter(|_| has_types).or(known.op_type).or(collective.op_type);
        known.group = collective.group.or(known.group);
        known.link_bytes = known.link_bytes.or(collective.link_bytes);
        known.launched.graph = known.launched.graph.or(collective.launched.graph);
        None
    };
    named.into_iter().zip(new).filter_map(absorb).collect()
}
