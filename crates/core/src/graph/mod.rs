//! Graphs and their iterations.

use crate::host::CallTree;
use crate::{Device, Host, LoadError, Reader, Site};

#[derive(Default)]
pub struct HostRecords {}

impl HostRecords {
    pub(crate) fn read(_reader: &Reader, _site: &Site, _tree: &CallTree) -> Self {
        Self {}
    }
}

#[derive(Default)]
pub struct DeviceRecords {}

impl DeviceRecords {
    pub(crate) fn read(_reader: &Reader, _site: &Site, _host: &Host, _device: &Device) -> Self {
        Self {}
    }
}

/// The iterations to export.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Selection {
    pub model: Option<u32>,
    pub first: Option<u32>,
    pub count: u32,
}

impl Selection {
    pub(crate) fn apply(&self, _reader: &Reader, _host: &mut Host, _devices: &mut [Device]) -> Result<(), LoadError> {
        Ok(())
    }
}
