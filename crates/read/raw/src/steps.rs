//! The steps that the application marked on the devices, or else the iterations of its busiest graph.

use npuprof_capture::graph::Iterations;
use npuprof_capture::{NO_ID, Profile};
use npuprof_model::{Step, Trace};

pub(crate) fn add(trace: &mut Trace, profile: &Profile) {
    let all = || profile.devices.iter().map(|device| &device.graph.iterations);
    let is_marked = all().any(|iterations| iterations.of(NO_ID).next().is_some());
    let model = if is_marked { NO_ID } else { Iterations::busiest_model(all()).unwrap_or(NO_ID) };
    for (device, iterations) in trace.devices.iter_mut().zip(all()) {
        device.steps = iterations.of(model).map(|one| Step::on_device(one.id.into(), one.span)).collect();
    }
}
