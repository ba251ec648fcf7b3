//! A capture's metadata: its folders, their settings, their chip and their clocks.

mod clock;
mod recovery;
mod settings;

use std::path::PathBuf;

use npuprof_base::{LATEST, Nanos};
use npuprof_format::chip::Chip;
use npuprof_format::layout::{Capture, Folder};
use npuprof_format::metadata::{ClockReading, Document, read_text};
use npuprof_format::stream::{Flaw, FlawKind};
use npuprof_format::torch;

pub use self::clock::Clock;
use self::recovery::Recovery;
pub use self::recovery::{PLAUSIBLE_MHZ, stated_host_mhz};
pub use self::settings::Setting;
use crate::{Code, Health};

/// npuprof's own collector leaves this file where it lost data, with a line for each loss.
const LOSSES_FILE: &str = "npuprof_losses.txt";

const COLLECTOR_LOST: Code =
    Code::loss("collector-lost", "what was recorded was kept; mend the cause and collect again");

/// The host's folder or a device's, with its metadata. What a folder has lost is taken from the others.
pub struct Site {
    pub folder: Folder,
    /// `info.json`.
    pub info: Document,
    /// `sample.json`: the options of the collection.
    pub sample: Document,
    pub chip: &'static Chip,
    /// False if `chip` only stands in for one that has no row. Its counters cannot be decoded then.
    pub chip_is_known: bool,
    pub pid: u32,
    /// For the ticks in this folder's records.
    pub clock: Clock,
    /// `host_start.log`, and a device's `dev_start.log`, which were read together.
    pub host_reading: Option<ClockReading>,
    pub device_reading: Option<ClockReading>,
    /// When this folder's collection began, and when it ended if it ended properly.
    pub start: Nanos,
    pub end: Option<Nanos>,
    /// Its `start_info`, if that is unusable and `start` is a device's, which may be later than its own was.
    pub(crate) lost_start: Option<PathBuf>,
}

pub struct Session {
    pub host: Option<Site>,
    /// In order of device id.
    pub devices: Vec<Site>,
    pub start: Nanos,
    pub end: Option<Nanos>,
    /// torch_npu's profiler took it, so advice should name that one's options.
    pub is_pytorch: bool,
}

impl Site {
    /// The device's id; 0 for the host.
    pub fn id(&self) -> u16 {
        self.folder.device.unwrap_or(0)
    }

    /// The entry of `info.json` that has the device's cores and frequencies.
    pub fn device_info(&self) -> Document {
        self.info.last_of("DeviceInfo").unwrap_or_default()
    }

    pub fn rank(&self) -> Option<u32> {
        self.info.number("rank_id").filter(|&rank| rank != u32::MAX)
    }

    /// When the device's clocks were read, which is when its driver begins to count.
    pub fn first_reading(&self) -> Nanos {
        self.device_reading.map_or(self.start, |reading| self.clock.time(reading.ticks))
    }

    /// The time of a reading of the device's monotonic clock.
    pub fn time_of_uptime(&self, nanos: u64) -> Nanos {
        let elapsed = nanos.wrapping_sub(self.device_reading.map_or(0, |reading| reading.monotonic_nanos));
        self.first_reading().saturating_add(elapsed as i64).clamp(0, LATEST)
    }

    /// The first file of a source, or where it would be.
    pub fn path_of(&self, source: &str) -> PathBuf {
        let first = self.folder.source(source).flat_map(|stream| &stream.slices).next();
        first.map_or_else(|| self.folder.path.join("data").join(source), |slice| slice.path.clone())
    }
}

impl Session {
    pub(crate) fn read(capture: Capture, health: &Health) -> Self {
        let recovery = Recovery::new(&capture, health);
        let is_pytorch = torch::is_profile_folder(&capture.path.join(".."));
        for folder in capture.folders() {
            report_collector_losses(folder, health);
            if let Some(cause) = &folder.unreadable {
                crate::report_flaw(
                    health,
                    &Flaw { path: folder.path.join("data"), offset: 0, kind: FlawKind::Unreadable(cause.to_string()) },
                );
            }
        }
        let mut sites = capture
            .host
            .into_iter()
            .chain(capture.devices)
            .zip(0..)
            .map(|(folder, index)| recovery.site(folder, index))
            .peekable();
        let host = sites.next_if(|site| site.folder.device.is_none());
        let devices: Vec<_> = sites.collect();
        let leading = host.as_ref().or(devices.first());
        let (start, end) = leading.map_or((0, None), |site| (site.start, site.end));
        Self { host, devices, start, end, is_pytorch }
    }

    /// The host, then the devices.
    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        self.host.iter().chain(&self.devices)
    }

    pub fn device(&self, id: u16) -> Option<&Site> {
        self.devices.iter().find(|site| site.id() == id)
    }
}

fn report_collector_losses(folder: &Folder, health: &Health) {
    let path = folder.path.join(LOSSES_FILE);
    if !path.exists() {
        return;
    }
    let text = read_text(&path).unwrap_or_default();
    if text.trim().is_empty() {
        health.find(&COLLECTOR_LOST, &path, "the collector lost data and could not say why, as on a full disk");
    }
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        health.find(&COLLECTOR_LOST, &path, format!("the collector lost data: {line}"));
    }
}
