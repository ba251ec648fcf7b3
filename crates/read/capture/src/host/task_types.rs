//! The runtime's task types. New releases add numbers, so a type is known by its name.

use npuprof_base::Sym;
use npuprof_format::host::level;

use super::operator::Core;
use crate::Reader;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TaskType {
    pub name: Sym,
    /// The core that runs it, if it is a kernel in its own right.
    pub core: Option<Core>,
    /// Inside a launch it runs that launch's operators.
    pub runs_operators: bool,
    /// It is a graph of sub-tasks.
    pub is_ffts_plus: bool,
    pub is_simt: bool,
    pub is_memcpy: bool,
}

impl TaskType {
    pub fn new(reader: &Reader, number: u64) -> Self {
        let name = reader.type_name(level::RUNTIME, number);
        let text = &reader.strings[name];
        let core = match text {
            "KERNEL_AICORE" => Some(Core::CUBE),
            "KERNEL_AICPU" => Some(Core::AI_CPU),
            "KERNEL_AIVEC" | "KERNEL_SIMT" => Some(Core::VECTOR),
            "KERNEL_MIX_AIC" => Some(Core::MIX_CUBE),
            "KERNEL_MIX_AIV" => Some(Core::MIX_VECTOR),
            _ => None,
        };
        Self {
            name,
            core,
            runs_operators: text.starts_with("KERNEL") || text == "STARS_COMMON",
            is_ffts_plus: text == "FFTS_PLUS",
            is_simt: text == "KERNEL_SIMT",
            is_memcpy: text == super::memcpy::MEMCPY,
        }
    }

    pub fn is_mixed(&self) -> bool {
        matches!(self.core, Some(Core::MIX_CUBE | Core::MIX_VECTOR))
    }

    pub fn may_have_contexts(&self) -> bool {
        self.is_ffts_plus || self.core.is_some_and(|core| core != Core::AI_CPU)
    }
}
