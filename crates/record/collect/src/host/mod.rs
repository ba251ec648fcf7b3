//! Samples the host's CPU, memory, disk and network from `/proc`, in the vendor's raw text formats.

mod disk;
mod process;
mod procfs;
mod usage;

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use process::ProcessSource;
use procfs::Family;
use usage::UsageSource;

use crate::capture::{Directory, Stream};
use crate::clock::monotonic_ns;
use crate::config::Config;
use crate::threads;

const PROCESS_PERIOD: Duration = Duration::from_millis(20);
/// Well under a second, the most that `kill -9` may cost.
const FLUSH_PERIOD: Duration = Duration::from_millis(400);

trait Source: Send + 'static {
    /// `now` is `CLOCK_MONOTONIC_RAW` in nanoseconds.
    fn sample(&mut self, now: u64);
    fn flush(&mut self);
    /// Writes what is left, and says what could not be sampled.
    fn finish(self) -> Vec<String>;
}

/// Samples in the background until it is stopped or dropped.
#[derive(Default)]
pub struct Sampler {
    /// A thread ends when its sender is dropped.
    threads: Vec<(Sender<()>, JoinHandle<Vec<String>>)>,
}

impl Sampler {
    /// Samples what the configuration's host keys ask for. Those of `--host-sys` need a `pid`.
    pub fn start(host: &Directory, config: &Config, pid: Option<u32>) -> io::Result<Self> {
        Self::watch(host, config, pid.map(Family::alone))
    }

    /// As [`Self::start`], with the process's descendants counted as part of it.
    pub fn start_with_descendants(host: &Directory, config: &Config, pid: u32) -> io::Result<Self> {
        Self::watch(host, config, Some(Family::with_descendants(pid)))
    }

    /// Takes a last sample and writes it. Returns notes for the user.
    pub fn stop(mut self) -> Vec<String> {
        self.join()
    }

    fn watch(host: &Directory, config: &Config, family: Option<Family>) -> io::Result<Self> {
        let mut sampler = Self::default();
        if let Some(source) = family.and_then(|family| ProcessSource::new(host, config, family)) {
            sampler.spawn(source, PROCESS_PERIOD)?;
        }
        // On its own thread: a round over every process of a large host takes longer than the other's period.
        if let Some(source) = UsageSource::new(host, config) {
            let period = config.number("hostProfilingSamplingInterval").clamp(20, 1000).unsigned_abs();
            sampler.spawn(source, Duration::from_millis(period))?;
        }
        Ok(sampler)
    }

    fn spawn(&mut self, source: impl Source, period: Duration) -> io::Result<()> {
        let (running, stopped) = mpsc::channel();
        self.threads.push((running, threads::spawn("npuprof-host", move || repeat(source, period, &stopped))?));
        Ok(())
    }

    fn join(&mut self) -> Vec<String> {
        let threads: Vec<_> = self.threads.drain(..).map(|(_, thread)| thread).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap_or_default()).collect()
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.join();
    }
}

fn repeat(mut source: impl Source, period: Duration, stopped: &Receiver<()>) -> Vec<String> {
    let (mut next, mut flushed) = (Instant::now(), Instant::now());
    loop {
        source.sample(monotonic_ns());
        let now = Instant::now();
        if now + period >= flushed + FLUSH_PERIOD {
            source.flush();
            flushed = now;
        }
        // Late rounds are skipped, not made up for.
        while next <= now {
            next += period;
        }
        if stopped.recv_timeout(next.saturating_duration_since(Instant::now())) != Err(RecvTimeoutError::Timeout) {
            source.sample(monotonic_ns());
            return source.finish();
        }
    }
}

/// A stream that is written in whole samples, so that each of its slices can be read alone.
struct TextFile {
    stream: Stream,
    pending: String,
}

impl TextFile {
    fn new(host: &Directory, name: &str) -> Self {
        Self { stream: host.stream(name), pending: String::new() }
    }

    fn flush(&mut self) {
        self.stream.write(self.pending.as_bytes());
        self.pending.clear();
    }
}

impl Drop for TextFile {
    fn drop(&mut self) {
        self.flush();
    }
}
