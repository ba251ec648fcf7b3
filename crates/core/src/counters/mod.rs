//! The AI Core's counters.

use npuprof_format::chip::Chip;

use crate::{Device, Host, Reader, Site};

#[derive(Default)]
pub struct Counters {}

impl Counters {
    pub(crate) fn read(_reader: &Reader, _site: &Site, _host: &Host, _device: &Device) -> Self {
        Self {}
    }
}

/// Whether records of this type in the task log are another source's, and so not unknown.
pub(crate) fn reads_log_type(_chip: &Chip, _kind: u8) -> bool {
    false
}
