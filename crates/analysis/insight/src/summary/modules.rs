//! The time of each `nn.Module`.

use npuprof_attribution::{Attribution, ModuleId};
use npuprof_model::{Category, Launched, Nanos, SpanId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::coalesce;
use crate::Scope;

/// Each time includes that of the modules inside it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModuleTime {
    pub path: String,
    pub calls: u64,
    pub kernels: u64,
    /// The time of its kernels, forward and backward.
    pub device_ns: Nanos,
    /// The part of `device_ns` that backward operators launched.
    pub backward_ns: Nanos,
    pub communication_ns: Nanos,
    /// How long its forward calls lasted.
    pub host_ns: Nanos,
    /// How long the device was idle while the host was in it.
    pub idle_ns: Nanos,
}

impl ModuleTime {
    pub fn absorb(&mut self, other: &Self) {
        (self.calls, self.host_ns) = (self.calls + other.calls, self.host_ns.saturating_add(other.host_ns));
        self.add_inner(other);
    }

    /// The calls of an inner module lie within its own, so they are not added.
    fn add_inner(&mut self, inner: &Self) {
        self.kernels += inner.kernels;
        self.device_ns = self.device_ns.saturating_add(inner.device_ns);
        self.backward_ns = self.backward_ns.saturating_add(inner.backward_ns);
        self.communication_ns = self.communication_ns.saturating_add(inner.communication_ns);
        self.idle_ns = self.idle_ns.saturating_add(inner.idle_ns);
    }

    pub(super) fn merge_all(modules: &mut Vec<Self>, others: Vec<Self>) {
        modules.extend(others);
        coalesce(modules, |a, b| a.path.cmp(&b.path), Self::absorb);
    }
}

pub(super) fn times(scope: &Scope, attribution: &Attribution, idle: &FxHashMap<ModuleId, Nanos>) -> Vec<ModuleTime> {
    let modules = attribution.modules();
    if modules.is_empty() {
        return Vec::new();
    }
    let mut times = vec![ModuleTime::default(); modules.len()];
    let place = |launched: &Launched| Some(attribution.module(launched.cause?)?.index());
    for (_, kernel) in scope.kernels().filter(|(_, kernel)| !kernel.communicates) {
        let Some(module) = place(&kernel.launched) else { continue };
        let is_backward = kernel.launched.cause.and_then(|cause| attribution.forward(cause)).is_some();
        let (device_ns, backward_ns) = (kernel.span.duration(), if is_backward { kernel.span.duration() } else { 0 });
        times[module].add_inner(&ModuleTime { kernels: 1, device_ns, backward_ns, ..ModuleTime::default() });
    }
    for (module, collective) in scope.collectives().filter_map(|one| Some((place(&one.launched)?, one))) {
        times[module].add_inner(&ModuleTime { communication_ns: collective.span.duration(), ..ModuleTime::default() });
    }
    idle.iter().for_each(|(module, &time)| times[module.index()].idle_ns = time);
    add_calls(scope, attribution, &mut times);
    for (place, module) in modules.iter().enumerate().rev() {
        if let Some(parent) = module.parent {
            let inner = times[place].clone();
            times[parent.index()].add_inner(&inner);
        }
    }
    let named = times.into_iter().zip(modules).map(|(time, module)| ModuleTime { path: module.path.clone(), ..time });
    named.filter(|time| time.calls + time.kernels > 0 || time.communication_ns > 0).collect()
}

fn add_calls(scope: &Scope, attribution: &Attribution, times: &mut [ModuleTime]) {
    let host = &scope.trace.host;
    let windows = scope.host_windows();
    let is_module: Vec<_> = host.kinds().iter().map(|kind| kind.category == Category::Module).collect();
    for (index, span) in host.spans().iter().enumerate().filter(|(_, span)| is_module[span.kind.index()]) {
        let module = attribution.module(SpanId::new(index));
        let is_outermost_call = span.parent.and_then(|parent| attribution.module(parent)) != module;
        let is_selected = windows.as_ref().is_none_or(|windows| windows.place_of(span.start).is_some());
        if let Some(module) = module.filter(|_| is_outermost_call && is_selected) {
            times[module.index()].absorb(&ModuleTime {
                calls: 1,
                host_ns: span.end - span.start,
                ..ModuleTime::default()
            });
        }
    }
}
