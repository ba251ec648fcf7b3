//! What is added to a trace after its import and before any answer.

use npuprof_base::Error;
use npuprof_model::Trace;
use serde::{Deserialize, Serialize};

/// What the user knows better than the profile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preparation {
    /// A step begins at each kernel, operator or marker whose name fits this pattern.
    pub step_at: Option<String>,
    /// Operations a second in matrix products of FP16 or BF16.
    pub peak_flops: Option<u64>,
    /// Bytes a second.
    pub peak_bandwidth: Option<u64>,
}

impl Preparation {
    /// Finds the steps, phases and layers. It fails if `step_at` fits nothing.
    pub fn apply(&self, trace: &mut Trace) -> Result<(), Error> {
        crate::kernel_types::complete(trace);
        npuprof_structure::infer(trace, self.step_at.as_deref());
        for hardware in trace.devices.iter_mut().map(|device| &mut device.hardware) {
            hardware.peak_flops = self.peak_flops.map(|peak| peak as f64).or(hardware.peak_flops);
            hardware.peak_bandwidth = self.peak_bandwidth.map(|peak| peak as f64).or(hardware.peak_bandwidth);
        }
        let with_kernels = || trace.devices.iter().filter(|device| !device.kernels.is_empty());
        match &self.step_at {
            Some(pattern) if with_kernels().count() > 0 && with_kernels().all(|device| device.steps.is_empty()) => {
                let remedy = "give a name from the views kernels, operators or markers; * stands for any text";
                Err(Error::input(
                    &trace.id.path,
                    format!("no kernel, operator or marker is called {pattern:?}"),
                    remedy,
                ))
            }
            _ => Ok(()),
        }
    }
}
