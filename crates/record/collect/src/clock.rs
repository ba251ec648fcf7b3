//! The host's clocks.

use std::collections::VecDeque;
use std::time::{SystemTime, UNIX_EPOCH};

/// `CLOCK_MONOTONIC_RAW` in nanoseconds.
pub fn monotonic_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The CPU's constant-rate counter.
#[inline]
pub fn cpu_ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(target_arch = "aarch64")]
    // SAFETY: Linux lets user space read the virtual counter.
    return unsafe {
        let ticks;
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack));
        ticks
    };
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    monotonic_ns()
}

/// Whether the counter agrees between cores, which is so when the kernel itself keeps time with it.
pub fn cpu_ticks_are_reliable() -> bool {
    std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource")
        .is_ok_and(|source| matches!(source.trim(), "tsc" | "arch_sys_counter"))
}

/// The unit of the host timestamps in a capture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HostClock {
    #[default]
    Nanoseconds,
    Ticks {
        khz: u64,
    },
}

impl HostClock {
    #[inline]
    pub fn now(self) -> u64 {
        match self {
            Self::Nanoseconds => monotonic_ns(),
            Self::Ticks { .. } => cpu_ticks(),
        }
    }

    pub fn counts_ticks(self) -> bool {
        self != Self::Nanoseconds
    }
}

/// One instant on a counter and on the monotonic clock.
#[derive(Clone, Copy, Debug)]
pub struct Instant {
    pub count: u64,
    pub ns: u64,
}

impl Instant {
    /// Reads `counter` between two readings of the monotonic clock, and keeps the tightest of a few tries.
    pub fn of(counter: impl Fn() -> u64) -> Self {
        let attempt = || {
            let (before, count, after) = (monotonic_ns(), counter(), monotonic_ns());
            (after - before, Self { count, ns: before.midpoint(after) })
        };
        (0..4).map(|_| attempt()).fold(attempt(), |best, next| if next.0 < best.0 { next } else { best }).1
    }
}

/// Turns CPU ticks into nanoseconds along straight lines between observed instants.
///
/// The line is continuous and a part of it never changes once drawn, so converted times keep their order.
pub struct TickConverter {
    instants: VecDeque<Instant>,
}

impl TickConverter {
    const KEPT: usize = 256;

    pub fn new(first: Instant) -> Self {
        Self { instants: VecDeque::from([first]) }
    }

    /// Extends the line. Call it after the ticks to convert were read.
    pub fn observe(&mut self, instant: Instant) {
        if self.instants.back().is_some_and(|last| instant.count > last.count && instant.ns > last.ns) {
            if self.instants.len() == Self::KEPT {
                self.instants.remove(1);
            }
            self.instants.push_back(instant);
        }
    }

    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        let last = self.instants.len() - 1;
        let start = (0..last).rev().find(|&at| self.instants[at].count <= ticks).unwrap_or(0);
        let (from, to) = (self.instants[start], self.instants[last.min(start + 1)]);
        let fraction = ticks.wrapping_sub(from.count) as i64 as f64 / (to.count - from.count).max(1) as f64;
        from.ns.saturating_add_signed((fraction * (to.ns - from.ns) as f64) as i64)
    }
}

/// The wall clock, with its local calendar fields.
pub struct WallTime {
    pub unix_us: u64,
    local: libc::tm,
}

impl WallTime {
    pub fn now() -> Self {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        // SAFETY: a zeroed `tm` is valid, and both pointers are to live values.
        let local = unsafe {
            let mut local = std::mem::zeroed();
            libc::localtime_r(&(since_epoch.as_secs() as _), &mut local);
            local
        };
        Self { unix_us: since_epoch.as_micros() as u64, local }
    }

    /// `YYYY-MM-DD hh:mm:ss.uuuuuu`
    pub fn date(&self) -> String {
        let libc::tm { tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, .. } = self.local;
        let (year, month, us) = (tm_year + 1900, tm_mon + 1, self.unix_us % 1_000_000);
        format!("{year:04}-{month:02}-{tm_mday:02} {tm_hour:02}:{tm_min:02}:{tm_sec:02}.{us:06}")
    }

    /// `YYYYMMDDhhmmssmmm`
    pub fn digits(&self) -> String {
        self.date().chars().filter(char::is_ascii_digit).take(17).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_follow_the_line_through_their_own_interval() {
        let mut converter = TickConverter::new(Instant { count: 1000, ns: 50 });
        converter.observe(Instant { count: 2000, ns: 550 });
        converter.observe(Instant { count: 3000, ns: 1550 });
        let converted = [900, 1000, 1500, 2000, 2500, 3100].map(|ticks| converter.nanoseconds(ticks));
        assert_eq!(converted, [0, 50, 300, 550, 1050, 1650]);
    }
}
