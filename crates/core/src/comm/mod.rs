//! Collectives and their transfers.

use npuprof_base::intervals::Interval;

use crate::host::CallTree;
use crate::{CallId, Device, Host, Nanos, Reader, Site, Sym};

#[derive(Default)]
pub struct HostRecords {}

impl HostRecords {
    pub(crate) fn read(_reader: &Reader, _site: &Site, _tree: &CallTree) -> Self {
        Self {}
    }

    /// The context ids in the `hccl_info` records of an HCCL-level call.
    pub(crate) fn contexts(&self, _call: CallId) -> impl Iterator<Item = u32> {
        std::iter::empty()
    }
}

/// One run of a collective on one device.
pub struct Collective {
    pub start: Nanos,
    pub end: Nanos,
    pub name: Sym,
    pub op_type: Sym,
    pub model: u32,
    /// The node-level call that launched it.
    pub call: Option<CallId>,
}

#[derive(Default)]
pub struct Communication {
    /// In order of start.
    pub collectives: Vec<Collective>,
}

impl Communication {
    pub(crate) fn read(_reader: &Reader, _site: &Site, _host: &Host, _device: &Device) -> Self {
        Self::default()
    }

    /// When collectives were under way.
    pub fn busy(&self) -> impl Iterator<Item = Interval> {
        self.collectives.iter().map(|collective| Interval { start: collective.start, end: collective.end })
    }

    /// Whether all kernels of a stream serve communication.
    pub fn owns_stream(&self, _stream: u32) -> bool {
        false
    }
}
