//! Tells kernels from the other tasks of a stream.

use npuprof_model::{Op, TaskKind};

/// The kinds of core, as level 1 names them.
const CORES: [&str; 9] =
    ["AI_CORE", "AI_VECTOR_CORE", "AI_CPU", "MIX_AIC", "MIX_AIV", "FFTS_PLUS", "DSA_SQE", "DVPP", "FUSION"];
const COMMUNICATION: [&str; 2] = ["COMMUNICATION", "HCCL"];
/// Operators of these types are steps of another operator, and have no row in the tables of kernels.
const AUXILIARY: [&str; 3] = ["WRITE_BACK", "INVALID", "HCCL_AI_CPU"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Kernel,
    Task(TaskKind),
}

impl Work {
    /// What a task is that ran an operator of this name on this type of core.
    pub fn of_operator(name: &str, core: &str) -> Self {
        let is_auxiliary = AUXILIARY.contains(&core) || COMMUNICATION.contains(&core) && !name.ends_with("AivKernel");
        match is_auxiliary {
            false => Self::Kernel,
            true if Op::name_communicates(name) => Self::Task(TaskKind::Other),
            true => Self::Task(TaskKind::KernelPart),
        }
    }

    /// What an event of a timeline's stream is. One that ran no operator is named after a type of task.
    pub fn of_event(name: &str, task_type: &str) -> Self {
        let runs_operators = core_of(task_type).is_some()
            || AUXILIARY.contains(&task_type)
            || task_type.starts_with("KERNEL_")
            || matches!(task_type, "AIV_SQE" | "AIC" | "AIV" | "N/A");
        if runs_operators && name != task_type && !name.starts_with("KERNEL_") {
            Self::of_operator(name, task_type)
        } else {
            Self::Task(TaskKind::of_name(name))
        }
    }
}

/// The kind of core that runs a type of task. Level 0 only tells which tasks run on the AI CPU.
pub fn core_of(task_type: &str) -> Option<&str> {
    match task_type {
        "KERNEL_AICPU" => Some("AI_CPU"),

        "HCCL" | "COMMUNICATION" => Some("COMMUNICATION"),
        _ => CORES.contains(&task_type).then_some(task_type),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_task_with_an_operators_name_is_a_kernel() {
        assert_eq!(Work::of_event("aclnnAdd_AddAiCore_Add", "KERNEL_AIVEC"), Work::Kernel);
        assert_eq!(Work::of_event("aclnnDropoutGenMaskV2_DSA", "DSA_SQE"), Work::Kernel);
        assert_eq!(Work::of_event("AivKernel", "COMMUNICATION"), Work::Kernel);
        assert_eq!(Work::of_event("KERNEL_AICPU", "KERNEL_AICPU"), Work::Task(TaskKind::Other));
        assert_eq!(Work::of_event("MEMCPY_ASYNC", "SDMA_SQE"), Work::Task(TaskKind::Copy));
        assert_eq!(Work::of_event("EVENT_RECORD", "PLACE_HOLDER_SQE"), Work::Task(TaskKind::Record));
        assert_eq!(Work::of_event("Conv2D", "WRITE_BACK"), Work::Task(TaskKind::KernelPart));
    }
}
