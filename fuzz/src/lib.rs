//! What the fuzz targets share. A target damages a small, sound seed and gives it to one decoder or importer.
//!
//! An error is a fine result. A panic, an overflow, a hang or a trace that breaks the model's promises is not.

pub mod captures;
mod coverage;
mod damage;
mod input;
mod mutation;
#[cfg(feature = "outputs")]
pub mod outputs;
pub mod seeds;
mod traces;

pub use crate::coverage::hide_known_coverage;
pub use crate::damage::Damage;
pub use crate::mutation::mutate;
pub use crate::seeds::Seed;
pub use crate::traces::{check, import};

/// Declares a target, from its list of seeds and a function that takes a [`Damage`].
#[macro_export]
macro_rules! target {
    ($seeds:expr, $work:expr) => {
        static SEEDS: std::sync::LazyLock<Vec<$crate::Seed>> = std::sync::LazyLock::new(|| $seeds);

        libfuzzer_sys::fuzz_target!(init: $crate::use_this_thread_alone(), |input: &[u8]| {
            $crate::Damage::of(&SEEDS, input).iter().for_each($work);
            $crate::hide_known_coverage();
        });

        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::mutate(&SEEDS, data, size, max_size, seed)
        });
    };
}

/// An input is too small to share among threads.
pub fn use_this_thread_alone() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
}
