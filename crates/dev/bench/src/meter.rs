//! The time and the memory that a command takes, with all the processes that it starts.
//!
//! The kernel counts a parent's memory into its child's peak, so a fresh copy of this program starts the command.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{self, Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use crate::run::median;

/// The first argument of that copy.
pub const FLAG: &str = "--meter";
const SAMPLING_PERIOD: Duration = Duration::from_millis(100);
/// Sampling large processes takes long and holds them up, so it may take only one part in so many of the time.
const SAMPLING_PARTS: u32 = 50;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
    /// Resident bytes: the largest sum over the process tree that was sampled, or one process's exact peak if larger.
    pub peak: u64,
    /// It had not ended at its time limit.
    pub was_stopped: bool,
}

impl Cost {
    /// The median of each part. `None` if there was no run.
    pub fn median(costs: &[Self]) -> Option<Self> {
        (!costs.is_empty()).then(|| Self {
            wall: median(costs.iter().map(|cost| cost.wall)),
            cpu: median(costs.iter().map(|cost| cost.cpu)),
            peak: median(costs.iter().map(|cost| cost.peak)),
            was_stopped: costs.iter().any(|cost| cost.was_stopped),
        })
    }
}

pub fn measure(command: &[OsString]) -> Result<Cost> {
    measure_within(command, u64::MAX)
}

/// Stops the command and all that it started after so many seconds.
pub fn measure_within(command: &[OsString], seconds: u64) -> Result<Cost> {
    let done = Command::new(env::current_exe()?).arg(FLAG).arg(seconds.to_string()).args(command).output()?;
    let complaint = String::from_utf8_lossy(&done.stderr);
    ensure!(done.status.success(), "`{}` failed:\n{complaint}", command.join(" ".as_ref()).display());
    Ok(serde_json::from_slice(&done.stdout)?)
}

/// Runs the command that follows a time limit, and prints its cost.
pub fn serve(words: &[OsString]) -> Result<()> {
    let [seconds, program, arguments @ ..] = words else { bail!("no command to measure") };
    let limit = Duration::from_secs(seconds.to_string_lossy().parse()?);
    // The workers of a stopped command then become our children, so that their CPU time counts.
    process::set_child_subreaper(Some(process::getpid()))?;
    let began = Instant::now();
    let child = Command::new(program).args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).spawn();
    let mut child = child.with_context(|| format!("cannot start {}", program.display()))?;
    let (pid, (running, ended)) = (child.id(), mpsc::channel::<()>());
    let sampler = thread::spawn(move || {
        let (mut peak, mut period) = (0u64, SAMPLING_PERIOD);
        while ended.recv_timeout(period.min(limit.saturating_sub(began.elapsed()))) == Err(RecvTimeoutError::Timeout) {
            // Sampling slows a process a little, and the peak of a lone one is known without it.
            let (sampling, tree) = (Instant::now(), with_descendants(pid));
            if tree.len() > 1 {
                peak = peak.max(tree.into_iter().filter_map(resident_share).sum());
            }
            period = (sampling.elapsed() * SAMPLING_PARTS).clamp(SAMPLING_PERIOD, 20 * SAMPLING_PERIOD);
            if began.elapsed() >= limit {
                kill_descendants();
                return (peak, true);
            }
        }
        (peak, false)
    });
    let status = child.wait()?;
    let wall = began.elapsed().min(limit);
    drop(running);
    let (sampled, was_stopped) = sampler.join().ok().context("cannot sample memory")?;
    ensure!(status.success() || was_stopped, "it ended with {status}");
    while was_stopped && process::wait(WaitOptions::empty()).is_ok() {
        kill_descendants();
    }
    let (cpu, largest) = usage_of_children()?;
    Ok(serde_json::to_writer(io::stdout(), &Cost { wall, cpu, peak: sampled.max(largest), was_stopped })?)
}

fn kill_descendants() {
    let own = std::process::id();
    for pid in with_descendants(own).into_iter().filter(|&pid| pid != own).filter_map(|pid| Pid::from_raw(pid as i32)) {
        // It may have ended meanwhile.
        process::kill_process(pid, Signal::KILL).ok();
    }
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

/// The time of all cores so far, and the part of it that other programs and the kernel's own threads took, in ticks.
pub struct Load {
    all: i64,
    others: i64,
}

impl Load {
    pub fn now() -> Result<Self> {
        let numbers = |text: &str| text.split_whitespace().flat_map(str::parse).collect::<Vec<i64>>();
        let (machine, own) = (fs::read_to_string("/proc/stat")?, fs::read_to_string("/proc/self/stat")?);
        let [user, nice, system, idle, waiting, interrupts, soft_interrupts, stolen, ..] = numbers(&machine)[..] else {
            bail!("cannot read /proc/stat")
        };
        // Fields 14 to 17 are the times of this process and its ended children. Its name is field 2.
        let after_name = own.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ours: i64 = after_name.skip(11).take(4).flat_map(str::parse::<i64>).sum();
        let busy = user + nice + system + interrupts + soft_interrupts + stolen;
        Ok(Self { all: busy + idle + waiting, others: busy - ours })
    }

    pub fn share_of_others_since(&self, earlier: &Self) -> f64 {
        (self.others - earlier.others).max(0) as f64 / (self.all - earlier.all).max(1) as f64
    }
}
