//! A transformer that serves requests, on one rank or several.

mod model;
mod parallel;
mod process;
mod ring;
mod truth;

use std::io;
use std::path::Path;

use self::model::Work;
pub use self::model::{Model, Training};
pub use self::parallel::{Fault, Layout, ParallelJob, Slow};
use self::process::Process;
pub use self::truth::{Call, Rank, Step, Task};
use crate::{ASCEND_910B, Capture, Hardware, Time};

/// What to simulate. The same job always gives the same bytes.
#[derive(Clone, Debug)]
pub struct Job {
    pub hardware: Hardware,
    /// On each rank. The last step ends early to meet this number.
    pub kernels: u64,
    pub seed: u64,
    /// Eight share a host. Several ranks sum their results once in each layer.
    pub ranks: u32,
    /// With the default model, a step has twelve kernels for each, and five more.
    pub layers: u32,
    pub model: Model,
    /// Collect `PipeUtilization`.
    pub counters: bool,
    pub l2_cache: bool,
    /// Mark each step as a range, on the host and on the device.
    pub markers: bool,
    /// Tell the device where each step begins and ends.
    pub step_marks: bool,
    /// Put each capture in a `*_ascend_pt` folder, as PyTorch does.
    pub in_torch_folder: bool,
    pub slice_bytes: Option<usize>,
    pub slow_kernel: Option<SlowKernel>,
    pub stall: Option<Stall>,
    pub slow_rank: Option<SlowRank>,
}

/// Every kernel of one type takes `factor` times as long.
#[derive(Clone, Copy, Debug)]
pub struct SlowKernel {
    pub op_type: &'static str,
    pub factor: f64,
}

/// The host does nothing for a while, halfway through a step.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    pub rank: u32,
    pub step: u32,
    pub duration: Time,
}

/// Every kernel of one rank takes `factor` times as long.
#[derive(Clone, Copy, Debug)]
pub struct SlowRank {
    pub rank: u32,
    pub factor: f64,
}

impl Default for Job {
    fn default() -> Self {
        Self {
            hardware: ASCEND_910B,
            kernels: 200,
            seed: 1,
            ranks: 1,
            layers: 4,
            model: Model::default(),
            counters: true,
            l2_cache: true,
            markers: true,
            step_marks: true,
            in_torch_folder: false,
            slice_bytes: None,
            slow_kernel: None,
            stall: None,
            slow_rank: None,
        }
    }
}

impl Job {
    /// Writes one capture for each rank into the folder `parent`, and returns all that happened.
    pub fn write(&self, parent: &Path) -> io::Result<Vec<Rank>> {
        let mut steps = Vec::new();
        let mut ranks = self.stream(parent, |_, step| steps.push(step))?;
        for step in steps {
            ranks[step.rank as usize].steps.push(step);
        }
        Ok(ranks)
    }

    /// Like [`Self::write`] in little memory: hands each step to `each`, which can add records to its capture.
    pub fn stream(&self, parent: &Path, mut each: impl FnMut(&mut Capture, Step)) -> io::Result<Vec<Rank>> {
        let mut processes: Vec<_> = (0..self.ranks).map(|rank| Process::new(self, rank, parent)).collect();
        let cycle = self.model.steps(&self.hardware, self.layers);
        let (mut left, mut number) = (self.kernels, 0);
        while left > 0 {
            number += 1;
            let work = &cycle[(number as usize - 1) % cycle.len()];
            processes.iter_mut().for_each(|process| process.begin_step(number));
            for (index, item) in work.iter().enumerate() {
                if index == work.len() / 2 {
                    processes.iter_mut().for_each(Process::stall_if_planned);
                }
                match item {
                    _ if left == 0 => break,
                    Work::Kernel(kernel) => {
                        processes.iter_mut().for_each(|process| process.kernel(kernel));
                        left -= 1;
                    }
                    Work::AllReduce(elements) if self.ranks > 1 => ring::all_reduce(&mut processes, *elements),
                    Work::AllReduce(_) => {}
                }
            }
            for process in &mut processes {
                let step = process.end_step();
                each(&mut process.capture, step);
                process.capture.settle();
                process.capture.check()?;
            }
        }
        processes.into_iter().map(Process::finish).collect()
    }
}
