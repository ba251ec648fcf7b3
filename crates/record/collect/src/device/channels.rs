//! Starts and stops the channels of one device.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Problems;
use super::plan::{AICPU_CHANNELS, Channel};
use super::pump::{Pump, SharedStream};
use crate::capture::Directory;
use crate::driver::{Driver, EventGroups};

const ALREADY_STARTED: i32 = -3;
const LATE_CHANNEL_CHECK: Duration = Duration::from_millis(20);

/// The channels of one device that were tried.
pub struct Channels {
    device: u32,
    driver: &'static Driver,
    pump: Arc<Pump>,
    directory: Directory,
    streams: HashMap<String, SharedStream>,
    open: Vec<Channel>,
    refused: Vec<(Channel, i32)>,
}

impl Channels {
    pub fn new(device: u32, driver: &'static Driver, pump: Arc<Pump>, directory: Directory) -> Self {
        Self { device, driver, pump, directory, streams: HashMap::new(), open: Vec::new(), refused: Vec::new() }
    }

    pub fn none_is_open(&self) -> bool {
        self.open.is_empty()
    }

    pub fn start(&mut self, channel: Channel) {
        let stream = self.streams.entry(channel.file.clone());
        let stream = stream.or_insert_with(|| Arc::new(Mutex::new(self.directory.stream(&channel.file))));
        let start = || self.driver.start(self.device, channel.id, channel.peripheral, channel.period, &channel.config);
        match self.pump.open([self.device, channel.id], Arc::clone(stream), start) {
            Ok(()) => self.open.push(channel),
            Err(code) => self.refused.push((channel, code)),
        }
    }

    /// Starts each of `late` when the driver lists it, until `cancel` is dropped.
    pub fn await_late(mut self, mut late: Vec<Channel>, cancel: &mpsc::Receiver<()>) -> Self {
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

    pub fn refusals(&self) -> Option<String> {
        let (_, code) = self.refused.first()?;
        let files: Vec<_> = self.refused.iter().map(|(channel, _)| channel.file.as_str()).collect();
        let why = match *code {
            ALREADY_STARTED => "it is busy; stop the other profiler that uses it".to_owned(),
            code => format!("the driver returned {code}; check it with `npu-smi info`"),
        };
        Some(format!("device {} did not start {}: {why}", self.device, files.join(", ")))
    }

    pub fn stop(self) -> Problems {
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
