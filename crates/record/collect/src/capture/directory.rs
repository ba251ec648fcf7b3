//! `host/` or `device_N/` of a capture.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use super::aging::{Aging, Slice, is_permanent};
use super::{Identity, Stream, create_folder, done_path, metadata, new_file, write_whole};
use crate::config::Config;
use crate::driver::HOST_ID;
use crate::threads::lock;

/// A line for each loss, beside `info.json`. The parser reads it by this name, and msprof ignores it.
const LOSSES_FILE: &str = "npuprof_losses.txt";

/// The data that failed to be written, or was deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    pub unwritten_bytes: u64,
    /// The first write that failed.
    pub error: Option<String>,
    /// Deleted to keep to the storage limit.
    pub aged_bytes: u64,
}

impl Losses {
    /// Whether data was lost to a failure, as opposed to the storage limit.
    pub fn lost_data(&self) -> bool {
        self.error.is_some()
    }

    /// One sentence for each kind of loss.
    pub fn notes(&self) -> Vec<String> {
        let unwritten = self.error.iter().map(|error| {
            format!(
                "{} bytes of data were lost: {error}; free some space or choose another output",
                self.unwritten_bytes
            )
        });
        let aged = (self.aged_bytes > 0).then(|| {
            format!("the oldest {} MB of data were deleted to keep to the storage limit", self.aged_bytes >> 20)
        });
        unwritten.chain(aged).collect()
    }
}

struct Shared {
    path: PathBuf,
    /// `.N` in a device's directory.
    suffix: String,
    warming_up: AtomicBool,
    aging: Option<Mutex<Aging>>,
    losses: Mutex<Losses>,
}

/// A handle to the directory; clones share its storage limit and its count of losses.
#[derive(Clone)]
pub struct Directory(Arc<Shared>);

impl Directory {
    fn new(path: PathBuf, device: Option<u32>, limit: Option<u64>) -> Self {
        Self(Arc::new(Shared {
            path,
            suffix: device.map(|id| format!(".{id}")).unwrap_or_default(),
            warming_up: AtomicBool::new(false),
            aging: limit.map(|limit| Mutex::new(Aging::new(limit))),
            losses: Mutex::default(),
        }))
    }

    pub(super) fn create(path: PathBuf, device: Option<u32>, config: &Config, identity: &Identity) -> io::Result<Self> {
        create_folder(&path.join("data"))?;
        let directory = Self::new(path, device, config.storage_limit());
        let mut sample = directory.describe(config);
        sample.derive_llc(identity.chip());
        directory.write_exactly("sample.json", &sample.to_json_without(&["opType"]))?;
        directory.write_metadata("info.json", &metadata::info(config, identity, device))?;
        directory.write_metadata("start_info", &metadata::start_info())?;
        let (host_log, device_log) = metadata::clock_logs(identity, device);
        directory.write_metadata("host_start.log", &host_log)?;
        device_log.map_or(Ok(()), |log| directory.write_metadata("dev_start.log", &log))?;
        Ok(directory)
    }

    /// The `host/` directory of a capture that another collector writes, to add streams to.
    pub fn existing(host: &Path) -> io::Result<Self> {
        create_folder(&host.join("data")).map(|()| Self::new(host.to_owned(), None, None))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// `config` with the keys that say which directory it is about.
    pub fn describe(&self, config: &Config) -> Config {
        let mut config = config.clone();
        let id = self.0.suffix.strip_prefix('.').map_or(HOST_ID.to_string(), String::from);
        config.set_all(&["devices", "job_id"], id);
        config.set("result_dir", format!("{}/", self.path().display()));
        if self.0.suffix.is_empty() {
            config.set("hostProfiling", true);
            if config.text("profMode") != "system" {
                config.set("profMode", "");
            }
        }
        config
    }

    /// The data file `name`, in slices. Nothing is created before the first write.
    pub fn stream(&self, name: &str) -> Stream {
        Stream::new(self.clone(), format!("{name}{}", self.0.suffix))
    }

    /// Throws data away until [`Self::end_warm_up`], except what later records refer to.
    pub fn begin_warm_up(&self) {
        self.0.warming_up.store(true, Relaxed);
    }

    pub fn end_warm_up(&self) {
        self.add_metadata("start_info", &metadata::start_info());
        self.0.warming_up.store(false, Relaxed);
    }

    /// Writes a file beside `info.json`. A failure is counted as a loss.
    pub fn add_metadata(&self, name: &str, contents: &str) {
        if let Err(error) = self.write_metadata(name, contents) {
            self.count_loss(contents.len(), &error);
        }
    }

    /// Records a loss in the capture for the parser. On a full disk the file may stay empty, which also counts as a loss.
    pub fn record_loss(&self, what: &str) {
        let file = new_file().create(true).append(true).open(self.path().join(LOSSES_FILE));
        let _ = file.and_then(|mut file| file.write_all((what.replace('\n', " ") + "\n").as_bytes()));
    }

    /// Writes `end_info`. Drop the streams first.
    pub fn finish(&self) -> Losses {
        self.add_metadata("end_info", &metadata::end_info());
        self.losses()
    }

    pub fn losses(&self) -> Losses {
        lock(&self.0.losses).clone()
    }

    /// Takes back `end_info`, when a device is opened again in the same capture.
    pub(crate) fn reopen(&self) {
        let path = self.path().join(format!("end_info{}", self.0.suffix));
        let _ = (fs::remove_file(done_path(&path)), fs::remove_file(path));
        *lock(&self.0.losses) = Losses::default();
    }

    fn write_metadata(&self, name: &str, contents: &str) -> io::Result<()> {
        self.write_exactly(&format!("{name}{}", self.0.suffix), contents)
    }

    fn write_exactly(&self, name: &str, contents: &str) -> io::Result<()> {
        let path = self.path().join(name);
        write_whole(&path, contents)?;
        write_whole(&done_path(&path), &format!("filesize:{}\n", contents.len()))
    }

    pub(super) fn discards(&self, stream: &str) -> bool {
        self.0.warming_up.load(Relaxed) && !is_permanent(stream)
    }

    pub(super) fn count_loss(&self, bytes: usize, error: &io::Error) {
        let mut losses = lock(&self.0.losses);
        losses.unwritten_bytes += bytes as u64;
        if losses.error.is_none() {
            self.record_loss(&error.to_string());
            losses.error = Some(error.to_string());
        }
    }

    pub(super) fn slice_closed(&self, slice: Slice) {
        let Some(aging) = &self.0.aging else { return };
        let expired = lock(aging).closed(slice);
        for slice in expired {
            let _ = fs::remove_file(done_path(&slice.path));
            if fs::remove_file(&slice.path).is_ok() {
                lock(&self.0.losses).aged_bytes += slice.size;
            }
        }
    }
}
