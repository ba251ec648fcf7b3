//! The importer of raw data: a `PROF_*` or `*_ascend_pt` folder becomes a [`Trace`].

#![forbid(unsafe_code)]

mod collectives;
mod counters;
mod device;
mod host;
mod markers;
mod memory;
mod series;
mod steps;

use std::path::Path;

use npuprof_base::{Error, Progress};
use npuprof_capture::{LoadOptions, Profile};
use npuprof_model::{Fact, HostBuilder, Needs, Trace, TraceId};
use npuprof_torch::framework::Framework;
use npuprof_torch::{Detail, TorchProfile, is_profile};

/// A folder of raw data, read with every detail that the vendor's files need.
pub enum Raw {
    Capture(Box<Profile>),
    Torch(Box<TorchProfile>),
}

impl Raw {
    pub fn load(path: &Path, detail: Detail, progress: &Progress) -> Result<Self, Error> {
        if is_profile(path) {
            return Ok(Self::Torch(TorchProfile::load(path, detail, progress)?.into()));
        }
        let options = LoadOptions { progress: progress.clone(), ..LoadOptions::default() };
        Ok(Self::Capture(Profile::load(path, &options)?.into()))
    }

    pub fn profile(&self) -> &Profile {
        match self {
            Self::Capture(profile) => profile,
            Self::Torch(torch) => &torch.profile,
        }
    }

    pub fn torch(&self) -> Option<&TorchProfile> {
        if let Self::Torch(torch) = self { Some(torch) } else { None }
    }

    /// A finished trace that shares its strings and health.
    pub fn trace(&self, id: TraceId, needs: Needs) -> Trace {
        trace_of(self.profile(), self.torch().map(|torch| &torch.framework), id, needs)
    }
}

/// A finished trace of a capture, and of what PyTorch recorded beside it. It shares the profile's strings and health.
pub fn trace_of(profile: &Profile, framework: Option<&Framework>, id: TraceId, needs: Needs) -> Trace {
    let (mut trace, builder) = (without_host(profile, framework, id, needs), HostBuilder::default());
    let spans = host::spans(&builder, profile, framework);
    trace.host = builder.build(spans);
    link_and_finish(&mut trace, framework);
    trace
}

/// Reads the folder that `id` names. Each part of the raw data is freed as soon as the trace has it.
pub fn load(id: TraceId, needs: Needs, progress: &Progress) -> Result<Trace, Error> {
    let detail = if needs.memory { Detail::Unlinked } else { Detail::WithoutMemory };
    let (mut profile, mut framework) = match Raw::load(&id.path, detail, progress)? {
        Raw::Capture(profile) => (*profile, None),
        Raw::Torch(torch) => (torch.profile, Some(torch.framework)),
    };
    let (mut trace, builder) = (without_host(&profile, framework.as_ref(), id, needs), HostBuilder::default());
    profile.devices.clear();
    let spans = host::spans(&builder, &profile, framework.as_ref());
    drop(profile);
    if let Some(framework) = &mut framework {
        (framework.ops, framework.queue, framework.python) = Default::default();
    }
    trace.host = builder.build(spans);
    link_and_finish(&mut trace, framework.as_ref());
    progress.check().map_err(|_| Error::Interrupted)?;
    Ok(trace)
}

fn without_host(profile: &Profile, framework: Option<&Framework>, id: TraceId, needs: Needs) -> Trace {
    let mut trace = Trace::new(id, profile.strings.clone(), profile.health.clone());
    trace.start = profile.session.start;
    if framework.is_some() {
        trace.has.add(Fact::Framework);
    }
    device::add_all(&mut trace, profile, needs);
    steps::add(&mut trace, profile);
    trace.markers = markers::of(profile);
    series::add(&mut trace, profile, needs);
    if needs.memory {
        memory::add_of_graph_engine(&mut trace, profile);
    }
    trace
}

fn link_and_finish(trace: &mut Trace, framework: Option<&Framework>) {
    host::link_launches(trace);
    if let Some(framework) = framework {
        memory::add_of_framework(trace, &framework.memory);
    }
    trace.finish();
}
