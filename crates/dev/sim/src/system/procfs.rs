//! Copies of files in `/proc`, of the host or of the device.

use super::{Sampler, row};

/// Clock ticks per second.
const HERTZ: u64 = 100;
/// In kB.
pub(super) const MEMORY: u64 = 16 << 20;

impl Sampler<'_> {
    /// The clock ticks that a thread has been busy for.
    fn busy_ticks(&self) -> u64 {
        self.so_far(HERTZ * self.load.busy_percent / 100)
    }

    /// `/proc/PID/stat` of the application, which runs on CPU 2.
    pub(super) fn stat(&self) -> String {
        let (ticks, cpu) = (row([0; 10].into_iter().chain([self.busy_ticks()]).chain([0; 24])), 2);
        format!("{} (simulated) S {ticks} {cpu} {}\n", self.capture.setup.pid, row([0; 13]))
    }

    /// `/proc/PID/statm` of the application, whose address space is twice what it holds.
    pub(super) fn statm(&self) -> String {
        let pages = self.load.used_bytes / 4096;
        row([2 * pages, pages, pages / 4, 0, 0, 0, 0])
    }

    /// The whole system, of which CPUs 0 and 2 are as busy as the application, and the application in it.
    pub(super) fn system(&mut self, on_host: bool) {
        let (busy, idle) = (self.busy_ticks(), self.so_far(HERTZ) - self.busy_ticks());
        let [all, one] = [2, 1].map(|cpus| row([cpus * busy, 0, 0, cpus * idle, 0, 0, 0, 0, 0, 0]));
        let sizes = [("MemTotal", MEMORY), ("MemFree", MEMORY - self.load.used_bytes / 1024)];
        let sizes = sizes
            .into_iter()
            .chain(["Buffers", "Cached", "Shmem", "CommitLimit", "Committed_AS"].map(|key| (key, 1024)));
        let memory: String = sizes.map(|(key, size)| format!("{key}: {size} kB\n")).collect();
        let (pid, name) = (self.capture.setup.pid, "ProcessName:simulated");
        let (switches, [cpu_file, memory_file], nanos) = match on_host {
            true => {
                ("hostAllPidCpuProfiling hostAllPidMemProfiling", ["host_sys_cpu", "host_sys_mem"], self.host_uptime())
            }
            false => ("sys_profiling pid_profiling", ["SystemCpuUsage", "Memory"], self.uptime()),
        };
        self.switch_on(switches);
        for (file, text) in [
            (cpu_file.into(), format!("cpu  {all}\ncpu0 {one}\ncpu2 {one}\n")),
            (memory_file.into(), memory + "HugePages_Total: 8\nHugePages_Free: 2\n"),
            (format!("{pid}-CpuUsage"), format!("{}{name}\ncpu  {all}\n", self.stat())),
            (format!("{pid}-Memory"), format!("{}\n{name}\n", self.statm())),
        ] {
            let (stem, index) = (file + ".data", self.time / self.period - 1);
            let frame = format!("TimeStamp:{nanos}\nIndex:{index}\nDataLen:{}\n{text}\n", text.len());
            if on_host {
                self.capture.append_host(&stem, frame.as_str())
            } else {
                self.capture.append_device(&stem, frame.as_str())
            }
        }
    }
}
