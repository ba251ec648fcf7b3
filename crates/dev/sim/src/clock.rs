//! Simulated time, and the counters that records are stamped with.

/// Nanoseconds since the collection began. All ranks of a job share this time line.
pub type Time = i64;

pub const US: Time = 1_000;
pub const MS: Time = 1_000_000;
pub const SECOND: Time = 1_000_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: Time,
    pub end: Time,
}

impl Span {
    pub fn new(start: Time, duration: Time) -> Self {
        Self { start, end: start + duration }
    }

    pub fn duration(self) -> Time {
        self.end - self.start
    }
}

/// What each clock showed at time 0, and how fast the host counts.
#[derive(Clone, Copy, Debug)]
pub struct Clocks {
    /// The wall clock, in whole microseconds as the metadata has it.
    pub epoch_micros: i64,
    /// The host's monotonic clock: how long ago it booted.
    pub host_uptime: Time,
    /// Without a tick counter, the host stamps records with its monotonic clock.
    pub host_hz: Option<i64>,
    pub host_ticks: u64,
    /// How long ago device 0 booted. Each further device booted a second earlier.
    pub device_uptime: Time,
}

impl Default for Clocks {
    fn default() -> Self {
        Self {
            epoch_micros: 1_780_000_000_000_000,
            host_uptime: 86_400 * SECOND,
            host_hz: Some(100_000_000),
            host_ticks: 8_643_000_000_000,
            device_uptime: 86_380 * SECOND,
        }
    }
}

impl Clocks {
    /// Nanoseconds since 1970, as outputs show `time`.
    pub fn epoch(&self, time: Time) -> i64 {
        self.epoch_micros * US + time
    }

    pub fn host(&self, time: Time) -> u64 {
        match self.host_hz {
            Some(hz) => self.host_ticks.wrapping_add_signed(ticks(time, hz)),
            None => (self.host_uptime + time) as u64,
        }
    }

    /// A device's monotonic clock.
    pub fn device_monotonic(&self, device: u16, time: Time) -> Time {
        self.device_uptime + Time::from(device) * SECOND + time
    }
}

/// How far a counter of `hz` gets in `time`.
pub(crate) fn ticks(time: Time, hz: i64) -> i64 {
    time.div_euclid(SECOND) * hz + time.rem_euclid(SECOND) * hz / SECOND
}
