//! Fills in each folder's missing metadata from the other folders, or else estimates it from the data.

use npuprof_base::Nanos;
use npuprof_format::Ticks;
use npuprof_format::chip::{Chip, TaskLog};
use npuprof_format::device::{ShortStarsLog, StarsLog};
use npuprof_format::host::ApiCall;
use npuprof_format::layout::{Capture, Folder};
use npuprof_format::metadata::{ClockReading, Document, Metadata, Unusable, WallClockReading};

use super::{Clock, Site};
use crate::{Code, Health};

const BORROWED: Code = Code::note("metadata-borrowed", "another folder's copy was used; nothing is lost");
const NO_METADATA: Code =
    Code::loss("no-metadata", "defaults were used; if this is a copy, copy the whole capture again, small files too");
const NO_DEVICE_INFO: Code = Code::loss(
    "no-device-info",
    "the chip's usual clock rate was used, and counters give no times; copy the device's info.json again",
);
const UNFINISHED: Code =
    Code::loss("unfinished", "what is there was used; wait for the job to end, or stop the profiler before killing it");
const CLOCK_GUESSED: Code =
    Code::loss("clock-guessed", "the order of events holds, but do not rely on their exact times");
const RATE_ESTIMATED: Code = Code::note("clock-rate-estimated", "host durations may be off by a small fraction");
const UNKNOWN_CHIP: Code =
    Code::loss("unknown-chip", "tasks were read as a similar chip's; a newer npuprof may know it");

/// The rates that a tick counter can have.
pub const PLAUSIBLE_MHZ: std::ops::Range<f64> = 0.001..100_000.0;

/// The rate of the host's ticks, if an `info.json` gives a plausible one.
pub fn stated_host_mhz(info: &Document) -> Option<f64> {
    info.last_of("CPU")?.number("Frequency").filter(|mhz| PLAUSIBLE_MHZ.contains(mhz))
}

/// The metadata of all folders, the host's first.
pub struct Recovery<'a> {
    all: Vec<Metadata>,
    /// The rate of the host's ticks; `None` if they are monotonic nanoseconds.
    host_mhz: Option<f64>,
    has_start_of_host: bool,
    health: &'a Health,
}

impl<'a> Recovery<'a> {
    pub fn new(capture: &Capture, health: &'a Health) -> Self {
        let all: Vec<_> = capture.folders().map(Metadata::read).collect();
        let stated = all.iter().find_map(|metadata| stated_host_mhz(metadata.info.as_ref().ok()?));
        let has_start_of_host = capture.host.is_some() && all[0].start.is_ok();
        let mut recovery = Self { all, host_mhz: stated, has_start_of_host, health };
        recovery.host_mhz = stated.or_else(|| recovery.estimate_host_mhz(capture.host.as_ref()?));
        recovery
    }

    /// A collector that states no frequency stamps with the monotonic clock. If the stamps say otherwise, the
    /// frequency was lost, and the readings of both clocks give it.
    fn estimate_host_mhz(&self, host: &Folder) -> Option<f64> {
        let mut readings = self.all.iter().filter_map(|metadata| metadata.host_clock.as_ref().ok());
        let (first, last) = (readings.next()?, readings.next_back());
        let stamp = first_stamp(host)?.get();
        if stamp.abs_diff(first.monotonic_nanos) <= stamp.abs_diff(first.ticks.get()) {
            return None;
        }
        let apart = last.map(|last| {
            (last.ticks.get().abs_diff(first.ticks.get()), last.monotonic_nanos.abs_diff(first.monotonic_nanos))
        });
        // With one reading only, assume that the ticks and the monotonic clock both began at boot.
        let (ticks, nanos) =
            apart.filter(|&(_, nanos)| nanos >= 100_000).unwrap_or((first.ticks.get(), first.monotonic_nanos));
        let mhz = Some(ticks as f64 * 1000.0 / nanos as f64).filter(|mhz| PLAUSIBLE_MHZ.contains(mhz))?;
        let cause = format!("it gives no CPU frequency; the clock readings suggest {mhz:.3} MHz");
        self.health.find(&RATE_ESTIMATED, &host.path.join("info.json"), cause);
        Some(mhz)
    }

    /// A folder's own file, or else another's. `lost` is the finding if no folder has it.
    fn take<T: Clone>(&self, index: usize, lost: &Code, pick: impl Fn(&Metadata) -> &Result<T, Unusable>) -> Option<T> {
        let unusable = match pick(&self.all[index]) {
            Ok(own) => return Some(own.clone()),
            Err(unusable) => unusable,
        };
        let borrowed = self.all.iter().rev().find_map(|metadata| pick(metadata).as_ref().ok());
        self.report(if borrowed.is_some() { &BORROWED } else { lost }, unusable);
        borrowed.cloned()
    }

    /// A folder's own `start_info`, or else the earliest of the others', by which the fewest records are early.
    fn start(&self, index: usize) -> Option<WallClockReading> {
        let taken = self.take(index, &CLOCK_GUESSED, |metadata| &metadata.start);
        let all = self.all.iter().filter_map(|metadata| metadata.start.as_ref().ok().cloned());
        if self.all[index].start.is_ok() { taken } else { all.min_by_key(|start| start.epoch_micros) }
    }

    /// Only a device's `info.json` has its cores and frequencies, so the host's makes good no more than part of it.
    fn info(&self, index: usize, is_device: bool) -> Document {
        let describes_device =
            |metadata: &Metadata| metadata.info.as_ref().is_ok_and(|info| info.last_of("DeviceInfo").is_some());
        match &self.all[index].info {
            Err(unusable) if is_device && !self.all.iter().any(describes_device) => {
                let of_host = self.all.iter().find_map(|metadata| metadata.info.as_ref().ok());
                self.report(if of_host.is_some() { &NO_DEVICE_INFO } else { &NO_METADATA }, unusable);
                of_host.cloned().unwrap_or_default()
            }
            _ => self.take(index, &NO_METADATA, |metadata| &metadata.info).unwrap_or_default(),
        }
    }

    fn report(&self, code: &Code, unusable: &Unusable) {
        let cause = unusable.cause.as_ref().map_or("it is missing".into(), |cause| format!("it is unusable: {cause}"));
        self.health.find(code, &unusable.path, cause);
    }

    pub fn site(&self, folder: Folder, index: usize) -> Site {
        let info = self.info(index, folder.device.is_some());
        let sample = self.take(index, &NO_METADATA, |metadata| &metadata.sample).unwrap_or_default();
        let end = self.take(index, &UNFINISHED, |metadata| &metadata.end);
        let host_reading = self.take(index, &CLOCK_GUESSED, |metadata| &metadata.host_clock);
        // `end_info` gives the offset between the wall clock and the monotonic clock just as `start_info` does.
        let start = self.start(index);
        let clock = Clock::monotonic(
            start.as_ref().or(end.as_ref()).unwrap_or(&WallClockReading { epoch_micros: 0, monotonic_nanos: 0 }),
        );
        let platform = info.number("platform_version");
        let known = platform.and_then(Chip::by_platform);
        if known.is_none() && folder.device.is_some() {
            let id = platform.map_or("is not stated".into(), |id: u32| format!("has the unknown id {id}"));
            self.health.find(&UNKNOWN_CHIP, &folder.path, format!("its chip {id}"));
        }
        let epoch = |moment: WallClockReading| (moment.epoch_micros * 1000) as Nanos;
        let mut site = Site {
            chip: known.unwrap_or_else(|| Chip::like(task_log_in(&folder))),
            chip_is_known: known.is_some(),
            pid: info.number("pid").unwrap_or(0),
            device_reading: self.all[index].device_clock.as_ref().ok().copied(),
            start: start.map_or(0, epoch),
            end: end.map(epoch),
            // The host begins first, so its start is early enough for every device.
            lost_start: self.all[index]
                .start
                .as_ref()
                .err()
                .filter(|_| !self.has_start_of_host)
                .map(|lost| lost.path.clone()),
            folder,
            info,
            sample,
            clock,
            host_reading,
        };
        if site.folder.device.is_some() && self.all[index].info.is_ok() && site.device_info().0.is_empty() {
            self.health.find(&NO_DEVICE_INFO, &site.folder.path, "its info.json does not describe the device");
        }
        site.clock =
            if site.folder.device.is_some() { self.device_clock(&site, index) } else { self.host_clock(&site) };
        site
    }

    /// The host's monotonic time at which the device's clock was read, which is `lag_ticks` after the host's.
    fn instant(&self, reading: &ClockReading) -> Nanos {
        let lag = reading.lag_ticks as f64 * self.host_mhz.map_or(1.0, |mhz| 1000.0 / mhz);
        (reading.monotonic_nanos as Nanos).saturating_add(lag as Nanos)
    }

    fn host_clock(&self, site: &Site) -> Clock {
        let Some(mhz) = self.host_mhz else { return site.clock };
        match &site.host_reading {
            Some(reading) => site.clock.counting(reading.ticks, self.instant(reading), mhz),
            None => starting_with(site, first_stamp(&site.folder), mhz),
        }
    }

    fn device_clock(&self, site: &Site, index: usize) -> Clock {
        let stated = site.device_info().number("hwts_frequency").filter(|mhz| PLAUSIBLE_MHZ.contains(mhz));
        let mhz = stated.unwrap_or(site.chip.tick_mhz);
        let own = &self.all[index];
        match (&own.device_clock, &own.host_clock) {
            (Ok(device), Ok(host)) => site.clock.counting(device.ticks, self.instant(host), mhz),
            // Another folder's `host_start.log` is of another instant, so anchor the ticks at this folder's start.
            (Ok(device), Err(unusable)) => {
                self.report(&CLOCK_GUESSED, unusable);
                starting_with(site, Some(device.ticks), mhz)
            }
            (Err(unusable), _) => {
                self.report(&CLOCK_GUESSED, unusable);
                // Every task log has its ticks in the same place.
                let mut logs = site.folder.source("stars_soc").chain(site.folder.source("hwts"));
                let first = logs.find_map(|stream| stream.first::<StarsLog>());
                starting_with(site, first.map(|log| log.ticks), mhz)
            }
        }
    }
}

/// A stamp from the start of the host's data. A call that began before the collection has only its end.
fn first_stamp(host: &Folder) -> Option<Ticks> {
    let call = host.source("api_event").filter_map(|stream| stream.first::<ApiCall>()).last()?;
    [call.header.ticks, call.end_ticks].into_iter().find(|&stamp| stamp != Ticks::UNSET && stamp != ApiCall::EVENT)
}

/// A clock by which the collection began at `ticks`.
fn starting_with(site: &Site, ticks: Option<Ticks>, mhz: f64) -> Clock {
    site.clock.counting(ticks.unwrap_or_default(), site.clock.monotonic_at(site.start), mhz)
}

fn task_log_in(folder: &Folder) -> TaskLog {
    match folder.source("stars_soc").find_map(|stream| stream.first::<StarsLog>()) {
        None if folder.has("hwts") => TaskLog::Hwts,
        Some(log) if ShortStarsLog::is_second_half_of(&log) => TaskLog::Stars32,
        _ => TaskLog::Stars64,
    }
}
