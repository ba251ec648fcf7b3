//! Narrows an export to some iterations of one model.

use std::ops::RangeInclusive;

use npuprof_base::Error;
use npuprof_base::intervals::{Interval, Intervals};
use npuprof_base::ranges;

use super::{Iteration, Iterations};
use crate::{Device, Host, Launch, NO_ID, Reader, Site, Task};

/// The iterations to export.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Selection {
    /// By default the one with the most iterations.
    pub model: Option<u32>,
    /// By default the model's first.
    pub first: Option<u32>,
    pub count: u32,
}

impl Selection {
    pub(crate) fn apply(&self, reader: &Reader, host: &mut Host, devices: &mut [Device]) -> Result<(), Error> {
        let all: Vec<_> = devices.iter().map(|device| &device.graph.iterations).collect();
        let (model, ids) =
            self.resolve(&all).map_err(|(cause, remedy)| Error::Input { path: reader.path.clone(), cause, remedy })?;
        host.graph.selected = (model != NO_ID).then(|| host.graph.model_names.get(&model).copied().unwrap_or_default());
        for (device, site) in devices.iter_mut().zip(&reader.session.devices) {
            for iteration in &mut device.graph.iterations.0 {
                iteration.is_hidden = iteration.model != model || !ids.contains(&iteration.id);
            }
            narrow(reader, site, device, model);
        }
        let windows: Vec<_> = devices.iter().filter_map(|device| host_time(&device.graph.iterations)).collect();
        host.retain_shown(|call| windows.iter().any(|window| call.start <= window.end && window.start <= call.end));
        Ok(())
    }

    /// The model and its iterations, or else what is wrong and what there is to choose from.
    pub fn resolve(&self, devices: &[&Iterations]) -> Result<(u32, RangeInclusive<u32>), (String, String)> {
        let Some(busiest) = Iterations::busiest_model(devices.iter().copied()) else {
            let remedy = "leave out --model-id and --iteration-id; only graphs and marked steps have iterations";
            return Err(("there are no iterations".into(), remedy.into()));
        };
        let model = self.model.unwrap_or(busiest);
        let ids: Vec<_> = devices.iter().flat_map(|device| device.of(model)).map(|iteration| iteration.id).collect();
        let Some(&lowest) = ids.iter().min() else {
            let models = ranges(devices.iter().flat_map(|device| device.models()));
            return Err((format!("there is no model {model}"), format!("give --model-id one of: {models}")));
        };
        let first = self.first.unwrap_or(lowest);
        let last = first.saturating_add(self.count.saturating_sub(1));
        match [first, last].into_iter().find(|id| !ids.contains(id)) {
            Some(id) => Err((
                format!("model {model} has no iteration {id}"),
                format!("choose among its iterations: {}", ranges(ids)),
            )),
            None => Ok((model, first..=last)),
        }
    }
}

/// Keeps what ran within the iterations that are not hidden.
fn narrow(reader: &Reader, site: &Site, device: &mut Device, model: u32) {
    let Device { graph, tasks, launches, counters, .. } = device;
    let spans: Intervals = graph.iterations.shown().map(|iteration| iteration.span).collect();
    let around = |time| spans.get(spans.partition_point(|span| span.end < time)).filter(|span| span.start <= time);
    // The task that logs an iteration's end outlasts it. The vendor counts it in only with the older scheduler.
    let closing = (!site.chip.has_stars()).then(|| reader.strings.intern("PROFILER_TRACE_EX"));
    let is_kept = |task: &Task| {
        let launch = &launches[task.launch as usize];
        let may_outlast = closing.is_some() && launch.host_type == closing;
        around(task.start).is_some_and(|span| task.end <= span.end || may_outlast) && launch.may_serve(model)
    };
    counters.retain_tasks(&tasks.iter().map(is_kept).collect::<Vec<_>>());
    tasks.retain(is_kept);
    graph.ai_cpu.kernels.retain(|kernel| around(kernel.span.start).is_some_and(|span| kernel.span.end <= span.end));
}

/// When the host worked on the iterations that are not hidden: it prepares the first once the one before has ended.
fn host_time(iterations: &Iterations) -> Option<Interval> {
    let (first, last) = (iterations.shown().next()?, iterations.shown().last()?);
    let is_earlier = |other: &&Iteration| other.is_step() == first.is_step() && other.span.end < first.span.start;
    let start = iterations.all().iter().rfind(is_earlier).map_or(0, |earlier| earlier.span.end);
    Some(Interval { start, end: last.span.end })
}

impl Launch {
    /// Whether a run of it during an iteration of `model` is part of that, and not of another graph's beside it.
    pub fn may_serve(&self, model: u32) -> bool {
        self.model == model || self.model == NO_ID || model == NO_ID
    }
}
