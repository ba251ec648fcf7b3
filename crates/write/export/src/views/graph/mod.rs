//! Graphs: their step traces, their fused operators and planned memory, and the AI CPU's tables.

mod ai_cpu;
mod models;
mod step_trace;

use npuprof_capture::Profile;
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
}
