//! The answer of `top`, from the summaries of a job's ranks.

mod heavy;
mod module_tree;
mod shapes;
mod steps;
mod sweep;

use std::path::Path;

use npuprof_base::statistics::{share, total};
use npuprof_base::units::counted;
use npuprof_causality::JobGraph;
use npuprof_model::{Breakdown, Fact, Has, Nanos};
use serde::Serialize;

pub use self::heavy::{BlockBalance, Heavy, heaviest};
pub use self::module_tree::FoldedModule;
pub use self::steps::Phase;
pub use self::sweep::Variant;
use crate::diff::Samples;
use crate::findings::{self, Finding};
use crate::summary::{Gap, Idle, IdleKind, ModuleTime, StepTime, UNATTRIBUTED, Worker, regroup};
use crate::waits::Waits;
use crate::{By, SCHEMA_VERSION, Summary};

/// It serializes to what `top --json` prints.
#[derive(Debug, Serialize)]
pub struct Top {
    schema_version: u32,
    pub ranks: usize,
    /// When the earliest device began.
    pub start_ns: Nanos,
    /// Summed over the devices.
    pub time: Breakdown,
    /// The part of `time` before the first step and after the last, or in a benchmark's one-off gaps.
    pub setup: Breakdown,
    pub kernel_count: u64,
    pub by: By,
    /// The share of the kernel time that has no operator, module, line or layer, if kernels are grouped by one.
    pub unattributed_share: Option<f64>,
    /// The operations of the steps' kernels, as a share of what the cubes could have done in that time.
    pub mfu: Option<f64>,
    pub findings: Vec<Finding>,
    pub phases: Vec<Phase>,
    /// The heaviest first.
    pub kernels: Vec<Heavy>,
    pub collectives: Vec<Heavy>,
    /// Summed over the devices, the greatest first.
    pub idle: Vec<Idle>,
    pub gaps: Vec<Gap>,
    /// In order of path. JSON has them with `--by module`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<ModuleTime>,
    /// With `--by capture`, in the order of the paths that the user gave, and then of their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub captures: Vec<Variant>,
    pub devices: Vec<DeviceTime>,
    /// The parallel groups, in order of role and ranks.
    pub groups: Vec<npuprof_causality::GroupTimes>,
    /// Each is the mean of the devices.
    pub steps: Vec<StepTime>,
    /// What `diff` needs of a saved answer, beside the fields above.
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<Samples>,
    /// The kernels that have a count of operations, by type, data type and shape. The heaviest comes first.
    #[serde(skip)]
    pub shapes: Vec<Heavy>,
    /// What any of the ranks recorded.
    #[serde(skip)]
    pub has: Has,
    #[serde(skip)]
    pub is_benchmark: bool,
    /// Some rank was read from exported text files.
    #[serde(skip)]
    pub is_from_text: bool,
    /// No stream or kernel is left out by its number or name.
    #[serde(skip)]
    pub has_all_work: bool,
    #[serde(skip)]
    pub waits: Waits,
}

#[derive(Debug, Serialize)]
pub struct DeviceTime {
    pub rank: u32,
    pub device: u16,
    /// `2`, or `2/1` for device 1 of a rank with several.
    #[serde(skip)]
    pub label: String,
    #[serde(flatten)]
    pub time: Breakdown,
    pub starved_ns: Nanos,
    pub steps: usize,
    pub waited_ns: Nanos,
    pub kept_waiting_ns: Nanos,
    /// The rank that it waited for longest.
    pub waits_for: Option<u32>,
    pub capture: u32,
    pub chip: Option<String>,
    #[serde(skip)]
    pub is_gpu: bool,
    #[serde(skip)]
    pub has_kernels: bool,
    pub peak_tflops: Option<f64>,
    pub peak_gb_per_s: Option<f64>,
    pub mfu: Option<f64>,
}

/// Set-up and the time whose records are lost belong to the duration, but to none of the three parts.
#[derive(Serialize)]
pub struct MeanTime {
    #[serde(flatten)]
    pub time: Breakdown,
    pub setup_ns: Nanos,
    pub lost_ns: Nanos,
}

impl Top {
    /// Merge the summaries of several ranks first, as with `collect`. Their order does not matter.
    pub fn new(summary: &Summary, by: By) -> Self {
        let job = JobGraph::new(summary.workers.iter().map(|worker| &worker.digest).collect());
        let (workers, waits) = (&summary.workers, Waits::of(&job, summary.workers.len()));
        let (mut kernels, shapes) = (heaviest(&regroup(&summary.kernels, by)), shapes::compared(summary));
        shapes::add_savings(&mut kernels, &shapes, by);
        let unattributed = kernels.iter().find(|group| group.key.name.as_deref() == Some(UNATTRIBUTED));
        let mut top = Self {
            schema_version: SCHEMA_VERSION,
            ranks: workers.chunk_by(|a, b| a.rank == b.rank).count(),
            start_ns: workers.iter().map(|worker| worker.start).min().unwrap_or(0),
            time: Breakdown::sum(workers.iter().map(|worker| worker.time)),
            setup: Breakdown::sum(workers.iter().map(|worker| worker.setup)),
            kernel_count: kernels.iter().map(|group| group.count).sum(),
            by,
            unattributed_share: (by.is_place() && by != By::Capture)
                .then(|| unattributed.map_or(0.0, |group| group.share)),
            mfu: steps::mfu(workers, |_| true),
            findings: Vec::new(),
            phases: steps::phases(workers),
            kernels,
            collectives: heaviest(&regroup(&summary.collectives, by)),
            idle: Idle::by_cause(&summary.idle),
            gaps: summary.gaps.clone(),
            modules: if by == By::Module { summary.modules.clone() } else { Vec::new() },
            captures: Vec::new(),
            devices: devices(workers, &waits),
            groups: job.groups(),
            steps: steps::mean_of_devices(workers),
            baseline: summary.samples.baseline(),
            shapes,
            has: workers.iter().map(|worker| worker.has).fold(Has::default(), Has::union),
            is_benchmark: workers.iter().all(|worker| worker.is_benchmark),
            is_from_text: workers.iter().any(|worker| worker.is_from_text),
            has_all_work: workers.iter().all(|worker| worker.has_all_work),
            waits,
        };
        if by == By::Capture {
            sweep::add(&mut top, summary);
        }
        top.findings = findings::of(&top, summary, &job);
        top
    }

    /// Puts the paths that the user gave into each finding's command, and the variants into their order.
    pub fn name_inputs(&mut self, paths: &[&Path]) {
        self.findings.iter_mut().for_each(|finding| finding.name_inputs(paths));
        sweep::follow_order(&mut self.captures, paths);
    }

    /// Keeps the first `rows` of the kernels, the collectives, the causes of idle time and the gaps.
    pub fn truncate(&mut self, rows: usize) {
        self.kernels.truncate(rows);
        self.collectives.truncate(rows);
        self.idle.truncate(rows);
        self.gaps.truncate(rows);
    }

    pub fn device_of(&self, gap: &Gap) -> Option<&DeviceTime> {
        self.devices.iter().find(|one| (one.capture, one.device) == (gap.capture, gap.device))
    }

    /// A sum over the devices, as the time of the mean one.
    pub fn per_device(&self, time: Nanos) -> Nanos {
        time / self.devices.len().max(1) as Nanos
    }

    /// Where the time of the mean device went.
    pub fn mean_time(&self) -> MeanTime {
        let [all, setup] = [self.time, self.setup].map(|time| time.divided(self.devices.len()));
        let lost = self.idle.iter().filter(|row| row.kind == IdleKind::Lost);
        let lost_ns = self.per_device(total(lost.map(|row| row.total_ns)));
        let time = Breakdown {
            computing_ns: all.computing_ns - setup.computing_ns,
            exposed_ns: all.exposed_ns - setup.exposed_ns,
            idle_ns: (all.idle_ns - setup.idle_ns - lost_ns).max(0),
            ..all
        };
        MeanTime { time, setup_ns: setup.duration_ns, lost_ns }
    }

    /// A sum over the devices, as the time of one step of one. A device without steps counts as having one.
    pub fn per_step(&self, time: Nanos) -> Nanos {
        time / total(self.devices.iter().map(|device| device.steps.max(1) as Nanos)).max(1)
    }

    /// A sum over the devices, as a share of their time outside set-up.
    pub fn share_of_work(&self, time: Nanos) -> f64 {
        share(time, self.time.duration_ns - self.setup.duration_ns)
    }

    /// How much was selected.
    pub fn extent(&self) -> String {
        let collectives = self.collectives.iter().map(|group| group.count).sum();
        let devices = if self.devices.len() == self.ranks { 0 } else { self.devices.len() as u64 };
        let sizes = [self.ranks as u64, devices, self.steps.len() as u64, self.kernel_count, collectives];
        let step = if self.steps.iter().any(|step| step.inferred) { "inferred step" } else { "step" };
        let named = sizes.into_iter().zip(["rank", "device", step, "kernel", "collective"]);
        named.filter(|&(size, _)| size > 0).map(|(size, noun)| counted(size, noun)).collect::<Vec<_>>().join(" · ")
    }
}

fn devices(workers: &[Worker], waits: &Waits) -> Vec<DeviceTime> {
    let has_several = workers.windows(2).any(|pair| pair[0].rank == pair[1].rank && pair[0].device != pair[1].device);
    let describe = |(place, worker): (usize, &Worker)| {
        let (waiting, Worker { rank, device, .. }) = (waits.each.get(place).copied().unwrap_or_default(), worker);
        let label = if has_several { format!("{rank}/{device}") } else { rank.to_string() };
        DeviceTime {
            rank: *rank,
            device: *device,
            label: if worker.repeat > 0 { format!("{label} (profile {})", worker.repeat + 1) } else { label },
            time: worker.time,
            starved_ns: worker.starved,
            steps: worker.steps.len(),
            waited_ns: waiting.waited,
            kept_waiting_ns: waiting.kept_waiting,
            waits_for: waiting.mostly_for.map(|(awaited, _)| workers[awaited].rank),
            capture: worker.capture,
            chip: worker.chip.clone(),
            is_gpu: worker.is_gpu,
            has_kernels: worker.has.contains(Fact::Kernels),
            peak_tflops: worker.peak_flops.map(|peak| peak as f64 / 1e12),
            peak_gb_per_s: worker.peak_bandwidth.map(|peak| peak as f64 / 1e9),
            mfu: steps::mfu(std::slice::from_ref(worker), |_| true),
        }
    };
    workers.iter().enumerate().map(describe).collect()
}
