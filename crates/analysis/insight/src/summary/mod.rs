//! What `top` keeps of some ranks.
//!
//! All of it is integers in a fixed order, so summaries merge to the same result in any order and on any machine.

mod counters;
mod durations;
mod groups;
mod idle;
mod key;
mod modules;
mod question;
mod rates;
mod time;

use std::cmp::{Ordering, Reverse};
use std::path::{Path, PathBuf};

use npuprof_attribution::{Attribution, Occupations};
use npuprof_base::Error;
use npuprof_causality::{Digest, Options};
use npuprof_model::{Breakdown, Device, Fact, Has, Nanos, Source, Step, Trace, TraceId};
use npuprof_utilisation::Utilisation;
use serde::{Deserialize, Serialize};

pub use self::counters::CounterSums;
pub use self::durations::Durations;
pub use self::groups::{Group, Pipes, regroup};
pub use self::idle::{Cause, Gap, Idle, IdleKind, Moment};
pub use self::key::{By, Key, UNATTRIBUTED, inputs_of};
pub use self::modules::ModuleTime;
pub use self::question::Question;
pub use self::rates::Rates;
use self::time::SelectedTime;
pub use self::time::StepTime;
use crate::diff::{Sampler, Samples, Sampling};
use crate::{Choices, Preparation, Scope, Selection};

/// Each device's graph has as many steps as fit into this many kernels, but at least one.
const REPLAYED_KERNELS: usize = 4096;
/// Graphs with more nodes than this, which take 640 MiB, are dropped. Gains are then estimated from totals.
const MOST_NODES: usize = 16 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// In order of rank and device. Each has a selected kernel or collective.
    pub workers: Vec<Worker>,
    /// In order of key. They are finer than the question asks: see [`regroup`].
    pub kernels: Vec<Group>,
    pub collectives: Vec<Group>,
    /// The longest first. Those of set-up are counted apart. None has lost records in it.
    pub gaps: Vec<Gap>,
    /// All idle time, in order of kind, name and line.
    pub idle: Vec<Idle>,
    /// The idle time that followed a synchronising call, by that call and its line.
    pub after_synchronising: Vec<Idle>,
    /// In order of path.
    pub modules: Vec<ModuleTime>,
    /// What a comparison needs, of the devices and of the host.
    pub(crate) samples: Samples,
    pub(crate) host_samples: Samples,
    /// What the user selected and set, for the commands that findings suggest.
    pub(crate) asked: Option<(Selection, Preparation)>,
    most_gaps: usize,
    /// The number of nodes in all graphs, dropped ones included.
    nodes: usize,
    /// What could have been selected on the ranks where the selection left nothing.
    choices: Choices,
}

/// One device of one rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worker {
    pub capture: u32,
    pub rank: u32,
    pub repeat: u32,
    pub device: u16,
    pub path: PathBuf,
    pub has: Has,
    pub chip: Option<String>,
    /// For FP16 and BF16, in operations a second.
    pub peak_flops: Option<u64>,
    /// In bytes a second.
    pub peak_bandwidth: Option<u64>,
    pub is_gpu: bool,
    pub is_from_text: bool,
    pub is_benchmark: bool,
    /// No stream or kernel is left out by its number or name.
    pub has_all_work: bool,
    pub start: Nanos,
    pub time: Breakdown,
    /// The part of `time` that is [set-up](Scope::setup).
    pub setup: Breakdown,
    /// The part of its idle time in which the host had not yet submitted the next task.
    pub starved: Nanos,
    pub steps: Vec<StepTime>,
    /// What is needed to relate it to the other workers.
    pub digest: Digest,
}

/// What is derived once from a trace, for all its devices.
struct Derived<'a> {
    attribution: Attribution<'a>,
    occupations: Occupations,
}

impl Summary {
    pub fn of(trace: &Trace, question: &Question) -> Self {
        let (attribution, occupations) = rayon::join(|| Attribution::of(trace), || Occupations::of(trace));
        let (derived, mut summary) = (Derived { attribution, occupations }, Self::default());
        let sampler = Sampler::new(trace, &derived.attribution, question);
        for scope in question.selection.scopes(trace) {
            summary.merge(Self::of_device(&scope, &derived, question, sampler.as_ref()));
        }
        summary.host_samples = sampler.map(|sampler| sampler.of_host()).unwrap_or_default();
        let has_only_host = !trace.has.contains(Fact::Kernels) && trace.has.contains(Fact::Modules);
        if summary.workers.is_empty()
            && has_only_host
            && question.by == Some(By::Module)
            && question.sampling != Sampling::All
        {
            return Self::of_host(trace, &derived.attribution, &question.selection);
        }
        if summary.workers.is_empty() {
            summary.choices = Choices::of(trace);
        }
        summary
    }

    /// The modules of a profile of the CPU alone, with their time on the host.
    fn of_host(trace: &Trace, attribution: &Attribution, selection: &Selection) -> Self {
        let no_device = Device { steps: trace.host_steps(), ..Device::default() };
        let scope = selection.scope(trace, &no_device);
        let step = |step: &Step| StepTime { step: step.id, ..StepTime::default() };
        let TraceId { capture, rank, repeat, ref path, .. } = trace.id;
        let (path, has, steps) = (path.clone(), trace.has, scope.steps.iter().map(step).collect());
        let workers = vec![Worker { capture, rank, repeat, path, has, start: trace.start, steps, ..Worker::default() }];
        Self { workers, modules: modules::times(&scope, attribution, &Default::default()), ..Self::default() }
    }

    fn of_device(scope: &Scope, derived: &Derived, question: &Question, sampler: Option<&Sampler>) -> Self {
        let Scope { trace, device, .. } = *scope;
        let has_stated_step = scope.steps.iter().any(|step| step.stated.is_some())
            && (scope.has_all_work() || scope.collectives().next().is_some());
        // Without its stated times, such a device would seem idle wherever it does not communicate.
        let needs_stated_step = device.kernels.is_empty() && device.steps.iter().any(|step| step.stated.is_some());
        if !has_stated_step
            && (needs_stated_step || scope.kernels().next().is_none() && scope.collectives().next().is_none())
        {
            return Self::default();
        }
        let (attribution, utilisation) = (&derived.attribution, Utilisation::of(trace, device));
        let digest = || {
            let steps = scope.turns();
            let mut digest =
                Digest::of(trace, device, &steps, &Options { most_work: REPLAYED_KERNELS, ..Options::default() });
            digest.weigh_by_phase(&steps);
            digest
        };
        let ((kernels, digest), (time, steps, modules, idle)) = rayon::join(
            || (groups::of_kernels(scope, attribution, &utilisation, question.by), digest()),
            || {
                let time = SelectedTime::of(scope);
                let idle = idle::explain(scope, derived, &time, question);
                let (steps, modules) = rayon::join(
                    || time.steps(scope, &utilisation),
                    || modules::times(scope, attribution, &idle.of_modules),
                );
                (time, steps, modules, idle)
            },
        );
        let id = &trace.id;
        let worker = Worker {
            capture: id.capture,
            rank: id.rank,
            repeat: id.repeat,
            device: device.id,
            path: id.path.clone(),
            has: trace.has,
            chip: device.hardware.name.clone(),
            peak_flops: device.hardware.peak_flops.map(|peak| peak as u64),
            peak_bandwidth: device.hardware.peak_bandwidth.map(|peak| peak as u64),
            is_gpu: id.source == Source::Kineto,
            is_from_text: id.source == Source::Text,
            is_benchmark: device.is_benchmark,
            has_all_work: scope.has_all_work(),
            start: time.start(),
            time: time.total(),
            setup: time.of_setup(),
            starved: idle.starved,
            steps,
            digest,
        };
        Self {
            nodes: worker.digest.nodes(),
            workers: vec![worker],
            kernels,
            collectives: groups::of_collectives(scope, attribution, question.by),
            modules,
            samples: sampler.map(|sampler| sampler.of_device(scope, &idle.of_steps)).unwrap_or_default(),
            host_samples: Samples::default(),
            gaps: idle.longest,
            idle: idle.sums,
            after_synchronising: idle.after_synchronising,
            asked: Some((question.selection.clone(), question.preparation.clone())),
            most_gaps: question.gaps,
            choices: Choices::default(),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.workers.extend(other.workers);
        self.workers.sort_by_key(|worker| (worker.rank, worker.repeat, worker.capture, worker.device));
        self.nodes += other.nodes;
        if self.nodes > MOST_NODES {
            self.workers.iter_mut().for_each(|worker| worker.digest.drop_graph());
        }
        Group::merge_all(&mut self.kernels, other.kernels);
        Group::merge_all(&mut self.collectives, other.collectives);
        Idle::merge_all(&mut self.idle, other.idle);
        Idle::merge_all(&mut self.after_synchronising, other.after_synchronising);
        ModuleTime::merge_all(&mut self.modules, other.modules);
        self.samples.merge(other.samples);
        self.host_samples.merge(other.host_samples);
        self.gaps.extend(other.gaps);
        self.gaps.sort_by_key(|gap| (Reverse(gap.duration_ns), gap.rank, gap.capture, gap.device, gap.start_ns));
        self.asked = self.asked.take().or(other.asked);
        self.most_gaps = self.most_gaps.max(other.most_gaps);
        let mut kept = [0, 0];
        self.gaps.retain(|gap| {
            kept[usize::from(gap.setup)] += 1;
            kept[usize::from(gap.setup)] <= self.most_gaps
        });
        self.choices.merge(other.choices);
    }

    /// Whether it has operators to compare, and nothing of a device could have been selected.
    pub fn is_of_host_alone(&self) -> bool {
        self.workers.is_empty() && self.host_samples != Samples::default() && !self.choices.has_work()
    }

    /// Fails if nothing was selected under `root`, and says what could have been.
    pub fn check(&self, root: &Path) -> Result<(), Error> {
        if self.workers.is_empty() { Err(self.choices.refuse(root)) } else { Ok(()) }
    }
}

impl FromIterator<Self> for Summary {
    fn from_iter<I: IntoIterator<Item = Self>>(summaries: I) -> Self {
        let mut all = Self::default();
        summaries.into_iter().for_each(|summary| all.merge(summary));
        all
    }
}

/// Sorts items and lets the first of equal ones absorb the others. Sorted runs take linear time.
pub(crate) fn coalesce<T>(items: &mut Vec<T>, order: impl Fn(&T, &T) -> Ordering, absorb: impl Fn(&mut T, &T)) {
    items.sort_by(&order);
    items.dedup_by(|next, kept| {
        let is_equal = order(kept, next).is_eq();
        if is_equal {
            absorb(kept, next);
        }
        is_equal
    });
}
