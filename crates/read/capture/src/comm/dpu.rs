//! The tasks of DPUs, the network cards that run collectives for an NPU. The host reports them when they end.

use npuprof_base::{Nanos, Sym};
use npuprof_format::Ticks;
use npuprof_format::comm::{DpuTrack, DpuTransfer};
use npuprof_format::host::{Additional, Compact, Header, TaskTrack};
use rustc_hash::FxHashMap;

use super::codes::Number;
use super::detail::Detail;
use crate::{Reader, Site};

const KERNELS: &str = "dpu_track";
const TRANSFERS: &str = "dpu_hccl_info";
/// The bits of a device field that hold the id. The higher bits tell a DPU from an NPU.
const ID_BITS: u16 = 0xFFF;

#[derive(Clone, Copy, Debug)]
pub struct DpuTask {
    pub start: Nanos,
    pub end: Nanos,
    pub name: Sym,
    pub device: u16,
    pub stream: u16,
    pub task: u32,
    pub thread: u32,
    /// `None` for a kernel.
    pub transfer: Option<Offloaded>,
}

/// A transfer that a task of an NPU's AI CPU handed to a DPU.
#[derive(Clone, Copy, Debug)]
pub struct Offloaded {
    pub detail: Detail,
    /// The group's name, and its hash in brackets.
    pub group: Sym,
    pub reduction: Number,
    pub npu: u16,
    pub ai_cpu_task: u32,
}

/// In order of start.
pub fn tasks(reader: &Reader) -> Vec<DpuTask> {
    let Some(site) = &reader.session.host else { return Vec::new() };
    let mut tasks = Vec::new();
    for (source, mut found) in [(TRANSFERS, transfers(reader, site)), (KERNELS, kernels(reader, site))] {
        reader.drop_early(site, source, &mut found, |task| task.start);
        tasks.append(&mut found);
    }
    tasks.sort_by_key(|task| task.start);
    tasks
}

fn task(
    site: &Site,
    header: &Header,
    start_ticks: Ticks,
    (device, stream, task): (u16, u16, u32),
    name: Sym,
) -> DpuTask {
    let (start, thread) = (site.clock.time(start_ticks), header.thread.get());
    let end = site.clock.time(header.ticks).max(start);
    DpuTask { start, end, name, device: device & ID_BITS, stream, task, thread, transfer: None }
}

fn transfers(reader: &Reader, site: &Site) -> Vec<DpuTask> {
    type Groups = FxHashMap<u64, Sym>;
    let label = |hash| {
        let name = &reader.strings[reader.known_name(hash).unwrap_or(Sym::NA)];
        reader.strings.intern(&format!("{name}({hash})"))
    };
    let chunks = reader.fold(site, TRANSFERS, |(groups, tasks): &mut (Groups, Vec<_>), _, record: &Additional| {
        let info: &DpuTransfer = record.body();
        let detail = Detail::of_device(reader, &info.head, &info.types, info.plane.get());
        let group = *groups.entry(detail.group).or_insert_with(|| label(detail.group));
        let (reduction, npu, ai_cpu_task) = (info.types.reduction.into(), info.npu.get(), info.ai_cpu_task.get());
        let ids = (info.device.get(), info.stream.get(), info.task.get());
        let task = task(site, &record.header, info.head.ticks, ids, detail.name);
        tasks.push(DpuTask { transfer: Some(Offloaded { detail, group, reduction, npu, ai_cpu_task }), ..task });
    });
    chunks.into_iter().flat_map(|(_, tasks)| tasks).collect()
}

fn kernels(reader: &Reader, site: &Site) -> Vec<DpuTask> {
    let names = if site.folder.has(KERNELS) { kernel_names(reader, site) } else { FxHashMap::default() };
    reader.records(site, KERNELS, |record: &Compact| {
        let info: &DpuTrack = record.body();
        let ids = (info.device.get(), info.stream.get(), info.task.get());
        let name = names.get(&(ids.0, ids.2)).copied().unwrap_or(Sym::NA);
        Some(task(site, &record.header, info.start_ticks, ids, name))
    })
}

/// By device and task. The runtime reports them among the tasks of the NPUs.
fn kernel_names(reader: &Reader, site: &Site) -> FxHashMap<(u16, u32), Sym> {
    let named = reader.records(site, "task_track", |record: &Compact| {
        let track: &TaskTrack = record.body();
        let is_named = track.device.get() > ID_BITS && track.kernel.get() != 0;
        is_named.then(|| ((track.device.get(), track.task.get()), reader.name(track.kernel.get())))
    });
    named.into_iter().collect()
}
