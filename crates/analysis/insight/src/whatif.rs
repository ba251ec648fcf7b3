//! The critical path of a job, and its step time after a change.
//!
//! ```text
//! Trace ─► prepare ─► Digests ─► (merged over the ranks) ─► WhatIf
//! ```

use std::path::Path;

use npuprof_attribution::Attribution;
use npuprof_base::{Error, ranges};
use npuprof_causality::{Digest, JobGraph, Options, Target};
pub use npuprof_causality::{Scale, Whom};
use npuprof_model::{Fact, Has, Trace};
use serde::Serialize;

use crate::{Choices, SCHEMA_VERSION, Selection};

/// The graphs of all profiles together have as many steps as fit into this many kernels, which take about 250 MiB.
const REPLAYED_KERNELS: usize = 2 << 20;
const MAX_SUGGESTIONS: usize = 8;

/// What `whatif` keeps of some ranks.
#[derive(Default)]
pub struct Digests {
    /// In order of rank, capture and device.
    workers: Vec<((u32, u32, u16), Digest)>,
    has: Has,
    /// What could have been selected on the ranks where the selection left nothing.
    choices: Choices,
}

/// It serializes to what `whatif --json` prints.
#[derive(Debug, Serialize)]
pub struct WhatIf {
    schema_version: u32,
    #[serde(flatten)]
    pub answer: npuprof_causality::Prediction,
}

impl Digests {
    /// Digests one trace. `profiles` is the number of traces that share the memory.
    pub fn of(trace: &Trace, selection: &Selection, profiles: usize) -> Self {
        let attribution = trace.has.contains(Fact::Modules).then(|| Attribution::of(trace));
        let most_work = REPLAYED_KERNELS / (profiles * trace.devices.len()).max(1);
        let (options, mut workers) =
            (Options { most_work, modules: attribution.as_ref(), has_sites: false }, Vec::new());
        for scope in selection.scopes(trace) {
            if scope.kernels().next().is_some() || scope.collectives().next().is_some() {
                let digest = Digest::of(trace, scope.device, &scope.turns(), &options);
                workers.push(((trace.id.rank, trace.id.capture, scope.device.id), digest));
            }
        }
        let choices = if workers.is_empty() { Choices::of(trace) } else { Choices::default() };
        Self { workers, has: trace.has, choices }
    }

    pub fn merge(&mut self, other: Self) {
        self.workers.extend(other.workers);
        self.workers.sort_by_key(|&(order, _)| order);
        self.has = self.has.union(other.has);
        self.choices.merge(other.choices);
    }

    /// It fails if there are no kernels under `root`, or if a scale names work that is not there.
    pub fn answer(&self, root: &Path, scales: &[Scale]) -> Result<WhatIf, Error> {
        if self.workers.is_empty() {
            return Err(self.choices.refuse(root));
        }
        let job = JobGraph::new(self.workers.iter().map(|(_, digest)| digest).collect());
        if let Some(scale) = scales.iter().find(|scale| job.step().is_some() && !job.has_work_for(scale)) {
            let (cause, remedy) = self.refusal(&job, scale);
            return Err(Error::input(root, cause, remedy));
        }
        let no_kernels = || Error::input(root, "there are no kernels to replay", self.needs(Fact::Kernels));
        Ok(WhatIf { schema_version: SCHEMA_VERSION, answer: job.what_if(scales).ok_or_else(no_kernels)? })
    }

    fn needs(&self, fact: Fact) -> String {
        format!("that needs {}", self.has.how_to_record(fact))
    }

    fn refusal(&self, job: &JobGraph, scale: &Scale) -> (String, String) {
        let replayed = || self.workers.iter().filter(|(_, digest)| digest.nodes() > 0).map(|&((rank, ..), _)| rank);
        if let Whom::Rank(rank) = scale.whom
            && replayed().all(|other| other != rank)
        {
            return (
                format!("no kernels of rank {rank} are there to replay"),
                format!("choose one of the ranks {}", ranges(replayed())),
            );
        }
        let names = job.names_for(&scale.target);
        let choose =
            format!("the heaviest are {}; * stands for any text", names[..names.len().min(MAX_SUGGESTIONS)].join(", "));
        match &scale.target {
            Target::Kernels(glob) => (format!("no kernel has the type {glob:?}"), choose),
            Target::Module(_) if names.is_empty() => ("no modules are recorded".into(), self.needs(Fact::Modules)),
            Target::Module(glob) => (format!("no module is called {glob:?}"), choose),
            Target::Function(glob) => (format!("the host does no work in {glob:?}"), choose),
            Target::Loader => {
                ("the host spends no time in a data loader".into(), "host:GLOB scales any other function".into())
            }
            _ => ("there are no collectives, and so no time on links".into(), "leave out that scale".into()),
        }
    }
}
