//! The files of torch_npu's analysis. [`Analysis`] is the job of writing `ASCEND_PROFILER_OUTPUT/`.

#![forbid(unsafe_code)]

mod analysis;
mod views;

pub use analysis::{Analysis, check};
pub use views::views;
