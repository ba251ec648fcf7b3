//! A data file in slices.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::aging::Slice;
use super::{Directory, about, done_path, new_file, write_whole};

const SLICE_SIZE: u64 = 2 << 20;

/// Appends to `data/<name>.slice_<n>`. A slice ends only between two writes, and when the stream is dropped.
///
/// No file stays open between writes, so an application that forks or closes every descriptor does no harm.
pub struct Stream {
    directory: Directory,
    name: String,
    number: u64,
    size: u64,
}

impl Stream {
    pub(super) fn new(directory: Directory, name: String) -> Self {
        Self { directory, name, number: 0, size: 0 }
    }

    /// Writes all of `bytes` or none. A failure is counted in the directory's losses, and later writes try again.
    pub fn write(&mut self, bytes: &[u8]) -> bool {
        if bytes.is_empty() || self.directory.discards(&self.name) {
            return true;
        }
        if let Err(error) = self.append(bytes) {
            self.directory.count_loss(bytes.len(), &about(&self.path(), &error));
            return false;
        }
        self.size += bytes.len() as u64;
        if self.size >= SLICE_SIZE && self.may_end_here() {
            self.close_slice();
        }
        true
    }

    /// Whether the next write begins a slice.
    pub fn is_at_slice_start(&self) -> bool {
        self.size == 0
    }

    /// Readers take each slice of these two streams on its own.
    fn may_end_here(&self) -> bool {
        !self.name.contains("capture_op_info")
            && (!self.name.starts_with("stars_soc.data") || self.size.is_multiple_of(64))
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join(format!("data/{}.slice_{}", self.name, self.number))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = loop {
            match new_file().create_new(self.size == 0).open(self.path()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => self.number += 1,
                opened => break opened?,
            }
        };
        file.write_all_at(bytes, self.size).inspect_err(|_| {
            let _ = if self.size == 0 { fs::remove_file(self.path()) } else { file.set_len(self.size) };
        })
    }

    fn close_slice(&mut self) {
        if self.size == 0 {
            return;
        }
        let (path, size) = (self.path(), self.size);
        if let Err(error) = write_whole(&done_path(&path), &format!("filesize:{size}\nstarttime:0\nendtime  :0\n")) {
            self.directory.count_loss(0, &error);
        }
        self.directory.slice_closed(Slice { stream: self.name.clone(), path, size });
        (self.number, self.size) = (self.number + 1, 0);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.close_slice();
    }
}
