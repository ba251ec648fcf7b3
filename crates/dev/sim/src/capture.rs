//! A capture under construction: its folders, streams and dictionaries.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use npuprof_format::host::level;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};
use zerocopy::{Immutable, IntoBytes};

use crate::clock::ticks;
use crate::dictionary::Dictionaries;
use crate::slices::SliceWriter;
use crate::{ASCEND_910B, Clocks, Hardware, Time, metadata};

/// What is fixed about a capture from the start.
#[derive(Clone, Debug)]
pub struct Setup {
    pub hardware: Hardware,
    pub clocks: Clocks,
    /// The first device. [`Capture::use_device`] adds others.
    pub device: u16,
    pub rank: Option<u32>,
    /// Which machine of a cluster this is.
    pub host: u32,
    pub pid: u32,
    /// A size that is no multiple of a record's splits records between slices.
    pub slice_bytes: usize,
    /// Stream ids have 15 bits, as with a recent CANN on chips with contexts.
    pub wide_streams: bool,
}

impl Setup {
    pub fn on(hardware: Hardware) -> Self {
        Self {
            hardware,
            clocks: Clocks::default(),
            device: 0,
            rank: None,
            host: 0,
            pid: 4242,
            // About 2 MiB, and a multiple of every host record and task log.
            slice_bytes: 1638 * 1280,
            wide_streams: hardware.contexts,
        }
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self::on(ASCEND_910B)
    }
}

/// Where a stream of tasks has got to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Queue {
    pub next_task: u32,
    /// When its last task ended.
    pub idle: Option<Time>,
}

/// Writes a `PROF_*` folder as it is told. The first error in writing is kept for [`Capture::finish`].
pub struct Capture {
    pub setup: Setup,
    /// The thread that reports host records from now on.
    pub thread: u32,
    /// `sample.json`, in every folder.
    pub sample: Map<String, Value>,
    /// Keys that are added to `info.json` in every folder, or replace the usual ones.
    pub info: Map<String, Value>,
    path: PathBuf,
    device: u16,
    pub(crate) devices: BTreeSet<u16>,
    /// By device and stream.
    queues: FxHashMap<(u16, u16), Queue>,
    /// The collection ends after this.
    pub(crate) latest: Time,
    pub(crate) dictionaries: Dictionaries,
    writers: Vec<(Option<u16>, String, SliceWriter)>,
    error: Option<io::Error>,
}

impl Capture {
    /// Begins a capture in the folder `path`, which need not exist.
    pub fn new(path: impl Into<PathBuf>, setup: Setup) -> Self {
        let mut capture = Self {
            thread: setup.pid,
            sample: metadata::default_sample(&setup),
            info: Map::new(),
            path: path.into(),
            device: setup.device,
            devices: BTreeSet::from([setup.device]),
            queues: FxHashMap::default(),
            latest: 0,
            dictionaries: Dictionaries::new(),
            writers: Vec::new(),
            error: None,
            setup,
        };
        if capture.setup.wide_streams {
            capture.report("unaging.compact.expand_stream_spec", level::RUNTIME, 0, &1u32.to_le_bytes());
        }
        capture
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The device that tasks and device records go to.
    pub fn device(&self) -> u16 {
        self.device
    }

    pub fn use_device(&mut self, device: u16) {
        self.devices.insert(device);
        self.device = device;
    }

    /// Sets a key of `sample.json`.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.sample.insert(key.into(), value.into());
    }

    /// Makes the collection last until `time` at least.
    pub fn reach(&mut self, time: Time) {
        self.latest = self.latest.max(time);
    }

    pub fn host_ticks(&self, time: Time) -> u64 {
        self.setup.clocks.host(time)
    }

    /// The current device's counter at `time`.
    pub fn device_ticks(&self, time: Time) -> u64 {
        let hz = self.setup.hardware.timer_hz;
        (ticks(self.setup.clocks.device_monotonic(self.device, 0), hz) + ticks(time, hz)) as u64
    }

    /// The hash of `text`, which `hash_dic` will explain. That of an empty text is 0.
    pub fn hash(&mut self, text: &str) -> u64 {
        self.dictionaries.hash(text)
    }

    /// The number of a type of record or call, which `type_info_dic` will explain.
    pub fn kind(&mut self, level: u16, name: &str) -> u32 {
        self.dictionaries.kind(level, name)
    }

    /// Gives a type the number that CANN gives it.
    pub fn define_kind(&mut self, level: u16, number: u32, name: &str) {
        self.dictionaries.define(level, number, name);
    }

    /// Appends records or text to a stream in `host/data`, such as `aging.api_event.data`.
    pub fn append_host(&mut self, stem: &str, records: &(impl IntoBytes + Immutable + ?Sized)) {
        let written = self.writer(None, stem).append(records.as_bytes());
        self.keep_error(written);
    }

    /// Appends records or text to a stream of the current device, such as `hbm.data`.
    pub fn append_device(&mut self, stem: &str, records: &(impl IntoBytes + Immutable + ?Sized)) {
        let written = self.writer(Some(self.device), stem).append(records.as_bytes());
        self.keep_error(written);
    }

    /// Like [`Self::append_device`] for one record, but puts it in order of `time` and fills in its rolling count.
    pub fn append_device_at(&mut self, stem: &str, time: Time, record: &(impl IntoBytes + Immutable + ?Sized)) {
        self.reach(time);
        self.writer(Some(self.device), stem).hold(time, record.as_bytes());
    }

    /// Writes out what [`Self::append_device_at`] was given so far. Later records come after it, whatever their time.
    pub fn settle(&mut self) {
        let written = self.writers.iter_mut().try_for_each(|(_, _, writer)| writer.release());
        self.keep_error(written);
    }

    /// Reports the first error in writing, so that a long job can stop early.
    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Writes the dictionaries, the `.done` files and the metadata, and returns the capture's path.
    pub fn finish(mut self) -> io::Result<PathBuf> {
        let (hashes, types) = (self.dictionaries.hash_text(), self.dictionaries.type_text());
        self.append_host("unaging.additional.hash_dic", hashes.as_str());
        self.append_host("unaging.additional.type_info_dic", types.as_str());
        self.check()?;
        self.writers.iter_mut().try_for_each(|(_, _, writer)| writer.finish())?;
        metadata::write(&mut self)?;
        Ok(self.path)
    }

    pub(crate) fn queue(&mut self, stream: u16) -> &mut Queue {
        self.queues.entry((self.device, stream)).or_default()
    }

    /// Makes [`Self::check`] and [`Self::finish`] fail if `written` did, which also stops a job.
    pub fn keep_error(&mut self, written: io::Result<()>) {
        if let Err(error) = written {
            self.error.get_or_insert(error);
        }
    }

    fn writer(&mut self, device: Option<u16>, stem: &str) -> &mut SliceWriter {
        let known = self.writers.iter().position(|(owner, name, _)| *owner == device && name == stem);
        let index = known.unwrap_or_else(|| {
            let file = device.map_or_else(|| format!("host/data/{stem}"), |id| format!("device_{id}/data/{stem}.{id}"));
            let count_shift = match stem {
                "stars_soc.data" | "stars_soc_profile.data" | "ffts_profile.data" => Some(6),
                "hwts.data" | "aicore.data" => Some(4),
                _ => None,
            };
            let writer = SliceWriter::new(self.path.join(file), self.setup.slice_bytes, count_shift);
            self.writers.push((device, stem.into(), writer));
            self.writers.len() - 1
        });
        &mut self.writers[index].2
    }
}
