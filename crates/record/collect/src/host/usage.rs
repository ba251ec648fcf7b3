//! `--host-sys-usage`: the CPU and memory use of the whole host and of each of its processes.

use std::collections::HashMap;

use super::procfs::{self, Stat};
use super::{Source, TextFile};
use crate::capture::Directory;
use crate::config::Config;

pub struct UsageSource {
    host: Directory,
    cpu: bool,
    memory: bool,
    files: HashMap<String, Frames>,
}

/// A file of numbered frames.
struct Frames {
    file: TextFile,
    count: u64,
    last_sample: u64,
}

impl UsageSource {
    pub fn new(host: &Directory, config: &Config) -> Option<Self> {
        let [cpu, memory] = ["hostAllPidCpuProfiling", "hostAllPidMemProfiling"].map(|key| config.is_on(key));
        (cpu || memory).then(|| Self { host: host.clone(), cpu, memory, files: HashMap::new() })
    }

    fn add_frame(&mut self, name: String, now: u64, body: &str) {
        let new = |name: &String| Frames { file: TextFile::new(&self.host, name), count: 0, last_sample: now };
        let frames = self.files.entry(name).or_insert_with_key(new);
        frames.file.pending += &format!("TimeStamp:{now}\nIndex:{}\nDataLen:{}\n{body}\n", frames.count, body.len());
        (frames.count, frames.last_sample) = (frames.count + 1, now);
    }
}

impl Source for UsageSource {
    fn sample(&mut self, now: u64) {
        let system = self.cpu.then(|| procfs::read("/proc/stat")).flatten();
        if let Some(system) = &system {
            let cpus: String = system.split_inclusive('\n').filter(|line| line.starts_with("cpu")).collect();
            self.add_frame("host_sys_cpu.data".into(), now, &cpus);
        }
        if let Some(memory) = self.memory.then(|| procfs::read("/proc/meminfo")).flatten() {
            self.add_frame("host_sys_mem.data".into(), now, &memory);
        }
        for pid in procfs::ids("/proc") {
            let Some(Stat { line, name }) = Stat::read(&format!("/proc/{pid}")) else { continue };
            if let Some(all_cpus) = system.as_ref().and_then(|system| system.lines().next()) {
                self.add_frame(format!("{pid}-CpuUsage.data"), now, &format!("{line}ProcessName:{name}\n{all_cpus}\n"));
            }
            if let Some(pages) = self.memory.then(|| procfs::memory([pid])).flatten() {
                self.add_frame(format!("{pid}-Memory.data"), now, &format!("{pages}\nProcessName:{name}\n"));
            }
        }
        // Closes the files of processes that have gone.
        self.files.retain(|_, frames| frames.last_sample == now);
    }

    fn flush(&mut self) {
        self.files.values_mut().for_each(|frames| frames.file.flush());
    }

    fn finish(self) -> Vec<String> {
        Vec::new()
    }
}
