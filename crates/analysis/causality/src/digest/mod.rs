//! What the analysis of a whole job keeps of one device.

mod calls;
mod kernels;
mod sample;

use npuprof_attribution::Attribution;
use npuprof_base::Nanos;
use npuprof_base::statistics::total;
use npuprof_model::{Activity, Breakdown, Category, Device, Interval, Intervals, Step, Trace};
use serde::{Deserialize, Serialize};

pub(crate) use self::calls::{Call, CallKind, Calls, Team};
pub(crate) use self::kernels::{Clock, Tally};
use crate::graph::{Graph, LEAST_COMPILATION, is_compiler};
use crate::{Chain, Compilation};

/// About 52 days.
pub(crate) const LONGEST: Nanos = 1 << 52;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The graph has as many steps as fit into this many kernels, but at least one. With 0 there is none.
    pub most_work: usize,
    /// With it, kernels are told apart by their modules.
    pub modules: Option<&'a Attribution<'a>>,
    /// The critical path tells on which thread or stream each of its parts lies.
    pub has_sites: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub(crate) job: u32,
    pub(crate) rank: u32,
    pub(crate) repeat: u32,
    pub(crate) device: u16,
    /// With no steps, the whole profile counts as one.
    pub(crate) has_steps: bool,
    /// The program counted the steps, so their numbers mean the same on every rank.
    pub(crate) is_marked: bool,
    pub(crate) first_step: u64,
    pub(crate) steps: u32,
    /// Summed over the steps.
    pub(crate) time: Breakdown,
    pub(crate) calls: Calls,
    /// In order of type and shapes.
    pub(crate) kernels: Vec<Tally>,
    pub(crate) clock: Option<Clock>,
    pub(crate) chains: Vec<Chain>,
    pub(crate) compilation: Compilation,
    /// There is none without kernels.
    pub(crate) graph: Option<Graph>,
}

impl Digest {
    /// Of some of a device's steps, which are in order. With none, it is of what the device did after its set-up.
    pub fn of(trace: &Trace, device: &Device, steps: &[Step], options: &Options) -> Self {
        // A task at the very end would not start inside the window.
        let whole = main_stretch(device).map(|span| [Step::on_device(0, Interval { end: span.end + 1, ..span })]);
        let has_steps = !steps.is_empty();
        let steps = if has_steps { steps } else { whole.as_ref().map_or(&[][..], |whole| whole) };
        let steps = if is_plausible(device, steps) { steps } else { &[] };
        let (calls, places) = Calls::of(trace, device, steps);
        let (is_fusible, chains) = kernels::chains(trace, device, steps);
        let graph = || {
            let sample = sample::of(device, steps, options.most_work);
            Graph::of((trace, device), sample, &places, &is_fusible, options)
        };
        let totals = || {
            let activity = Activity::of(device);
            (Breakdown::sum(steps.iter().map(|step| activity.of_step(step))), kernels::tallies(trace, device, steps))
        };
        let (graph, (time, kernels)) =
            rayon::join(|| (!device.kernels.is_empty() && options.most_work > 0).then(graph).flatten(), totals);
        Self {
            job: trace.id.job,
            rank: trace.id.rank,
            repeat: trace.id.repeat,
            device: device.id,
            has_steps,
            is_marked: has_steps && steps.iter().all(|step| !step.inferred),
            first_step: steps.first().map_or(0, |step| step.id),
            steps: steps.len() as u32,
            time,
            calls,
            kernels,
            clock: Clock::of(device, steps),
            chains,
            compilation: compilation(trace, steps),
            graph,
        }
    }

    /// How many nodes its graph has. Each takes 32 bytes, and 8 more in a replay.
    pub fn nodes(&self) -> usize {
        self.graph.as_ref().map_or(0, |graph| graph.nodes.len())
    }

    /// Frees most of its memory. Gains are then estimated from totals.
    pub fn drop_graph(&mut self) {
        self.graph = None;
    }

    pub(crate) fn kernel_count(&self) -> u64 {
        self.kernels.iter().map(|tally| tally.count).sum()
    }

    pub(crate) fn per_step(&self, time: Nanos) -> Nanos {
        time / Nanos::from(self.steps.max(1))
    }
}

/// All that a device did, or the stretch between two times of set-up that holds most of its kernels.
fn main_stretch(device: &Device) -> Option<Interval> {
    let all = device.extent()?;
    let stretches = Intervals::from_iter([all]).without(&device.setup.iter().copied().collect());
    let is_main = |&stretch: &Interval| 2 * kernels_in(device, stretch).len() >= device.kernels.len();
    stretches.iter().copied().rfind(is_main).filter(|_| device.collectives.is_empty()).or(Some(all))
}

/// Only damaged records add up to weeks. Such a device is left out, so that no later sum or product can overflow.
fn is_plausible(device: &Device, steps: &[Step]) -> bool {
    let edges = steps.iter().flat_map(|step| [step.window, step.host.unwrap_or(step.window)]).reduce(Interval::hull);
    let stated = steps.iter().filter_map(|step| step.stated).map(|stated| stated.duration_ns.max(stated.computing_ns));
    let work = device.work().map(|(span, _)| span.duration()).chain(device.traffic.iter().map(|link| link.busy));
    total(work.chain(stated).chain(edges.map(|edges| edges.duration()))) < LONGEST
}

/// The place of a step's kernels among a device's.
fn kernels_in(device: &Device, window: Interval) -> std::ops::Range<usize> {
    let place = |time| device.kernels.partition_point(|kernel| kernel.span.start < time);
    place(window.start)..place(window.end)
}

fn compilation(trace: &Trace, steps: &[Step]) -> Compilation {
    let host = &trace.host;
    let compiles: Vec<_> = host
        .kinds()
        .iter()
        .map(|kind| kind.category == Category::Call && is_compiler(&trace.strings[kind.name]))
        .collect();
    let mut found = Compilation::default();
    if compiles.contains(&true) {
        let is_compiling = |span: &&npuprof_model::HostSpan| compiles[span.kind.index()];
        for span in host.spans().iter().filter(is_compiling) {
            let is_inner = span.parent.is_some_and(|parent| is_compiling(&host.span(parent)));
            let time = span.span().duration();
            if !is_inner && time >= LEAST_COMPILATION && Step::at(steps, span.start).is_some() {
                found = Compilation { count: found.count + 1, total_ns: found.total_ns.saturating_add(time) };
            }
        }
    }
    found
}
