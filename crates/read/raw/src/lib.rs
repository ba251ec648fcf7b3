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
    let mut trace = assemble(profile, framework.map(host::count_spans), id, needs, |spans| {
        if let Some(framework) = framework {
            spans.add_queue(framework);
            spans.add_python(framework);
            spans.add_operators(framework);
        }
    });
    link_and_finish(&mut trace, profile.host.calls.len(), framework);
    trace
}

/// Reads the folder that `id` names. Each part of PyTorch's records is freed as soon as the trace has it.
pub fn load(id: TraceId, needs: Needs, progress: &Progress) -> Result<Trace, Error> {
    let detail = if needs.memory { Detail::Unlinked } else { Detail::WithoutMemory };
    let (profile, mut framework) = match Raw::load(&id.path, detail, progress)? {
        Raw::Capture(profile) => (*profile, None),
        Raw::Torch(torch) => (torch.profile, Some(torch.framework)),
    };
    let mut trace = assemble(&profile, framework.as_ref().map(host::count_spans), id, needs, |spans| {
        if let Some(framework) = &mut framework {
            spans.add_queue(framework);
            framework.queue = Default::default();
            spans.add_python(framework);
            framework.python = Default::default();
            spans.add_operators(framework);
            framework.ops = Default::default();
        }
    });
    let calls = profile.host.calls.len();
    rayon::join(|| link_and_finish(&mut trace, calls, framework.as_ref()), || drop(profile));
    progress.check().map_err(|_| Error::Interrupted)?;
    Ok(trace)
}

/// Makes the devices and the host's tree at the same time. `add_framework` adds `framework_spans`, if there are some.
fn assemble(
    profile: &Profile,
    framework_spans: Option<usize>,
    id: TraceId,
    needs: Needs,
    add_framework: impl FnOnce(&mut SpanList) + Send,
) -> Trace {
    let build_host = || {
        let builder = HostBuilder::default();
        let mut spans = SpanList::new(&builder, profile, framework_spans.unwrap_or(0));
        add_framework(&mut spans);
        spans.add_calls(profile);
        let spans = spans.into_spans();
        builder.build(spans)
    };
    let (host, trace) = rayon::join(build_host, || without_host(profile, framework_spans.is_some(), id, needs));
    Trace { host, ..trace }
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

fn link_and_finish(trace: &mut Trace, calls: usize, framework: Option<&Framework>) {
    host::link_launches(trace, calls);
    if let Some(framework) = framework {
        memory::add_of_framework(trace, &framework.memory);
    }
    trace.finish();
}
