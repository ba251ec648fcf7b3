//! The user's marks and ranges.

use crate::{Device, Host, Reader};

#[derive(Default)]
pub struct Markers {}

impl Markers {
    pub(crate) fn read(_reader: &Reader, _host: &Host, _devices: &[Device]) -> Self {
        Self {}
    }
}
