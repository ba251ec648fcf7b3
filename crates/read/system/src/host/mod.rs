//! What `--host-sys` samples of the profiled process. A value is shown at the time when its period begins.

pub mod calls;
pub mod cpu;
pub mod disk;
pub mod memory;
pub mod network;

use npuprof_capture::Nanos;
use npuprof_sink::{Event, Events, Value, args};

use crate::site_reader::SiteReader;

/// The time in a line such as `time 8640000000`, which begins a sample.
fn sample_time(origin: SiteReader, line: &str) -> Option<Nanos> {
    Some(origin.site.clock.time_of_monotonic(line.strip_prefix("time ")?.trim().parse().ok()?))
}

fn add_usage<'a>(events: &mut dyn Events, name: impl Into<Value<'a>>, time: Nanos, percent: f64) {
    events.add(&Event::counter(name.into(), time).args(args!["Usage(%)" => percent]));
}

/// The greatest value, and the capacity that 98% of the values above 0 would fill to 80% at most.
fn peak_and_recommended(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let mut values: Vec<_> = values.filter(|&value| value > 0.0).collect();
    values.sort_by(f64::total_cmp);
    let Some(last) = values.len().checked_sub(1) else { return [0.0; 2] };
    [values[last], values[(last as f64 * 0.98).ceil() as usize] / 0.8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_spike_in_a_hundred_is_not_provided_for() {
        assert_eq!(peak_and_recommended([0.0, 900.0].into_iter().chain([8.0; 99])), [900.0, 10.0]);
    }
}
