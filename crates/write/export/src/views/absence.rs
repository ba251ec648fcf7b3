//! Says why a table that a user may expect is not there, with the options of the profiler that took the capture.
//!
//! A reason names an option only if the capture says that it was off. Otherwise it says what the data lacks.

use npuprof_capture::{Device, NO_ID, Profile, Setting, Sym};

const NO_RAW_DATA: &str = "the capture's data folders are missing or empty";

pub(super) fn explain(profile: &Profile) {
    explain_tasks(profile);
    explain_graphs(profile);
    if profile.host.shown_calls().next().is_none() {
        profile.health.absent("api_statistic", why(profile, Setting::Calls, "the host's data has no call"));
    }
    if profile.session.host.is_none() || profile.markers.host.is_empty() {
        let no_markers = "the host's data has no mark or range in the domains that were collected";
        profile.health.absent("msprof_tx", why(profile, Setting::Markers, no_markers));
    }
    let mut collectives = profile.devices.iter().flat_map(|device| &device.comm.collectives).peekable();
    if collectives.peek().is_some() && (is_level_0(profile) || collectives.all(|one| one.op_type == Sym::NA)) {
        let no_types = "the host's data has no type of a collective";
        profile.health.absent("communication_statistic", why(profile, Setting::Level1, no_types));
    }
}

/// That a setting was off, or that the raw data is gone, or else `lack`.
pub fn why(profile: &Profile, setting: Setting, lack: &str) -> String {
    let session = &profile.session;
    match session.setting(setting) {
        Some(false) => format!("it was not collected; use {}", session.option_for(setting)),
        _ if !session.has_raw_data() => NO_RAW_DATA.into(),
        _ => lack.into(),
    }
}

fn is_level_0(profile: &Profile) -> bool {
    profile.session.sites().any(|site| site.is_level_0())
}

/// Why `op_summary` has no rows, if it has none.
pub fn why_no_kernels(profile: &Profile) -> Option<String> {
    let has_rows = |device: &Device| {
        !device.comm.collectives.is_empty() || device.tasks.iter().any(|task| profile.kernel(device, task).is_some())
    };
    let unlinked = || "no task that ran is a kernel whose launch the host reported".into();
    (!profile.devices.iter().any(has_rows)).then(|| why_no_tasks(profile).unwrap_or_else(unlinked))
}

fn why_no_tasks(profile: &Profile) -> Option<String> {
    let lack =
        if profile.devices.is_empty() { "the capture has no device_N folder" } else { "no device logged a whole task" };
    profile.devices.iter().all(|device| device.tasks.is_empty()).then(|| why(profile, Setting::TaskTimes, lack))
}

fn explain_tasks(profile: &Profile) {
    if let Some(why) = why_no_tasks(profile) {
        profile.health.absent("task_time", why);
    }
    if let Some(why) = why_no_kernels(profile) {
        profile.health.absent("op_summary", &why);
        profile.health.absent("op_statistic", why);
    } else if profile.host.operators.iter().all(|operator| operator.op_type == Sym::NA) {
        profile.health.absent("op_statistic", why(profile, Setting::Level1, "the host's data has no type of a kernel"));
    }
}

/// Only a job that ran a graph is expected to have most of these.
fn explain_graphs(profile: &Profile) {
    let (health, graphs, devices) = (&profile.health, &profile.host.graph, &profile.devices);
    if devices.is_empty() {
        return;
    }
    let is_pytorch = profile.session.is_pytorch;
    let ran_graph = devices.iter().flat_map(|device| &device.launches).any(|launch| launch.model != NO_ID);
    if devices.iter().all(|device| device.graph.iterations.all().is_empty()) {
        let why = match (is_pytorch, ran_graph) {
            _ if !profile.session.has_raw_data() => NO_RAW_DATA,
            (true, _) => {
                "the device logged no iteration; `npuprof torch` writes PyTorch's steps to step_trace_time.csv"
            }
            (_, true) => {
                "the device logged no whole iteration; collect a whole call of a graph that the graph engine runs"
            }
            _ => {
                "the device logged no iteration; it does for the graph engine's graphs and for aclprofGetStepTimestamp"
            }
        };
        health.absent("step_trace", why);
    }
    if ran_graph && graphs.fusions.is_empty() {
        health.absent("fusion_op", "no fused operator was reported; the graph engine reports them as it loads a model");
    }
    if ran_graph && graphs.static_memory.is_empty() {
        let option = if is_pytorch { "profile_memory=True" } else { "--task-memory=on" };
        health.absent("static_op_mem", format!("it needs a static graph that is loaded under {option}"));
    }
    if devices.iter().all(|device| device.graph.ai_cpu.kernels.is_empty()) {
        health.absent("aicpu", why(profile, Setting::AiCpu, "the AI CPU reported no kernel"));
    }
}
