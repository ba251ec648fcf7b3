//! What `--host-sys` samples of the profiled process. A value is shown at the time when its period begins.

pub mod calls;
pub mod cpu;
pub mod disk;
pub mod memory;
pub mod network;

use npuprof_capture::Nanos;

use crate::site_reader::SiteReader;

/// The time in a line such as `time 8640000000`, which begins a sample.
fn sample_time(input: SiteReader, line: &str) -> Option<Nanos> {
    Some(input.site.clock.time_of_monotonic(line.strip_prefix("time ")?.trim().parse().ok()?))
}
