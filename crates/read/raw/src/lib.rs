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

use self::host::SpanList;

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
        Ok(Self::Capture(load_capture(path, progress)?.into()))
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
    let (mut trace, builder) = (without_host(profile, framework.is_some(), id, needs), HostBuilder::default());
    let mut spans = SpanList::new(&builder, profile, framework);
    if let Some(framework) = framework {
        spans.add_queue(framework);
        spans.add_python(framework);
        spans.add_operators(framework);
    }
    spans.add_calls(profile);
    let spans = spans.into_spans();
    trace.host = builder.build(spans);
    link_and_finish(&mut trace, framework);
    trace
}

/// Reads the folder that `id` names. Each part of the raw data is freed as soon as the trace has it.
pub fn load(id: TraceId, needs: Needs, progress: &Progress) -> Result<Trace, Error> {
    let (mut trace, is_torch) = (None, is_profile(&id.path));
    let mut take_devices = |profile: &mut Profile| {
        trace = Some(without_host(profile, is_torch, id.clone(), needs));
        profile.devices.iter_mut().for_each(|device| (device.tasks, device.counters, device.comm) = Default::default());
    };
    let (mut profile, mut framework) = if is_torch {
        let detail = if needs.memory { Detail::Unlinked } else { Detail::WithoutMemory };
        let torch = TorchProfile::load_with(&id.path, detail, progress, take_devices)?;
        (torch.profile, Some(torch.framework))
    } else {
        let mut profile = load_capture(&id.path, progress)?;
        take_devices(&mut profile);
        (profile, None)
    };
    profile.devices.clear();
    let (mut trace, builder) = (trace.expect("the devices were taken"), HostBuilder::default());
    let mut spans = SpanList::new(&builder, &profile, framework.as_ref());
    if let Some(framework) = &mut framework {
        spans.add_queue(framework);
        framework.queue = Default::default();
        spans.add_python(framework);
        framework.python = Default::default();
        spans.add_operators(framework);
        framework.ops = Default::default();
    }
    spans.add_calls(&profile);
    let spans = spans.into_spans();
    drop(profile);
    trace.host = builder.build(spans);
    link_and_finish(&mut trace, framework.as_ref());
    progress.check().map_err(|_| Error::Interrupted)?;
    Ok(trace)
}

fn load_capture(path: &Path, progress: &Progress) -> Result<Profile, Error> {
    Profile::load(path, &LoadOptions { progress: progress.clone(), ..LoadOptions::default() })
}

fn without_host(profile: &Profile, is_torch: bool, id: TraceId, needs: Needs) -> Trace {
    let mut trace = Trace::new(id, profile.strings.clone(), profile.health.clone());
    trace.start = profile.session.start;
    if is_torch {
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
