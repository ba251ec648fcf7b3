//! Graphs: their step traces, their fused operators and planned memory, and the AI CPU's tables.

mod ai_cpu;
mod models;
mod step_trace;

use npuprof_capture::{NO_ID, Profile};
use npuprof_sink::Views;

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    views.summary(|| step_trace::table(&profile.devices));
    views.summary(|| models::fusion_op(&profile.host.graph));
    views.summary(|| models::static_op_mem(&profile.host.graph));
    for (device, site) in profile.devices_with_sites() {
        views.lane(|| step_trace::lane(device, site));
        views.summary(|| ai_cpu::kernels(device));
        views.summary(|| ai_cpu::queue_events(device));
        views.summary(|| ai_cpu::dequeues(device));
    }
    explain_absences(profile);
}

/// Only a job that ran a graph is expected to have most of these.
fn explain_absences(profile: &Profile) {
    let (health, graphs, devices) = (&profile.health, &profile.host.graph, &profile.devices);
    if devices.is_empty() {
        return;
    }
    let ran_graph = devices.iter().flat_map(|device| &device.launches).any(|launch| launch.model != NO_ID);
    if devices.iter().all(|device| device.graph.iterations.all().is_empty()) {
        let why = match ran_graph {
            true => "the device logged no whole iteration; collect a whole call of a graph that the graph engine runs",
            false => "the application ran no graph and marked no steps",
        };
        health.absent("step_trace", why);
    }
    if ran_graph && graphs.fusions.is_empty() {
        health.absent("fusion_op", "no fused operator was reported; the graph engine reports them as it loads a model");
    }
    if ran_graph && graphs.static_memory.is_empty() {
        health.absent("static_op_mem", "it needs a static graph that is loaded under --task-memory=on");
    }
    let was_collected = profile.session.devices.iter().any(|site| site.sample.is_on("aicpuTrace"));
    if devices.iter().all(|device| device.graph.ai_cpu.kernels.is_empty()) {
        health.absent(
            "aicpu",
            if was_collected { "the AI CPU reported no kernel" } else { "collected without --aicpu=on" },
        );
    }
}
