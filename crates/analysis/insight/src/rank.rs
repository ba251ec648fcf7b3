//! One rank, loaded, with its steps.

use npuprof_base::Error;
use npuprof_base::intervals::Interval;
use npuprof_base::{Nanos, Progress};
use npuprof_capture::graph::Iterations;
use npuprof_capture::{Device, LoadOptions, NO_ID, Profile};
use npuprof_torch::{Detail, TorchProfile, is_profile};

use crate::Input;

pub struct Rank {
    pub input: Input,
    loaded: Loaded,
    /// For each of the profile's devices.
    steps: Vec<Vec<Step>>,
}

enum Loaded {
    Capture(Box<Profile>),
    Torch(Box<TorchProfile>),
}

/// A step of PyTorch's profiler, or else one that the application marked, or else an iteration of the busiest graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub id: u64,
    /// What starts on the device in this window, its end excluded, belongs to the step.
    pub window: Interval,
    /// Only a PyTorch step has a time on the host.
    pub host: Option<Interval>,
}

impl Rank {
    /// `detail` tells how much of a PyTorch profile's own records to load.
    pub fn load(input: &Input, detail: Detail, progress: &Progress) -> Result<Self, Error> {
        let (loaded, steps) = if is_profile(&input.path) {
            let torch = TorchProfile::load(&input.path, detail, progress)?;
            let steps = match torch_steps(&torch) {
                steps if steps.is_empty() => iterations(&torch.profile),
                steps => vec![steps; torch.profile.devices.len()],
            };
            (Loaded::Torch(torch.into()), steps)
        } else {
            let options = LoadOptions { progress: progress.clone(), ..LoadOptions::default() };
            let profile = Profile::load(&input.path, &options)?;
            let steps = iterations(&profile);
            (Loaded::Capture(profile.into()), steps)
        };
        Ok(Self { input: input.clone(), loaded, steps })
    }

    pub fn id(&self) -> u32 {
        self.input.rank
    }

    pub fn profile(&self) -> &Profile {
        match &self.loaded {
            Loaded::Capture(profile) => profile,
            Loaded::Torch(torch) => &torch.profile,
        }
    }

    pub fn torch(&self) -> Option<&TorchProfile> {
        if let Loaded::Torch(torch) = &self.loaded { Some(torch) } else { None }
    }

    /// Each device with its steps, which are in order and do not overlap.
    pub fn devices(&self) -> impl Iterator<Item = (&Device, &[Step])> {
        self.profile().devices.iter().zip(self.steps.iter().map(Vec::as_slice))
    }

    /// The steps as windows of the host's time: PyTorch's own, or else those of the first device that has some.
    pub fn host_steps(&self) -> Vec<Step> {
        let own = self.torch().map(torch_steps).filter(|steps| !steps.is_empty());
        let steps = own.or_else(|| self.steps.iter().find(|steps| !steps.is_empty()).cloned()).unwrap_or_default();
        disjoint(steps.into_iter().map(|step| Step { window: step.host.unwrap_or(step.window), ..step }))
    }
}

impl Step {
    /// The number of the step that a time falls in.
    pub fn at(steps: &[Self], time: Nanos) -> Option<u64> {
        let step = steps.get(steps.partition_point(|step| step.window.end <= time))?;
        (step.window.start <= time).then_some(step.id)
    }
}

/// A window opens when the host begins the step, so that the wait for its first kernel is part of it.
fn torch_steps(torch: &TorchProfile) -> Vec<Step> {
    disjoint(torch.steps.iter().map(|step| Step {
        id: step.id,
        window: Interval { start: step.host.start.min(step.device.start), end: step.device.end },
        host: Some(step.host),
    }))
}

fn iterations(profile: &Profile) -> Vec<Vec<Step>> {
    let all = || profile.devices.iter().map(|device| &device.graph.iterations);
    let is_marked = all().any(|iterations| iterations.of(NO_ID).next().is_some());
    let model = if is_marked { NO_ID } else { Iterations::busiest_model(all()).unwrap_or(NO_ID) };
    let steps = |iterations: &Iterations| {
        disjoint(iterations.of(model).map(|one| Step { id: one.id.into(), window: one.span, host: None }))
    };
    all().map(steps).collect()
}

/// Opens each window no earlier than the one before it closes.
fn disjoint(steps: impl Iterator<Item = Step>) -> Vec<Step> {
    let mut reached = 0;
    let clip = |step: Step| {
        let start = step.window.start.max(reached);
        reached = step.window.end.max(start);
        Step { window: Interval { start, end: reached }, ..step }
    };
    steps.map(clip).collect()
}
