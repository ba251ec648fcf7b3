//! Collects from the devices of one capture.

mod channels;
mod plan;
mod pump;

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::{fmt, io};

use npuprof_format::chip::Feature;

use self::channels::Channels;
use self::plan::{AICPU_CHANNELS, Channel, Planner};
use self::pump::Pump;
use crate::capture::{Capture, Directory, Identity};
use crate::config::Config;
use crate::driver::Driver;
use crate::threads;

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
        let earlier = self.directories.get(&device).cloned();
        if let Some(directory) = &earlier {
            directory.reopen();
        }
        let is_new = earlier.is_none();
        let directory =
            earlier.map_or_else(|| capture.device(device, &config, identity), Ok).map_err(DeviceError::Output)?;
        if warm_up {
            directory.begin_warm_up();
        }
        let mut channels = Channels::new(device, driver, pump, directory.clone());
        now.into_iter().for_each(|channel| channels.start(channel));
        if let (true, Some(why)) = (channels.none_is_open(), channels.refusals()) {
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
        if let Some(pump) = self.pump.take() {
            pump.stop();
        }
        problems
    }
}

impl Drop for Devices {
    fn drop(&mut self) {
        self.stop_all();
    }
}
