//! A training job with tensor, pipeline and data parallelism, into which faults can be planted.

use std::io;
use std::path::Path;

use serde_json::json;

use super::model::{Kernel, WIDTH, Work};
use super::process::Process;
use super::ring::{self, Group, Member, Names};
use super::{Job, Rank};
use crate::torch::Recorder;
use crate::{Span, Time, US};

const MICRO_BATCHES: u32 = 2;
const GRADIENTS: u64 = 4 << 20;

/// How many ranks share a layer, a pipeline and a batch. Tensor ranks are neighbours, and stages are farthest apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub tensor: u32,
    pub pipeline: u32,
    pub data: u32,
}

/// What a fault stretches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slow {
    Chip,
    Kernel(&'static str),
    /// The cores run at a lower clock, and say so.
    Clock,
    Host,
    /// The data loader, which takes 100 µs in each step.
    Loader,
    /// The function `prepare_inputs`, which takes 100 µs in each step.
    Python,
    Link,
    /// The stage of the ranks projects onto the vocabulary, `factor` times.
    Stage,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub what: Slow,
    pub factor: f64,
    /// With none, all have it.
    pub ranks: Vec<u32>,
}

/// The same job always gives the same bytes, and a fault changes nothing but the times that depend on it.
#[derive(Clone, Debug)]
pub struct ParallelJob {
    pub layout: Layout,
    pub steps: u32,
    /// In each stage.
    pub layers: u32,
    pub tokens: u32,
    pub seed: u64,
    /// The data-parallel ranks also share experts.
    pub has_experts: bool,
    /// The metadata tells the roles of the groups.
    pub names_groups: bool,
    pub faults: Vec<Fault>,
}

impl Layout {
    pub fn ranks(self) -> u32 {
        self.tensor * self.pipeline * self.data
    }

    /// The group that a rank has for a role, and its members.
    fn group(self, role: &str, rank: u32) -> (Group, Vec<u32>) {
        let (stride, size) = match role {
            "tp" => (1, self.tensor),
            "pp" => (self.tensor * self.data, self.pipeline),
            _ => (self.tensor, self.data),
        };
        let first = rank - rank / stride % size * stride;
        (Group { name: format!("group_{role}_{first}"), size }, (0..size).map(|place| first + place * stride).collect())
    }
}

impl ParallelJob {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            steps: 2,
            layers: 1,
            tokens: 256,
            seed: 1,
            has_experts: false,
            names_groups: true,
            faults: Vec::new(),
        }
    }

    fn factor(&self, rank: u32, is_meant: impl Fn(Slow) -> bool) -> Option<f64> {
        let faults = self.faults.iter().filter(|fault| fault.ranks.is_empty() || fault.ranks.contains(&rank));
        faults.filter(|fault| is_meant(fault.what)).map(|fault| fault.factor).reduce(|a, b| a * b)
    }

    fn stretch(&self, rank: u32, what: Slow) -> f64 {
        self.factor(rank, |other| other == what).unwrap_or(1.0)
    }

    /// Writes one `*_ascend_pt` folder for each rank into `parent`.
    pub fn write(&self, parent: &Path) -> io::Result<Vec<Rank>> {
        let quiet = Job { counters: false, l2_cache: false, markers: false, step_marks: false, ..Job::default() };
        let job = Job { seed: self.seed, ranks: self.layout.ranks(), in_torch_folder: true, ..quiet };
        let (mut processes, mut recorders): (Vec<_>, Vec<_>) =
            (0..job.ranks).map(|rank| self.start(&job, rank, parent)).unzip();
        let per_stage = job.ranks / self.layout.pipeline;
        let heads = |stage| self.factor(stage * per_stage, |what| what == Slow::Stage).unwrap_or(0.0) as u32;
        let stage = |stage| job.model.stage(&job.hardware, self.layers, self.tokens, heads(stage));
        let stages: Vec<_> = (0..self.layout.pipeline).map(stage).collect();
        let experts = job.model.grouped_experts(&job.hardware, self.tokens);
        let mut steps = vec![Vec::new(); processes.len()];
        for number in 1..=self.steps {
            for (rank, (process, recorder)) in (0..).zip(processes.iter_mut().zip(&mut recorders)) {
                process.begin_step(number);
                let mut spend = |what| process.spend((100.0 * self.stretch(rank, what)) as Time * US);
                recorder.op("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", spend(Slow::Loader));
                let span = spend(Slow::Python);
                recorder.function("train.py(31): prepare_inputs", Span { start: span.start + 20, ..span });
            }
            self.run_step(&mut processes, &stages, &experts);
            for ((process, recorder), steps) in processes.iter_mut().zip(&mut recorders).zip(&mut steps) {
                let step = process.end_step();
                recorder.op(&format!("ProfilerStep#{number}"), step.span);
                steps.push(step);
            }
        }
        recorders.into_iter().try_for_each(|recorder| recorder.finish().map(drop))?;
        processes.into_iter().zip(steps).map(|(process, steps)| Ok(Rank { steps, ..process.finish()? })).collect()
    }

    fn start<'a>(&self, job: &'a Job, rank: u32, parent: &Path) -> (Process<'a>, Recorder) {
        let mut process = Process::new(job, rank, parent);
        process.capture.thread = process.capture.setup.pid;
        (process.host_factor, process.link_factor) = (self.stretch(rank, Slow::Host), self.stretch(rank, Slow::Link));
        process.throttle(self.stretch(rank, Slow::Clock));
        let mut recorder = Recorder::new(process.capture.path().parent().unwrap_or(parent), &process.capture.setup);
        for role in ["tp", "pp", "dp", "ep"].into_iter().filter(|_| self.names_groups) {
            let (group, ranks) = self.layout.group(role, rank);
            let group_rank = ranks.iter().position(|&member| member == rank);
            recorder.metadata["parallel_group_info"][&group.name] =
                json!({"group_name": role, "group_rank": group_rank, "global_ranks": ranks});
        }
        (process, recorder)
    }

    /// All micro-batches go up the stages, and then down again. The way down has the same kernels.
    fn run_step(&self, processes: &mut [Process], stages: &[Vec<Work>], experts: &[Work]) {
        let (pipeline, per_stage) = (self.layout.pipeline, self.layout.tensor * self.layout.data);
        let activations = u64::from(self.tokens * WIDTH);
        for is_forward in [true, false] {
            for place in (0..MICRO_BATCHES).flat_map(|_| 0..pipeline) {
                let stage = if is_forward { place } else { pipeline - 1 - place };
                let ranks = stage * per_stage..(stage + 1) * per_stage;
                self.run(processes, ranks.clone(), &stages[stage as usize]);
                if self.has_experts {
                    self.in_groups(processes, ranks.clone(), ("ep", ring::ALL_TO_ALL), activations);
                    self.run(processes, ranks.clone(), experts);
                    self.in_groups(processes, ranks.clone(), ("ep", ring::ALL_TO_ALL), activations);
                }
                for rank in ranks.filter(|_| place + 1 < pipeline) {
                    let (group, members) = self.layout.group("pp", rank);
                    let member = |group_rank, names| Member {
                        process: members[group_rank as usize] as usize,
                        group_rank,
                        names,
                    };
                    let next = if is_forward { stage + 1 } else { stage - 1 };
                    ring::meet(
                        processes,
                        &group,
                        &[member(stage, ring::SEND), member(next, ring::RECEIVE)],
                        activations,
                    );
                }
            }
        }
        self.in_groups(processes, 0..self.layout.ranks(), ("dp", ring::ALL_REDUCE), GRADIENTS);
    }

    fn run(&self, processes: &mut [Process], ranks: std::ops::Range<u32>, work: &[Work]) {
        for item in work {
            match item {
                Work::AllReduce(elements) => {
                    self.in_groups(processes, ranks.clone(), ("tp", ring::ALL_REDUCE), *elements)
                }
                Work::Kernel(kernel) => {
                    for rank in ranks.clone() {
                        let is_meant = |what| {
                            what == Slow::Chip
                                || matches!(what, Slow::Kernel(name) if *name == *kernel.operator.op_type)
                        };
                        let typical = (kernel.typical as f64 * self.factor(rank, is_meant).unwrap_or(1.0)) as Time;
                        processes[rank as usize].kernel(&Kernel { typical, aside: false, ..kernel.clone() });
                    }
                }
            }
        }
    }

    /// One collective in each group of a role that begins among some ranks.
    fn in_groups(
        &self,
        processes: &mut [Process],
        ranks: std::ops::Range<u32>,
        (role, names): (&str, Names),
        elements: u64,
    ) {
        for rank in ranks {
            let (group, members) = self.layout.group(role, rank);
            if members[0] == rank && group.size > 1 {
                let member =
                    |(group_rank, process): (u32, u32)| Member { process: process as usize, group_rank, names };
                ring::meet(processes, &group, &(0..).zip(members).map(member).collect::<Vec<_>>(), elements);
            }
        }
    }
}
