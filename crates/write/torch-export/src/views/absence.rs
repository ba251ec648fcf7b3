//! Says why a file that a user may expect is not there, with the options of torch_npu's profiler.

use npuprof_capture::Setting;
use npuprof_export::views::absence::why_no_kernels;
use npuprof_sink::Views;
use npuprof_torch::{Level, TorchProfile};

/// The capture's outputs that torch_npu does not write, or writes from other data or under another name.
const NOT_PASSED_ON: [&str; 9] = [
    "fusion_op",
    "static_op_mem",
    "step_trace",
    "msprof_tx",
    "aicpu",
    "communication_statistic",
    "op_summary",
    "operator_memory",
    "npu_module_mem",
];

/// Call it after the capture's own views have given their reasons.
pub(super) fn explain(torch: &TorchProfile, views: &Views) {
    let (profile, settings) = (&torch.profile, &torch.settings);
    let health = &profile.health;
    health.revise_absent(|output| {
        (!NOT_PASSED_ON.contains(&output)).then(|| output.replace("op_summary", "kernel_details"))
    });
    let no_device_tables = match settings.level {
        _ if !torch.has_capture() && settings.wants_npu => Some("the profile's PROF_* folder is missing".into()),
        _ if !torch.has_capture() => {
            Some("the profile has no PROF_* folder; add ProfilerActivity.NPU to its activities".into())
        }
        Level::None => Some(format!("profiled at Level_none; use {}", profile.session.option_for(Setting::TaskTimes))),
        _ => why_no_kernels(profile),
    };
    let lacks_table = |name| !views.summaries.iter().any(|table| table.name == name && table.has_rows());
    if let Some(why) = no_device_tables {
        health.absent("kernel_details", &why);
        health.absent("step_trace_time", why);
    } else if views.wanted.summaries && lacks_table("step_trace_time") {
        health.absent("step_trace_time", "no device computed or communicated during a step");
    }
    if torch.has_capture() && settings.level < Level::One {
        for output in ["op_statistic", "api_statistic"] {
            health.absent(output, format!("it needs {} or higher", profile.session.option_for(Setting::Level1)));
        }
    }
    if torch.framework.ops.all.is_empty() {
        let why = match settings.wants_cpu {
            true => "FRAMEWORK/ is missing, or has no operator",
            false => "no operator was recorded; add ProfilerActivity.CPU to the activities",
        };
        health.absent("operator_details", why);
    }
    if views.wanted.summaries && lacks_table("operator_memory") {
        let why = match settings.wants_memory {
            true => "the profile's data has no allocation",
            false => "no allocation was recorded; profile with profile_memory=True",
        };
        health.absent("operator_memory", why);
    }
}
