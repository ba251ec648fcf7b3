//! What only some chips can collect.

/// Something that only some chips have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// `--storage-limit`
    StorageLimit,
    /// `--delay`, `--duration` and `--dynamic`
    Windows,
    /// `--l2` and `--npu-events`
    L2,
    /// `--task-time=l3`
    TaskTimeL3,
    /// `--task-block=all`
    TaskBlock,
    /// `--task-block=on`
    TaskBlockShrink,
    /// `--optype`
    OpType,
    /// `--scale`
    Scale,
    /// `NOC:` in `--npu-events`
    NocEvents,
    /// `--instr-profiling`
    Instructions,
    /// `--instr-profiling-freq`
    InstructionCycles,
    /// `--sys-mem-serviceflow` and QoS samples
    ServiceFlow,
    /// `--sys-io-profiling`
    Io,
    /// `--sys-interconnection-profiling`
    Interconnection,
    /// `--dvpp-profiling`
    Dvpp,
    /// `--sys-lp`
    LowPower,
    /// `--llc-profiling=capacity|bandwidth`, in place of `read|write`
    LlcCapacity,
    /// The AI Core frequency can be sampled.
    CoreFrequency,
    /// Frequency samples go to `lpmInfoConv.data`.
    CoreFrequencyInfo,
    /// L2 events come from the SoC's counters.
    SocCounters,
    SmmuDiagnostics,
    Ccu,
    UnifiedBus,
    /// SoC sampling periods are in microseconds.
    Microseconds,
    Hscb,
    ApiStatistics,
    /// The AICPU reports communication from task time level 0.
    AicpuAtLevel0,
    /// The AICPU reports communication from task time level 1.
    AicpuAtLevel1,
}
