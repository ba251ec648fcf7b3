//! Turns the runtime's task track into launches: each task with its call, model and operator.

use npuprof_base::{LargeVec, Nanos, Sym};
use npuprof_format::Ticks;
use npuprof_format::host::{Compact, TaskTrack};
use rustc_hash::FxHashMap;

use super::captured::CapturedGraphs;
use super::details::{self, Details};
use super::memcpy::Copies;
use super::operator::{Core, OperatorId};
use super::operators::{Description, Known, Operators, Recipe};
use super::task_types::TaskType;
use super::tree::Enclosing;
use super::{CallId, CallTree, Cursor};
use crate::comm::HostRecords;
use crate::device::{Flip, Launch, TaskKey};
use crate::{NO_ID, Reader, Site};

pub(super) const SOURCE: &str = "task_track";

/// What the host gave to one device, in the order of the track.
#[derive(Default)]
pub struct Submitted {
    pub launches: LargeVec<Launch>,
    pub flips: Vec<Flip>,
}

pub(super) struct Linker<'a> {
    pub reader: &'a Reader,
    pub site: &'a Site,
    pub tree: &'a CallTree<'a>,
    pub details: &'a Details,
    pub operators: &'a Operators<'a>,
    pub captured: &'a CapturedGraphs,
    pub comm: &'a HostRecords,
}

/// One chunk's launches, with the cursors and caches that speed up its lookups.
#[derive(Default)]
struct Chunk {
    devices: Vec<(u16, Submitted)>,
    /// The device, thread and ticks of each copy, and its place among the chunk's launches for that device.
    copies: Vec<(u16, u32, Ticks, usize)>,
    housekeeping: u64,
    cursor: Cursor,
    hints: [usize; 4],
    types: FxHashMap<u64, TaskType>,
    known: Known,
    /// The context and operator of each part of the task at hand.
    parts: Vec<(u32, Option<OperatorId>)>,
}

impl Chunk {
    fn device(&mut self, id: u16) -> &mut Submitted {
        let place = self.devices.iter().position(|(device, _)| *device == id).unwrap_or_else(|| {
            self.devices.push((id, Submitted::default()));
            self.devices.len() - 1
        });
        &mut self.devices[place].1
    }
}

/// One record of `task_track`, with its task's type and the calls that enclose it.
struct Track<'a> {
    record: &'a Compact,
    key: TaskKey,
    task_type: TaskType,
    kernel: Sym,
    calls: Enclosing,
}

impl Linker<'_> {
    pub fn read(&self, copies: &mut Copies) -> FxHashMap<u16, Submitted> {
        let chunks = self.reader.fold(self.site, SOURCE, |chunk: &mut Chunk, _, record| self.add(chunk, record));
        self.reader.skip(self.site, SOURCE, "housekeeping", chunks.iter().map(|chunk| chunk.housekeeping).sum());
        let mut totals = FxHashMap::<u16, usize>::default();
        for (id, part) in chunks.iter().flat_map(|chunk| &chunk.devices) {
            *totals.entry(*id).or_default() += part.launches.len();
        }
        let room = |(id, total)| (id, Submitted { launches: LargeVec::with_capacity(total), flips: Vec::new() });
        let mut devices: FxHashMap<_, _> = totals.into_iter().map(room).collect();
        for mut chunk in chunks {
            for (device, thread, ticks, place) in std::mem::take(&mut chunk.copies) {
                chunk.device(device).launches[place].copy = copies.next(thread, ticks);
            }
            for (id, part) in chunk.devices {
                let all = devices.entry(id).or_default();
                all.launches.extend_from_slice(&part.launches);
                all.flips.extend(part.flips);
            }
        }
        devices
    }

    fn add(&self, chunk: &mut Chunk, record: &Compact) {
        let body: &TaskTrack = record.body();
        let (device, ticks) = (body.device.get(), record.header.ticks);
        let task = if self.site.chip.task_ids_wrap() { body.task.get() & 0xFFFF } else { body.task.get() };
        let (stream, at): (u32, Nanos) = (body.stream.get().into(), self.site.clock.time(ticks));
        match body.kind.get() {
            TaskTrack::FLIP => {
                return chunk.device(device).flips.push(Flip {
                    at,
                    stream,
                    task,
                    destroyed: body.task.get() >> 16 == 0xFFFF,
                });
            }
            TaskTrack::MAINTENANCE => return chunk.housekeeping += 1,
            _ => {}
        }
        let names_kernel = record.header.length.get() != TaskTrack::LENGTH_WITHOUT_KERNEL;
        let track = Track {
            record,
            key: TaskKey { stream, task, context: NO_ID },
            task_type: *chunk
                .types
                .entry(body.kind.get())
                .or_insert_with(|| TaskType::new(self.reader, body.kind.get())),
            kernel: if names_kernel && body.kernel.get() != 0 { self.reader.name(body.kernel.get()) } else { Sym::NA },
            calls: self.tree.enclosing(&mut chunk.cursor, &record.header),
        };
        let mut launch = Launch {
            at,
            key: track.key,
            model: match track.calls.model {
                Some(call) => self.tree.kind(call).item_number as u32,
                None => self.captured.model(device, stream, ticks),
            },
            call: track.calls.innermost,
            hccl_call: track.calls.hccl.filter(|_| track.calls.node.is_some()),
            host_type: Some(track.task_type.name),
            kernel: track.kernel,
            ..Launch::default()
        };
        chunk.parts.clear();
        if let Some(node) = track.calls.node.filter(|&node| self.runs_operators_of(node, &track)) {
            launch.call = Some(node);
            self.add_operators(chunk, &track, node);
        } else if let Some(hccl) = launch.hccl_call {
            launch.call = track.calls.node;
            self.add_transfers(chunk, hccl);
        } else {
            launch.model = self.add_bare_task(chunk, &track).filter(|_| launch.model == NO_ID).unwrap_or(launch.model);
        }
        if track.task_type.is_memcpy {
            let place = chunk.device(device).launches.len();
            chunk.copies.push((device, record.header.thread.get(), ticks, place));
        }
        for index in 0..chunk.parts.len() {
            let (context, operator) = chunk.parts[index];
            let kernel = operator.filter(|_| !names_kernel).map_or(launch.kernel, |id| self.operators.name(id));
            let key = TaskKey { context, ..launch.key };
            chunk.device(device).launches.push(Launch { key, operator, kernel, ..launch });
        }
    }

    fn runs_operators_of(&self, node: CallId, track: &Track) -> bool {
        let (kind, strings) = (self.tree.kind(node), &self.reader.strings);
        (track.task_type.runs_operators || track.task_type.is_ffts_plus && track.calls.hccl.is_none())
            && &strings[kind.mode] != "step_info"
            && !strings[kind.item].starts_with("Lccl")
    }

    fn operator(&self, known: &mut Known, track: &Track, description: Description) -> Option<OperatorId> {
        let body: &TaskTrack = track.record.body();
        let [a, b, c, d, e, f, ..] = body.launch.map(|field| field.get());
        let geometry = if track.task_type.is_simt { [a, b, c, d, e, f] } else { [a, 0, c & 7, 0, 0, 0] };
        let geometry = (track.record.header.length.get() as usize >= size_of::<TaskTrack>()).then_some(geometry);
        let transfer = track.calls.hccl.map(|call| self.tree.kind(call).item);
        self.operators.get(known, Recipe { description, task_type: track.task_type, geometry, transfer })
    }

    /// A task that runs the operators of a launch: one, or one for each of its sub-tasks.
    fn add_operators(&self, Chunk { hints, known, parts, .. }: &mut Chunk, track: &Track, node: CallId) {
        let details = self.details;
        let basics = details.basics.of(node, &mut hints[0]);
        let tensors = details.tensors.of(node, &mut hints[1]);
        let attributes = details.attributes.of(node, &mut hints[2]);
        let is_split = track.task_type.may_have_contexts() && self.site.chip.task_ids_wrap();
        let contexts = if is_split { details.contexts.of(node, &mut hints[3]) } else { &[] };
        let mut operator = |name: Sym| {
            let own_tensors = tensors.iter().filter(|detail| detail.name == name).map(|detail| detail.value);
            let description = Description::Reported {
                name,
                basics: basics.iter().rfind(|detail| detail.name == name).map(|detail| detail.value),
                tensors: own_tensors.reduce(|first, second| details.join_tensors(first, second)),
                attributes: attributes
                    .iter()
                    .rfind(|detail| detail.name == name)
                    .map_or(Sym::NA, |detail| detail.value),
            };
            self.operator(known, track, description)
        };
        if contexts.is_empty() {
            let reported = basics.iter().rfind(|detail| details.core(detail.value) != Core::FFTS_PLUS);
            return parts.push((NO_ID, operator(reported.map_or(self.tree.kind(node).item, |detail| detail.name))));
        }
        parts.extend(contexts.iter().map(|detail| (detail.value.0, operator(detail.name))));
        parts.push((NO_ID, None));
    }

    /// A task of a collective: one transfer, or one for each of its sub-tasks.
    fn add_transfers(&self, Chunk { hints, parts, .. }: &mut Chunk, hccl: CallId) {
        let runs = self.details.contexts.of(hccl, &mut hints[3]);
        if runs.is_empty() {
            parts.extend(self.comm.contexts(hccl).map(|context| (context, None)));
        } else {
            parts.extend(runs.iter().flat_map(|run| details::context_ids(run.value)).map(|context| (context, None)));
        }
        parts.push((NO_ID, None));
        parts.sort_by_key(|&(context, _)| context);
        parts.dedup();
    }

    /// A task outside any launch. Returns its model if a captured graph describes it.
    fn add_bare_task(&self, Chunk { known, parts, .. }: &mut Chunk, track: &Track) -> Option<u32> {
        let device = track.record.body::<TaskTrack>().device.get();
        let captured = self.captured.operator(device, track.key.stream, track.key.task, track.record.header.ticks);
        let description = match captured {
            Some(&(_, operator)) => Description::Captured(self.operators.add(operator)),
            None => Description::Kernel(track.kernel),
        };
        let operator = track.task_type.core.and_then(|_| self.operator(known, track, description));
        let is_split = track.task_type.is_mixed() && self.site.chip.task_ids_wrap();
        parts.push((if is_split { 0 } else { NO_ID }, operator));
        captured.map(|&(model, _)| model)
    }
}
