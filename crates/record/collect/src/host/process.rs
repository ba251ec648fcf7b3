//! `--host-sys`: one process's CPU, memory and disk use, and the network's traffic.

use super::disk::{DiskFile, Totals};
use super::procfs::{self, Family, Stat};
use super::{Source, TextFile};
use crate::capture::Directory;
use crate::config::Config;

pub struct ProcessSource {
    family: Family,
    cpu: Option<TextFile>,
    memory: Option<TextFile>,
    network: Option<TextFile>,
    disk: Option<DiskFile>,
    /// The process was alive but its I/O counters could not be read.
    disk_denied: bool,
}

impl ProcessSource {
    pub fn new(host: &Directory, config: &Config, family: Family) -> Option<Self> {
        let files = ["cpu", "mem", "network", "disk"].map(|item| {
            config.is_on(&format!("host_{item}_profiling")).then(|| TextFile::new(host, &format!("host_{item}.data")))
        });
        files.iter().flatten().next()?;
        let [cpu, memory, network, disk] = files;
        let disk = disk.map(|file| DiskFile::new(file, family.root, config.number("host_disk_freq")));
        Some(Self { family, cpu, memory, network, disk, disk_denied: false })
    }
}

impl Source for ProcessSource {
    fn sample(&mut self, now: u64) {
        let pids = self.family.members();
        let needs_threads = self.cpu.is_some() || self.disk.is_some();
        let threads: Vec<Stat> = pids.iter().filter(|_| needs_threads).flat_map(|&pid| threads_of(pid)).collect();
        // A process that has exited, but was not yet waited for, has a size of 0.
        let memory = procfs::memory(pids.iter().copied()).filter(|pages| !pages.starts_with("0 "));

        if let Some(file) = self.cpu.as_mut().filter(|_| !threads.is_empty())
            && let Some(uptime) = procfs::read("/proc/uptime")
        {
            file.pending += &format!("time {now}\n{uptime}");
            file.pending.extend(threads.iter().map(|thread| thread.line.as_str()));
        }
        if let (Some(file), Some(pages)) = (&mut self.memory, &memory) {
            file.pending += &format!("{now} {pages}\n");
        }
        if let Some(file) = &mut self.network
            && let Some(cards) = procfs::read("/proc/net/dev")
        {
            file.pending += &format!("time {now}\n");
            file.pending.extend(cards.split_inclusive('\n').filter(|line| line.contains(':')));
        }
        if let Some(file) = &mut self.disk {
            let each = pids.iter().filter_map(|&pid| procfs::storage_bytes(pid));
            match each.reduce(|sum, bytes| [sum[0] + bytes[0], sum[1] + bytes[1]]) {
                Some([read, written]) => {
                    let wait_ticks = threads.iter().map(Stat::io_wait_ticks).sum();
                    file.observe(now, Totals { read, written, wait_ticks });
                }
                None => self.disk_denied |= memory.is_some(),
            }
        }
    }

    fn flush(&mut self) {
        [&mut self.cpu, &mut self.memory, &mut self.network].into_iter().flatten().for_each(TextFile::flush);
        self.disk.iter_mut().for_each(DiskFile::flush);
    }

    fn finish(self) -> Vec<String> {
        let has_disk_samples = self.disk.is_some_and(DiskFile::finish);
        Vec::from_iter((self.disk_denied && !has_disk_samples).then(|| {
            format!("no disk samples: cannot read /proc/{}/io; run as the user who owns the process", self.family.root)
        }))
    }
}

fn threads_of(pid: u32) -> impl Iterator<Item = Stat> {
    procfs::ids(&format!("/proc/{pid}/task")).filter_map(move |tid| Stat::read(&format!("/proc/{pid}/task/{tid}")))
}
