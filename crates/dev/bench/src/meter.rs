//! The time and the memory that a command takes, with all the processes that it starts.
//!
//! The kernel counts a parent's memory into its child's peak, so a fresh copy of this program starts the command.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::run::median;

/// The first argument of that copy.
pub const FLAG: &str = "--meter";
const SAMPLING_PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
    /// Resident bytes: the largest sum over the process tree that was sampled, or one process's exact peak if larger.
    pub peak: u64,
}

impl Cost {
    /// The median of each part. `None` if there was no run.
    pub fn median(costs: &[Self]) -> Option<Self> {
        (!costs.is_empty()).then(|| Self {
            wall: median(costs.iter().map(|cost| cost.wall)),
            cpu: median(costs.iter().map(|cost| cost.cpu)),
            peak: median(costs.iter().map(|cost| cost.peak)),
        })
    }
}

pub fn measure(command: &[OsString]) -> Result<Cost> {
    let done = Command::new(env::current_exe()?).arg(FLAG).args(command).output()?;
    let complaint = String::from_utf8_lossy(&done.stderr);
    ensure!(done.status.success(), "`{}` failed:\n{complaint}", command.join(" ".as_ref()).display());
    Ok(serde_json::from_slice(&done.stdout)?)
}

/// Runs `command` and prints its cost.
pub fn serve(command: &[OsString]) -> Result<()> {
    let (program, arguments) = command.split_first().context("no command to measure")?;
    let began = Instant::now();
    let child = Command::new(program).args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).spawn();
    let mut child = child.with_context(|| format!("cannot start {}", program.display()))?;
    let (pid, (running, ended)) = (child.id(), mpsc::channel::<()>());
    let sampler = thread::spawn(move || {
        let mut peak = 0u64;
        while ended.recv_timeout(SAMPLING_PERIOD) == Err(RecvTimeoutError::Timeout) {
            // Sampling slows a process a little, and the peak of a lone one is known without it.
            let tree = with_descendants(pid);
            if tree.len() > 1 {
                peak = peak.max(tree.into_iter().filter_map(resident_share).sum());
            }
        }
        peak
    });
    let status = child.wait()?;
    let wall = began.elapsed();
    drop(running);
    ensure!(status.success(), "it ended with {status}");
    let (cpu, largest) = usage_of_children()?;
    let peak = sampler.join().ok().context("cannot sample memory")?.max(largest);
    Ok(serde_json::to_writer(io::stdout(), &Cost { wall, cpu, peak })?)
}

fn with_descendants(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    children.split_whitespace().flat_map(str::parse).flat_map(with_descendants).chain([pid]).collect()
}

/// A process's share of resident memory, so that pages which forked workers have in common count once.
fn resident_share(pid: u32) -> Option<u64> {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    let kilobytes = rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.trim().strip_suffix(" kB"))?;
    Some(kilobytes.parse::<u64>().ok()? * 1024)
}

/// The CPU time of all ended descendants, and the peak memory of the largest.
fn usage_of_children() -> io::Result<(Duration, u64)> {
    // SAFETY: `rusage` is plain integers, for which zero is valid, and the call writes only to the one it is given.
    let (status, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage), usage)
    };
    if status != 0 {
        return Err(io::Error::last_os_error());
    }
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    Ok((time(usage.ru_utime) + time(usage.ru_stime), usage.ru_maxrss as u64 * 1024))
}
