//! Graphs and their iterations, and what the AI CPU and the input pipeline report about them.

mod ai_cpu;
mod framework;
mod iterations;
mod models;
mod selection;
mod tracker;

pub use self::ai_cpu::{AiCpu, AiCpuKernel, Dequeue, QueueEvent};
pub use self::framework::{Batch, HostQueue, Parallelism};
pub use self::iterations::{Iteration, Iterations, Stretch};
pub use self::models::{Fusion, HostRecords, StaticMemory};
pub use self::selection::Selection;
use crate::device::Firmware;
use crate::{Device, Host, Reader, Site, host};

#[derive(Default)]
pub struct DeviceRecords {
    pub iterations: Iterations,
    pub ai_cpu: AiCpu,
    pub host_queue: Option<HostQueue>,
    pub parallelism: Option<Parallelism>,
}

impl DeviceRecords {
    pub(crate) fn read(reader: &Reader, site: &Site, host: &Host, device: &Device) -> Self {
        let mut records = Self::with(reader, site, &device.firmware, device.has_wide_streams);
        records.ai_cpu.name_kernels(site, host, device);
        records
    }

    /// All that can be told without the task log and the host's calls, which make up most of a capture.
    pub fn read_alone(reader: &Reader, site: &Site) -> Self {
        let has_wide_streams = host::has_wide_streams(reader);
        Self::with(reader, site, &Firmware::read(reader, site, has_wide_streams), has_wide_streams)
    }

    fn with(reader: &Reader, site: &Site, firmware: &Firmware, has_wide_streams: bool) -> Self {
        let (ai_cpu, points) = AiCpu::read(reader, site, has_wide_streams);
        Self {
            iterations: Iterations::new(reader, site, firmware.points.iter().chain(&points)),
            ai_cpu,
            host_queue: HostQueue::read(reader, site),
            parallelism: Parallelism::read(reader, site),
        }
    }
}
