//! What `--host-sys` samples of the application.

use serde_json::json;

use super::procfs::MEMORY;
use super::{Sampler, row};
use crate::{SECOND, US};

impl Sampler<'_> {
    pub(super) fn host_uptime(&self) -> i64 {
        self.capture.setup.clocks.host_uptime + self.time
    }

    /// It uses a card of 25 Gbit/s, reads and writes storage as it receives and sends, and waits twice in each period.
    pub(super) fn process(&mut self) {
        self.switch_on(
            "host_cpu_profiling host_mem_profiling host_network_profiling host_disk_profiling host_osrt_profiling",
        );
        self.capture.set("host_disk_freq", SECOND / self.period);
        self.capture.info.insert("memoryTotal".into(), MEMORY.into());
        self.capture.info.entry("netCard").or_insert(json!([{"netCardName": "eth0", "speed": 25_000}]));

        let (now, pid, percent) = (self.host_uptime(), self.capture.setup.pid, self.load.busy_percent);
        let [sent, received] = self.load.link_rates;
        let traffic = row([received, sent].into_iter().flat_map(|rate| [self.so_far(rate), 0, 0, 0, 0, 0, 0, 0]));
        let start = if self.time == self.period { format!("start_time {now}\n") } else { String::new() };
        let disk = format!(
            "00:00:00 {pid} be/4 user {}.00 M/s {}.00 K/s 0.00 % {percent}.00 % simulated",
            received >> 20,
            sent >> 10
        );
        let micros = self.capture.setup.clocks.epoch(self.time) / US;
        let join =
            format!("{}.{:06} libsim.so->pthread_join(1, 0) = 0 <0.001000>", micros / 1_000_000, micros % 1_000_000);
        for (stem, text) in [
            ("host_cpu.data", format!("time {now}\n{:.2} 0.00\n{}", now as f64 / 1e9, self.stat())),
            ("host_mem.data", format!("{now} {}\n", self.statm())),
            ("host_network.data", format!("time {now}\n    lo: {traffic}\n  eth0: {traffic}\n")),
            ("host_disk.data", format!("{start}{disk}\n")),
            (
                "host_syscall.data",
                format!("{:.3} ( 3.000 ms): simulated/{pid} futex(uaddr: 0x10) = 0\n", now as f64 / 1e6),
            ),
            ("host_pthreadcall.data", format!("[pid {}] {join}\n", pid + 1)),
        ] {
            self.capture.append_host(stem, text.as_str());
        }
    }
}
