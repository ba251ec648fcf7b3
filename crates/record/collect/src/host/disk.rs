//! `host_disk.data`: rates in the columns of `iotop`, which the vendor's collector runs.
//!
//! Readers ignore the rows' own times. They put a slice's first row at its `start_time` line and each further row one
//! period later. So there is a row for every period, and a late sample is spread over the periods that it covers.

use super::{TextFile, procfs};
use crate::clock::WallTime;

const SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub read: u64,
    pub written: u64,
    pub wait_ticks: u64,
}

impl Totals {
    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            read: operation(self.read, other.read),
            written: operation(self.written, other.written),
            wait_ticks: operation(self.wait_ticks, other.wait_ticks),
        }
    }
}

pub struct DiskFile {
    file: TextFile,
    pid: u32,
    period: u64,
    /// When the next row begins.
    next_row: u64,
    /// The last two readings. A child's counts move to its parent when it exits, and one reading can miss them.
    recent: Option<[Totals; 2]>,
    /// The counts that no row has reported yet.
    growth: Totals,
}

impl DiskFile {
    pub(super) fn new(file: TextFile, pid: u32, hertz: i64) -> Self {
        let period = SECOND / hertz.clamp(1, 1000).unsigned_abs();
        Self { file, pid, period, next_row: 0, recent: None, growth: Totals::default() }
    }

    pub fn observe(&mut self, now: u64, totals: Totals) {
        let Some([older, last]) = self.recent else {
            (self.recent, self.next_row) = (Some([totals; 2]), now);
            return;
        };
        let growth = totals.combine(last.combine(older, u64::max), u64::saturating_sub);
        self.growth = self.growth.combine(growth, u64::saturating_add);
        self.recent = Some([last, totals]);
        self.add_rows((now + self.period / 2).saturating_sub(self.next_row) / self.period);
    }

    pub fn flush(&mut self) {
        self.file.flush();
    }

    /// Returns whether there was any reading.
    pub fn finish(mut self) -> bool {
        self.add_rows((self.growth != Totals::default()).into());
        self.recent.is_some()
    }

    fn add_rows(&mut self, count: u64) {
        if count == 0 {
            return;
        }
        if self.file.pending.is_empty() && self.file.stream.is_at_slice_start() {
            self.file.pending = format!("start_time {}\n", self.next_row);
        }
        let Totals { read, written, wait_ticks } = std::mem::take(&mut self.growth);
        let seconds = (count * self.period) as f64 / SECOND as f64;
        let [read, written] = [read, written].map(|bytes| bytes as f64 / 1024.0 / seconds);
        let ticks = seconds * procfs::system_value(libc::_SC_CLK_TCK) as f64;
        let waiting = (100.0 * wait_ticks as f64 / ticks).min(100.0);
        let date = WallTime::now().date();
        let clock = date.split([' ', '.']).nth(1).unwrap_or("-");
        let row = format!("{clock} {} - - {read:.2} K/s {written:.2} K/s 0.00 % {waiting:.2} % -\n", self.pid);
        self.file.pending.extend((0..count).map(|_| row.as_str()));
        self.next_row += count * self.period;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::{Capture, Identity};
    use crate::config::Config;

    #[test]
    fn rows_keep_time_and_count_each_byte_once() {
        let output = tempfile::tempdir().unwrap();
        let host = Capture::create(output.path(), 1).unwrap().host(&Config::default(), &Identity::default()).unwrap();
        let mut disk = DiskFile::new(TextFile::new(&host, "host_disk.data"), 7, 50);
        // On time, two periods late, a reading that missed a child, and one just before the end.
        for (ms, kib) in [(100, 5), (120, 6), (181, 12), (200, 2), (220, 13), (221, 17)] {
            disk.observe(ms * 1_000_000, Totals { written: kib * 1024, ..Totals::default() });
        }
        assert!(disk.finish());

        let text = std::fs::read_to_string(host.path().join("data/host_disk.data.slice_0")).unwrap();
        assert!(text.starts_with("start_time 100000000\n"));
        let rates: Vec<_> = text.lines().skip(1).map(|row| row.split(' ').nth(6).unwrap()).collect();
        assert_eq!(rates, ["50.00", "100.00", "100.00", "100.00", "0.00", "50.00", "200.00"]);
    }
}
