//! Collectives whose transfers an AI CPU kernel issues on the device.
//!
//! If the host launched the kernel as part of a collective, the transfers join that collective, on planes after the
//! host's own. Otherwise the kernel is half of a fused operator (MC2), and they make a collective of their own.

use npuprof_base::Nanos;
use rustc_hash::{FxHashMap, FxHashSet};

use super::aicpu::{self, Begun, Edge, Records, TaskName, task_name};
use super::detail::DetailId;
use super::naming::Naming;
use super::{Collective, Communication, Draft, Transfer, master_span};
use crate::device::DeviceType;
use crate::{Device, Host, Operator, Reader, Site, Task};

/// The name of the AI CPU kernel that sets a group up. It moves no data, so it is no collective.
const INITIALISER: &str = "hcomAicpuInit";
/// The task by which a fused operator's master stream waits for the AI Core.
const CONDITIONS: [DeviceType; 2] = [DeviceType::Stars(20), DeviceType::ShortStars(20)];
/// The most collectives of other threads that may begin between a collective's launch and its kernel's launch.
const MAX_THREADS: usize = 64;

pub struct Sources<'a> {
    pub reader: &'a Reader,
    pub site: &'a Site,
    pub host: &'a Host,
    pub device: &'a Device,
    pub comm: &'a Communication,
    pub records: &'a Records,
}

/// One run of a kernel that unfolds a collective.
struct Kernel<'a> {
    task: &'a Task,
    operator: &'a Operator,
    group: u64,
    begun: Option<&'a Begun>,
    /// The earliest and the latest time at which a transfer of this run can end.
    from: Nanos,
    until: Nanos,
    /// The place of the first task of its master stream.
    first: Option<u32>,
}

/// The streams of a group that its transfers have used so far.
#[derive(Default)]
struct Streams {
    master: Option<u16>,
    others: Vec<u16>,
}

pub fn add(draft: &mut Draft, sources: &Sources) {
    if sources.host.comm.transfer_streams.is_empty() {
        return sources.skip("no mc2_comm_info names its stream", sources.records.issued.len());
    }
    let (candidates, before) = (sources.candidates(), draft.transfers.len());
    let kernels = sources.kernels(&candidates);
    let names = sources.numbers(&kernels);
    let submitted = draft.collectives.len();
    let mut order: Vec<_> = (0..kernels.len()).collect();
    order.sort_by_key(|&place| (kernels[place].group, kernels[place].from));
    let mut naming = Naming::new(sources.reader);
    for of_group in order.chunk_by(|&a, &b| kernels[a].group == kernels[b].group) {
        let transfers = sources.of_group(&candidates, kernels[of_group[0]].group);
        let (mut left, mut streams) = (&transfers[..], Streams::default());
        for &place in of_group {
            let kernel = &kernels[place];
            left = &left[left.partition_point(|transfer| sources.task(transfer).end < kernel.from)..];
            let own;
            (own, left) = left.split_at(left.partition_point(|transfer| sources.task(transfer).end <= kernel.until));
            let parent = sources.parent(&draft.collectives[..submitted], kernel);
            let (first, collective) = (draft.transfers.len(), parent.unwrap_or(draft.collectives.len()) as u32);
            let place_transfer =
                |&transfer| streams.place(sources, Transfer { collective, ..transfer }, kernel, parent);
            draft.transfers.extend(own.iter().map(place_transfer));
            match parent {
                Some(parent) => join(&mut draft.collectives[parent], kernel),
                None => match sources.fused(&mut naming, kernel, names[place], &draft.transfers[first..]) {
                    Some(collective) => draft.collectives.push(collective),
                    None => draft.transfers.truncate(first),
                },
            }
        }
    }
    sources.skip("outside any collective", sources.records.issued.len().saturating_sub(draft.transfers.len() - before));
}

/// Only the device knows whether a collective was relayed or retried.
fn join(parent: &mut Collective, kernel: &Kernel) {
    if let Some((arguments, begun)) = parent.arguments.as_mut().zip(kernel.begun) {
        (arguments.relayed, arguments.retried) = (begun.arguments.relayed, begun.arguments.retried);
    }
}

impl Sources<'_> {
    fn task(&self, transfer: &Transfer) -> &Task {
        &self.device.tasks[transfer.task as usize]
    }

    fn name(&self, task: &Task) -> TaskName {
        let key = self.device.launch(task).key;
        task_name(self.site, key.stream, key.task)
    }

    /// A record holds up to two transfers.
    fn skip(&self, reason: &str, transfers: usize) {
        self.reader.skip(self.site, aicpu::SOURCE, reason, transfers as u64 / 2);
    }

    /// The tasks that the AI CPU issued, in order of their names. At level 0 it describes none of them.
    fn candidates(&self) -> Vec<Transfer> {
        let streams: FxHashSet<_> = self.host.comm.transfer_streams.iter().map(|&(stream, _)| stream).collect();
        let issued = &self.records.issued;
        let transfer = |(task, place): (&Task, u32)| {
            let (stream, detail) = if issued.is_empty() {
                (self.device.launch(task).key.stream as u16, DetailId::default())
            } else {
                let record = nearest(issued, |issued| (issued.task, issued.at), self.name(task), task.start)?;
                (record.stream, record.detail)
            };
            let transfer = Transfer { bandwidth: 0.0, task: place, collective: 0, detail, stream, is_master: false };
            streams.contains(&stream.into()).then_some(transfer)
        };
        let mut transfers: Vec<_> = self.device.tasks.iter().zip(0..).filter_map(transfer).collect();
        transfers.sort_by_cached_key(|transfer| self.name(self.task(transfer)));
        transfers
    }

    /// In order of end. Groups may share a stream.
    fn of_group(&self, candidates: &[Transfer], group: u64) -> Vec<Transfer> {
        let is_own = |transfer: &&Transfer| {
            let detail = self.comm.detail(transfer);
            self.host.comm.transfer_streams.contains(&(transfer.stream.into(), group))
                && (detail.plane.is_none() || detail.group == group)
        };
        let mut own: Vec<_> = candidates.iter().filter(is_own).copied().collect();
        own.sort_by_key(|transfer| (self.task(transfer).end, transfer.task));
        own
    }

    fn kernels(&self, candidates: &[Transfer]) -> Vec<Kernel<'_>> {
        let initialiser = self.reader.strings.find(INITIALISER);
        let kernel = |task| {
            let launch = self.device.launch(task);
            let operator = self.host.operator(launch.operator?);
            if !self.comm.schedules(launch, operator) || Some(operator.name) == initialiser {
                return None;
            }
            let begun = self.during(&self.records.begun, |begun| (begun.kernel, begun.at), task).first();
            let of_stream = || self.host.comm.kernel_streams.get(&launch.key.stream).copied();
            let group = begun.map(|begun| begun.arguments.group).or_else(of_stream)?;
            let mut kernel = Kernel { task, operator, group, begun, from: task.start, until: task.end, first: None };
            for edge in self.during(&self.records.edges, |edge| (edge.kernel, edge.at), task) {
                self.bound(&mut kernel, edge, candidates);
            }
            Some(kernel)
        };
        self.device.tasks.iter().filter_map(kernel).collect()
    }

    /// The records that a kernel made in one run.
    fn during<'r, R>(&self, records: &'r [R], key: impl Fn(&R) -> (TaskName, Nanos), task: &Task) -> &'r [R] {
        let name = self.name(task);
        let rest = &records[records.partition_point(|record| key(record) < (name, task.start))..];
        &rest[..rest.partition_point(|record| key(record) <= (name, task.end))]
    }

    /// A kernel may end long before the transfers that it issued.
    fn bound(&self, kernel: &mut Kernel, edge: &Edge, candidates: &[Transfer]) {
        let key = |transfer: &Transfer| (self.name(self.task(transfer)), self.task(transfer).start);
        let Some(transfer) = nearest(candidates, key, edge.transfer, edge.at) else { return };
        kernel.until = self.task(transfer).end;
        if !edge.is_last {
            (kernel.from, kernel.first) = (self.task(transfer).start, Some(transfer.task));
        }
    }

    /// For each kernel, the number of its launch within its group and the number of its run.
    fn numbers(&self, kernels: &[Kernel]) -> Vec<(u32, u32)> {
        let (mut naming, mut launches) = (Naming::new(self.reader), FxHashMap::default());
        let number = |kernel: &Kernel| {
            let group = naming.group(Some(kernel.group));
            let first_run = || (naming.next_launch(kernel.operator.name, group), 0);
            let (launch, runs) = launches.entry(kernel.task.launch).or_insert_with(first_run);
            *runs += 1;
            (*launch, *runs)
        };
        kernels.iter().map(number).collect()
    }

    /// The run of the collective inside whose launch a kernel was launched. `submitted` is in order of call and run.
    fn parent(&self, submitted: &[Collective], kernel: &Kernel) -> Option<usize> {
        let call = self.device.launch(kernel.task).call?;
        let inner = self.host.call(call);
        let earlier = &submitted[..submitted.partition_point(|collective| collective.call <= Some(call))];
        let calls = std::iter::successors(Some(earlier), |rest| {
            let last = rest.last()?.call;
            Some(&rest[..rest.partition_point(|collective| collective.call < last)])
        });
        let outer = |rest: &[Collective]| rest.last()?.call.map(|call| self.host.call(call));
        let rest =
            calls.take(MAX_THREADS).find(|rest| outer(rest).is_some_and(|outer| outer.thread == inner.thread))?;
        outer(rest).filter(|outer| outer.end >= inner.end)?;
        // The host's stream waits until the transfers are done.
        let last = rest.last()?.call;
        let run = rest.partition_point(|collective| collective.call < last || collective.end < kernel.from);
        (run < rest.len()).then_some(run)
    }

    fn fused(
        &self,
        naming: &mut Naming,
        kernel: &Kernel,
        (number, run): (u32, u32),
        transfers: &[Transfer],
    ) -> Option<Collective> {
        let (span, launch) = (master_span(transfers, self.device)?, self.device.launch(kernel.task));
        let group = naming.group(Some(kernel.group));
        Some(Collective {
            start: span.start,
            end: span.end,
            name: naming.name(kernel.operator.name, group, number, run),
            op_type: kernel.operator.op_type,
            model: launch.model,
            call: launch.call,
            group: naming.fused(group),
            ranks: kernel.begun.map_or(self.comm.detail(&transfers[0]).ranks, |begun| begun.ranks),
            arguments: kernel.begun.map(|begun| begun.arguments),
            is_point_to_point: naming.is_point_to_point(kernel.operator.name),
            transfers: 0..0,
        })
    }
}

/// The record of a task that is nearest to a time. The records are in order of `key`.
fn nearest<R>(records: &[R], key: impl Fn(&R) -> (TaskName, Nanos), name: TaskName, time: Nanos) -> Option<&R> {
    let after = records.partition_point(|record| key(record) < (name, time));
    let neighbours = records[after.saturating_sub(1)..].iter().take(2);
    neighbours.filter(|record| key(record).0 == name).min_by_key(|record| key(record).1.abs_diff(time))
}

impl Streams {
    /// Tells a transfer whether it is on the master stream, and gives it the plane of its stream.
    fn place(&mut self, sources: &Sources, transfer: Transfer, kernel: &Kernel, parent: Option<usize>) -> Transfer {
        let leads = kernel.first == Some(transfer.task) || CONDITIONS.contains(&sources.task(&transfer).device_type);
        if leads {
            self.master = Some(transfer.stream);
        }
        let is_on_master = self.master == Some(transfer.stream);
        if !is_on_master && !self.others.contains(&transfer.stream) {
            self.others.push(transfer.stream);
        }
        let other = self.others.iter().position(|&stream| stream == transfer.stream).filter(|_| !is_on_master);
        let plane = other.map_or(0, |place| place as u32 + 1) + u32::from(parent.is_some());
        let detail = sources.comm.detail(&transfer);
        Transfer {
            detail: sources.comm.details.add(detail.on_plane(plane)),
            // The first task only waits for the host's stream, so it is not yet the collective's time.
            is_master: is_on_master && !(leads && parent.is_some()),
            ..transfer
        }
    }
}
