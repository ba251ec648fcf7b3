//! The tables and lanes of the AI Core's counters.

use npuprof_core::{Device, Profile};
use npuprof_sink::{Rows, Views};

pub fn add<'a>(_profile: &'a Profile, _views: &mut Views<'a>) {}

/// The columns that counters add to `op_summary`.
pub struct OpColumns {}

impl OpColumns {
    pub fn new(_profile: &Profile) -> Self {
        Self {}
    }

    pub fn names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Adds a cell for each column, for the task at an index of a device's tasks, or else `N/A`.
    pub fn cells(&self, _device: &Device, _task: Option<usize>, _rows: &mut dyn Rows) {}
}
