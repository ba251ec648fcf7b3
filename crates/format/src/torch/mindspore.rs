//! What MindSpore 2.7 writes into `FRAMEWORK/`. Its records are tagged like torch_npu's.

use super::Head;
use crate::{Ticks, U16, U32, U64, layouts};

layouts! {
    /// A piece of MindSpore's work on the host, or a Python call.
    pub struct HostRange {
        pub thread: U64,
        /// Equal for a task and the record that put it into a queue. Each queue counts for itself, so numbers recur.
        pub flow: U64,
        pub step: U64,
        pub start: Ticks,
        pub end: Ticks,
        /// Despite its name in MindSpore, this is the thread again, or 0.
        pub process: U32,
        pub module: U16,
        pub event: U16,
        pub stage: U16,
        pub level: i8,
        pub is_graph_data: u8,
        pub is_stage: u8,
        pub is_python_call: u8,
    }
}

impl HostRange {
    /// The kind of its first text field.
    pub const NAME: u16 = 13;
    /// The name of a record that puts a task into a queue.
    pub const ENQUEUE: &str = "flow";
    pub const NO_FLOW: u64 = u64::MAX;

    pub const MODULE_EAGER: u16 = 3;
    pub const MODULE_KERNEL: u16 = 4;
    /// Ranges that Python code opens, such as steps.
    pub const MODULE_PYTHON: u16 = 5;
}

impl Head for HostRange {
    const FILE: &'static str = "mindspore.op_range";
    const KIND: Option<u16> = Some(0);
    const FIRST_FIELD: Option<u16> = Some(Self::NAME);

    fn is_plausible(&self) -> bool {
        self.is_graph_data.max(self.is_stage).max(self.is_python_call) <= 1
    }
}
