//! Collects from the devices of one capture.

mod plan;
mod pump;

use std::collections::{BTreeMap, HashMap};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{fmt, io};

use plan::{AICPU_CHANNELS, Channel, Planner};
use pump::{Pump, SharedStream};

use crate::capture::{Capture, Directory, Identity};
use crate::config::Config;
use crate::driver::{Driver, EventGroups};
use crate::threads;
use npuprof_format::chip::Feature;

const ALREADY_STARTED: i32 = -3;
const LATE_CHANNEL_CHECK: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub enum DeviceError {
    Output(io::Error),
    Driver(String),
}

impl fmt::Display for DeviceError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Output(error) => error.fmt(out),
            Self::Driver(why) => out.write_str(why),
        }
    }
}

impl std::error::Error for DeviceError {}

/// What went wrong during a collection, in sentences for the user.
#[derive(Debug, Default)]
pub struct Problems {
    pub notes: Vec<String>,
    pub lost_data: bool,
}

impl Problems {
    pub fn extend(&mut self, other: Self) {
        self.notes.extend(other.notes);
        self.lost_data |= other.lost_data;
    }
}

/// The channels of one device that were tried.
struct Channels {
    device: u32,
    driver: &'static Driver,
    pump: Arc<Pump>,
    directory: Directory,
    streams: HashMap<String, SharedStream>,
    open: Vec<Channel>,
    refused: Vec<(Channel, i32)>,
}

impl Channels {
    fn start(&mut self, channel: Channel) {
        let stream = self.streams.entry(channel.file.clone());
        let stream = stream.or_insert_with(|| Arc::new(Mutex::new(self.directory.stream(&channel.file))));
        let start = || self.driver.start(self.device, channel.id, channel.peripheral, channel.period, &channel.config);
        match self.pump.open([self.device, channel.id], Arc::clone(stream), start) {
            Ok(()) => self.open.push(channel),
            Err(code) => self.refused.push((channel, code)),
        }
    }

    /// Starts each of `late` when the driver lists it, until `cancel` is dropped.
    fn await_late(mut self, mut late: Vec<Channel>, cancel: &mpsc::Receiver<()>) -> Self {
        let (mut groups, mut idle_checks): (Option<EventGroups>, u32) = (None, 0);
        while !late.is_empty() {
            groups = groups.or_else(|| self.driver.open_event_groups(self.device));
            let began = Instant::now();
            let awaits_first = late.iter().any(|channel| channel.id == AICPU_CHANNELS[0]);
            let is_announced = awaits_first && groups.as_ref().is_some_and(|groups| groups.wait(LATE_CHANNEL_CHECK));
            // The second channel serves custom operators and may never come, so check less often as time passes.
            idle_checks = idle_checks.saturating_add((!awaits_first).into());
            let period =
                if is_announced { Duration::ZERO } else { LATE_CHANNEL_CHECK * (1 + idle_checks / 100).min(10) };
            if cancel.recv_timeout(period.saturating_sub(began.elapsed())) != Err(RecvTimeoutError::Timeout) {
                break;
            }
            let listed = self.driver.channels(self.device).unwrap_or_default();
            late.extract_if(.., |channel| listed.contains(&channel.id)).for_each(|channel| self.start(channel));
        }
        self
    }

    fn refusals(&self) -> Option<String> {
        let (_, code) = self.refused.first()?;
        let files: Vec<_> = self.refused.iter().map(|(channel, _)| channel.file.as_str()).collect();
        let why = match *code {
            ALREADY_STARTED => "it is busy; stop the other profiler that uses it".to_owned(),
            code => format!("the driver returned {code}; check it with `npu-smi info`"),
        };
        Some(format!("device {} did not start {}: {why}", self.device, files.join(", ")))
    }

    fn stop(self) -> Problems {
        let failed = |channel: &Channel| {
            self.pump.close([self.device, channel.id]).err().map(|why| format!("{} ({why})", channel.file))
        };
        let failures: Vec<_> = self.open.iter().filter_map(failed).collect();
        let mut notes = Vec::from_iter(self.refusals());
        if !failures.is_empty() {
            notes.push(format!(
                "the driver failed on device {}, so these may be cut short: {}; check it with `npu-smi info`",
                self.device,
                failures.join(", ")
            ));
        }
        notes.iter().for_each(|note| self.directory.record_loss(note));
        drop(self.streams);
        let losses = self.directory.finish();
        let lost_data = !notes.is_empty() || losses.lost_data();
        notes.extend(losses.notes());
        Problems { notes, lost_data }
    }
}

enum Running {
    Complete(Channels),
    AwaitingLate { cancel: mpsc::Sender<()>, thread: JoinHandle<Channels> },
}

/// The devices that record into one capture.
pub struct Devices {
    driver: &'static Driver,
    windowed: bool,
    pump: Option<Arc<Pump>>,
    directories: BTreeMap<u32, Directory>,
    running: BTreeMap<u32, Running>,
}

impl Devices {
    /// `windowed` tells the device that the application may already be in the middle of its work.
    pub fn new(driver: &'static Driver, windowed: bool) -> Self {
        Self { driver, windowed, pump: None, directories: BTreeMap::new(), running: BTreeMap::new() }
    }

    pub fn is_running(&self, device: u32) -> bool {
        self.running.contains_key(&device)
    }

    /// The directory of every device that was started.
    pub fn directories(&self) -> &BTreeMap<u32, Directory> {
        &self.directories
    }

    /// Opens the device's channels. It fails only if none opens; single refusals are reported when it stops.
    pub fn start(
        &mut self,
        capture: &Capture,
        device: u32,
        config: &Config,
        identity: &Identity,
        warm_up: bool,
    ) -> Result<(), DeviceError> {
        let (driver, chip) = (self.driver, self.driver.chip());
        let listed = driver.channels(device).map_err(|code| {
            DeviceError::Driver(format!("device {device} did not list its channels: the driver returned {code}"))
        })?;
        let mut config = config.clone();
        let mut qos_streams = Vec::new();
        if config.is_on("hardware_mem") {
            config.set("qosProfiling", "on");
            if chip.has(Feature::ServiceFlow) {
                let streams = driver.qos_streams(device, config.text("memServiceflow")).map_err(DeviceError::Driver)?;
                let names: Vec<_>;
                (qos_streams, names) = streams.into_iter().unzip();
                config.set("qosEvents", names.join(","));
            }
        }
        let planner = Planner {
            config: &config,
            chip,
            driver_version: driver.version(),
            host_counts_ticks: identity.clock.counts_ticks(),
            cores: driver.core_counts(device),
            qos_streams: &qos_streams,
            windowed: self.windowed,
            listed: &listed,
        };
        let (now, mut late): (Vec<_>, _) =
            planner.channels().into_iter().partition(|wanted| listed.contains(&wanted.id));
        late.retain(|channel| AICPU_CHANNELS.contains(&channel.id));

        let pump = self.pump.take().map_or_else(|| Pump::start(driver), Ok).map_err(DeviceError::Output)?;
        let pump = Arc::clone(self.pump.insert(pump));
        let earlier = self.directories.get(&device).cloned().inspect(Directory::reopen);
        let is_new = earlier.is_none();
        let directory =
            earlier.map_or_else(|| capture.device(device, &config, identity), Ok).map_err(DeviceError::Output)?;
        if warm_up {
            directory.begin_warm_up();
        }
        let (streams, open, refused) = Default::default();
        let mut channels = Channels { device, driver, pump, directory: directory.clone(), streams, open, refused };
        now.into_iter().for_each(|channel| channels.start(channel));
        if let (true, Some(why)) = (channels.open.is_empty(), channels.refusals()) {
            channels.stop();
            if is_new {
                let _ = std::fs::remove_dir_all(directory.path());
            }
            return Err(DeviceError::Driver(why));
        }
        self.directories.insert(device, directory);
        self.running.insert(device, Self::watch(channels, late));
        Ok(())
    }

    fn watch(channels: Channels, late: Vec<Channel>) -> Running {
        if late.is_empty() {
            return Running::Complete(channels);
        }
        // The channels are handed over only once the thread exists, so that a failed spawn doesn't leave them open.
        let (hand_over, receive) = mpsc::channel::<Channels>();
        let (cancel, cancelled) = mpsc::channel();
        let work = move || receive.recv().expect("sent right after the spawn").await_late(late, &cancelled);
        match threads::spawn("npuprof-aicpu", work) {
            Ok(thread) => match hand_over.send(channels) {
                Ok(()) => Running::AwaitingLate { cancel, thread },
                Err(mpsc::SendError(channels)) => Running::Complete(channels),
            },
            Err(_) => Running::Complete(channels),
        }
    }

    pub fn stop(&mut self, device: u32) -> Problems {
        match self.running.remove(&device) {
            None => Problems::default(),
            Some(Running::Complete(channels)) => channels.stop(),
            Some(Running::AwaitingLate { cancel, thread }) => {
                drop(cancel);
                thread.join().map(Channels::stop).unwrap_or_default()
            }
        }
    }

    pub fn stop_all(&mut self) -> Problems {
        let mut problems = Problems::default();
        while let Some(&device) = self.running.keys().next() {
            problems.extend(self.stop(device));
        }
        self.pump.take().inspect(|pump| pump.stop());
        problems
    }
}

impl Drop for Devices {
    fn drop(&mut self) {
        self.stop_all();
    }
}
