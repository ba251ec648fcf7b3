//! Checks the parts of a profile against its settings and against each other.

use npuprof_capture::Code;
use npuprof_format::torch::{self, Head, MemoryUsage, OpRange, PythonEvent, PythonName, QueueMark};

use crate::TorchProfile;

const MISSING_PART: Code =
    Code::loss("missing-activity", "the rest was used; if this is a copy, copy the whole *_ascend_pt folder");

pub(crate) fn check(torch: &TorchProfile) {
    let (health, folder) = (&torch.profile.health, torch.path.join(torch::FOLDER));
    if torch.settings.wants_npu && !torch.has_capture() {
        health.find(&MISSING_PART, &torch.path, "NPU activity was profiled, but there is no PROF_* folder");
    }
    let has = |file: &str| folder.join(file).metadata().is_ok_and(|status| status.len() > 0);
    let files = [OpRange::FILE, QueueMark::FILE, MemoryUsage::FILE, PythonEvent::FILE, PythonName::FILE];
    if torch.settings.wants_cpu && !files.into_iter().any(has) {
        return health.find(&MISSING_PART, &folder, "CPU activity was profiled, but this folder is missing or empty");
    }
    let expect = |file: &str, is_expected: &dyn Fn() -> bool, why: &str| {
        if !has(file) && is_expected() {
            health.find(&MISSING_PART, &folder.join(file), format!("it is missing or empty, although {why}"));
        }
    };
    expect(OpRange::FILE, &|| torch.settings.wants_cpu, "CPU activity was profiled");
    expect(PythonEvent::FILE, &|| has(PythonName::FILE), "the names of Python's functions were written");
    expect(MemoryUsage::FILE, &|| torch.settings.wants_memory && allocates(torch), "profile_memory was on");
    expect(
        QueueMark::FILE,
        &|| has(OpRange::FILE) && has_task_queue(torch),
        "kernels were launched by a thread that runs no operators",
    );
}

/// Whether an operator made a tensor on an NPU.
fn allocates(torch: &TorchProfile) -> bool {
    torch.framework.ops.kinds.iter().any(|kind| &torch.profile.strings[kind.name] == "empty_tensor")
}

/// Without the task queue, the threads that run PyTorch's operators launch the kernels themselves.
fn has_task_queue(torch: &TorchProfile) -> bool {
    let (profile, kinds) = (&torch.profile, &torch.framework.ops.kinds);
    let operators = kinds.iter().filter(|kind| profile.strings[kind.name].contains("::"));
    let threads: rustc_hash::FxHashSet<_> = operators.map(|kind| kind.thread).collect();
    let launches = profile.devices.iter().flat_map(|device| &device.launches);
    let eager = launches.filter(|launch| launch.operator.is_some() && launch.model == npuprof_capture::NO_ID);
    let mut launching = eager.filter_map(|launch| Some(profile.host.call(launch.call?).thread)).peekable();
    !threads.is_empty() && launching.peek().is_some() && launching.all(|thread| !threads.contains(&thread))
}
