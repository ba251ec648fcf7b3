//! The ways in which samplers stamp their samples, beside the ticks of the folder's own clock.

use npuprof_base::LATEST;
use npuprof_capture::session::stated_host_mhz;
use npuprof_capture::{Clock, Nanos};

use crate::site_reader::SiteReader;

impl SiteReader<'_> {
    pub fn after_start(self, micros: u64) -> Nanos {
        self.site.first_reading().saturating_add_unsigned(micros.saturating_mul(1000)).min(LATEST)
    }

    /// The time of the `seconds:nanoseconds` in a text file, by the device's monotonic clock.
    pub fn time_of_stamp(self, stamp: &str) -> Option<Nanos> {
        let (seconds, nanos) = stamp.split_once(':')?;
        let uptime = seconds.parse::<u64>().ok()?.checked_mul(1_000_000_000)?.checked_add(nanos.parse().ok()?)?;
        Some(self.site.time_of_uptime(uptime))
    }

    /// The clock for a device's records that are stamped with the host's ticks.
    pub fn host_clock(self) -> Clock {
        let read_at = self.site.clock.monotonic_at(self.site.first_reading());
        match (self.site.host_reading, stated_host_mhz(&self.site.info), &self.reader.session.host) {
            (Some(host), Some(mhz), _) => self.site.clock.counting(host.ticks, read_at, mhz),
            (_, _, Some(host)) => host.clock,
            _ => self.site.clock.counting((read_at as u64).into(), read_at, 1000.0),
        }
    }
}

/// Continues a count of microseconds in 32 bits, which starts again after 71 minutes.
#[derive(Default)]
pub struct Unwrapped(Option<u64>);

impl Unwrapped {
    pub fn next(&mut self, micros: u32) -> u64 {
        let nearest = |last: u64| last.checked_add_signed((micros.wrapping_sub(last as u32) as i32).into());
        *self.0.insert(self.0.and_then(nearest).unwrap_or(micros.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrap_goes_on_and_a_small_step_back_does_not() {
        let mut micros = Unwrapped::default();
        let counted = [u32::MAX - 5, u32::MAX - 7, 4, 9].map(|stamp| micros.next(stamp));
        assert_eq!(counted, [(1 << 32) - 6, (1 << 32) - 8, (1 << 32) + 4, (1 << 32) + 9]);
    }
}
