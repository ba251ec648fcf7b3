//! The type of a task as the device's scheduler logs it.

/// A queue entry's type, or a sub-task's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeviceType {
    Stars(u8),
    ShortStars(u8),
    Context(u8),
    Hwts(u8),
}

impl Default for DeviceType {
    fn default() -> Self {
        Self::Stars(0)
    }
}

const STARS: [&str; 21] = [
    "AI_CORE",
    "AI_CPU",
    "AIV_SQE",
    "PLACE_HOLDER_SQE",
    "EVENT_RECORD_SQE",
    "EVENT_WAIT_SQE",
    "NOTIFY_RECORD_SQE",
    "NOTIFY_WAIT_SQE",
    "WRITE_VALUE_SQE",
    "VQ6_SQE",
    "TOF_SQE",
    "SDMA_SQE",
    "VPC_SQE",
    "JPEGE_SQE",
    "JPEGD_SQE",
    "DSA_SQE",
    "ROCCE_SQE",
    "PCIE_DMA_SQE",
    "HOST_CPU_SQE",
    "CDQM_SQE",
    "C_CORE_SQE",
];

const SHORT_STARS: [&str; 22] = [
    "AI_CORE",
    "AIV_SQE",
    "FUSION",
    "PLACE_HOLDER_SQE",
    "AICPU_H",
    "AICPU_D",
    "NOTIFY_RECORD_SQE",
    "NOTIFY_WAIT_SQE",
    "WRITE_VALUE_SQE",
    "UBDMA",
    "ASYNCDMA",
    "SDMA_SQE",
    "VPC_SQE",
    "JPEGE_SQE",
    "JPEGD_SQE",
    "CMO_SQE",
    "CCU_SQE",
    "Other",
    "Other",
    "Other",
    "CONDITION_SQE",
    "END_SQE",
];

const CONTEXTS: [&str; 16] = [
    "AIC",
    "AIV",
    "Other",
    "Notify Wait",
    "Notify Record",
    "Write Value",
    "MIX_AIC",
    "MIX_AIV",
    "SDMA",
    "Data Context",
    "Invalidate Data Context",
    "Writeback Data Context",
    "AI_CPU",
    "Load Context",
    "Other",
    "DSA",
];

impl DeviceType {
    pub const AI_CPU: Self = Self::Hwts(1);

    pub fn name(self) -> &'static str {
        let name = match self {
            Self::Stars(number) => STARS.get(usize::from(number)),
            Self::ShortStars(number) => SHORT_STARS.get(usize::from(number)),
            Self::Context(number) => CONTEXTS.get(usize::from(number)),
            Self::Hwts(9) => Some(&"SDMA_SQE"),
            Self::Hwts(10) => Some(&"MAX_SQE"),
            Self::Hwts(number) => STARS[..9].get(usize::from(number)),
        };
        name.unwrap_or(&"Other")
    }

    /// Whether it runs on a cube or vector core.
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Stars(0 | 2) | Self::ShortStars(0..=2) | Self::Hwts(0 | 2) | Self::Context(0 | 1 | 6 | 7))
    }
}
