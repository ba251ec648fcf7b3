//! The one place where ticks and monotonic time become time since the epoch.

use npuprof_base::{LATEST, Nanos};
use npuprof_format::Ticks;
use npuprof_format::metadata::WallClockReading;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// The epoch time at which the host's monotonic clock read 0.
    boot: Nanos,
    /// A reading of the tick counter, and the host's monotonic clock at that instant.
    anchor: (Ticks, Nanos),
    nanos_per_tick: f64,
}

impl Clock {
    /// A clock whose ticks are the host's monotonic nanoseconds.
    pub fn monotonic(start: &WallClockReading) -> Self {
        let boot = (start.epoch_micros * 1000) as Nanos - start.monotonic_nanos as Nanos;
        Self { boot, anchor: (start.monotonic_nanos.into(), start.monotonic_nanos as Nanos), nanos_per_tick: 1.0 }
    }

    /// The same clock for a counter of `mhz` that read `ticks` at the monotonic time `at`.
    pub fn counting(self, ticks: Ticks, at: Nanos, mhz: f64) -> Self {
        Self { anchor: (ticks, at), nanos_per_tick: 1000.0 / mhz, ..self }
    }

    /// The time of a reading of this clock's tick counter.
    #[inline]
    pub fn time(&self, ticks: Ticks) -> Nanos {
        // Only the distance from the anchor passes through a float, which holds months to the nanosecond.
        let exact = ticks.get().wrapping_sub(self.anchor.0.get()) as i64 as f64 * self.nanos_per_tick + 0.001;
        // Round down to a nanosecond. The 0.001 above keeps an exact number from being rounded to the one below.
        let elapsed = (exact as Nanos).saturating_sub((exact < 0.0).into());
        self.boot.saturating_add(self.anchor.1).saturating_add(elapsed).clamp(0, LATEST)
    }

    #[inline]
    pub fn duration(&self, ticks: i64) -> Nanos {
        let nanos = ticks as f64 * self.nanos_per_tick;
        (nanos + 0.5f64.copysign(nanos)) as Nanos
    }

    /// The time of a reading of the host's monotonic clock.
    #[inline]
    pub fn time_of_monotonic(&self, nanos: u64) -> Nanos {
        self.boot.saturating_add_unsigned(nanos).clamp(0, LATEST)
    }

    /// What the host's monotonic clock read at a time.
    pub fn monotonic_at(&self, time: Nanos) -> Nanos {
        time - self.boot
    }

    pub fn mhz(&self) -> f64 {
        1000.0 / self.nanos_per_tick
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: WallClockReading =
        WallClockReading { epoch_micros: 1_743_510_230_464_110, monotonic_nanos: 17_889_966_367_716_530 };

    #[test]
    fn ticks_on_either_side_of_the_anchor_keep_every_nanosecond() {
        let clock = Clock::monotonic(&START).counting(Ticks::new(1_000_000), START.monotonic_nanos as Nanos + 7, 50.0);
        assert_eq!(clock.time(Ticks::new(1_000_003)), 1_743_510_230_464_110_067);
        assert_eq!(clock.time(Ticks::new(999_999)), 1_743_510_230_464_109_987);
    }

    #[test]
    fn absurd_ticks_stay_in_range() {
        let clock = Clock::monotonic(&START).counting(Ticks::new(0), 0, 0.001);
        assert_eq!((clock.time(Ticks::new(u64::MAX / 2)), clock.time(Ticks::new(u64::MAX / 2 + 1))), (LATEST, 0));
    }
}
