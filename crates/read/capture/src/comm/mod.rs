//! Collectives and their transfers.
//!
//! ```text
//! collective      ├──────────── hcom_allReduce__612_0_1 ────────────┤
//! plane 0, master ├ Memcpy ┤├ Notify_Wait ┤├ Reduce_Inline ┤├ Memcpy ┤
//! plane 1       ├─ Notify_Wait ─┤├ Memcpy ┤
//! ```
//!
//! A collective lasts as long as the transfers of its master stream. The host submits the transfers, or an AI CPU
//! kernel unfolds them on the device.

mod aicpu;
pub mod ccu;
pub mod codes;
mod detail;
pub mod dpu;
mod naming;
mod rdma;
mod records;
mod submitted;
mod unfolded;

use std::ops::Range;
use std::sync::Arc;

use npuprof_base::LargeVec;
use npuprof_base::intervals::Interval;
use rustc_hash::FxHashSet;

pub use self::aicpu::{Phase, reads_aicpu_type};
pub use self::detail::{Arguments, Detail};
use self::detail::{DetailId, Details};
pub use self::rdma::Piece;
pub use self::records::HostRecords;
pub(crate) use self::records::{COLLECTIVES, TRANSFERS};
use crate::{CallId, Device, Host, Launch, Nanos, Operator, Reader, Site, Sym};

/// How the name of a kernel that unfolds collectives ends.
const AI_CPU_KERNEL: &str = "AicpuKernel";

/// One run of a collective on one device.
#[derive(Clone, Debug)]
pub struct Collective {
    pub start: Nanos,
    pub end: Nanos,
    /// The launch's name, the end of the group's hash, its number within the group and the number of the run.
    pub name: Sym,
    pub op_type: Sym,
    pub model: u32,
    /// The node-level call that launched it.
    pub call: Option<CallId>,
    pub group: Group,
    /// The size of the group, or 0 if no record tells it.
    pub ranks: u32,
    pub arguments: Option<Arguments>,
    /// A send or a receive, which no barrier follows.
    pub is_point_to_point: bool,
    /// Its part of [`Communication::transfers`], in order of plane and then of start.
    pub transfers: Range<usize>,
}

impl Collective {
    #[inline]
    pub fn span(&self) -> Interval {
        Interval { start: self.start, end: self.end }
    }
}

/// The ranks that take part in a collective. Both are `N/A` if no record tells them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Group {
    pub name: Sym,
    /// The hash of the name, as text.
    pub hash: Sym,
}

/// One task of a collective.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// In GB/s. That of an RDMA payload counts the time until it has arrived.
    pub bandwidth: f64,
    /// Its place in [`Device::tasks`].
    pub task: u32,
    /// Its place in [`Communication::all`].
    pub collective: u32,
    detail: DetailId,
    /// Not every chip's log tells the stream of a task that the host did not submit.
    pub stream: u16,
    pub is_master: bool,
}

#[derive(Default)]
pub struct Communication {
    /// In order of start.
    pub collectives: Vec<Collective>,
    /// Those that are part of an operator that also computes (MC2), in order of start.
    pub fused: Vec<Collective>,
    /// In order of collective.
    pub transfers: LargeVec<Transfer>,
    /// What the AI CPU and the AI Core did in each round of the fused operators.
    pub phases: Vec<Phase>,
    details: Arc<Details>,
    tick: Tick,
    kernel_streams: FxHashSet<u32>,
    /// The names of the kernels that unfold collectives, on whatever stream.
    unfolding_names: FxHashSet<Sym>,
}

/// The nanoseconds between two readings of the device's clock.
#[derive(Clone, Copy, Default)]
struct Tick(f64);

impl Tick {
    fn exact(self, duration: Nanos) -> f64 {
        let exact = (duration as f64 / self.0).round() * self.0;
        if (exact - duration as f64).abs() <= 1.0 { exact } else { duration as f64 }
    }
}

/// Collectives and their transfers before sorting. A transfer's `collective` is a place in this list.
#[derive(Default)]
struct Draft {
    collectives: Vec<Collective>,
    transfers: LargeVec<Transfer>,
}

/// Finds a device's collectives, and gives their tasks the streams that its log may not tell.
pub(crate) fn add(reader: &Reader, site: &Site, host: &Host, device: &mut Device) {
    device.comm = Communication::read(reader, site, host, device);
    if !site.chip.task_ids_wrap() {
        for transfer in &device.comm.transfers {
            device.launches[device.tasks[transfer.task as usize].launch as usize].key.stream = transfer.stream.into();
        }
    }
}

impl Communication {
    fn read(reader: &Reader, site: &Site, host: &Host, device: &Device) -> Self {
        let names = host.operators.iter().filter(|operator| operator.communicates).map(|operator| operator.name);
        let mut comm = Self {
            details: host.comm.details.clone(),
            tick: Tick(1000.0 / site.clock.mhz()),
            kernel_streams: host.comm.kernel_streams.keys().copied().collect(),
            unfolding_names: names.filter(|&name| reader.strings[name].ends_with(AI_CPU_KERNEL)).collect(),
            ..Self::default()
        };
        let mut draft = submitted::collectives(reader, host, device);
        let (ordinary, records) = (draft.collectives.len(), aicpu::Records::read(reader, site, host, device));
        unfolded::add(&mut draft, &unfolded::Sources { reader, site, host, device, comm: &comm, records: &records });
        Draft { collectives: comm.collectives, transfers: comm.transfers } = draft.in_order(ordinary, &comm.details);
        rdma::set_bandwidths(&mut comm.transfers, &comm.collectives, &comm.details, &device.tasks, comm.tick);
        Self { fused: comm.collectives.split_off(ordinary), phases: records.phases, ..comm }
    }

    /// The ordinary collectives, then the fused ones.
    pub fn all(&self) -> impl Iterator<Item = &Collective> {
        self.collectives.iter().chain(&self.fused)
    }

    #[inline]
    pub fn collective(&self, transfer: &Transfer) -> &Collective {
        let place = transfer.collective as usize;
        self.collectives.get(place).unwrap_or_else(|| &self.fused[place - self.collectives.len()])
    }

    #[inline]
    pub fn detail(&self, transfer: &Transfer) -> &Detail {
        self.details.get(transfer.detail)
    }

    /// A collective's transfers, plane by plane.
    pub fn planes(&self, collective: &Collective) -> impl Iterator<Item = &[Transfer]> {
        self.transfers[collective.transfers.clone()].chunk_by(|a, b| self.detail(a).plane == self.detail(b).plane)
    }

    /// One of a collective's planes, with each RDMA message as one piece.
    pub fn pieces<'a>(&'a self, plane: &'a [Transfer]) -> impl Iterator<Item = Piece> + 'a {
        let is_point_to_point = plane.first().is_some_and(|first| self.collective(first).is_point_to_point);
        rdma::pieces(plane, &self.details, is_point_to_point)
    }

    /// A duration as a whole number of ticks, in nanoseconds. Rounding it to nanoseconds would show in a bandwidth.
    pub fn exact(&self, duration: Nanos) -> f64 {
        self.tick.exact(duration)
    }

    /// The stream that a collective's caller waits on, or 0 if no transfer tells it.
    pub fn master_stream(&self, collective: &Collective) -> u32 {
        let master = self.transfers[collective.transfers.clone()].iter().find(|transfer| transfer.is_master);
        master.map_or(0, |transfer| transfer.stream.into())
    }

    /// When collectives were under way.
    pub fn busy(&self) -> impl Iterator<Item = Interval> {
        self.all().map(|collective| collective.span())
    }

    /// Whether all kernels of a stream serve communication.
    pub fn owns_stream(&self, stream: u32) -> bool {
        self.kernel_streams.contains(&stream)
    }

    /// Whether a kernel only sets transfers going.
    pub fn schedules(&self, launch: &Launch, operator: &Operator) -> bool {
        self.owns_stream(launch.key.stream) || operator.communicates && self.unfolding_names.contains(&operator.name)
    }
}

impl Draft {
    /// Sorts the first `ordinary` collectives and the rest by start, and gives each its range of transfers.
    fn in_order(self, ordinary: usize, details: &Details) -> Self {
        let Self { collectives, mut transfers } = self;
        let mut numbered: Vec<_> = collectives.into_iter().zip(0..).collect();
        numbered.sort_by_key(|(collective, place): &(Collective, usize)| (*place >= ordinary, collective.start));
        let mut places = vec![0; numbered.len()];
        numbered.iter().zip(0..).for_each(|((_, old), new)| places[*old] = new);
        transfers.iter_mut().for_each(|transfer| transfer.collective = places[transfer.collective as usize]);
        npuprof_base::order::sort_by_key(&mut transfers, |transfer| transfer.collective);
        let mut collectives: Vec<_> = numbered.into_iter().map(|(collective, _)| collective).collect();
        let mut first = 0;
        for own in transfers.chunk_by_mut(|a, b| a.collective == b.collective) {
            own.sort_unstable_by_key(|transfer| (details.get(transfer.detail).plane, transfer.task));
            collectives[own[0].collective as usize].transfers = first..first + own.len();
            first += own.len();
        }
        transfers.shrink_to_fit();
        Self { collectives, transfers }
    }
}

/// From the first start to the last end of the transfers on the master stream.
fn master_span(transfers: &[Transfer], device: &Device) -> Option<Interval> {
    let tasks =
        transfers.iter().filter(|transfer| transfer.is_master).map(|transfer| &device.tasks[transfer.task as usize]);
    tasks.map(|task| task.span()).reduce(Interval::hull)
}
