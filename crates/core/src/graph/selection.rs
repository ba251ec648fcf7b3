//! Narrows an export to some iterations of one model.

use npuprof_base::intervals::{Interval, Intervals};

use super::{Iterations, ranges};
use crate::{Device, Host, LoadError, NO_ID, Reader, Site, Task};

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
    pub(crate) fn apply(&self, reader: &Reader, host: &mut Host, devices: &mut [Device]) -> Result<(), LoadError> {
        let all: Vec<_> = devices.iter().map(|device| &device.graph.iterations).collect();
        let (model, ids) = self.resolve(&all).map_err(|(cause, remedy)| LoadError::Selection {
            path: reader.path.clone(),
            cause,
            remedy,
        })?;
        host.graph.selected = (model != NO_ID).then(|| host.graph.model_names.get(&model).copied().unwrap_or_default());
        let mut host_time = Vec::new();
        for (device, site) in devices.iter_mut().zip(&reader.session.devices) {
            for iteration in &mut device.graph.iterations.0 {
                iteration.is_hidden = iteration.model != model || !ids.contains(&iteration.id);
            }
            host_time.extend(narrow(device, site, model));
        }
        let host_time: Intervals = host_time.into_iter().collect();
        host.retain_shown(|call, _| {
            host_time.within(Interval { start: call.start - 1, end: call.end + 1 }).next().is_some()
        });
        Ok(())
    }

    /// The model and its iterations, or else what is wrong and what there is to choose from.
    pub fn resolve(&self, devices: &[&Iterations]) -> Result<(u32, std::ops::RangeInclusive<u32>), (String, String)> {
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

/// Keeps what ran in the iterations that are not hidden, and returns the time in which the host worked on them.
fn narrow(device: &mut Device, site: &Site, model: u32) -> Option<Interval> {
    let Device { graph, tasks, launches, .. } = device;
    let shown = || graph.iterations.all().iter().filter(|iteration| !iteration.is_hidden);
    let start = shown().map(|iteration| iteration.span.start).min();
    let span = start.zip(shown().next_back()).map(|(start, last)| Interval { start, end: last.span.end });
    let holds = |time| span.is_some_and(|span| span.start <= time && time <= span.end);
    // As in the vendor's export, a task that outlasts the iterations is theirs only where the older scheduler logs it.
    let is_kept = |task: &Task| {
        let owner = launches[task.launch as usize].model;
        holds(task.start)
            && (holds(task.end) || !site.chip.has_stars())
            && (owner == model || owner.max(model) == NO_ID)
    };
    tasks.retain(is_kept);
    graph.ai_cpu.kernels.retain(|kernel| holds(kernel.span.start) && holds(kernel.span.end));
    // The host prepares an iteration once the one before has ended.
    let span = span?;
    let earlier =
        graph.iterations.all().iter().rfind(|other| other.is_step() == (model == NO_ID) && other.span.end < span.start);
    Some(Interval { start: earlier.map_or(0, |other| other.span.end), end: span.end })
}
